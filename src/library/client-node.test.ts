// The stores of `star/client/node`, on machines as they come.

import { spawnSync } from "node:child_process";
import { utimesSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { ROOT, Workspace } from "../testing/workspace.js";
import { appStore, folderStore } from "./client-node.js";

/** Runs the built package in the folder `project`. `machine` is code that runs first, and `os` is in its scope. */
async function writeToAppStore(
  work: Workspace,
  variables: string,
  machine = "",
  under = "",
): Promise<string> {
  work.write(
    "project/app.cjs",
    `const os = require("node:os");
    ${machine};
    const store = require("${ROOT}dist/commonjs/library/client-node.js").appStore("my tool");
    store.update(() => "text").catch(({ code, message }) => console.log(code, message));`,
  );
  const unset = "-u HOME -u XDG_STATE_HOME -u LOCALAPPDATA";
  return work.ok(
    `${under} env -C project ${unset} ${variables} node app.cjs; find . -name outbox.json -printf '%P\\n'`,
  );
}

const on = (platform: string): string =>
  `Object.defineProperty(process, "platform", { value: "${platform}" })`;
/** What the system knows of the account, whatever `HOME` says. */
const ACCOUNT = "os.homedir = () => process.env.ACCOUNT";

test.each([
  ["Linux", "HOME=$PWD/ann", on("linux"), "ann/.local/state/my tool"],
  ["Linux with XDG_STATE_HOME", "HOME=$PWD/ann XDG_STATE_HOME=$PWD/state", on("linux"), "state/my tool"],
  ["Linux without HOME", "ACCOUNT=$PWD/ann", `${on("linux")}; ${ACCOUNT}`, "ann/.local/state/my tool"],
  ["macOS", "HOME=$PWD/ann", on("darwin"), "ann/Library/Application Support/my tool"],
  ["Windows", "ACCOUNT=$PWD/ann LOCALAPPDATA=$PWD/local", `${on("win32")}; ${ACCOUNT}`, "local/my tool/Data"],
  ["a Windows service", "ACCOUNT=$PWD/ann", `${on("win32")}; ${ACCOUNT}`, "ann/AppData/Local/my tool/Data"],
])("on %s, the store is in the platform's folder", async (_, variables, machine, folder) => {
  expect(await writeToAppStore(new Workspace(), variables, machine)).toBe(
    `${folder}/telemetry/outbox.json\n`,
  );
});

test.each([
  ["an empty HOME", "HOME=", ""],
  ["a relative HOME", "HOME=ann", ""],
  ["a relative XDG_STATE_HOME", "HOME=$PWD/ann XDG_STATE_HOME=state", on("linux")],
  [
    "a user who has no account",
    "",
    'os.homedir = () => { throw new Error("uv_os_homedir returned ENOENT") }',
  ],
])("with %s, the program loads, and the store fails without a write", async (_, variables, machine) => {
  expect(await writeToAppStore(new Workspace(), variables, machine)).toBe(
    "USAGE this account has no home folder for the store\n",
  );
});

test.each(["", ".", "..", "../tool", "@scope/tool", "a\\b", "c:", "tool\n", undefined, 7])(
  "%j is no application's name",
  (name) => {
    expect(() => appStore(name as string)).toThrow(expect.objectContaining({ code: "USAGE" }));
  },
);

test("a folder that starts with an unset variable is refused", async () => {
  await expect(folderStore(`${undefined}/.tool`).update(() => "text")).rejects.toMatchObject({
    hint: expect.stringContaining("appStore"),
  });
});

test.each([-3, 3])(
  "a killed container's lock, dated %i days from now, does not hold a step up",
  async (days) => {
    const work = new Workspace();
    const lock = "store/.outbox.json.lock-0badf00d-7-1234-00c0ffee";
    work.write(lock, "");
    const killed = new Date(Date.now() + days * 86_400_000);
    utimesSync(work.path(lock), killed, killed);

    // The store's own clock moves a tenth of a second whenever it is read, and the step is given up after three.
    const [givenUp, began] = [new AbortController(), performance.now()];
    let waitedMs = 0;
    using _clock = vi.spyOn(performance, "now").mockImplementation(() => {
      waitedMs += 100;
      if (waitedMs > 3000) givenUp.abort();
      return began + waitedMs;
    });
    await folderStore(work.path("store")).update(() => "text", givenUp.signal);
    expect(work.list("store")).toEqual(["outbox.json"]);
  },
);

const canMount = spawnSync("unshare", ["-m", "true"]).status === 0;

test.skipIf(!canMount).each([
  ["has no store yet", "."],
  ["has the store's folder", ".local/state/my tool/telemetry"],
])("a read-only home that %s is named as the cause", async (_, folder) => {
  const work = new Workspace();
  const mount = `mount -t tmpfs none ann; mkdir -p "ann/${folder}"; mount -o remount,ro ann`;
  const under = `mkdir ann; unshare -m bash -ec '${mount}; exec "$@"' -`;
  expect(await writeToAppStore(work, "HOME=$PWD/ann", "", under)).toMatch(
    /^IO cannot .*\/ann\/.*: read-only file system \(EROFS\)\n$/,
  );
});
