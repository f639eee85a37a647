// Holds the kernel's sort against a plain one.

import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzz } from "../../testing/fuzz.js";
import { range } from "../../testing/rounds.js";
import { recordKernel } from "./kernel.js";
import { KEY, PageWriter, placeOf, recordsIn } from "./record.js";

/** Equal records keep their order, which their line numbers show. */
function holdsToPlainSort(tails) {
  const writer = new PageWriter(48);
  for (const [line, tail] of tails.entries())
    writer.add("", Buffer.concat([Buffer.alloc(48), tail]), { source: 0, line });
  const page = writer.take();
  const expected = [...recordsIn([page])].sort((a, b) => a.subarray(KEY).compare(b.subarray(KEY)));
  const sorted = recordKernel("sort").sort([page], page.length);
  expect(Array.from(recordsIn([sorted]), (record) => placeOf(record).line)).toEqual(
    expected.map((record) => placeOf(record).line),
  );
  expect(sorted.equals(Buffer.concat(expected))).toBe(true);
}

test("records that tie for long, end early or end in zeros", () => {
  const tail = fc
    .tuple(fc.constantFrom(0, 1, 2, 205, 206, 207, 600), fc.array(fc.constantFrom(0, 1, 0x80, 0xff)))
    .map(([zeros, bytes]) => Buffer.concat([Buffer.alloc(zeros), Buffer.from(bytes)]));
  fc.assert(fc.property(fc.array(tail, { maxLength: 80, size: "max" }), holdsToPlainSort), fuzz(300));
});

test("records that part from the others one by one do not exhaust the stack", () => {
  const long = Buffer.alloc(4_000_000);
  holdsToPlainSort([long, ...range(3000).map((i) => long.subarray(0, 3 * (3000 - i))), long]);
});
