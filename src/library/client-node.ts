// `star/client/node`.

import { isAbsolute, join, resolve } from "node:path";
import type { Store } from "../client/store.js";
import { ifPossible, StarError } from "../errors.js";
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

async function platformStore(name: string): Promise<Store> {
  // The library asks for the home as it loads, which throws for a container's user who has no account.
  const library = await import("env-paths").catch(() => undefined);
  const paths = ifPossible(() => library?.default(name, { suffix: "" }));
  // It gives XDG's folder for state as `log`. Only macOS and Windows have one for logs alone.
  const folder = ["darwin", "win32"].includes(process.platform) ? paths?.data : paths?.log;
  if (folder && isAbsolute(folder)) return folderStore(join(folder, "telemetry"));
  return failing(
    "this account has no home folder for the store",
    "set HOME to an absolute path, and XDG_STATE_HOME too if that is set",
  );
}

/** Keeps the outbox where the platform keeps the state of the application with this name. */
export function appStore(name: string): Store {
  if (typeof name !== "string" || !/^\w[\w .-]*$/.test(name))
    throw new StarError(
      "USAGE",
      "the application's name must start with an ASCII letter or digit, and hold only those, spaces and . _ -",
      'give a name that a folder can have, such as "tool" for the package @scope/tool',
    );
  const store = platformStore(name);
  return { update: async (change, signal) => (await store).update(change, signal) };
}
