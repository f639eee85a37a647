// How many elements each identity has had evaluated in an epoch, and how many reports it has posted.
// The counts are in star.quota/EPOCH.

import { createHmac } from "node:crypto";
import { accessSync, constants, existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { requireRoom, syncFolder } from "../platform/files/files.js";
import { GroupCommit } from "../platform/files/group-commit.js";
import { type Lock, withLock } from "../platform/files/lock.js";
import { attempt } from "../platform/files/system-error.js";
import { Pool } from "../platform/threads/pool.js";
import type { Round } from "../protocol/round.js";
import { Counts, PSEUDONYM_BYTES, type Slot } from "./counts.js";
import type { EpochKey } from "./keys.js";
import { makeServerFolder } from "./server-folder.js";

/** Pseudonyms are in hexadecimal. */
interface Debit {
  readonly epoch: number;
  readonly pseudonym: string;
  readonly limit: number;
  /** A number of elements, or the pseudonyms of sealed lines, each of which is paid for once. */
  readonly cost: number | readonly string[];
  /** The lines have been paid for, and are on disk. */
  readonly stored?: true;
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

function debit(counts: Counts, { pseudonym, limit, cost, stored }: Debit): Grant {
  const find = (each: string): Slot => counts.find(Buffer.from(each, "hex"));
  const lines = typeof cost === "number" ? [] : cost;
  const before = lines.map((line) => find(line).count);
  const price = typeof cost === "number" ? cost : stored ? 0 : before.filter((count) => count < PAID).length;
  const own = find(pseudonym);
  if (price > Math.max(0, limit - own.count)) return { granted: false };
  if (price > 0) counts.add(own, price);
  const after = stored ? STORED : PAID;
  for (const [index, line] of lines.entries())
    if (before[index] < after) counts.add(find(line), after - before[index]);
  return { granted: true, stored: before.map((count) => count >= STORED) };
}

function debitEach(folder: string, debits: readonly Debit[], lock: Lock): Grant[] {
  const byEpoch = new Map<number, Counts>();
  try {
    const grants = debits.map((each) => {
      const path = join(folder, String(each.epoch));
      if (!byEpoch.has(each.epoch)) makeServerFolder(path);
      const counts = byEpoch.get(each.epoch) ?? new Counts(path, lock);
      byEpoch.set(each.epoch, counts);
      return debit(counts, each);
    });
    for (const counts of byEpoch.values()) counts.sync();
    return grants;
  } finally {
    for (const counts of byEpoch.values()) counts.close();
  }
}

/** Grants each debit that fits within its limit, in order. What is granted is on disk when this resolves. */
export function debitAll({ dir, debits }: { dir: string; debits: Debit[] }): Promise<Grant[]> {
  const folder = quotaPath(dir);
  makeServerFolder(folder);
  requireRoom(folder, SPARE_BYTES);
  return withLock(folder, LOCK, (lock) =>
    attempt(`write to ${folder}`, () => debitEach(folder, debits, lock)),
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

/** By default, one identity alone brings no value to the threshold, unless that is 1. */
export const defaultReports = (threshold: number): number => Math.max(1, Math.floor(threshold / 2));

export type QuotaPool = Pool<{ debitAll: typeof debitAll }>;

/** One folder's commits never overlap, so it needs one thread. With two, a stuck folder holds up no other. */
export const quotaPool = (): QuotaPool => new Pool(new URL(import.meta.url), { debitAll }, 2);

/** The elements that each identity has in an epoch, or `"default"` to follow each epoch's threshold. */
export type QuotaSetting = number | "default";

export class Quota {
  private readonly commits: GroupCommit<Debit[], Grant[]>;

  /** In the `background`, waiting for the disk holds up nothing else. */
  constructor(
    dir: string,
    private readonly setting: QuotaSetting,
    pool: QuotaPool,
    background: boolean,
  ) {
    const folder = quotaPath(dir);
    makeServerFolder(folder);
    attempt(`write to ${folder}`, () => accessSync(folder, constants.W_OK));
    const options = background ? {} : { cost: 0 };
    this.commits = new GroupCommit(async (lists) => {
      const grants = await pool.run("debitAll", { dir, debits: lists.flat() }, options);
      return lists.map(({ length }) => grants.splice(0, length));
    });
  }

  limitsIn({ threshold, layers = 1 }: Round): { elements: number; reports: number } {
    const { setting } = this;
    if (setting !== "default") return { elements: setting, reports: Math.floor(setting / layers) };
    const reports = defaultReports(threshold);
    // A client pays again for randomness whose answer was lost.
    return { elements: 2 * reports * layers, reports };
  }

  /** Each charge is all or nothing. They are decided in their order, and share one trip to the disk. */
  charge(key: EpochKey, charges: readonly (readonly [Identity, elements: number])[]): Promise<Grant[]> {
    const { epoch } = key.round;
    const limit = this.limitsIn(key.round).elements;
    return this.commits.add(
      charges.map(([identity, cost]) => ({ epoch, pseudonym: pseudonymOf(identity, key), limit, cost })),
    );
  }

  /** Gives the lines that are not yet on disk, or `undefined` if the quota does not cover them all. */
  async chargeMail(
    { kind, value }: Identity,
    key: EpochKey,
    lines: readonly string[],
  ): Promise<string[] | undefined> {
    const pseudonym = pseudonymOf({ kind: `mail ${kind}`, value }, key);
    const [{ granted, stored }] = await this.commits.add([{ ...this.debitOfLines(key, lines), pseudonym }]);
    return granted ? lines.filter((_, index) => !stored?.[index]) : undefined;
  }

  /** From now on a repeat of these lines takes no room on the disk either. */
  async noteStored(key: EpochKey, lines: readonly string[]): Promise<void> {
    const debit = this.debitOfLines(key, lines);
    await this.commits.add([{ ...debit, pseudonym: debit.cost[0], stored: true }]);
  }

  private debitOfLines(
    key: EpochKey,
    lines: readonly string[],
  ): Omit<Debit, "pseudonym"> & { cost: string[] } {
    const cost = lines.map((value) => pseudonymOf({ kind: "line", value }, key));
    return { epoch: key.round.epoch, limit: this.limitsIn(key.round).reports, cost };
  }
}
