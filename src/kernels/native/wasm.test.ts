// The memory that asconfig.json declares for each kernel: bounded, and enough for the largest job.

import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { createJob } from "../../aggregator/job.js";
import { recordKernel } from "../../aggregator/records/kernel.js";
import { PageWriter } from "../../aggregator/records/record.js";
import { closeScratch } from "../../platform/spill/scratch.js";
import { FIELDS } from "../../protocol/fields.js";
import { MAX_THRESHOLD } from "../../protocol/parameters.js";
import { toLines, Workspace } from "../../testing/workspace.js";
import { WIDE_F129 } from "../field/kernel.js";
import { instantiate, memoryOf } from "./wasm.js";

const MIB = 2 ** 20;

test.each([FIELDS.f129, WIDE_F129, FIELDS.f255])(
  "$name has room to decode at the greatest threshold",
  (field) => {
    const kernel = instantiate(`kernels/field/${field.name}.wasm`);
    function bytesToDecode(count) {
      kernel.reset();
      const shares = kernel.allocate(count * field.shareBytes);
      Buffer.from(kernel.memory.buffer).set(randomBytes(count * field.shareBytes), shares);
      kernel.decode(shares, count, count / 4);
      return kernel.allocate(0);
    }
    // The decoding itself would take far too long, but its memory grows in line with the shares.
    const [less, more] = [2000, 4000].map(bytesToDecode);
    const needed = less + ((more - less) / 2000) * 4 * MAX_THRESHOLD;
    expect(memoryOf(kernel, needed).length).toBeGreaterThan(needed);
    expect(() => memoryOf(kernel, 512 * MIB)).toThrow(RangeError);
  },
);

test("the record kernel has room for the most that a thread sorts", () => {
  const { sortBytes, scratch } = createJob({ memory: 1024 * MIB }, 1);
  closeScratch(scratch);
  const writer = new PageWriter(32);
  while (writer.length < sortBytes) writer.add("", randomBytes(4096), { source: 0, line: 0 });
  const page = writer.take();
  const kernel = recordKernel("sort");
  expect(kernel.sort([page], page.length).length).toBe(page.length);
  expect(() => memoryOf(kernel, 128 * MIB)).toThrow(RangeError);
});

test("GCM has room for a full batch of the longest reports", async () => {
  const space = new Workspace();
  const value = Array(16).fill("語".repeat(300));
  const rows = await space.ok(
    "star encode --lite --threshold 2 --layers 16 --pad-bytes 16384 --aux-bytes 16384 | star aggregate",
    toLines(Array(40).fill(value)),
  );
  expect(rows).toContain(`${JSON.stringify(value)},"count":40`);
  expect(() => memoryOf(instantiate("kernels/native/gcm.wasm"), 128 * MIB)).toThrow(RangeError);
});
