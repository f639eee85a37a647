// `star/client/node`.

import { join, resolve } from "node:path";
import type { Store } from "../client/store.js";
import { readIfPresent } from "../files/files.js";

/** Keeps the outbox in this folder, which is made when there is something to keep. Any number of processes can share it. */
export function folderStore(given: string): Store {
  // The application may change its working folder.
  const path = join(resolve(given), "outbox.json");
  return {
    async update(change, signal) {
      // The file is only ever replaced whole, so a step that changes nothing needs no lock, nor the code for one.
      const seen = readIfPresent(path);
      const changed = change(seen);
      if (changed === seen && seen !== undefined) return;
      const { hasLeftovers, rewrite } = await import("../files/rewrite.js");
      if (changed !== seen || hasLeftovers(path))
        await rewrite(path, (old) => (old === seen ? changed : change(old)), signal);
    },
  };
}
