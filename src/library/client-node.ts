// `star/client/node`.

import { join, resolve } from "node:path";
import type { Store } from "../client/store.js";
import { rewrite } from "../platform/files/rewrite.js";

/** Keeps the outbox in this folder, which is made when there is something to keep. Any number of processes can share it. */
export function folderStore(given: string): Store {
  // The application may change its working folder.
  const path = join(resolve(given), "outbox.json");
  return { update: (change, signal) => rewrite(path, change, signal) };
}
