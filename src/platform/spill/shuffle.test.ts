import { expect, test } from "vitest";
import { Shuffle } from "./shuffle.js";

function shuffled(items: readonly string[]): string[] {
  const shuffle = new Shuffle(0);
  for (const item of items) shuffle.add(item);
  const result = [...shuffle];
  shuffle.close();
  return result;
}

// The shuffle cannot be seeded, so each bound lies beyond seven standard deviations.

test("every order of three is as likely as any other", () => {
  const counts = new Map<string, number>();
  for (let run = 0; run < 18_000; run++) {
    const order = shuffled(["a", "b", "c"]).join("");
    counts.set(order, (counts.get(order) ?? 0) + 1);
  }
  expect(counts.size).toBe(6);
  for (const count of counts.values()) expect(Math.abs(count - 3000)).toBeLessThan(360);
});

test("input that spills is mixed from end to end, and keeps its repeats", () => {
  const items = Array.from({ length: 10_000 }, (_, index) => String(index >> 1).padStart(500));
  const result = shuffled(items);
  expect(result.toSorted()).toEqual(items);
  const earlyInBoth = result.slice(0, 5000).filter((item) => Number(item) < 2500).length;
  expect(Math.abs(earlyInBoth - 2500)).toBeLessThan(200);
});
