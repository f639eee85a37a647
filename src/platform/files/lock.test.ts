import { existsSync, readdirSync, rmSync, utimesSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { Workspace } from "../../testing/workspace.js";
import { takeLease } from "./lease.js";
import { isLocked, withLock } from "./lock.js";
import { ownedPath } from "./owned-files.js";
import { replaceFile } from "./replacement.js";

const FOREIGN = ".job.lock-00000000-1-1-00000000";

/** Makes a second pass whenever a contender looks at its clock. */
function hurry(onTick = (_seconds) => {}) {
  let seconds = 0;
  const now = vi.spyOn(performance, "now").mockImplementation(() => {
    onTick(++seconds);
    return seconds * 1000;
  });
  onTestFinished(() => now.mockRestore());
}

async function hold(space, name = "job", onWait = () => {}) {
  const lock = await takeLease(space.dir, name, onWait);
  onTestFinished(() => lock?.release());
  return lock;
}

test("of those that start together one wins, and its release leaves nothing", async () => {
  const space = new Workspace();
  const locks = (await Promise.all([1, 2, 3].map(() => hold(space)))).filter(Boolean);
  expect(locks.map((lock) => lock.isHeld())).toEqual([true]);
  locks[0].release();
  expect([locks[0].isHeld(), space.list()]).toEqual([false, []]);
});

test("names that start alike have a lock each", async () => {
  const space = new Workspace();
  const start = `${"a".repeat(49)}😀`;
  expect(await hold(space, `${start}1`)).toBeDefined();
  expect(await hold(space, `${start}2`)).toBeDefined();
  expect(await hold(space, `${start}1`)).toBeUndefined();
});

test("a holder on another host keeps its lock while it beats, however far behind its clock is", async () => {
  const space = new Workspace();
  space.write(FOREIGN, "");
  hurry((seconds) => utimesSync(space.path(FOREIGN), seconds, seconds));
  expect(await hold(space)).toBeUndefined();
  await expect(withLock(space.dir, "job", () => {})).rejects.toThrow("has held the lock");
  expect([isLocked(space.dir, "job"), space.list()]).toEqual([false, [FOREIGN]]);
});

test("a silent one loses it, however far ahead its clock is", async () => {
  const space = new Workspace();
  const plant = `touch -t 209901010000 ${FOREIGN}`;
  const onWait = vi.fn();
  hurry();
  await space.ok(plant);
  expect(await withLock(space.dir, "job", () => space.list())).not.toContain(FOREIGN);
  await space.ok(plant);
  expect(await hold(space, "job", onWait)).toBeDefined();
  expect([onWait.mock.calls, existsSync(space.path(FOREIGN))]).toEqual([[[20]], false]);
});

test("a process id from another machine with this hostname is not looked up here", async () => {
  const space = new Workspace();
  const name = ownedPath("", ".job.lock-").replace(`-${process.pid}-`, "-99999999-");
  space.write(name, "another boot");
  hurry((seconds) => utimesSync(space.path(name), seconds, seconds));
  expect(await hold(space)).toBeUndefined();
});

test("a lease and a short lock of one name shut each other out", async () => {
  const space = new Workspace();
  expect(await withLock(space.dir, "job", () => hold(space))).toBeUndefined();
  await hold(space);
  await expect(withLock(space.dir, "job", () => {}, AbortSignal.abort())).rejects.toThrow(
    "has held the lock",
  );
});

test("work that has lost its lock replaces nothing", async () => {
  const space = new Workspace();
  const stalled = withLock(space.dir, "job", (lock) => {
    rmSync(space.path(readdirSync(space.dir)[0]));
    replaceFile(space.path("file"), "stale", { lock });
  });
  await expect(stalled).rejects.toThrow("took the lock");
  expect(space.list()).toEqual([]);
});
