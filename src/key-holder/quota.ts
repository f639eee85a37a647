// How many elements each identity has had evaluated in an epoch, and how many reports it has posted.
// `quota-ledger.ts` keeps the counts.
//
//   pseudonym = the first 16 bytes of HMAC-SHA256(the epoch's secret key, "star quota 1" ‖ 0x00 ‖ kind ‖ 0x00 ‖ identity)
//
// The kinds `name`, `token` and `address` count elements. `mail token` and `mail address` count what the mail has cost.
// The identity of a `line` is a sealed report or a whole form, as the mail folder keeps it.

import { createHmac } from "node:crypto";
import { accessSync, constants } from "node:fs";
import { GroupCommit } from "../platform/files/group-commit.js";
import { attempt } from "../platform/files/system-error.js";
import { type Form, mostFromOneSender, widthOf } from "../protocol/form.js";
import type { Round } from "../protocol/round.js";
import { PSEUDONYM_BYTES } from "./counts.js";
import type { EpochKey } from "./keys.js";
import { type Entries, type Grant, type QuotaPool, quotaPath } from "./quota-ledger.js";
import { makeServerFolder } from "./server-folder.js";

/** Whose quota a request draws on. Equal values of different kinds are different identities. */
export interface Identity {
  readonly kind: "name" | "token" | "address";
  readonly value: string;
}

const PSEUDONYM_LABEL = "star quota 1";

/**
 * Keyed with the epoch's secret, since names and addresses are few enough to try them all against a
 * plain hash. Once the epoch's key is deleted, nobody can tell whose counts they were.
 */
function pseudonymOf({ kind, value }: Record<keyof Identity, string>, { secretKey }: EpochKey): string {
  return createHmac("sha256", secretKey)
    .update(`${PSEUDONYM_LABEL}\0${kind}\0${value}`)
    .digest("hex")
    .slice(0, 2 * PSEUDONYM_BYTES);
}

const pseudonymsOfLines = (lines: readonly string[], key: EpochKey): string[] =>
  lines.map((value) => pseudonymOf({ kind: "line", value }, key));

/** The lines of one post, which are a `form` or plain sealed lines. */
export interface SentMail {
  readonly sender: Identity;
  readonly lines: readonly string[];
  readonly form?: Form;
}

/** What one identity may do in an epoch. */
export interface Limits {
  readonly elements: number;
  /** What its mail may cost in all, and what one line of it costs. */
  readonly limit: number;
  readonly weight: number;
}

/** The elements that each identity has in an epoch, or `"default"` to follow each epoch's threshold. */
export type QuotaSetting = number | "default";

export class Quota {
  private readonly commits: GroupCommit<Entries, Grant[]>;

  /** In the `background`, waiting for the disk holds up nothing else. */
  constructor(
    dir: string,
    private readonly setting: QuotaSetting,
    pool: QuotaPool,
    background: boolean,
    private readonly formsIn: (epoch: number) => readonly Form[] = () => [],
  ) {
    const folder = quotaPath(dir);
    makeServerFolder(folder);
    attempt(`write to ${folder}`, () => accessSync(folder, constants.W_OK));
    const options = background ? {} : { cost: 0 };
    this.commits = new GroupCommit((lists) => pool.run("enterAll", { dir, lists }, options));
  }

  /** For a form, or else for plain sealed lines. All of an identity's mail draws on one limit. */
  limitsFor({ threshold, layers = 1 }: Round, form?: Form): Limits {
    const { setting } = this;
    if (setting !== "default")
      return { elements: setting, limit: Math.floor(setting / layers), weight: form?.places ?? 1 };
    const weight = form ? widthOf(form) : 1;
    const limit = Math.max(mostFromOneSender(threshold), weight);
    // A client pays again for randomness whose answer was lost.
    return { elements: 2 * Math.floor(limit / weight) * (form?.places ?? layers), limit, weight };
  }

  /** A request does not say which form it is for, so the largest decides. */
  elementsIn(round: Round): number {
    const forms = this.setting === "default" ? this.formsIn(round.epoch) : [];
    return Math.max(...[undefined, ...forms].map((form) => this.limitsFor(round, form).elements));
  }

  /** Each charge is all or nothing. They are decided in their order, and share one trip to the disk. */
  charge(key: EpochKey, charges: readonly (readonly [Identity, elements: number])[]): Promise<Grant[]> {
    const limit = this.elementsIn(key.round);
    const entries = charges.map(([identity, cost]) => ({
      pseudonym: pseudonymOf(identity, key),
      limit,
      cost,
    }));
    return this.commits.add({ epoch: key.round.epoch, entries });
  }

  /** For each post, the lines that are not yet on disk, or `undefined` if the quota does not cover them all. */
  async chargeMail(key: EpochKey, posts: readonly SentMail[]): Promise<(string[] | undefined)[]> {
    const entries = posts.map(({ sender: { kind, value }, lines, form }) => {
      const { limit, weight } = this.limitsFor(key.round, form);
      const pseudonym = pseudonymOf({ kind: `mail ${kind}`, value }, key);
      return { pseudonym, limit, cost: weight, lines: pseudonymsOfLines(lines, key) };
    });
    const grants = await this.commits.add({ epoch: key.round.epoch, entries });
    return grants.map(({ granted, stored }, post) =>
      granted ? posts[post].lines.filter((_, line) => !stored?.[line]) : undefined,
    );
  }

  /** From now on a repeat of these lines takes no room on the disk either. */
  async noteStored(key: EpochKey, lines: readonly string[]): Promise<void> {
    await this.commits.add({ epoch: key.round.epoch, entries: [{ stored: pseudonymsOfLines(lines, key) }] });
  }
}
