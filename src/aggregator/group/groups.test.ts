// Holds the grouping, with its runs and merges, against a plain sort.

import { hash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { groupBy } from "../../group-by.js";
import { closeScratch } from "../../platform/spill/scratch.js";
import { fuzz } from "../../testing/fuzz.js";
import { range } from "../../testing/rounds.js";
import { createJob } from "../job.js";
import { extentOf, storeBlock } from "../records/blocks.js";
import { KEY, PageWriter, recordsIn } from "../records/record.js";
import { groupsOf } from "./groups.js";

const TAG_BYTES = 8;
const keysOf = (pages) => Array.from(recordsIn(pages), (record) => record.toString("latin1", KEY));

/** So many records of one tag. With few values of x, there are replays, and ties in x's first bytes. */
const some = fc.record({
  tag: fc.oneof(fc.nat(2), fc.nat(300)),
  count: fc.constantFrom(1, 3, 30, 200),
  xs: fc.constantFrom(2, 100, 1e9),
  length: fc.constantFrom(20, 150, 150, 700),
});
const blocks = fc.array(fc.array(some, { minLength: 1, maxLength: 5 }), {
  minLength: 1,
  maxLength: 30,
  size: "max",
});

test("each group comes once, whole and in order, however its records lie and however little is sorted at once", () => {
  const holds = (content, sortBytes, memory) => {
    const job = { ...createJob({ memory }, 1), sortBytes, seed: 1n };
    const all = [];
    const extents = content.map((block) => {
      const writer = new PageWriter(TAG_BYTES);
      for (const { tag, count, xs, length } of block) {
        for (const _ of range(count)) {
          const draw = hash("sha256", `${all.length} ${writer.length}`, "buffer").readUInt32LE() % xs;
          const body = Buffer.alloc(TAG_BYTES + length);
          body.writeUInt32LE(tag);
          body.writeUInt32LE(draw, TAG_BYTES + (xs === 100 ? 4 : 0));
          writer.add("scope", body, { source: 0, line: 1 });
        }
      }
      const page = writer.take();
      for (const key of keysOf([page])) all.push(key);
      return extentOf(storeBlock(job, [page]));
    });

    const headBytes = 4 + "scope".length + TAG_BYTES;
    const expected = groupBy(all.sort(), (key) => key.slice(0, headBytes));
    for (const group of groupsOf(job, extents)) {
      const name = group.head.toString("latin1", KEY);
      const wanted = expected.get(name).join();
      expect(group.reports).toBe(expected.get(name).length);
      for (const _ of range(2)) expect(keysOf(group.pages()).join() === wanted).toBe(true);
      expect(
        keysOf((group.unsorted ?? group.pages)())
          .sort()
          .join() === wanted,
      ).toBe(true);
      expected.delete(name);
    }
    closeScratch(job.scratch);
    expect(expected.size).toBe(0);
  };
  fc.assert(
    fc.property(blocks, fc.constantFrom(1, 100_000, 1 << 25), fc.constantFrom(0, 300_000, 1 << 25), holds),
    fuzz(40),
  );
});
