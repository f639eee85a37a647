// `star/client/node`.

import { isAbsolute, join, resolve } from "node:path";
import envPaths from "env-paths";
import type { Store } from "../client/store.js";
import { StarError } from "../errors.js";
import { rewrite } from "../platform/files/rewrite.js";

/** An application makes its store as it loads, so a bad folder fails the calls, not the program. */
const failing = (message: string, hint: string): Store => ({
  update: () => Promise.reject(new StarError("USAGE", message, hint)),
});

/** Keeps the outbox in this folder, which is made when there is something to keep. Any number of processes can share it. */
export function folderStore(given: string): Store {
  // What a template makes of a variable that is not set.
  if (/^undefined[/\\]/.test(given))
    return failing(
      'the folder of the store starts with "undefined"',
      "use appStore(name), which finds the user's folder",
    );
  // The application may change its working folder.
  const path = join(resolve(given), "outbox.json");
  return { update: (change, signal) => rewrite(path, change, signal) };
}

/** Keeps the outbox where the platform keeps the state of the application with this name. */
export function appStore(name: string): Store {
  if (typeof name !== "string" || !/^\w[\w .-]*$/.test(name))
    throw new StarError(
      "USAGE",
      "the application's name must be letters, digits, spaces, dots or hyphens",
      "correct the argument",
    );
  const { data, log } = envPaths(name, { suffix: "" });
  // The library gives XDG's folder for state as `log`. Only macOS and Windows have one for logs alone.
  const folder = ["darwin", "win32"].includes(process.platform) ? data : log;
  if (isAbsolute(folder)) return folderStore(join(folder, "telemetry"));
  return failing(
    "this account has no home folder for the store",
    "set HOME or XDG_STATE_HOME to an absolute path",
  );
}
