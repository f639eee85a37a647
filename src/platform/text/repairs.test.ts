import { describe, expect, test } from "vitest";
import { parseReport } from "../../protocol/report.js";
import { inPieces, SAVED_AS } from "../../testing/reading.js";
import { toLines } from "../../testing/workspace.js";
import { linesOf } from "./lines.js";
import { jsonLineChunks } from "./repairs.js";

const REPORTS = [1, 2, 3].map((epoch) => ({
  round: `1.lite.f129.2.none.${epoch}.web`,
  tag: "A".repeat(64),
  share: `AQ${"A".repeat(37)}`,
  ciphertext: "A".repeat(24),
}));

/** The epoch of each report, and `null` for any other line. */
async function epochsIn(content, size = 65_536, layout = undefined) {
  const epochs = [];
  for await (const chunk of jsonLineChunks({ name: "reports", bytes: inPieces(content, [size]), layout }, 0))
    for (const { bytes } of linesOf(chunk)) epochs.push(parseReport(`${bytes}`).round?.epoch ?? null);
  return epochs;
}

describe.each([
  ["one to a line", toLines(REPORTS)],
  ["pretty-printed", REPORTS.map((report) => `${JSON.stringify(report, null, 2)}\n`).join("")],
  ["in an array", `${JSON.stringify(REPORTS)}\n`],
  ["in a pretty-printed array", `${JSON.stringify(REPORTS, null, 2)}\n`],
])("reports %s", (_, text) => {
  test.each(Object.keys(SAVED_AS))("saved as %s", async (form) => {
    for (const size of [65_536, 1]) expect(await epochsIn(SAVED_AS[form](text), size)).toEqual([1, 2, 3]);
  });

  test("joined by cat", async () => {
    expect(await epochsIn(`\uFEFF${text}\uFEFF${text}`)).toEqual([1, 2, 3, 1, 2, 3]);
  });
});

test("an empty array holds no lines", async () => {
  expect(await epochsIn("[]\n")).toEqual([]);
  expect(await epochsIn(`[]\n${JSON.stringify(REPORTS)}`)).toEqual([1, 2, 3]);
});

test.each(['[{"a":[', "{", "a\0b\0c\0", "a\0".repeat(300_000), "PK\x03\x04", "\xff\xfe"])(
  "bad first line %# does not change how the others are read",
  async (line) => {
    expect(await epochsIn(Buffer.from(`${line}\n${toLines(REPORTS)}`, "latin1"))).toEqual([null, 1, 2, 3]);
  },
);

test.each([0, 2])("a JSON text sequence with an indent of %i is read", async (indent) => {
  const text = REPORTS.map((report) => `\x1e${JSON.stringify(report, null, indent)}\n`).join("");
  expect(await epochsIn(text)).toEqual([1, 2, 3]);
});

test("a hole costs no report, and one that stands alone is a bad line", async () => {
  const [first, ...others] = REPORTS;
  const text = `${"\0".repeat(3 << 20)}${toLines([first])}\0${toLines(others)}\0\0\0`;
  expect(await epochsIn(text)).toEqual([1, 2, 3, null]);
});

test("a tar archive is refused, but a first line that starts like one is only a bad line", async () => {
  const header = `${"r".padEnd(257, "\0")}ustar\x0000`.padEnd(512, "\0");
  await expect(epochsIn((header + toLines(REPORTS)).padEnd(4096, "\0"))).rejects.toThrow(
    "reports is a tar archive",
  );
  expect(await epochsIn(`${header.padEnd(4096, "\0")}\n${toLines(REPORTS)}`)).toEqual([null, 1, 2, 3]);
});

test("glued reports come apart only when asked, and a torn one costs no other", async () => {
  const [a, b, c] = REPORTS.map((report) => JSON.stringify(report));
  expect(await epochsIn(a + b + c)).toEqual([null]);
  for (let cut = 1; cut < b.length; cut++)
    expect((await epochsIn(a + b.slice(0, cut) + c, 7, "glued")).filter(Boolean)).toEqual([1, 3]);
});

test.each([
  "\x1f\x8b\x08",
  "\xff\xfe",
  "a\0b\0",
  `${"r".padEnd(257, "\0")}ustar\x0000`,
  "x\r".repeat(100),
  '[{"a":',
  '{\n"a":[',
])("behind the two blank lines that the Spark job sends, start %# is read as plain lines", async (start) => {
  const lines = start.split("\n");
  const bytes = inPieces(Buffer.from(`${" ".repeat(512)}\r\n\xef\xbb\xbf\n${start}\n`, "latin1"));
  const found = [];
  for await (const chunk of jsonLineChunks({ name: "partition", bytes }, 0)) found.push(...linesOf(chunk));
  expect(found.map((line) => line.bytes.toString("latin1"))).toEqual(lines);
});
