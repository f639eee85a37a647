import { parse } from "csv-parse/sync";
import { expect, test, vi } from "vitest";
import { csvRows } from "./row.js";
import { tableRows } from "./table.js";

const LAYOUT = { aux: true, round: false, perReport: false, layered: false };
const rowOf = (value) => ({ measurement: JSON.stringify(value), count: 1, aux: [JSON.stringify(value)] });
const csv = (values, layout = {}) => [...csvRows(values.map(rowOf), { ...LAYOUT, ...layout })].join("");

test.each(["=1+1", "+1+1", "-1+1", "@SUM(A1)", "  =1", "\t=1", "\r=1", "＝1", "'=1"])(
  "the CSV cell %j is guarded",
  (text) => {
    expect(parse(csv([text], { perReport: true }))[1][0]).toBe(`'${text}`);
    expect(parse(csv([text], { perReport: true }))[1][2]).toMatch(/^'/);
  },
);

test("a negative number stays a number", () => {
  expect(csv([-5], { perReport: true })).toBe("measurement,count,aux\n-5,1,-5\n");
});

test("a spreadsheet that splits at semicolons finds no formula in the aux", () => {
  const aux = '"a;=1+1;@b"';
  for (const perReport of [false, true]) {
    const text = [...csvRows([{ measurement: '"m"', count: 1, aux: [aux] }], { ...LAYOUT, perReport })].join(
      "",
    );
    expect(text).not.toMatch(/;[=@]/);
    if (!perReport) expect(JSON.parse(parse(text)[1][2])).toEqual([JSON.parse(aux)]);
  }
});

test("CSV keeps separators, quotes and line breaks", () => {
  const values = ['a,"b"', "a\nb", " a ", "é;😀"];
  const rows = parse(csv(values), { columns: true });
  expect(rows.map(({ measurement, aux }) => [measurement, ...JSON.parse(aux)])).toEqual(
    values.map((v) => [v, v]),
  );
});

test("no value can drive a terminal or fake a row", () => {
  const values = ["\x1b[2J", "a\x7f\x9b", "a\u2028b", "a\u202eb", "\ud800", { "\x9b": "\x07" }];
  const table = [...tableRows([...values, "a\nb\r"].map(rowOf), LAYOUT)].join("");
  for (const text of [table, csv(values), csv(values, { perReport: true })])
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\p{Cs}\u2028\u202e]/u);
  expect(table.split("\n")).toHaveLength(values.length + 3);
});

test("a table's bars are in proportion, and line up behind wide characters", () => {
  const rows = [
    { measurement: '"日本"', count: 2000, aux: [] },
    { measurement: '"a"', count: 500, aux: [] },
  ];
  expect([...tableRows(rows, LAYOUT)]).toEqual([
    "measurement  count\n",
    `日本         2,000  ${"█".repeat(24)}\n`,
    `a              500  ${"█".repeat(6)}\n`,
  ]);
});

test.each(["é", "\u200b", "\u0301", "😀", "a😀"])(
  "a table measures only the start of a long run of %j",
  (unit) => {
    const segmenting = vi.spyOn(Intl.Segmenter.prototype, "segment");
    const rows = [rowOf(unit.repeat(3000))];
    const [piped, narrow, wide] = [undefined, 80, 2000].map(
      (columns) => [...tableRows(rows, LAYOUT, columns)][1],
    );
    const longest = Math.max(...segmenting.mock.calls.map(([text]) => text.length));
    segmenting.mockRestore();
    expect(longest).toBeLessThanOrEqual(500);
    expect(piped).toContain(unit.repeat(3000));
    for (const line of [narrow, wide]) expect(line).toMatch(/^\P{Cs}*… +1 {2}█/u);
  },
);
