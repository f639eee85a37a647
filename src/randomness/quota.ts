// How many elements each identity has had evaluated in an epoch. The counts are in star.quota/EPOCH.

import { createHmac } from "node:crypto";
import {
  accessSync,
  closeSync,
  constants,
  existsSync,
  mkdirSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { handOver, requireRoom, syncFolder } from "../files/files.js";
import { GroupCommit } from "../files/group-commit.js";
import { type Lock, withLock } from "../files/lock.js";
import { attempt } from "../files/system-error.js";
import { secretPath } from "../store/key-folder.js";
import { Pool } from "../threads/pool.js";
import { Counts, PSEUDONYM_BYTES } from "./counts.js";
import type { EpochKey } from "./keys.js";

interface Debit {
  readonly epoch: number;
  /** In hexadecimal. */
  readonly pseudonym: string;
  readonly elements: number;
}

export interface Balance {
  readonly granted: boolean;
  /** What remains of the quota afterwards. */
  readonly left: number;
}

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
      const fd = openSync(path, constants.O_DIRECTORY | constants.O_NOFOLLOW);
      try {
        handOver(fd, statSync(secretPath(parent), { throwIfNoEntry: false }) ?? statSync(parent));
      } finally {
        closeSync(fd);
      }
    }
    syncFolder(parent);
  });
}

function debit(counts: Counts, limit: number, { pseudonym, elements }: Debit): Balance {
  const slot = counts.find(Buffer.from(pseudonym, "hex"));
  const left = Math.max(0, limit - slot.count);
  if (elements > left) return { granted: false, left };
  if (elements > 0) counts.add(slot, elements);
  return { granted: true, left: left - elements };
}

function debitEach(folder: string, limit: number, debits: readonly Debit[], lock: Lock): Balance[] {
  const byEpoch = new Map<number, Counts>();
  try {
    const balances = debits.map((each) => {
      const path = join(folder, String(each.epoch));
      if (!byEpoch.has(each.epoch)) makeFolder(path);
      const counts = byEpoch.get(each.epoch) ?? new Counts(path, lock);
      byEpoch.set(each.epoch, counts);
      return debit(counts, limit, each);
    });
    for (const counts of byEpoch.values()) counts.sync();
    return balances;
  } finally {
    for (const counts of byEpoch.values()) counts.close();
  }
}

/** Grants each debit that fits within `limit`, in order. What is granted is on disk when this resolves. */
export function debitAll({
  dir,
  limit,
  debits,
}: {
  dir: string;
  limit: number;
  debits: Debit[];
}): Promise<Balance[]> {
  const folder = quotaPath(dir);
  makeFolder(folder);
  requireRoom(folder, SPARE_BYTES);
  return withLock(folder, LOCK, (lock) =>
    attempt(`write to ${folder}`, () => debitEach(folder, limit, debits, lock)),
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
function pseudonymOf({ kind, value }: Identity, { secretKey }: EpochKey): string {
  return createHmac("sha256", secretKey)
    .update(`${PSEUDONYM_LABEL}\0${kind}\0${value}`)
    .digest("hex")
    .slice(0, 2 * PSEUDONYM_BYTES);
}

/** Allows each identity `limit` elements an epoch. */
export class Quota {
  private readonly pool: Pool<{ debitAll: typeof debitAll }>;
  private readonly commits: GroupCommit<Debit, Balance>;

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
    this.commits = new GroupCommit((debits) =>
      this.pool.run("debitAll", { dir, limit, debits }, { small: !background }),
    );
  }

  /** All or nothing. Calls are decided in their order. */
  charge(identity: Identity, key: EpochKey, elements: number): Promise<Balance> {
    return this.commits.add({ epoch: key.round.epoch, pseudonym: pseudonymOf(identity, key), elements });
  }

  /** Whether a charge would be granted now. Nothing is charged. */
  async wouldGrant(identity: Identity, key: EpochKey, elements: number): Promise<Balance> {
    const { left } = await this.charge(identity, key, 0);
    return { granted: elements <= left, left };
  }

  close(): Promise<void> {
    return this.pool.close();
  }
}
