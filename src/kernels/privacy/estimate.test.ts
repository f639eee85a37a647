import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { COIN_BYTES, isSampled } from "../../protocol/privacy.js";
import { range } from "../../testing/rounds.js";
import { sharedFile } from "../../testing/workspace.js";
import { requireCalibrated } from "./accountant.js";
import { clientsBehind, estimateOf, mostUnrevealed, ratioOf } from "./estimate.js";

const sum = (values) => values.reduce((total, value) => total + value, 0);

test("the manual's two examples", () => {
  expect(estimateOf(100, 0.249, 20)).toEqual({ estimate: 402, low: 337, high: 476 });
  expect(estimateOf(20, 0.249, 20)).toEqual({ estimate: 80, low: 20, high: 109 });
});

test.each([
  [0.249, 20],
  [0.632, 50],
  [0.11, 3],
  [0.999, 1],
])("at rate %f and threshold %i, intervals are those of Pascal's triangle", (rate, threshold) => {
  const triangle = [[1]];
  for (const n of range(500))
    triangle.push(
      range(n + 2).map((s) => (triangle[n][s] ?? 0) * (1 - rate) + (triangle[n][s - 1] ?? 0) * rate),
    );
  for (const count of range(30, threshold)) {
    const fitting = range(501).filter((n) => {
      const tail = 0.025 * sum(triangle[n].slice(threshold));
      return sum(triangle[n].slice(count)) > tail && sum(triangle[n].slice(threshold, count + 1)) > tail;
    });
    expect(estimateOf(count, rate, threshold)).toMatchObject({ low: fitting[0], high: fitting.at(-1) });
  }
  expect(mostUnrevealed(rate, threshold)).toBe(
    triangle.findLastIndex((row) => sum(row.slice(0, threshold)) > 0.025),
  );
});

test.each([0.001, 0.249, 0.999])("at rate %f, a count of billions has the normal interval", (rate) => {
  const { estimate, low, high } = estimateOf(4e9, rate, 20);
  const reach = (1.96 * Math.sqrt(4e9 * (1 - rate))) / rate;
  for (const side of [estimate - low, high - estimate]) expect(side / reach).toBeCloseTo(1, 1);
});

test("an interval holds its estimate even where a count barely reaches a large threshold", () => {
  expect(estimateOf(50_000, 0.5, 50_000)).toEqual({ estimate: 100_000, low: 50_000, high: 100_000 });
});

test.each([
  [0.249, 20, 2000, 1200],
  [0.249, 20, 2000, 2000],
  [0.249, 20, 2000, 90],
  [0.249, 20, 150, 100],
  [0.632, 50, 400, 100],
])(
  "at rate %f and threshold %i, about 19 in 20 intervals hold a share, among %i clients of whom %i answer",
  (rate, threshold, all, some) => {
    const coins = createHash("shake128", { outputLength: 2000 * (all + some) })
      .update("shares")
      .digest();
    // A byte is the coin, so the rate is a multiple of 1/256.
    const heads = Math.round(256 * rate);
    let at = 0;
    function sample(clients) {
      let count = 0;
      for (const end = at + clients; at < end; at++) if (coins[at] < heads) count++;
      return count;
    }
    const shares = range(2000)
      .map(() => [sample(some), sample(all)])
      .filter((counts) => counts.every((count) => count >= threshold))
      .map((counts) => ratioOf(...counts.map((count) => estimateOf(count, heads / 256, threshold))));
    const held =
      shares.filter(({ low, high }) => low <= some / all && some / all <= high).length / shares.length;
    expect(held).toBeGreaterThan(0.94);
    // Near the threshold, a sample in the lower tail gives no row, and so no miss.
    expect(held).toBeLessThan(some * rate < 1.5 * threshold ? 0.99 : 0.965);
  },
);

const shakespeare = sharedFile("data/shakespeare-words.ndjson.gz");

