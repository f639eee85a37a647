import { statSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { generateGatewayFiles } from "../../formats/store/gateway-keys.js";
import { openStore } from "../../formats/store/store.js";
import { generateKeys } from "../../key-holder/key-store.js";
import { folderStore } from "../../library/client-node.js";
import { Workspace } from "../../testing/workspace.js";

const synced = vi.hoisted(() => new Set<number>());

vi.mock("node:fs", async (original) => {
  const fs = await original<typeof import("node:fs")>();
  function fsyncSync(fd: number): void {
    synced.add(fs.fstatSync(fd).ino);
    fs.fsyncSync(fd);
  }
  return { ...fs, fsyncSync };
});

test.each([
  ["keys", (dir: string) => generateKeys(dir, {}, false)],
  ["a gateway's keys", (dir: string) => generateGatewayFiles(dir, "create")],
  ["a client's store", (dir: string) => folderStore(dir).update(() => "text")],
  ["a store of reports", openStore],
])("every folder that is made for %s is synced", async (_, make) => {
  const space = new Workspace();
  synced.clear();
  await make(space.path("a/b/c"));
  const folders = [".", "a", "a/b", "a/b/c"];
  expect(folders.filter((name) => synced.has(statSync(space.path(name)).ino))).toEqual(folders);
});
