import { expect, test } from "vitest";
import { range } from "../../testing/rounds.js";
import { least, logAtLeast, logBinomial } from "./binomial.js";

const atLeast = (n, p, s) => Math.exp(logAtLeast(n, p, s));

test.each([0.001, 0.249, 0.5, 0.999])("probabilities at %d agree with Pascal's triangle", (p) => {
  let row = [1];
  for (let n = 0; n <= 70; n++) {
    for (const [s, probability] of row.entries()) {
      expect(logBinomial(n, p, s)).toBeCloseTo(Math.log(probability), 10);
      expect(atLeast(n, p, s) / row.slice(s).reduce((a, b) => a + b)).toBeCloseTo(1, 10);
    }
    expect(atLeast(n, p, n + 1)).toBe(0);
    row = [...row, 0].map((same, s) => same * (1 - p) + (row[s - 1] ?? 0) * p);
  }
});

test("tails hold for many coins", () => {
  expect(atLeast(10_000_001, 0.5, 5_000_001)).toBeCloseTo(0.5, 6);
  expect(atLeast(1e9, 0.249, 20)).toBe(1);
  expect(atLeast(1e6, 0.001, 100_000)).toBe(0);
});

test("least finds the first number that passes, or the one after the range", () => {
  expect(range(8).map((first) => least(2, 5, (value) => value >= first))).toEqual([2, 2, 2, 3, 4, 5, 6, 6]);
});
