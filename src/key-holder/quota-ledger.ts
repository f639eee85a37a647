// Enters debits in the counts of star.quota/EPOCH, under that folder's lock. `quota.ts` decides what they are.

import { existsSync, readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { requireRoom, syncFolder } from "../platform/files/files.js";
import { type Lock, withLock } from "../platform/files/lock.js";
import { attempt } from "../platform/files/system-error.js";
import { Pool } from "../platform/threads/pool.js";
import { Counts, type Slot } from "./counts.js";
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

export interface Entries {
  readonly epoch: number;
  readonly entries: readonly (Debit | Receipt)[];
}

/** It never says what is left, which would show a sender when others at its address report. */
export interface Grant {
  readonly granted: boolean;
  /** For each line, whether it is on disk already. */
  readonly stored?: readonly boolean[];
}

/** A line's count. One that is only paid for may have met a crash or a full disk, so it is written again. */
const [PAID, STORED] = [1, 2];

const LOCK = "counts";
/** A rotation removes the counts, but must first write the key files beside them. */
const SPARE_BYTES = 1 << 20;

export const quotaPath = (dir: string): string => join(dir, "star.quota");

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

export type QuotaPool = Pool<{ enterAll: typeof enterAll }>;

/** One folder's commits never overlap, so it needs one thread. With two, a stuck folder holds up no other. */
export const quotaPool = (): QuotaPool => new Pool(new URL(import.meta.url), { enterAll }, 2);
