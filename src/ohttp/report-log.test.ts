import { mkdirSync, rmdirSync, rmSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { formatReport } from "../protocol/report.js";
import { Workspace } from "../testing/workspace.js";
import { ReportLog } from "./report-log.js";

const REPORT = formatReport("1.lite.f129.2.none.0.a", {
  tag: new Uint8Array(48),
  share: new Uint8Array(29).fill(1, 0, 12),
  ciphertext: new Uint8Array(18),
});

async function logOver(content: string): Promise<{ log: ReportLog; space: Workspace; warnings: string[] }> {
  const space = new Workspace();
  space.write("log", content);
  const warnings: string[] = [];
  const log = await ReportLog.open(space.path("log"), (message) => warnings.push(message));
  onTestFinished(() => log.close());
  return { log, space, warnings };
}

test.each([
  ["nothing", "", ""],
  ["a torn first line", '{"ro', ""],
  ["a torn last line", `a\n${REPORT.slice(0, -1)}`, "a\n"],
  ["the zeros of a power cut", `a\n{"r${"\0".repeat(200_000)}`, "a\n"],
  ["a whole report without its newline", REPORT, `${REPORT}\n`],
])("appends after %s", async (_name, content, kept) => {
  const { log, space, warnings } = await logOver(content);
  await log.append("next");
  expect(space.read("log")).toBe(`${kept}next\n`);
  expect(warnings).toHaveLength(kept.length < content.length ? 1 : 0);
});

test("leaves alone a file that ends in other data", async () => {
  await expect(logOver('a\n{"measurement":1}')).rejects.toThrow("neither a line nor the start of a report");
});

test("a group whose sync fails is refused and taken back, and the next one is stored", async () => {
  const { log, space } = await logOver("a\n");
  const handle = await open(space.path("log"));
  const sync = vi.spyOn(Object.getPrototypeOf(handle) as FileHandle, "datasync");
  onTestFinished(() => sync.mockRestore());
  await handle.close();
  sync.mockRejectedValueOnce(Object.assign(new Error(), { errno: -5, code: "EIO" }));
  await expect(log.append("lost")).rejects.toThrow("EIO");
  await Promise.all(["b", "c", "d"].map((line) => log.append(line)));
  expect(space.read("log")).toBe("a\nb\nc\nd\n");
  expect(sync).toHaveBeenCalledTimes(3);
});

test("acknowledges nothing into a deleted file", async () => {
  const { log, space } = await logOver("a\n");
  rmSync(space.path("log"));
  mkdirSync(space.path("log"));
  await expect(log.append("b")).rejects.toThrow("EISDIR");
  rmdirSync(space.path("log"));
  await log.append("c");
  expect(space.read("log")).toBe("c\n");
});
