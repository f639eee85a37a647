import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { range } from "../../testing/rounds.js";
import { auxStatsOf } from "./aux-stats.js";

const statsOf = (values) => auxStatsOf(values.map(String).sort(), 0);

test("percentiles are by nearest rank, in the order of numbers and not of bytes", () => {
  expect(statsOf([...range(200, 1), '"7"', "null", "[1]", "true"])).toEqual({
    ...{ count: "200", mean: "100.5", least: "1", greatest: "200", notNumbers: "4", sealed: "0" },
    ...{ p25: "50", p50: "100", p75: "150", p90: "180", p95: "190", p99: "198" },
  });
});

test("without a number there are only counts", () => {
  expect(auxStatsOf(['"7"'], 3)).toEqual({ count: "0", notNumbers: "1", sealed: "3" });
});

test.each([
  [[0.1, 0.2], "0.15"],
  [[1, 1, 2], "1.3333333333333333"],
  [[1e308, 1.5e308], "1.25e+308"],
  [[-1e300, 3, 1e300], "1"],
  [[5e-324, 5e-324], "5e-324"],
  [[-(10n ** 30n), 10n ** 30n + 1n], "0.5"],
  [[10n ** 400n, 10n ** 400n + 2n], String(10n ** 400n + 1n)],
])("the mean neither overflows nor cancels (%#)", (values, mean) => {
  expect(statsOf(values).mean).toBe(mean);
});

test("the least, the greatest and the percentiles keep every digit", () => {
  const near = (middle) => fc.bigInt(middle - 3n, middle + 3n);
  const number = fc.oneof(
    fc.double({ min: -1e15, max: 1e15, noNaN: true }),
    fc.constantFrom(-1.5e300, 2e22),
    ...[2n ** 53n, 10n ** 20n, 10n ** 400n].flatMap((middle) => [near(middle), near(-middle)]),
  );
  fc.assert(
    fc.property(fc.array(number, { minLength: 1, maxLength: 40 }), (values) => {
      const sorted = values.toSorted((a, b) => (a < b ? -1 : Number(a > b))).map(String);
      const at = (percent) => sorted.find((_, index) => (index + 1) * 100 >= percent * sorted.length);
      const expected = { least: at(0), p25: at(25), p50: at(50), p90: at(90), greatest: at(100) };
      expect(statsOf(values)).toMatchObject(expected);
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("the mean of long numbers is that of their exact sum", () => {
  const long = fc.oneof(
    ...[499n, 500n, 1000n, 2300n].map((digits) => fc.bigInt(-(10n ** digits), 10n ** digits)),
  );
  fc.assert(
    fc.property(fc.array(fc.oneof(long, fc.bigInt(-9n, 9n)), { maxLength: 6 }), (some) => {
      const values = [...some, ...some, 10n ** 2400n];
      const sum = values.reduce((a, b) => a + b);
      expect(statsOf(values).mean).toBe(String(sum / BigInt(values.length)));
    }),
    { seed: 1, numRuns: 100 },
  );
  expect(statsOf([-(10n ** 2000n), 10n ** 2000n + 1n, 0.5]).mean).toBe("0.5");
});

test("no long number is read as one bigint", () => {
  const reading = vi.spyOn(globalThis, "BigInt");
  const long = 7n * 10n ** 47_999n;
  const stats = statsOf([long, long + 2n]);
  const longest = Math.max(...reading.mock.calls.map(([value]) => String(value).length));
  reading.mockRestore();
  expect(stats).toMatchObject({ least: `${long}`, mean: `${long + 1n}`, greatest: `${long + 2n}` });
  expect(longest).toBeLessThan(1000);
});
