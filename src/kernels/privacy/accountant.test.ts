import { describe, expect, test } from "vitest";
import { composedDelta, isPrivacy } from "../../protocol/privacy.js";
import { range } from "../../testing/rounds.js";
import { calibrate, deltaWithForged, findShortfall, requireCalibrated } from "./accountant.js";

test.each([
  [1, 1e-8, 20, 0.249, 19, 1.6],
  [1, 1e-8, 50, 0.497, 49, 5.8],
  [1, 1e-8, 1000, 0.632, 84, 14.6],
  [0.5, 1e-8, 50, 0.326, 49, 10.8],
  [2, 1e-6, 15, 0.366, 14, 0.4],
])(
  "ε %d, δ %d and threshold %d give the rate %d",
  (epsilon, delta, threshold, rate, dummySizes, dummyWeight) => {
    expect(calibrate(epsilon, delta, threshold)).toEqual({ epsilon, delta, rate, dummySizes, dummyWeight });
  },
);

test("the corners of the ranges give parameters that a file can hold", () => {
  for (const epsilon of [0.01, 10])
    for (const delta of [1e-20, 0.1])
      for (const threshold of [50, 100_000])
        expect(calibrate(epsilon, delta, threshold)).toSatisfy(isPrivacy);
});

test("a threshold that allows no rate is refused", () => {
  expect(calibrate(1, 1e-8, 2)).toBeUndefined();
  expect(() => requireCalibrated(1, 1e-8, 2)).toThrow("at threshold 2, not even one report in 1000");
});

test("whatever calibration gives has no shortfall", () => {
  for (const epsilon of [0.01, 0.3, 1, 4, 10])
    for (const delta of [1e-20, 1e-8, 0.1])
      for (const threshold of [20, 1000])
        expect(findShortfall({ threshold, privacy: calibrate(epsilon, delta, threshold) })).toBeUndefined();
});

test.each([
  [20, { rate: 0.25 }, "has the rate 0.25, but epsilon 1 and delta 1e-8 allow at most 0.249 at threshold 20"],
  [1000, { rate: 0.99 }, "allow at most 0.632"],
  [2, { dummySizes: 1 }, "allow at most 0 at"],
  [20, { epsilon: 0.5 }, "has the rate"],
  [20, { delta: 1e-9 }, "has the rate"],
  [20, { dummySizes: 18 }, "too few dummies"],
  [20, { dummyWeight: 1.5 }, "too few dummies"],
  [20, { rate: 0.1, dummyWeight: 0 }, "too few dummies"],
])("at threshold %d, an edit to %j falls short", (threshold, edit, reason) => {
  expect(findShortfall({ threshold, privacy: { ...calibrate(1, 1e-8, 20), ...edit } })).toContain(reason);
});

test.each([{ rate: 0.1 }, { dummyWeight: 50 }, { epsilon: 2 }, { delta: 1e-6 }])(
  "an edit to %j gives more than it claims",
  (edit) => {
    expect(findShortfall({ threshold: 20, privacy: { ...calibrate(1, 1e-8, 20), ...edit } })).toBeUndefined();
  },
);

// What follows knows only the mechanism and the definition of δ. A distribution maps a number to its probability.
// A view is a number in base 64, with a digit for the hidden groups of each size and one for each value's
// revealed count, so the view of several groups is the sum of theirs.

const CERTAIN = new Map([[0, 1]]);

function sumOf(first, second) {
  const sum = new Map();
  for (const [a, x] of first) for (const [b, y] of second) sum.set(a + b, (sum.get(a + b) ?? 0) + x * y);
  return sum;
}

/** Cut where less than 1e-9 is left, which is far below every δ here. */
function poisson(mean, unit) {
  const counts = new Map();
  for (let [count, probability, left] = [0, Math.exp(-mean), 1]; left > 1e-9; probability *= mean / ++count) {
    counts.set(count * unit, probability);
    left -= probability;
  }
  return counts;
}

