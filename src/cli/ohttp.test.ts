import { readFileSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { nativeHpke } from "../kernels/native/hpke.js";
import { formatSealed } from "../protocol/mail.js";
import { createSealer } from "../protocol/ohttp/sealed-report.js";

import { withReports } from "../testing/loopback.js";
import { linesIn } from "../testing/servers.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

test("a full round through the pipe stages equals tally", async () => {
  const space = new QuickWorkspace();
  const results = await space.ok(`
    star keygen --threshold 20; star ohttp keygen
    star sample --count 1200 --support 40 --aux-bytes 8 --seed s | tee m.ndjson | star encode > reports.ndjson
    star rotate > /dev/null
    star ohttp seal -j 2 reports.ndjson | tee sealed.ndjson | star ohttp relay --memory 1M | star ohttp open -j 2 |
      tee opened.ndjson | star aggregate --threshold 20 --no-round`);
  expect(results).not.toBe("");
  expect(results).toBe(await space.ok("star tally m.ndjson"));
  expect(space.read("opened.ndjson")).not.toBe(space.read("reports.ndjson"));
  expect(await space.ok("star ohttp open -j 2 sealed.ndjson")).toBe(space.read("reports.ndjson"));

  const sealed = (await parseLines(space.read("sealed.ndjson"))).map((line) =>
    Buffer.from(line.sealed, "base64url"),
  );
  expect(new Set(sealed.map(({ length }) => length))).toEqual(new Set([636]));
  expect(new Set(sealed.map((bytes) => bytes.toString("hex", 7, 39))).size).toBe(1200);
});

test("keygen guards, repairs, rotates and replaces the keys", async () => {
  const { space, reports } = await withReports(1);
  expect(statSync(space.path("gateway.key")).mode & 0o777).toBe(0o600);
  expect(await space.fails("star ohttp keygen")).toContain("gateway.key already exists");
  await space.ok(
    "mv gateway.pub first.pub; star ohttp keygen; cmp gateway.pub first.pub; star ohttp keygen --rotate",
  );
  const opened = await space.ok(
    "{ star ohttp seal --gateway first.pub reports.ndjson; star ohttp seal reports.ndjson; } | tee sealed | star ohttp open --strict",
  );
  expect(linesIn(opened)).toEqual([reports[0], reports[0]]);
  expect(await space.fails("star ohttp keygen --force; star ohttp open sealed")).toContain("does not open");
});

test("missing, damaged and later key files are named", async () => {
  const space = new QuickWorkspace();
  expect(await space.fails("star ohttp seal")).toContain("gateway.pub does not exist");
  space.write("gateway.pub", "text");
  expect(await space.fails("star ohttp seal")).toMatch(/gateway.pub: .* truncated/);
  space.write("gateway.key", '{"version":2}');
  expect(await space.fails("star ohttp open")).toContain("format version 2");
  space.write("gateway.key", '{"version":1,"keys":[{"keyId":1,"privateKey":"SECRET"}]}');
  expect(await space.fails("star ohttp open")).not.toContain("SECRET");
});

test("seal stops at a line that is no report, unless told to skip it", async () => {
  const { space, reports } = await withReports(1);
  const input = `${reports[0]}\n{"measurement":"private"}\n`;
  const error = await space.fails("star ohttp seal -o out", 1, input);
  expect(error).toContain("standard input line 2");
  expect(error).not.toContain("private");
  expect(space.list()).not.toContain("out");
  const { stdout, stderr } = await space.run("star ohttp -q seal --skip-invalid", input);
  expect([linesIn(stdout).length, stderr]).toEqual([1, ""]);
});

test("relay needs no key, and passes on nothing but well-formed sealed members", async () => {
  const sealed = "A".repeat(80);
  const input = toLines([
    { from: "alice", sealed },
    { sealed: { from: "bob" } },
    { sealed: "carol" },
    { sealed },
  ]);
  const { status, stdout, stderr } = await new QuickWorkspace().run("star ohttp relay --strict", input);
  expect([status, stdout]).toEqual([3, toLines([{ sealed }, { sealed }])]);
  expect(stderr).toContain("rejected 2 lines, first at standard input line 2");
});

test("open accounts for every bad line, and makes one plain line of each request", async () => {
  const { space, reports } = await withReports(2);
  const seal = await createSealer(readFileSync(space.path("gateway.pub")), nativeHpke);
  const sealed = async (content: string): Promise<string> =>
    formatSealed((await seal(Buffer.from(content))).sealed);
  const good = await sealed(reports[0]);
  const lines = [
    good,
    "{",
    reports[0],
    `${good.slice(0, 100)}${good[100] === "A" ? "B" : "A"}${good.slice(101)}`,
    await sealed(reports.join("\n")),
    await sealed('{"measurement":"private"}'),
    "x".repeat(1_100_000),
    await sealed(`{\r"from":"a\u2028lice",${reports[1].slice(1)}`),
  ];
  space.write("in", `${lines.join("\n")}\n`);
  const { status, stdout, stderr } = await space.run("star ohttp open --strict --rejects rejects in");
  expect([status, linesIn(stdout)]).toEqual([3, reports]);
  expect(stderr).toContain("opened 2 reports of 8 lines");
  expect(stderr).not.toContain("private");
  const rejects = await parseLines(space.read("rejects"));
  expect(rejects.map(({ file, line }) => `${file}:${line}`)).toEqual(
    [2, 3, 4, 5, 6, 7].map((line) => `in:${line}`),
  );

  expect(await space.fails("star ohttp open reports.ndjson")).toContain("looks like a plain report");
  expect(await space.ok("star ohttp open --strict")).toBe("");
});
