import { expect, test } from "vitest";
import { range } from "../../testing/rounds.js";
import { joinRuns } from "./runs.js";
import { append, closeScratch, createScratch, spilledBytes } from "./scratch.js";
import { SortedStrings } from "./sorted-strings.js";

test("however many runs there are, few are merged at once", () => {
  const runs = range(5000).map((n) => [n]);
  const widths = [];
  joinRuns(runs, (some) => {
    widths.push(some.length);
    return some.flat();
  });
  expect(Math.max(runs.length, ...widths)).toBe(64);
  expect(runs.flat().sort((a, b) => a - b)).toEqual(range(5000));
});

test("strings come back counted and in order from thousands of runs, again and again", () => {
  const scratch = createScratch(1 << 24);
  const strings = new SortedStrings(scratch, 0);
  for (const n of range(6000)) strings.add(`${1000 + ((n * 7919) % 2000)}`);
  const expected = range(2000, 1000).map((n) => [`${n}`, 3]);
  expect([[...strings], [...strings]]).toEqual([expected, expected]);
});

test("a closed scratch space lends its memory to the next, which keeps to its own budget", () => {
  const first = createScratch(1 << 25);
  closeScratch(first);
  const [second, third] = [createScratch(10), createScratch(10)];
  expect([second.memory === first.memory, third.memory === first.memory]).toEqual([true, false]);
  append(second, Buffer.alloc(11));
  expect(spilledBytes(second)).toBe(11);
  closeScratch(second);
});

test("strings too long for V8 to hash are counted like any other, in memory and spilled", () => {
  for (const budget of [1 << 30, 50_000]) {
    const strings = new SortedStrings(createScratch(1 << 24), budget);
    const long = (end) => "a".repeat(20_000) + end;
    for (const text of [long(2), "b", long(1), long(2), "a", long(2)]) strings.add(text);
    const expected = [
      ["a", 1],
      [long(1), 1],
      [long(2), 3],
      ["b", 1],
    ];
    expect([[...strings], [...strings]]).toEqual([expected, expected]);
  }
});
