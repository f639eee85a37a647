// Which reports a gateway with a store takes.

import { StarError } from "../../errors.js";
import type { RefusalCause } from "../../protocol/ohttp/report-message.js";
import type { Parameters } from "../../protocol/parameters.js";
import { shortestCiphertext } from "../../protocol/plaintext.js";
import { type PublicParameters, parseParameters } from "../../protocol/public-parameters.js";
import { type Round, roundOf } from "../../protocol/round.js";
import { acceptedText, nameOf, readAccepted, twoForOneCollection } from "./accepted.js";
import { isTooLate, keepParameters, parametersOfEpoch } from "./store.js";

/** A `star.json`, followed as it changes. While it cannot be read, the last copy holds. */
class Followed {
  private readAt = performance.now();
  private reading: Promise<void> | undefined;
  private failing = false;
  private text: string | undefined;

  constructor(
    private readonly source: string | URL,
    public current: PublicParameters,
    private readonly onChange: (published: PublicParameters) => void,
    private readonly onError: (error: unknown) => void,
  ) {}

  /** Several times an epoch, so that none passes unseen. */
  get intervalMs(): number {
    if (typeof this.source === "string") return 0;
    return Math.min(((this.current.period ?? 40) * 1000) / 8, 60_000);
  }

  /** Reads it again if the copy is older than `ageMs`. */
  async refresh(ageMs: number): Promise<void> {
    if (performance.now() - this.readAt >= ageMs) this.reading ??= this.read();
    await this.reading;
  }

  /** Refreshes before a report is judged: a file always, and a URL only if the report is ahead of the copy. */
  async before({ collection, epoch }: Round): Promise<void> {
    if (typeof this.source === "string") return this.refresh(20);
    if (collection !== this.current.collection || epoch <= this.current.epoch) return;
    const refreshed = this.refresh(500);
    // Reports that waited for a hung server would fill the gateway, and shut out those that it can take.
    if (!this.failing) await refreshed;
  }

  private async read(): Promise<void> {
    try {
      const text = await acceptedText(this.source);
      // A file is read many times a second, and seldom changes.
      if (text !== this.text) {
        const published = parseParameters(text, nameOf(this.source));
        if (published.collection !== this.current.collection) {
          const message = `${nameOf(this.source)} has turned from ${this.current.collection} to ${published.collection}, so reports of ${this.current.collection} are refused`;
          this.onError(
            new StarError("USAGE", message, "give --accept each collection's own URL, /COLLECTION/star.json"),
          );
        }
        // Noted first, so that no epoch is known without its parameters.
        this.onChange(published);
        [this.current, this.text] = [published, text];
      }
      this.failing = false;
    } catch (error) {
      this.failing = true;
      this.onError(error);
    }
    this.readAt = performance.now();
    this.reading = undefined;
  }
}

export type Fits = (round: Round, ciphertextBytes: number) => boolean;

/**
 * Whether a report was made under an epoch's parameters. The lengths are not in the label, but a ciphertext
 * shows them: it is the shortest, plus whole paddings.
 */
export function fitting(parameters: Parameters): Fits {
  const { label } = roundOf(parameters, "star");
  const shortest = shortestCiphertext(parameters);
  return (round, bytes) =>
    round.label === label && bytes >= shortest && (bytes - shortest) % parameters.padBytes === 0;
}

export interface AdmissionOptions {
  readonly store: string;
  readonly accept: readonly (string | URL)[];
  readonly late: number;
  onError(error: unknown): void;
}

export class Admission {
  /** By collection and epoch, until the next `refresh`. */
  private readonly known = new Map<string, Fits[]>();
  private readonly followed: Followed[] = [];

  private constructor(private readonly options: AdmissionOptions) {}

  static async open(options: AdmissionOptions): Promise<Admission> {
    const admission = new Admission(options);
    function onChange(published: PublicParameters): void {
      keepParameters(options.store, published);
      admission.known.clear();
    }
    for (const source of options.accept) {
      const published = await readAccepted(source);
      if (admission.currentOf(published.collection)) throw twoForOneCollection(published.collection);
      onChange(published);
      admission.followed.push(new Followed(source, published, onChange, options.onError));
    }
    return admission;
  }

  get collections(): PublicParameters[] {
    return this.followed.map(({ current }) => current);
  }

  /** To be called every so often, or with `force` when the operator asks. */
  async refresh(force = false): Promise<void> {
    this.known.clear();
    await Promise.all(this.followed.map((each) => each.refresh(force ? 0 : each.intervalMs)));
  }

  /** Whether reports of this epoch are still expected. */
  expects(collection: string, epoch: number): boolean {
    const current = this.currentOf(collection);
    return current !== undefined && !isTooLate(epoch, current, this.options.late);
  }

  /** `"too-early"` is temporary, since the star.json of this gateway may be out of date. */
  async judge(round: Round, ciphertextBytes: number): Promise<RefusalCause | "too-early" | undefined> {
    for (const each of this.followed) await each.before(round);
    const { collection, epoch } = round;
    const current = this.currentOf(collection);
    if (current === undefined) return "other-collection";
    if (round.mode !== "star") return "other-mode";
    if (!this.expects(collection, epoch)) return "too-late";
    if (epoch > current.epoch) return "too-early";
    const key = `${collection}/${epoch}`;
    const possible = this.known.get(key) ?? this.parametersAt(epoch, current).map(fitting);
    this.known.set(key, possible);
    return possible.some((fits) => fits(round, ciphertextBytes)) ? undefined : "other-parameters";
  }

  private parametersAt(epoch: number, current: PublicParameters): Parameters[] {
    const kept = parametersOfEpoch(this.options.store, current.collection, epoch);
    // The store has no parameters only if someone has emptied it while the gateway runs.
    return kept.length > 0 ? kept : [{ ...current, epoch }];
  }

  private currentOf(collection: string): PublicParameters | undefined {
    return this.collections.find((each) => each.collection === collection);
  }
}
