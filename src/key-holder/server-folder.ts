import { constants, mkdirSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { secretPath } from "../formats/store/key-folder.js";
import { handOver, PRIVATE_FOLDER, syncFolder, withOpen } from "../platform/files/files.js";
import { attempt } from "../platform/files/system-error.js";

/** What root makes goes to the server's user, who has the key beside it or the folder above it. */
export function makeServerFolder(path: string): void {
  attempt(`make the folder ${path}`, () => {
    if (mkdirSync(path, { recursive: true, mode: PRIVATE_FOLDER }) === undefined) return;
    const parent = dirname(path);
    if (process.geteuid?.() === 0) {
      const model = statSync(secretPath(parent), { throwIfNoEntry: false }) ?? statSync(parent);
      withOpen(path, constants.O_DIRECTORY | constants.O_NOFOLLOW, (fd) => handOver(fd, model));
    }
    syncFolder(parent);
  });
}
