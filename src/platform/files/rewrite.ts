// Changes a small, private file that any number of processes share.

import { rmSync } from "node:fs";
import { basename, dirname } from "node:path";
import { ifPossible } from "../../errors.js";
import { makeDurableFolder, PRIVATE, PRIVATE_FOLDER, readIfPresent, syncFolder } from "./files.js";
import { type Lock, withLock } from "./lock.js";
import { ownedFiles, ownedPrefix } from "./owned-files.js";
import { removeLeftovers, replaceFile } from "./replacement.js";
import { attempt } from "./system-error.js";

/** A step takes milliseconds, and a program waits for it. A holder that was only stalled fails before it writes. */
const SILENCE_MS = 500;

/** Whether a writer's temporary file stands beside `path`. */
function hasLeftovers(path: string): boolean {
  return !!ifPossible(() => ownedFiles(dirname(path), ownedPrefix(basename(path), "tmp")))?.length;
}

/** `undefined` stands for no file. It waits for the lock, unless `signal` aborts. */
export async function rewrite(
  path: string,
  change: (text: string | undefined) => string | undefined,
  signal?: AbortSignal,
): Promise<void> {
  // The file is only ever replaced whole, so a step that changes nothing needs no lock.
  const seen = readIfPresent(path);
  const changed = change(seen);
  if (changed === seen && (seen !== undefined || !hasLeftovers(path))) return;
  const folder = dirname(path);
  makeDurableFolder(folder, PRIVATE_FOLDER);
  function write(lock: Lock): void {
    // Under the lock no writer is at work, and a killed one's temporary file holds private text.
    removeLeftovers(path, 0);
    const old = readIfPresent(path);
    const text = old === seen ? changed : change(old);
    if (text === old) return;
    if (text !== undefined) return void replaceFile(path, text, { mode: PRIVATE, lock });
    attempt(`remove ${path}`, () => {
      rmSync(path);
      syncFolder(folder);
    });
  }
  await withLock(folder, basename(path), write, { signal, silenceMs: SILENCE_MS });
}
