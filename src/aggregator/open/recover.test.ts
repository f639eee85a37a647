import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { forger, liteRound, reportLines } from "../../testing/forge.js";
import { aggregated, range } from "../../testing/rounds.js";
import { recoveryMs } from "./recover.js";

describe.each(["f129", "f255"])("error correction in %s", (field) => {
  /** Lone bad shares have an x of their own. Clashing ones copy a good share's. */
  function group(threshold, { good, bad = 0, clashing = 0 }, from = 0) {
    const round = liteRound({ field, threshold });
    const make = forger(round, '"v"');
    return [
      ...range(good, from).map((x) => make({ x })),
      ...range(bad, from + good).map((x) => make({ x, wrongY: 1 })),
      ...range(clashing).map((n) => make({ x: from + (n % good), wrongY: n + 1 })),
    ].map((body) => reportLines(round, [body]));
  }

  async function expectOpen(lines, good) {
    const { rows, summary } = await aggregated(lines.join(""));
    expect(rows).toBe(`{"measurement":"v","count":${good},"aux":[]}\n`);
    expect(summary).toMatchObject({ revealed: good, rejected: lines.length - good, unrecoverable: 0 });
  }

  const threshold = fc.oneof(fc.integer({ min: 1, max: 8 }), fc.integer({ min: 60, max: 130 }));
  const inAnyOrder = (cases) =>
    fc.tuple(cases, fc.nat()).chain(([[t, sizes], from]) => {
      const lines = group(t, sizes, from);
      return fc.tuple(fc.shuffledSubarray(lines, { minLength: lines.length }), fc.constant(sizes.good));
    });
  const opens = (cases) =>
    fc.assert(
      fc.asyncProperty(inAnyOrder(cases), ([lines, good]) => expectOpen(lines, good)),
      { numRuns: 40 },
    );

  test("opens with good ≥ threshold + bad", () =>
    opens(
      fc
        .tuple(threshold, fc.nat(70), fc.nat(4), fc.nat(2))
        .map(([t, bad, clashing, spare]) => [t, { good: t + bad + clashing + spare, bad, clashing }]),
    ));

  test("opens with exactly threshold good shares and one bad", () =>
    opens(threshold.map((t) => [t, { good: t, bad: 1 }])));

  test("opens with exactly threshold good shares and a clashing copy", () =>
    opens(threshold.map((t) => [t, { good: t, clashing: 1 }])));

  test("opens at the very limit of the shares that are decoded", () =>
    expectOpen(group(10, { good: 1029, bad: 1019 }), 1029));

  test("opens a group beyond that limit when 30% of it is bad", async () => {
    await expectOpen(group(600, { good: 4200, bad: 1800 }), 4200);
  });

  test("a group that stays shut is counted and named, in any order and with any replays", async () => {
    const lines = group(20, { good: 20, bad: 5 });
    const { rows, summary } = await aggregated(lines.join(""));
    expect(rows).toBe("");
    expect(summary).toMatchObject({ lines: 25, unrecoverable: 25, hidden: 0 });
    const { round, tag } = JSON.parse(lines[0]);
    expect(summary.unrecoverableGroups).toEqual([{ round, tag, reports: 25 }]);
    const again = await aggregated([...lines.toReversed(), ...lines.slice(0, 20)].join(""));
    expect(again.summary).toMatchObject({ unrecoverable: 25, duplicates: 20 });
  });

  test("bad shares do not lift a group over the threshold", async () => {
    expect((await aggregated(group(5, { good: 4, clashing: 3 }).join(""))).summary).toMatchObject({
      revealed: 0,
      hidden: 7,
    });
    expect((await aggregated(group(5, { good: 4, bad: 1 }).join(""))).summary).toMatchObject({
      revealed: 0,
      unrecoverable: 5,
    });
  });
});

test("only a high threshold with many reports makes recovery too dear for the thread that hears signals", () => {
  expect(recoveryMs(1e6, 1000)).toBe(0);
  expect(recoveryMs(10, 100_000)).toBeLessThan(1);
  expect(recoveryMs(8192, 2048)).toBeGreaterThan(1000);
});
