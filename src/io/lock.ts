// A lock without `flock`, which Node lacks. Each contender creates a file of its own and then lists the
// folder. Whoever finds no rival holds the lock; of two that race, at least one sees the other. No name
// is used twice, so removing a dead contender's file can never remove a living one's.

import { rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { StarError } from "../errors.js";
import { onExit } from "./cleanup.js";
import { ownedPath, sweep } from "./owned-files.js";
import { attempt } from "./system-error.js";

/** Locks are held for milliseconds, so one from another host that is this old has been abandoned. */
const ABANDONED_MS = 20_000;
const WAIT_MS = 30_000;

const prefixOf = (name: string): string => `.${name}.lock-`;

export function isLocked(folder: string, name: string): boolean {
  return attempt(`read ${folder}`, () => sweep(folder, prefixOf(name), ABANDONED_MS).length > 0);
}

/** Takes the lock if it is free, and returns the function that releases it. */
export function tryLock(folder: string, name: string): (() => void) | undefined {
  const path = ownedPath(folder, prefixOf(name));
  const withdraw = onExit(release);
  function release(): void {
    withdraw();
    rmSync(path, { force: true });
  }
  const contenders = attempt(`take a lock in ${folder}`, () => {
    writeFileSync(path, "", { flag: "wx" });
    return sweep(folder, prefixOf(name), ABANDONED_MS);
  });
  if (contenders.length === 1) return release;
  release();
  return undefined;
}

export async function withLock<T>(folder: string, name: string, work: () => T): Promise<T> {
  const deadline = Date.now() + WAIT_MS;
  for (let tries = 1; Date.now() < deadline; tries++) {
    const release = tryLock(folder, name);
    if (release !== undefined) {
      try {
        return await work();
      } finally {
        release();
      }
    }
    await sleep(Math.random() * Math.min(2 ** tries, 100));
  }
  throw new StarError(
    "LOCKED",
    `another process has held the lock on ${name} in ${folder} for ${WAIT_MS / 1000} seconds`,
    `let it finish or stop it, then run again; its id is the second number in the name of ${prefixOf(name)}*`,
  );
}
