// How many elements each identity has had evaluated in an epoch, and how many reports it has posted.
// The counts are in star.quota/EPOCH.

import { createHmac } from "node:crypto";
import { accessSync, constants, existsSync, mkdirSync, readdirSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { handOver, requireRoom, syncFolder, withOpen } from "../files/files.js";
import { GroupCommit } from "../files/group-commit.js";
import { type Lock, withLock } from "../files/lock.js";
import { attempt } from "../files/system-error.js";
import { secretPath } from "../store/key-folder.js";
import { Pool } from "../threads/pool.js";
import { Counts, PSEUDONYM_BYTES, type Slot } from "./counts.js";
import type { EpochKey } from "./keys.js";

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

export interface Balance {
  readonly granted: boolean;
  readonly limit: number;
  /** What remains of the quota afterwards. */
  readonly left: number;
  /** For each line, whether it is on disk already. */
  readonly stored?: readonly boolean[];
}

/** A line's count. One that is only paid for may have met a crash or a full disk, so it is written again. */
const [PAID, STORED] = [1, 2];

const LOCK = "counts";
/** A rotation removes the counts, but must first write the key files beside them. */
const SPARE_BYTES = 1 << 20;

const quotaPath = (dir: string): string => join(dir, "star.quota");

/** What root makes goes to the server's user, who has the key beside it or the folder above it. */
function makeFolder(path: string): void {
  attempt(`make the folder ${path}`, () => {
    if (mkdirSync(path, { recursive: true, mode: 0o700 }) === undefined) return;
    const parent = dirname(path);
    if (process.geteuid?.() === 0) {
      const model = statSync(secretPath(parent), { throwIfNoEntry: false }) ?? statSync(parent);
      withOpen(path, constants.O_DIRECTORY | constants.O_NOFOLLOW, (fd) => handOver(fd, model));
    }
    syncFolder(parent);
  });
}

function debit(counts: Counts, { pseudonym, limit, cost, stored }: Debit): Balance {
  const find = (each: string): Slot => counts.find(Buffer.from(each, "hex"));
  const lines = typeof cost === "number" ? [] : cost;
  const before = lines.map((line) => find(line).count);
  const price = typeof cost === "number" ? cost : stored ? 0 : before.filter((count) => count < PAID).length;
  const own = find(pseudonym);
  const left = Math.max(0, limit - own.count);
  if (price > left) return { granted: false, limit, left };
  if (price > 0) counts.add(own, price);
  const after = stored ? STORED : PAID;
  for (const [index, line] of lines.entries())
    if (before[index] < after) counts.add(find(line), after - before[index]);
  return { granted: true, limit, left: left - price, stored: before.map((count) => count >= STORED) };
}

function debitEach(folder: string, debits: readonly Debit[], lock: Lock): Balance[] {
  const byEpoch = new Map<number, Counts>();
  try {
    const balances = debits.map((each) => {
      const path = join(folder, String(each.epoch));
      if (!byEpoch.has(each.epoch)) makeFolder(path);
      const counts = byEpoch.get(each.epoch) ?? new Counts(path, lock);
      byEpoch.set(each.epoch, counts);
      return debit(counts, each);
    });
    for (const counts of byEpoch.values()) counts.sync();
    return balances;
  } finally {
    for (const counts of byEpoch.values()) counts.close();
  }
}

/** Grants each debit that fits within its limit, in order. What is granted is on disk when this resolves. */
export function debitAll({ dir, debits }: { dir: string; debits: Debit[] }): Promise<Balance[]> {
  const folder = quotaPath(dir);
  makeFolder(folder);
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

/** Allows each identity `limit` elements an epoch. */
export class Quota {
  private readonly pool: Pool<{ debitAll: typeof debitAll }>;
  private readonly commits: GroupCommit<Debit[], Balance[]>;

  /** In the `background`, waiting for the disk holds up nothing else. */
  constructor(
    dir: string,
    readonly limit: number,
    background: boolean,
  ) {
    const folder = quotaPath(dir);
    makeFolder(folder);
    attempt(`write to ${folder}`, () => accessSync(folder, constants.W_OK));
    // Commits never overlap, so this starts at most one thread.
    this.pool = new Pool(new URL(import.meta.url), { debitAll }, 2);
    this.commits = new GroupCommit(async (lists) => {
      const balances = await this.pool.run("debitAll", { dir, debits: lists.flat() }, { small: !background });
      return lists.map(({ length }) => balances.splice(0, length));
    });
  }

  /** Each charge is all or nothing. They are decided in their order, and share one trip to the disk. */
  charge(key: EpochKey, charges: readonly (readonly [Identity, elements: number])[]): Promise<Balance[]> {
    const { limit } = this;
    const { epoch } = key.round;
    return this.commits.add(
      charges.map(([identity, cost]) => ({ epoch, pseudonym: pseudonymOf(identity, key), limit, cost })),
    );
  }

  /** An identity may post as many reports as its elements would pay for. Gives the lines that are not yet on disk. */
  async chargeMail(
    { kind, value }: Identity,
    key: EpochKey,
    lines: readonly string[],
  ): Promise<Balance & { unstored: readonly string[] }> {
    const pseudonym = pseudonymOf({ kind: `mail ${kind}`, value }, key);
    const [balance] = await this.commits.add([{ ...this.debitOfLines(key, lines), pseudonym }]);
    return { ...balance, unstored: lines.filter((_, index) => !balance.stored?.[index]) };
  }

  /** From now on a repeat of these lines takes no room on the disk either. */
  async noteStored(key: EpochKey, lines: readonly string[]): Promise<void> {
    const debit = this.debitOfLines(key, lines);
    await this.commits.add([{ ...debit, pseudonym: debit.cost[0], stored: true }]);
  }

  /** Whether a charge would be granted now. Nothing is charged. */
  async wouldGrant(identity: Identity, key: EpochKey, elements: number): Promise<Balance> {
    const [{ left }] = await this.charge(key, [[identity, 0]]);
    return { granted: elements <= left, limit: this.limit, left };
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private debitOfLines(
    key: EpochKey,
    lines: readonly string[],
  ): Omit<Debit, "pseudonym"> & { cost: string[] } {
    const { epoch, layers = 1 } = key.round;
    const cost = lines.map((value) => pseudonymOf({ kind: "line", value }, key));
    return { epoch, limit: Math.floor(this.limit / layers), cost };
  }
}
