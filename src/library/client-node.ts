// `star/client/node`.

import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Store } from "../client/store.js";
import { makeDurableFolder, PRIVATE, readIfPresent, syncFolder } from "../files/files.js";
import { withLock } from "../files/lock.js";
import { removeLeftovers, replaceFile } from "../files/replacement.js";
import { attempt } from "../files/system-error.js";

const FILE = "outbox.json";

/** Keeps the outbox in this folder, which is made if need be. Any number of processes can share it. */
export function folderStore(folder: string): Store {
  const path = join(folder, FILE);
  return {
    async update(change) {
      makeDurableFolder(folder, 0o700);
      await withLock(folder, FILE, (lock) => {
        // Under the lock no writer is at work, and a killed one's temporary file holds measurements.
        removeLeftovers(path, 0);
        const old = readIfPresent(path);
        const text = change(old);
        if (text === old) return;
        if (text !== undefined) return replaceFile(path, text, { mode: PRIVATE, lock });
        attempt(`remove ${path}`, () => {
          rmSync(path);
          syncFolder(folder);
        });
      });
    },
  };
}
