// A lock without `flock`, which Node lacks. Each contender creates a file of its own and then lists the
// folder. Whoever finds no rival holds the lock; of two that race, at least one sees the other. No name
// is used twice, so removing a dead contender's file can never remove a living one's.
//
// A rival that shows no sign of life for `SILENCE_MS` counts as dead. It may only be stalled, so a holder
// checks before it writes. `withLock` is for work that takes moments, and `lease.ts` for a whole run.

import { closeSync, fstatSync, openSync, readFileSync, rmSync, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPossible, StarError } from "../../errors.js";
import { beaconOf, isLit } from "./beacon.js";
import { onExit } from "./cleanup.js";
import {
  discard,
  type OwnedFile,
  ownedFiles,
  ownedPath,
  ownedPrefix,
  seemsInUse,
  sweep,
} from "./owned-files.js";
import { bootId } from "./processes.js";
import { attempt, systemError } from "./system-error.js";

export const SILENCE_MS = 20_000;
const WAIT_MS = 30_000;

/** A contender's file. */
export class Lock {
  readonly path: string;
  readonly fd: number;
  private readonly endings: (() => void)[];

  constructor(
    private readonly folder: string,
    private readonly name: string,
  ) {
    this.path = ownedPath(folder, ownedPrefix(name, "lock"));
    this.fd = openSync(this.path, "wx");
    this.endings = [
      onExit(() => this.release()),
      () => closeSync(this.fd),
      () => rmSync(this.path, { force: true }),
    ];
  }

  /** False once another process has taken this one for dead. */
  isHeld(): boolean {
    // A network file system tells of a removed file with an error.
    return this.endings.length > 0 && (ifPossible(() => fstatSync(this.fd).nlink) ?? 0) > 0;
  }

  /** Keeps work that has lost its lock from writing over what the next holder did. */
  requireHeld(): void {
    if (this.isHeld()) return;
    throw new StarError(
      "LOCKED",
      `another process took the lock on ${this.name} in ${this.folder} while this one was stalled`,
      "run again",
    );
  }

  onRelease(end: () => void): void {
    this.endings.unshift(end);
  }

  release(): void {
    for (const end of this.endings.splice(0)) end();
  }
}

/** For how long a rival has shown no sign of life. A rival seen for the first time gets 0, since it may only be bidding. */
type Silence = number | "alive";

/** Judges rivals by watching them, since another machine's clock says nothing about this one's. */
function watchRivals(): (rival: OwnedFile) => Promise<Silence> {
  const seen = new Map<string, { mtimeMs: number | undefined; at: number }>();
  return async ({ path, running }) => {
    // Two machines can have one hostname, so a lease's file holds the boot for which its process id is meant.
    // Opening the file also makes a network file system fetch its times anew.
    const boot = ifPossible(() => readFileSync(path, "latin1"));
    // A kill or a full disk may have cut the id short.
    if (boot && !bootId().startsWith(boot)) running = undefined;
    if (running === false) return Number.POSITIVE_INFINITY;
    if (!running && (await isLit(beaconOf(path)))) return "alive";
    const at = performance.now();
    const mtimeMs = statSync(path, { throwIfNoEntry: false })?.mtimeMs;
    const first = seen.get(path);
    if (first === undefined || mtimeMs === undefined) {
      seen.set(path, { mtimeMs, at });
      return 0;
    }
    return running || mtimeMs !== first.mtimeMs ? "alive" : at - first.at;
  };
}

/** Bids until it wins, or until `keepWaiting` gives up on a rival that is not dead. */
export async function acquire(
  folder: string,
  name: string,
  keepWaiting: (silence: Silence) => boolean,
  silenceMs = SILENCE_MS,
): Promise<Lock | undefined> {
  const silenceOf = watchRivals();
  // The dead are remembered too, since a sticky folder keeps another user's file.
  const ignored = new Set<string>();
  let bid: Lock | undefined;
  try {
    for (let tries = 1; ; tries++) {
      bid = new Lock(folder, name);
      ignored.add(bid.path);
      const rivals = ownedFiles(folder, ownedPrefix(name, "lock")).filter(({ path }) => !ignored.has(path));
      if (rivals.length === 0) return bid;
      bid.release();
      for (const rival of rivals) {
        const silence = await silenceOf(rival);
        if (silence !== "alive" && silence >= silenceMs) {
          for (const path of [beaconOf(rival.path), rival.path]) discard(path);
          ignored.add(rival.path);
        } else if (!keepWaiting(silence)) return undefined;
      }
      await sleep(Math.random() * Math.min(2 ** tries, 100));
    }
  } catch (error) {
    bid?.release();
    throw systemError(`take a lock in ${folder}`, error);
  }
}

/** Waits its turn, unless `signal` aborts. `work` passes the lock to whatever writes. */
export async function withLock<T>(
  folder: string,
  name: string,
  work: (lock: Lock) => T,
  { signal, silenceMs }: { signal?: AbortSignal | undefined; silenceMs?: number } = {},
): Promise<T> {
  const deadline = performance.now() + WAIT_MS;
  const lock = await acquire(folder, name, () => performance.now() < deadline && !signal?.aborted, silenceMs);
  if (lock === undefined) {
    throw new StarError(
      "LOCKED",
      `another process has held the lock on ${name} in ${folder} for ${WAIT_MS / 1000} seconds`,
      `let it finish or stop it, then run again; its id is the second number in the name of ${ownedPrefix(name, "lock")}*`,
    );
  }
  try {
    return await work(lock);
  } finally {
    lock.release();
  }
}

/** Guesses whether the lock is held. It does not wait, and removes no file. */
export function isLocked(folder: string, name: string): boolean {
  return attempt(`read ${folder}`, () =>
    ownedFiles(folder, ownedPrefix(name, "lock")).some((file) => seemsInUse(file, SILENCE_MS)),
  );
}

/** Takes the lock if it seems free. That is only a guess, so such a lock must guard no data. */
export function tryLock(folder: string, name: string): Lock | undefined {
  const bid = new Lock(folder, name);
  if (sweep(folder, ownedPrefix(name, "lock"), SILENCE_MS).length === 1) return bid;
  bid.release();
  return undefined;
}
