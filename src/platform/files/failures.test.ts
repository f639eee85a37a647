// A server runs on after a failure, so what fails half way must leave nothing behind.

import { closeSync, fchmodSync, openSync } from "node:fs";
import { constants } from "node:os";
import { expect, test, vi } from "vitest";
import { Workspace } from "../../testing/workspace.js";
import { PRIVATE } from "./files.js";
import { takeLease } from "./lease.js";
import { Replacement, replaceFile } from "./replacement.js";

vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  return {
    ...fs,
    closeSync: vi.fn(fs.closeSync),
    fchmodSync: vi.fn(fs.fchmodSync),
    openSync: vi.fn(fs.openSync),
  };
});

const failWith = (code: "EPERM" | "EMFILE") => () => {
  throw Object.assign(new Error(code), { code, errno: -constants.errno[code] });
};

test.each([
  ["owner", (path: string) => new Replacement(path, PRIVATE, failWith("EPERM"))],
  [
    "mode",
    (path: string) => {
      vi.mocked(fchmodSync).mockImplementationOnce(failWith("EPERM"));
      replaceFile(path, "new", { mode: PRIVATE });
    },
  ],
])("a replacement that cannot get its %s keeps no file and no descriptor", (_, replace) => {
  const space = new Workspace();
  space.write("key", "old");
  vi.clearAllMocks();
  expect(() => replace(space.path("key"))).toThrow(/cannot write .*EPERM/);
  expect(vi.mocked(closeSync).mock.calls).toEqual([[vi.mocked(openSync).mock.results[0].value]]);
  expect(space.list()).toEqual(["key"]);
});

test.runIf(process.platform === "linux")("a lock that fails once it is won can be taken again", async () => {
  const space = new Workspace();
  const fs = await vi.importActual<typeof import("node:fs")>("node:fs");
  // The bid is opened first, and then the folder for its beacon.
  vi.mocked(openSync).mockImplementationOnce(fs.openSync).mockImplementationOnce(failWith("EMFILE"));
  await expect(takeLease(space.dir, "job", () => {})).rejects.toThrow(/cannot take a lock .*EMFILE/);
  const lock = await takeLease(space.dir, "job", () => {});
  expect(lock?.isHeld()).toBe(true);
  lock?.release();
});
