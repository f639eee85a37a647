import fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { countPrefixes, tally } from "../analysis/tally.js";
import { toMeasurement } from "../protocol/measurement.js";
import { parseRound } from "../protocol/round.js";
import { fuzz } from "../testing/fuzz.js";
import { reportsOf, times, withBadShares, writeEpoch } from "../testing/results.js";
import { range, streamOf } from "../testing/rounds.js";
import { Workspace } from "../testing/workspace.js";
import { drawTrend } from "./chart.js";
import { readHistory } from "./history.js";
import { trendOf } from "./trend.js";

/** The trend of some epochs' reports. */
async function trendFrom(...epochs) {
  const folder = new Workspace().path("app");
  for (const [epoch, reports] of epochs.entries()) await writeEpoch(folder, epoch, reports);
  return trendOf("app", (await readHistory(folder)).results);
}

function pointOf(trend, epoch, value) {
  return trend.epochs[epoch].pointOf(trend.values.find((each) => each.measurement === JSON.stringify(value)));
}

test("every true count lies in its range, in any mix of rounds and with replays", async () => {
  const path = fc.array(fc.constantFrom("a", "a", "a", "b", "c"), { minLength: 3, maxLength: 3 });
  const round = fc.record({
    threshold: fc.integer({ min: 2, max: 6 }),
    layers: fc.constantFrom(undefined, 2, 3),
    paths: fc.array(path, { maxLength: 18, size: "max" }),
  });
  const rounds = fc.uniqueArray(round, {
    minLength: 1,
    maxLength: 2,
    selector: (r) => `${r.threshold} ${r.layers}`,
  });
  let ranges = 0;
  const property = fc.asyncProperty(rounds, async (chosen) => {
    const truth = new Map();
    const [plain, reports] = [[], []];
    for (const { threshold, layers, paths } of chosen) {
      const values = paths.map((each) => (layers ? each.slice(0, layers) : each.join("")));
      const root = await countPrefixes(
        streamOf(values.map((value) => toMeasurement(value, null, layers))),
        false,
      );
      for (const { measurement, count } of tally(root, 1, layers))
        truth.set(measurement, (truth.get(measurement) ?? 0) + count);
      reports.push(...reportsOf(values, { threshold, layers }));
      // A second epoch reveals everything, so that the first is asked about it.
      plain.push(...reportsOf([...new Set(values)], { threshold: 1, layers, epoch: 1 }));
    }
    const { epochs, values } = await trendFrom([...reports, ...reports.slice(0, 2), "junk"], plain);
    expect(epochs[0].totals.reports).toBe(reports.length);
    expect(values).toHaveLength(truth.size);
    for (const value of values) {
      const { count, atMost } = epochs[0].pointOf(value);
      expect(truth.get(value.measurement)).toBeGreaterThanOrEqual(count ?? 0);
      expect(truth.get(value.measurement)).toBeLessThanOrEqual(atMost);
      if (count === undefined) ranges++;
      if (chosen.length === 1) expect(atMost).toBeLessThanOrEqual(count ?? chosen[0].threshold - 1);
    }
  });
  await fc.assert(property, fuzz(30));
  expect(ranges).toBeGreaterThan(50);
});

test("a flat range ends below the threshold, or at the hidden total", async () => {
  const of = (values) => reportsOf(values, { threshold: 5 });
  const trend = await trendFrom(
    of(times(5, "a")),
    of(["b", "b", "c", "d"]),
    of(times(5, "b")),
    [...withBadShares(of(times(7, "a"))), ...of(["b"])],
    ["junk"],
  );
  expect(range(5).map((epoch) => pointOf(trend, epoch, "a"))).toEqual([
    { count: 5, atMost: 5 },
    { atMost: 4 },
    { atMost: 0 },
    { atMost: 8 },
    { atMost: 0 },
  ]);
  expect(trend.epochs.map(({ totals }) => totals.reports)).toEqual([5, 4, 5, 8, 0]);
});

test("a group that opened and gave no row is inside the range", async () => {
  const of = (values) => reportsOf(values, { threshold: 5 });
  const [first, ...others] = of(times(5, "a"));
  const forged = JSON.stringify({ ...JSON.parse(first), ciphertext: JSON.parse(others[0]).ciphertext });
  const trend = await trendFrom(of(times(5, "a")), [forged, ...others, ...of(["b"])]);
  expect(pointOf(trend, 1, "a")).toEqual({ atMost: 4 });
});

