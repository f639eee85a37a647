import fc from "fast-check";
import { expect, test } from "vitest";
import { covers, withEpoch } from "./history.js";

test("every epoch that was used stays covered, in bounded room, and a few cover no other", () => {
  fc.assert(
    fc.property(fc.array(fc.nat(300), { maxLength: 80, size: "max" }), (epochs) => {
      const spans = epochs.reduce(withEpoch, []);
      expect([epochs.every((epoch) => covers(spans, epoch)), spans.length <= 16]).toEqual([true, true]);
      if (epochs.length > 16) return;
      for (let epoch = 0; epoch <= 300; epoch++) expect(covers(spans, epoch)).toBe(epochs.includes(epoch));
    }),
  );
});
