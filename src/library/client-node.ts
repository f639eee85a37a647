// `star/client/node`.

import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Store } from "../client/store.js";
import { ifPossible } from "../errors.js";
import { makeDurableFolder, PRIVATE, readIfPresent, syncFolder } from "../files/files.js";
import { type Lock, withLock } from "../files/lock.js";
import { ownedFiles, ownedPrefix } from "../files/owned-files.js";
import { removeLeftovers, replaceFile } from "../files/replacement.js";
import { attempt } from "../files/system-error.js";

const FILE = "outbox.json";

/** Keeps the outbox in this folder, which is made when there is something to keep. Any number of processes can share it. */
export function folderStore(given: string): Store {
  // The application may change its working folder.
  const folder = resolve(given);
  const path = join(folder, FILE);
  return {
    async update(change, signal) {
      // The file is only ever replaced whole, so a step that changes nothing needs no lock.
      const seen = readIfPresent(path);
      const changed = change(seen);
      const hasLeftovers = (): boolean =>
        !!ifPossible(() => ownedFiles(folder, ownedPrefix(FILE, "tmp")))?.length;
      if (changed === seen && !(seen === undefined && hasLeftovers())) return;
      makeDurableFolder(folder, 0o700);
      function write(lock: Lock): void {
        // Under the lock no writer is at work, and a killed one's temporary file holds measurements.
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
      await withLock(folder, FILE, write, signal);
    },
  };
}