/** `holders` has the number of clients for each value. */
function viewsOf({ threshold, rate, dummySizes, dummyWeight }, holders) {
  const groups = holders.map((clients, value) => {
    const sizes = sampleOf(clients, rate);
    const viewOf = (size) =>
      size >= threshold ? size * 64 ** (threshold - 1 + value) : size && 64 ** (size - 1);
    return new Map([...sizes].map(([size, probability]) => [viewOf(size), probability]));
  });
  const dummies = range(dummySizes, 1).map((size) => poisson(dummyWeight / size, 64 ** (size - 1)));
  return [...dummies, ...groups].reduce(sumOf, CERTAIN);
}

/** The most by which any set of views is likelier under `first` than e^ε times under `second`. */
function excess(epsilon, first, second) {
  let sum = 0;
  for (const [view, probability] of first)
    sum += Math.max(probability - Math.exp(epsilon) * (second.get(view) ?? 0), 0);
  return sum;
}

/** The true δ in each direction, over up to `most` clients with the value, beside `others` with other values. */
function trueDeltas(round, most, others = []) {
  const views = range(most + 1).map((clients) => viewsOf(round, [clients, ...others]));
  const worst = (deltaAt) => Math.max(...range(most).map(deltaAt));
  return {
    joining: worst((n) => excess(round.epsilon, views[n + 1], views[n])),
    leaving: worst((n) => excess(round.epsilon, views[n], views[n + 1])),
  };
}

/** The distribution of what `see` makes of each outcome. */
function seenAs(outcomes, see) {
  const seen = new Map();
  for (const [outcome, probability] of outcomes)
    seen.set(see(outcome), (seen.get(see(outcome)) ?? 0) + probability);
  return seen;
}

/** How many of so many clients are in the sample. */
function sampleOf(clients, rate) {
  const coin = new Map([
    [0, 1 - rate],
    [1, rate],
  ]);
  return range(clients).reduce((sum) => sumOf(sum, coin), CERTAIN);
}

/** A round's number of lines, which the collector sees before it opens any. */
function linesOf({ rate, dummySizes, dummyWeight }, reports) {
  const dummies = range(dummySizes, 1).map((size) => poisson(dummyWeight / size, size));
  return dummies.reduce(sumOf, sampleOf(reports, rate));
}

/** Each hidden group has as many lines as its size, and each revealed value as many as its count. */
function linesIn(view, threshold) {
  let lines = 0;
  for (let digit = 1, rest = view; rest > 0; digit++, rest = Math.floor(rest / 64))
    lines += (rest % 64) * (digit < threshold ? digit : 1);
  return lines;
}

const calibrated = (epsilon, delta, threshold) => ({ threshold, ...calibrate(epsilon, delta, threshold) });

describe.each([
  [1, 0.1, 1],
  [1, 0.01, 2],
  [0.1, 0.01, 2],
  [0.5, 0.05, 3],
  [1, 0.001, 3],
  [3, 0.1, 3],
  [0.7, 0.02, 4],
  [2, 0.0001, 4],
  [0.4, 0.1, 5],
])("by brute force at ε %d, δ %d and threshold %d", (epsilon, delta, threshold) => {
  const round = calibrated(epsilon, delta, threshold);

  test("the true δ is within the claim, and not far below it", () => {
    const { joining, leaving } = trueDeltas(round, Math.min(Math.ceil((3 * threshold) / round.rate), 60));
    expect(joining).toBeLessThanOrEqual(delta);
    expect(joining).toBeGreaterThan(delta / 2);
    expect(leaving).toBeLessThan(1e-8);
  });

  test("clients with other values do not raise it", () => {
    const { joining, leaving } = trueDeltas(round, 2 * threshold, [threshold, 1]);
    expect(joining).toBeLessThanOrEqual(trueDeltas(round, 2 * threshold).joining + 1e-8);
    expect(leaving).toBeLessThan(1e-8);
  });

  test("a round's number of lines follows from the view, so it costs nothing more", () => {
    for (const n of range(2 * threshold)) {
      const lines = linesOf(round, n + 1);
      const fromViews = seenAs(viewsOf(round, [n, 1]), (view) => linesIn(view, threshold));
      expect(excess(0, fromViews, lines) + excess(0, lines, fromViews)).toBeLessThan(1e-8);
      expect(excess(epsilon, lines, linesOf(round, n))).toBeLessThanOrEqual(delta);
    }
  });

  test("a form with two places in the round costs 2ε and their composed δ", () => {
    for (const n of range(2 * threshold)) {
      const [joined, absent] = [viewsOf(round, [n + 1, n + 1]), viewsOf(round, [n, n])];
      expect(excess(2 * epsilon, joined, absent)).toBeLessThanOrEqual(composedDelta(round, 2));
      expect(excess(2 * epsilon, absent, joined)).toBeLessThan(1e-7);
    }
  });

  test("a change of value costs 2ε and δ", () => {
    for (const n of range(2 * threshold))
      expect(excess(2 * epsilon, viewsOf(round, [n + 1, 1]), viewsOf(round, [n, 2]))).toBeLessThanOrEqual(
        delta,
      );
  });
});

