// Decrypts an opened group, and decides which of its reports count.

import { BATCH_BYTES } from "../../kernels/native/gcm.js";
import { SortedStrings } from "../../platform/spill/sorted-strings.js";
import type { Fault } from "../../protocol/round.js";
import type { Findings } from "../findings.js";
import { type Body, type Decrypter, type Plaintext, partOf } from "../formats/format.js";
import type { Job } from "../job.js";
import type { Outcome } from "../ledger.js";
import {
  binaryOf,
  bytesOf,
  compareRecords,
  piecesOf,
  placeOf,
  sameBytes,
  sizeAt,
  viewOf,
} from "../records/record.js";

/** Stands between a part and its inner layer. No aux starts with 0x01. */
const BEFORE_INNER = "\0\x01";

/** As one string, which sorts as the plaintext's bytes do. */
function pack({ text, inner }: Plaintext): string {
  return inner ? text + BEFORE_INNER + binaryOf(inner.bytes, inner.from, inner.to) : text;
}

function unpack(packed: string): Plaintext {
  const text = partOf(packed);
  if (!packed.startsWith(BEFORE_INNER, text.length)) return { text: packed, inner: undefined };
  const bytes = bytesOf(packed.slice(text.length + BEFORE_INNER.length));
  return { text, inner: { bytes, view: viewOf(bytes), from: 0, to: bytes.length } };
}

/** The valid reports with one x. Of those that carry one measurement, the one with the least plaintext counts. */
class Rivals {
  /** Nearly always there is just one, which needs no sorting. */
  private only: Plaintext | undefined;
  private several: SortedStrings | undefined;

  constructor(
    private readonly job: Job,
    private readonly verdict: (plaintext: Plaintext, copies: number, isCounted: boolean) => void,
  ) {}

  add(plaintext: Plaintext): void {
    if (this.only === undefined && this.several === undefined) this.only = plaintext;
    else this.sorted().add(pack(plaintext));
  }

  /** Copies what still lies in the decrypter's bytes, which the next batch overwrites. */
  copyOut(): void {
    if (this.only?.inner) this.only = unpack(pack(this.only));
  }

  /** Gives the verdicts, and makes room for the next x. */
  settle(): void {
    const { only, several, verdict } = this;
    this.only = this.several = undefined;
    if (only) verdict(only, 1, true);
    if (!several) return;
    let previous: string | undefined;
    for (const [packed, copies] of several) {
      const part = partOf(packed);
      verdict(unpack(packed), copies, part !== previous);
      previous = part;
    }
  }

  private sorted(): SortedStrings {
    this.several ??= new SortedStrings(this.job.scratch, this.job.sortBytes);
    if (this.only) this.several.add(pack(this.only));
    this.only = undefined;
    return this.several;
  }
}

/** Gives the plaintexts that count, less their inner layers, and the numbers of what does not count. */
export function decryptGroup(
  job: Job,
  { group, scheme: { xBytes }, depth }: Pick<Outcome, "group" | "scheme" | "depth">,
  decrypter: Decrypter,
  keepInner: (part: string, body: Body) => void,
  findings: Findings,
): { plaintexts: SortedStrings; duplicates: number; rejected: number; brokenLayers: number } {
  let [duplicates, rejected, brokenLayers] = [0, 0, 0];
  const plaintexts = new SortedStrings(job.scratch, job.sortBytes);
  const rivals = new Rivals(job, ({ text, inner }, copies, isCounted) => {
    if (isCounted) plaintexts.add(job.aux ? text : partOf(text));
    duplicates += isCounted ? copies - 1 : copies;
    // Brave's formats do not authenticate their ciphertexts, so a damaged copy could take the place of the
    // true layers. There all rivals pass theirs on, and those that survive meet again, at one x.
    if (!inner || (!isCounted && decrypter.authenticated)) return;
    const body = decrypter.innerLayer(inner);
    if (body) keepInner(text, body);
    else brokenLayers++;
  });

  const shareAt = group.head.length;
  // The record before this one, which may lie in the batch before.
  let last: Buffer | undefined;
  let lastAt = 0;

  function judge(batch: Buffer, results: readonly (Plaintext | Fault)[]): void {
    for (let i = 0, at = 0; i < results.length; i++, at += sizeAt(batch, at)) {
      const result = results[i];
      const sameX = last !== undefined && sameBytes(last, lastAt + shareAt, batch, at + shareAt, xBytes);
      const isReplay = sameX && compareRecords(last as Buffer, lastAt, batch, at) === 0;
      if (!sameX) rivals.settle();

      if ("kind" in result) {
        rejected++;
        // An inner layer has no line of its own.
        if (depth === 0) findings.reject(result, placeOf(batch, at));
      } else if (isReplay) duplicates++;
      else rivals.add(result);
      last = batch;
      lastAt = at;
    }
  }

  for (const batch of piecesOf(group.pages(), BATCH_BYTES)) {
    judge(batch, decrypter.decrypt(batch, shareAt));
    rivals.copyOut();
  }
  rivals.settle();
  return { plaintexts, duplicates, rejected, brokenLayers };
}
