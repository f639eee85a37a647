// Records wait in the scratch space as blocks, each ordered by partition. All the records of a group
// fall in one partition, so partitions can be worked on apart.

import { append, type Extent, fillHole } from "../../platform/spill/scratch.js";
import type { Job } from "../job.js";
import { PARTITIONS, recordKernel } from "./kernel.js";

export interface Block {
  readonly address: number;
  /** Partition i lies between offsets i and i + 1. */
  readonly bounds: Uint32Array;
}

/** A little less than two reads of a file, so that chunks are of one size, and each reuses the memory of the last. */
export const BLOCK_BYTES = 15 << 17;

export function storeBlock({ scratch, seed, holes }: Job, pages: readonly Buffer[]): Block {
  const { records, bounds } = recordKernel("partition").partition(pages, seed);
  const [address] = holes ? fillHole(scratch, holes, records) : append(scratch, records);
  return { address, bounds };
}

export const extentOf = ({ address, bounds }: Block): Extent => [address, bounds[PARTITIONS]];

export function totalBytes(extents: readonly Extent[]): number {
  return extents.reduce((sum, [, length]) => sum + length, 0);
}

/** One or more neighbouring partitions, which are worked on together. */
export interface Slice {
  readonly bytes: number;
  extents(): Extent[];
}

const MIN_SLICE_BYTES = 1 << 18;

export function slicesOf(blocks: readonly Block[]): Slice[] {
  const slices: Slice[] = [];
  for (let from = 0, to = 1, bytes = 0; to <= PARTITIONS; to++) {
    for (const { bounds } of blocks) bytes += bounds[to] - bounds[to - 1];
    if (bytes === 0 || (bytes < MIN_SLICE_BYTES && to < PARTITIONS)) continue;
    const first = from;
    const extents = (): Extent[] =>
      blocks
        .map(({ address, bounds }): Extent => [address + bounds[first], bounds[to] - bounds[first]])
        .filter(([, length]) => length > 0);
    slices.push({ bytes, extents });
    [from, bytes] = [to, 0];
  }
  return slices;
}