test("brute force notices a higher rate, and fewer dummies", () => {
  const round = calibrated(1, 0.01, 3);
  for (const weaker of [
    { rate: round.rate * 1.1 },
    { dummySizes: 1 },
    { dummyWeight: round.dummyWeight / 4 },
  ])
    expect(trueDeltas({ ...round, ...weaker }, 12).joining).toBeGreaterThan(round.delta);
  expect(trueDeltas({ ...round, rate: 0.64 }, 1).leaving).toBeGreaterThan(0.001);
});

test("two reports in one round can cost more than twice δ, but no more than 1 + e^ε times", () => {
  const round = calibrated(1, 0.01, 3);
  const cost = Math.max(...range(12).map((n) => excess(2, viewsOf(round, [n + 2]), viewsOf(round, [n]))));
  expect(cost).toBeGreaterThan(2 * round.delta);
  expect(cost).toBeLessThanOrEqual((1 + Math.E) * round.delta);
});

test.each([0.01, 1, 3])("at ε %d, the composed δ is that of adding one report at a time", (epsilon) => {
  let bound = 0;
  for (const reports of range(256, 1)) {
    bound = Math.min(1, 1e-12 + Math.exp(epsilon) * bound);
    expect(composedDelta({ epsilon, delta: 1e-12 }, reports) / bound).toBeCloseTo(1, 9);
  }
});

/** The true δ of a value's row, if `forged` reports are added to its sample. */
function deltaOfRow({ epsilon, threshold, rate }, forged) {
  const rowOf = (sample) => seenAs(sample, (size) => (size + forged >= threshold ? size + forged : "no row"));
  let [sample, worst] = [CERTAIN, 0];
  for (const _ of range(Math.ceil((3 * threshold) / rate))) {
    const larger = sumOf(sample, sampleOf(1, rate));
    const [joined, absent] = [rowOf(larger), rowOf(sample)];
    worst = Math.max(worst, excess(epsilon, joined, absent), excess(epsilon, absent, joined));
    sample = larger;
  }
  return worst;
}

test.each([
  [1, 1e-8, 20],
  [1, 1e-8, 50],
  [0.5, 1e-6, 30],
  [2, 1e-6, 15],
])(
  "at ε %d, δ %d and threshold %d, the δ against forged reports is safe and close",
  (epsilon, delta, threshold) => {
    const round = calibrated(epsilon, delta, threshold);
    for (const forged of [0, 1, 5, threshold >> 1, threshold - 2, threshold - 1, threshold, 2 * threshold]) {
      const [claimed, actual] = [deltaWithForged(round, threshold, forged), deltaOfRow(round, forged)];
      expect(claimed * (1 + 1e-9), `${forged} forged`).toBeGreaterThanOrEqual(actual);
      // The claim leaves a tenth for the dummies, and goes up to a tenth of a power of ten. Past 0.1 it is the rate.
      const rounded = (actual / 0.9) * 10 ** 0.1;
      expect(claimed, `${forged} forged`).toBeLessThanOrEqual(
        rounded > 0.1 ? round.rate : Math.max(delta, rounded),
      );
    }
  },
);
