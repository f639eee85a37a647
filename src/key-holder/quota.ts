// How many elements each identity has had evaluated in an epoch, and how many reports it has posted.
// The counts are in star.quota/EPOCH.
//
//   pseudonym = the first 16 bytes of HMAC-SHA256(the epoch's secret key, "star quota 1" ‖ 0x00 ‖ kind ‖ 0x00 ‖ identity)
//
// The kinds `name`, `token` and `address` count elements. `mail token` and `mail address` count what the mail has cost.
// The identity of a `line` is a sealed report or a whole form, as the mail folder keeps it. Its count is PAID or STORED.

import { createHmac } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { requireRoom, syncFolder } from "../platform/files/files.js";
import { GroupCommit } from "../platform/files/group-commit.js";
import { type Lock, withLock } from "../platform/files/lock.js";
import { attempt } from "../platform/files/system-error.js";
import { Pool } from "../platform/threads/pool.js";
import type { Form } from "../protocol/form.js";
import type { Round } from "../protocol/round.js";
import { Counts, PSEUDONYM_BYTES, type Slot } from "./counts.js";
import type { EpochKey } from "./keys.js";
import { makeServerFolder } from "./server-folder.js";

/** Pseudonyms are in hexadecimal. */
interface Debit {
  readonly pseudonym: string;
  readonly limit: number;
  /** With `lines`, the cost of each. */
  readonly cost: number;
  /** The pseudonyms of sealed lines, each of which is paid for once. */
  readonly lines?: readonly string[];
}

/** The pseudonyms of lines that have been paid for, and are on disk. */
interface Receipt {
  readonly stored: readonly string[];
}

interface Entries {
  readonly epoch: number;
  readonly entries: readonly (Debit | Receipt)[];
}

/** It never says what is left, which would show a sender when others at its address report. */
interface Grant {
  readonly granted: boolean;
  /** For each line, whether it is on disk already. */
  readonly stored?: readonly boolean[];
}

/** A line's count. One that is only paid for may have met a crash or a full disk, so it is written again. */
const [PAID, STORED] = [1, 2];

const LOCK = "counts";
/** A rotation removes the counts, but must first write the key files beside them. */
const SPARE_BYTES = 1 << 20;

const quotaPath = (dir: string): string => join(dir, "star.quota");

const slotOf = (counts: Counts, pseudonym: string): Slot => counts.find(Buffer.from(pseudonym, "hex"));

function raise(counts: Counts, lines: readonly string[], state: number): void {
  for (const line of lines) {
    const slot = slotOf(counts, line);
    if (slot.count < state) counts.add(slot, state - slot.count);
  }
}

function enter(counts: Counts, entry: Debit | Receipt): Grant {
  if ("stored" in entry) {
    raise(counts, entry.stored, STORED);
    return { granted: true };
  }
  const { pseudonym, limit, cost, lines } = entry;
  const states = lines?.map((line) => slotOf(counts, line).count) ?? [];
  const price = lines ? cost * states.filter((state) => state < PAID).length : cost;
  const own = slotOf(counts, pseudonym);
  if (price > Math.max(0, limit - own.count)) return { granted: false };
  if (price > 0) counts.add(own, price);
  raise(counts, lines ?? [], PAID);
  return { granted: true, stored: states.map((state) => state >= STORED) };
}

function enterEach(folder: string, lists: readonly Entries[], lock: Lock): Grant[][] {
  const byEpoch = new Map<number, Counts>();
  try {
    const grants = lists.map(({ epoch, entries }) => {
      const path = join(folder, String(epoch));
      if (!byEpoch.has(epoch)) makeServerFolder(path);
      const counts = byEpoch.get(epoch) ?? new Counts(path, lock);
      byEpoch.set(epoch, counts);
      return entries.map((entry) => enter(counts, entry));
    });
    for (const counts of byEpoch.values()) counts.sync();
    return grants;
  } finally {
    for (const counts of byEpoch.values()) counts.close();
  }
}

/** Grants each debit that fits within its limit, in order. What is granted is on disk when this resolves. */
export function enterAll({ dir, lists }: { dir: string; lists: readonly Entries[] }): Promise<Grant[][]> {
  const folder = quotaPath(dir);
  makeServerFolder(folder);
  requireRoom(folder, SPARE_BYTES);
  return withLock(folder, LOCK, (lock) =>
    attempt(`write to ${folder}`, () => enterEach(folder, lists, lock)),
  );
}

/** Removes the counts of some epochs. It asks under the lock, since a racing rotation may open another. */
export async function removeCounts(dir: string, isStale: (epoch: number) => boolean): Promise<void> {
  const folder = quotaPath(dir);
  if (!existsSync(folder)) return;
  await withLock(folder, LOCK, () =>
    attempt(`remove the old counts in ${folder}`, () => {
      for (const name of readdirSync(folder)) {
        if (/^\d+$/.test(name) && isStale(Number(name))) rmSync(join(folder, name), { recursive: true });
      }
      syncFolder(folder);
    }),
  );
}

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

/** By default, one identity alone brings no value to the threshold, unless that is 1. */
const defaultReports = (threshold: number): number => Math.max(1, Math.floor(threshold / 2));

/** The most reports that one form can put into a count. */
export const widthOf = ({ rounds }: Form): number => Math.max(...rounds.map(({ places }) => places));

/** What one identity may do in an epoch. */
export interface Limits {
  readonly elements: number;
  /** What its mail may cost in all, and what one line of it costs. */
  readonly limit: number;
  readonly weight: number;
}

export type QuotaPool = Pool<{ enterAll: typeof enterAll }>;

/** One folder's commits never overlap, so it needs one thread. With two, a stuck folder holds up no other. */
export const quotaPool = (): QuotaPool => new Pool(new URL(import.meta.url), { enterAll }, 2);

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
    const limit = Math.max(defaultReports(threshold), weight);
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
