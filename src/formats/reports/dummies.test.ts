import { createCipheriv } from "node:crypto";
import { expect, test } from "vitest";
import { poisson } from "../../kernels/privacy/poisson.js";
import { DEFAULTS } from "../../protocol/parameters.js";
import { parseReport } from "../../protocol/report.js";
import { liteSetup } from "../../protocol/setup.js";
import { drawDummies, dummyGroupSizes } from "./dummies.js";

function seeded(seed) {
  const stream = createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16));
  let pool = Buffer.alloc(0);
  return (length) => {
    if (pool.length < length) pool = stream.update(Buffer.alloc(1 << 16));
    const bytes = pool.subarray(0, length);
    pool = pool.subarray(length);
    return bytes;
  };
}

/** Each count must occur as often as Poisson's law says, within 4.5 standard deviations and one. */
function expectPoisson(counts, mean) {
  let probability = Math.exp(-mean);
  for (let k = 0; k <= Math.max(...counts) + 5; probability *= mean / ++k) {
    const expected = counts.length * probability;
    const seen = counts.filter((count) => count === k).length;
    expect(Math.abs(seen - expected), `${k} at mean ${mean}`).toBeLessThan(
      4.5 * Math.sqrt(expected * (1 - probability)) + 1,
    );
  }
}

test.each([
  [0, 10],
  [16, 190],
  [5, 10],
  [16, 10],
  [146, 10],
])("counts with mean %i/%i follow Poisson's law", (numerator, denominator) => {
  const random = seeded(1);
  expectPoisson(
    Array.from({ length: 20_000 }, () => poisson(numerator, denominator, random)),
    numerator / denominator,
  );
});

test("a draw that would favour the low numbers is drawn again", () => {
  const draws = [Buffer.alloc(6, 0xff), Buffer.from([0, 0, 0, 0, 0, 0]), Buffer.from([0, 0, 0, 0, 0, 19])];
  expect([poisson(1, 5, () => draws.shift()), draws]).toEqual([1, []]);
});

const privacy = { epsilon: 1, delta: 1e-8, rate: 0.249, dummySizes: 19, dummyWeight: 1.6 };

test("groups of size s come with mean λ / s, and none is larger than m", () => {
  const random = seeded(2);
  const rounds = Array.from({ length: 4000 }, () => [...dummyGroupSizes(privacy, random)]);
  for (let size = 1; size <= 19; size++)
    expectPoisson(
      rounds.map((sizes) => sizes.filter((each) => each === size).length),
      1.6 / size,
    );
  expect(Math.max(...rounds.flat())).toBe(19);
});

test("every drawn dummy is a well-formed report, and all follow from the random bytes", () => {
  const setup = liteSetup({ ...DEFAULTS, collection: "c", threshold: 20, auxBytes: 0, privacy });
  const reports = [...drawDummies(setup, seeded(3))];
  expect([...drawDummies(setup, seeded(3))]).toEqual(reports);
  expect(reports.map((line) => parseReport(line).round)).toEqual(reports.map(() => setup.round));
  expect(new Set(reports.map((line) => JSON.parse(line).share)).size).toBe(reports.length);

  const random = seeded(4);
  const lengths = Array.from({ length: 100 }, () => [...drawDummies(setup, random)].length);
  // λ·m is 30.4, and the mean of 100 has a standard deviation of 1.74.
  expect(Math.abs(lengths.reduce((sum, each) => sum + each) / 100 - 30.4)).toBeLessThan(6);
});