test.skipIf(!shakespeare)("about 95% of the intervals hold the true counts of Shakespeare's words", () => {
  const lines = gunzipSync(readFileSync(shakespeare)).toString().trimEnd().split("\n");
  const words = lines.map((line) => JSON.parse(line).measurement);
  const countsOf = (some) =>
    some.reduce((counts, word) => counts.set(word, (counts.get(word) ?? 0) + 1), new Map());
  const truth = countsOf(words);
  const seeds = range(10);

  function rowsOf(rate, seed) {
    const coins = createHash("shake128", { outputLength: COIN_BYTES * words.length })
      .update(`${seed}`)
      .digest();
    const coin = (i) => new Uint8Array(coins.buffer, coins.byteOffset + COIN_BYTES * i, COIN_BYTES);
    return [...countsOf(words.filter((_, i) => isSampled(rate, coin(i))))]
      .filter(([, count]) => count >= 20)
      .map(([word, count]) => ({ clients: truth.get(word), count, ...estimateOf(count, rate, 20) }));
  }
  function figuresAt(rate) {
    const rows = seeds.flatMap((seed) => rowsOf(rate, seed));
    const percent = (part, whole) => Number(((100 * part) / whole).toFixed(1));
    const error = (some) =>
      percent(sum(some.map(({ estimate, clients }) => Math.abs(estimate / clients - 1))), some.length);
    return {
      held: percent(
        rows.filter(({ low, high, clients }) => low <= clients && clients <= high).length,
        rows.length,
      ),
      words: Math.round(rows.length / seeds.length),
      reportsOpened: percent(sum(rows.map(({ count }) => count)) / seeds.length, words.length),
      clientsOfThoseWords: percent(sum(rows.map(({ clients }) => clients)) / seeds.length, words.length),
      error: error(rows),
      // Both rates reveal nearly all of these, so this compares like with like.
      errorFrom300: error(rows.filter(({ clients }) => clients >= 300)),
    };
  }

  // docs/differential-privacy.md quotes the first. 0.105 is the rate that Brave uses for the same ε, δ and threshold.
  expect([requireCalibrated(1, 1e-8, 20).rate, 0.105].map(figuresAt)).toEqual([
    {
      held: 96.4,
      words: 299,
      reportsOpened: 17.1,
      clientsOfThoseWords: 68.4,
      error: 10.7,
      errorFrom300: 5.4,
    },
    { held: 96, words: 138, reportsOpened: 6.2, clientsOfThoseWords: 58.7, error: 12.2, errorFrom300: 9 },
  ]);
});

/** The probability of each number of lines: the dummies' by Panjer's recursion, and then one coin for each place. */
function linesOf({ rate, dummySizes, dummyWeight }, places) {
  const lines = [Math.exp(-sum(range(dummySizes, 1).map((size) => dummyWeight / size)))];
  for (let n = 1; n < places + 4 * dummySizes * (dummyWeight + 4); n++)
    lines.push((dummyWeight / n) * sum(lines.slice(Math.max(0, n - dummySizes))));
  for (const _ of range(places))
    for (let n = lines.length - 1; n >= 0; n--)
      lines[n] = lines[n] * (1 - rate) + (n > 0 ? lines[n - 1] * rate : 0);
  return lines;
}

test.each([
  [1, 1e-8, 20],
  [1, 1e-8, 50],
  [1, 1e-8, 1000],
  [2, 1e-6, 15],
  [0.5, 0.05, 3],
])("at ε %d, δ %d and threshold %d, a question's interval holds its clients", (epsilon, delta, threshold) => {
  const privacy = requireCalibrated(epsilon, delta, threshold);
  for (const places of [1, 4]) {
    for (const clients of [0, 1, 3, 10, 30, 100, 1000]) {
      const outcomes = linesOf(privacy, clients * places).map((probability, lines) => ({
        probability,
        ...clientsBehind(lines, places, privacy),
      }));
      const mean = (of) => sum(outcomes.map((each) => each.probability * of(each)));
      const coverage = mean(({ low, high }) => low <= clients && clients <= high);
      expect(mean(() => 1)).toBeCloseTo(1, 5);
      expect(outcomes.every(({ low, estimate, high }) => low <= estimate && estimate <= high)).toBe(true);
      expect(coverage, `${clients} clients with ${places} places`).toBeGreaterThan(0.945);
      if (clients < 1000) continue;
      expect(coverage).toBeLessThan(0.965);
      expect(Math.abs(mean(({ estimate }) => estimate) - clients)).toBeLessThan(1);
    }
  }
});
