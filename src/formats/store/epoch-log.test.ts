import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { Workspace } from "../../testing/workspace.js";
import { EpochLog } from "./epoch-log.js";
import { StoreFolder } from "./store.js";

const contentOf = (folder) => folder.reportFiles().map((path) => readFileSync(path, "utf8"));

test("closing waits for the lines under way", async () => {
  const folder = new StoreFolder(new Workspace().dir, "web", 7);
  const log = new EpochLog(folder);
  const outcomes = Promise.all([log.append("a"), log.append("b\nc")]);
  await log.close();
  expect(contentOf(folder)).toEqual(["a\nb\nc\n"]);
  expect(await outcomes).toEqual(["stored", "stored"]);
});

test("lines that a purge overtakes are neither acknowledged nor left behind", async () => {
  const folder = new StoreFolder(new Workspace().dir, "web", 7);
  const log = new EpochLog(folder);
  const overtaken = log.append("a");
  folder.become("final");
  folder.become("purged");
  expect([await overtaken, await log.append("b")]).toEqual(["too-late", "too-late"]);
  await log.close();
  expect(contentOf(folder)).toEqual([]);
});
