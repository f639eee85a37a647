import fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../testing/rounds.js";
import { Sorter } from "./sorter.js";

/** Checks two passes, since a release may need a second. */
function expectSorted(texts: readonly string[], budget: number): void {
  const sorter = new Sorter(budget);
  for (const text of texts) sorter.add(text);
  expect([[...sorter], [...sorter]]).toEqual([texts.toSorted(), texts.toSorted()]);
  sorter.close();
}

test("strings come back in byte order with their repeats, whatever the budget", () => {
  const text = fc.string({ unit: fc.constantFrom("\0", "\n", "a", "aaaa", "\x80", "\xff") });
  fc.assert(fc.property(fc.array(text, { size: "medium" }), fc.nat(400), expectSorted));
});

test("so they do from more runs than one merge takes", () => {
  expectSorted(
    range(6000).map((n) => `${(n * 7919) % 2000}`),
    40,
  );
});

test.each([50_000, 200_000])("and if some are longer than a page, within a budget of %i", (budget) => {
  const lengths = [70_000, 1, 32_764, 32_765, 0, 40_000, 20_000, 70_001, 5];
  expectSorted(
    lengths.flatMap((length) => ["b".repeat(length), "a".repeat(length)]),
    budget,
  );
});