test("a prefix is bounded by its parent, and an epoch with fewer layers says nothing of it", async () => {
  const of = (values, layers = 3) => reportsOf(values, { threshold: 4, layers });
  const trend = await trendFrom(
    of(["axp", "bxp", "cxp"].flatMap((path) => times(4, [...path]))),
    of([
      ...times(4, [..."ayp"]),
      [..."azp"],
      ...["bx", "bx", "by", "by", "cy", "cy"].map((path) => [...path, "p"]),
    ]),
    of(times(4, ["a", "x"]), 2),
    reportsOf(times(3, "a"), {}),
  );
  const limits = ["ax", "axp", "bx", "bxp", "c", "cxp"].map((path) => pointOf(trend, 1, [...path]).atMost);
  expect(limits).toEqual([1, 1, 3, 3, 2, 2]);
  expect(pointOf(trend, 2, [..."ax"])).toEqual({ count: 4, atMost: 4 });
  expect([pointOf(trend, 2, [..."axp"]), pointOf(trend, 3, ["a"]), pointOf(trend, 0, "a")]).toEqual(
    times(3, undefined),
  );
});

test("an array from a flat epoch is bounded as a prefix in a layered one", async () => {
  const layered = [..."xxy"].map((second) => ["a", second]);
  const trend = await trendFrom(reportsOf(times(3, ["a", "x"]), {}), reportsOf(layered, { layers: 2 }));
  expect(pointOf(trend, 1, ["a", "x"])).toEqual({ atMost: 2 });
});

test("a row is read whatever its measurement and its aux hold", async () => {
  const folder = new Workspace().path("app");
  const value = { a: '","count":9,"aux":[', aux: [1], count: 7 };
  const aux = `"aux":[${times(400_000, '"é😀"')}]`;
  const reports = reportsOf([...times(4, value), ...times(3, "b")], {});
  const edit = (rows) => rows.replace('"aux":[]', aux).replace('"aux":[]', '"auxStats":{"count":1}');
  await writeEpoch(folder, 0, reports, { edit });
  const [{ rounds }] = (await readHistory(folder)).results;
  expect([...rounds[0].rows]).toEqual([
    [JSON.stringify(value), { count: 4, atMost: 4, rest: 0 }],
    ['"b"', { count: 3, atMost: 3, rest: 0 }],
  ]);
});

test("a value that opened under two tags is one value, and a line that is no row is refused", async () => {
  const folder = new Workspace().path("app");
  await writeEpoch(folder, 0, reportsOf(times(3, "a"), {}), { edit: (rows) => rows + rows });
  const [{ rounds }] = (await readHistory(folder)).results;
  expect([...rounds[0].rows]).toMatchObject([['"a"', { count: 6, atMost: 6 }]]);
  await writeEpoch(folder, 0, reportsOf(times(3, "a"), {}), { edit: (rows) => `${rows}{"count":3}\n` });
  await expect(readHistory(folder)).rejects.toThrow("line 2 is not a row");
});

test("rows that are not their summary's are left out", async () => {
  const work = new Workspace();
  await writeEpoch(work.path("app"), 0, reportsOf(times(3, "a"), {}));
  await writeEpoch(work.path("new"), 0, reportsOf(times(4, "a"), {}));
  work.write("app/0.ndjson", work.read("new/0.ndjson"));
  expect(await readHistory(work.path("app"))).toMatchObject({ mismatched: [0], results: [] });
});

test("a year of epochs and thousands of values fit any terminal", () => {
  const round = parseRound("1.lite.f129.2.none.0.app");
  const rows = new Map(
    range(2000).map((i) => [`"${"値".repeat(i % 50)}${i}"`, { count: 2, atMost: 2, rest: 0 }]),
  );
  const counts = { revealed: 4000, hidden: 1, rejected: 0, unrecoverable: 0, largestHidden: 1 };
  const lists = { reasons: {}, rounds: [], unrecoverableGroups: [], innerLayers: [] };
  const results = [...range(365), 4e9].map((epoch) => ({
    summary: { ...counts, ...lists, epoch, final: true },
    rounds: [{ round, rows }],
  }));
  const trend = trendOf("app", results);
  for (const columns of [40, 80, 200]) {
    const lines = drawTrend(trend, columns).split("\n");
    expect(Math.max(...lines.map((line) => stringWidth(line)))).toBeLessThanOrEqual(columns);
    expect(lines.length).toBeLessThan(60);
    expect(lines.join(" ")).toContain("1,970 more values");
  }
});
