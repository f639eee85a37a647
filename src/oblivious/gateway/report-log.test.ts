import { appendFileSync, mkdirSync, rmdirSync, rmSync, symlinkSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { takeLease } from "../../platform/files/lease.js";
import { formatReport } from "../../protocol/report.js";
import { Workspace } from "../../testing/workspace.js";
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

/** Watches this method on any open file. */
async function spyOnFiles(space, method) {
  const handle = await open(space.path("log"));
  const spy = vi.spyOn(Object.getPrototypeOf(handle) as FileHandle, method);
  onTestFinished(() => spy.mockRestore());
  await handle.close();
  return spy;
}

const failure = (code) => Object.assign(new Error(), { errno: -5, code });

test.each([
  ["nothing", "", 0],
  ["a torn first line", '{"ro', 1],
  ["a torn last line", `a\n${REPORT.slice(0, -1)}`, 1],
  ["the zeros of a power cut", `a\n{"r${"\0".repeat(200_000)}`, 1],
  ["a whole report without its newline", REPORT, 0],
])("appends on a new line after %s, and cuts nothing", async (_name, content, warned) => {
  const { log, space, warnings } = await logOver(content);
  await log.append("next");
  expect(space.read("log")).toBe(`${content && `${content}\n`}next\n`);
  expect(warnings).toHaveLength(warned);
});

test("leaves alone a file that ends in other data", async () => {
  await expect(logOver('a\n{"measurement":1}')).rejects.toThrow("neither a line nor the start of a report");
});

test("a group whose sync fails is refused, and the next one relies on none of its bytes", async () => {
  const { log, space } = await logOver("a\n");
  const sync = await spyOnFiles(space, "datasync");
  sync.mockRejectedValueOnce(failure("EIO"));
  await expect(log.append("refused")).rejects.toThrow("EIO");
  await Promise.all(["b", "c", "d"].map((line) => log.append(line)));
  expect(space.read("log")).toBe("a\nrefused\n\nb\nc\nd\n");
  expect(sync).toHaveBeenCalledTimes(3);
});

test("a failed write leaves another writer's lines alone", async () => {
  const { log, space } = await logOver("");
  (await spyOnFiles(space, "appendFile")).mockImplementationOnce(async () => {
    appendFileSync(space.path("log"), 'theirs\n{"ro');
    throw failure("EFBIG");
  });
  await expect(log.append(REPORT)).rejects.toThrow("EFBIG");
  await log.append("b");
  expect(space.read("log")).toBe('theirs\n{"ro\nb\n');
});

test("acknowledges nothing that is glued to another writer's torn line", async () => {
  const { log, space } = await logOver("");
  const append = await spyOnFiles(space, "appendFile");
  const overtake = (theirs) =>
    append.mockImplementationOnce(async (ours) => appendFileSync(space.path("log"), theirs + ours));
  appendFileSync(space.path("log"), "torn");
  await log.append("a");
  overtake("whole\n");
  await log.append("b");
  overtake("torn");
  await expect(log.append("c")).rejects.toThrow("another process changed");
  await log.append("c");
  expect(space.read("log")).toBe("torn\na\nwhole\nb\ntornc\nc\n");
});

test("writes nothing while another gateway has taken its lock", async () => {
  const { log, space } = await logOver("");
  await space.ok("rm .log.lock-*");
  const usurper = await takeLease(space.dir, "log", () => {});
  await expect(log.append("a")).rejects.toThrow("another gateway");
  usurper.release();
  await log.append("b");
  expect(space.read("log")).toBe("b\n");
});

test("the lock follows a link that is turned to another file", async () => {
  const { log, space } = await logOver("");
  rmSync(space.path("log"));
  symlinkSync("next", space.path("log"));
  await log.reopen();
  await expect(ReportLog.open(space.path("next"), () => {})).rejects.toThrow("another gateway");
  expect(space.list().join()).not.toContain(".log.lock-");
});

test("acknowledges nothing into a deleted file", async () => {
  const { log, space } = await logOver("a\n");
  rmSync(space.path("log"));
  mkdirSync(space.path("log"));
  await expect(log.append("b")).rejects.toThrow("not a regular file");
  rmdirSync(space.path("log"));
  await log.append("c");
  expect(space.read("log")).toBe("c\n");
});
