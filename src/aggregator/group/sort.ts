// Sorts any number of records in flat memory: what is too large to sort at once is sorted in runs, and merged.

import { joinRuns } from "../../platform/spill/runs.js";
import { append, type Extent, Reader, read, type Scratch } from "../../platform/spill/scratch.js";
import type { Job } from "../job.js";
import { totalBytes } from "../records/blocks.js";
import { recordKernel, STRETCH_BYTES } from "../records/kernel.js";
import { compareRecords, KEY, piecesOf, sizeAt } from "../records/record.js";

/** Records in order, as pages that are small enough to keep one from every run in memory. */
export interface Run {
  readonly scratch: Scratch;
  readonly pages: readonly Extent[];
}

const MERGED_PAGE_BYTES = 1 << 16;

export function* readAll(scratch: Scratch, extents: Iterable<Extent>): Generator<Buffer> {
  for (const extent of extents) yield read(scratch, extent);
}

/** The run of sorted `records` that are stored at `address`. */
export function runAt(scratch: Scratch, address: number, records: Buffer): Run {
  const origin = address - records.byteOffset;
  const pages = piecesOf([records], STRETCH_BYTES);
  return { scratch, pages: Array.from(pages, (page) => [origin + page.byteOffset, page.length]) };
}

export function storeRun(scratch: Scratch, sorted: Iterable<Buffer>): Run {
  const parts = Array.from(sorted, (records) => runAt(scratch, append(scratch, records)[0], records));
  return { scratch, pages: parts.flatMap(({ pages }) => pages) };
}

/** Each depth of a layered report sorts while the one above is still being read, so each has a kernel. */
export function sortPages(pages: Iterable<Buffer>, bytes: number, depth = 0): Buffer {
  return recordKernel(`sort ${depth}`).sort(pages, bytes);
}

/** Stands at one record of a run. */
class RunCursor {
  page: Buffer = Buffer.alloc(0);
  at = 0;
  /** The record's first bits from `keyAt` on, which settle nearly every comparison within a group. */
  private key = 0;
  private next = 0;
  private readonly reader: Reader;

  constructor(
    private readonly run: Run,
    private readonly keyAt: number,
  ) {
    this.reader = new Reader(run.scratch);
  }

  /** Moves on by `bytes`, and says whether there is a record. */
  advance(bytes: number): boolean {
    this.at += bytes;
    if (this.at === this.page.length) {
      if (this.next === this.run.pages.length) return false;
      this.page = this.reader.read(this.run.pages[this.next++]);
      this.at = 0;
    }
    // With 31 bits, it is an integer that V8 need not box.
    this.key = this.page.readUInt32BE(this.at + this.keyAt) >>> 1;
    return true;
  }

  compare(other: RunCursor): number {
    return this.key - other.key || compareRecords(this.page, this.at, other.page, other.at);
  }
}

/** Lets the root of a binary heap sink to its place. */
function sink(heap: RunCursor[]): void {
  const [root] = heap;
  let at = 0;
  for (let child = 1; child < heap.length; at = child, child = 2 * at + 1) {
    if (child + 1 < heap.length && heap[child + 1].compare(heap[child]) < 0) child++;
    if (root.compare(heap[child]) <= 0) break;
    heap[at] = heap[child];
  }
  heap[at] = root;
}

/** Takes the least records off the heap, as many as fit in a page. */
function takePage(heap: RunCursor[]): Buffer {
  const merged = Buffer.allocUnsafe(Math.max(MERGED_PAGE_BYTES, sizeAt(heap[0].page, heap[0].at)));
  let end = 0;
  while (heap.length > 0) {
    const { page, at } = heap[0];
    const size = sizeAt(page, at);
    if (end + size > merged.length) break;
    merged.set(new Uint8Array(page.buffer, page.byteOffset + at, size), end);
    end += size;
    if (!heap[0].advance(size)) {
      heap[0] = heap[heap.length - 1];
      heap.pop();
    }
    if (heap.length > 1) sink(heap);
  }
  return merged.subarray(0, end);
}

function* mergeRuns(runs: readonly Run[], keyAt: number): Generator<Buffer> {
  const heap = runs.map((run) => new RunCursor(run, keyAt)).filter((cursor) => cursor.advance(0));
  heap.sort((a, b) => a.compare(b));
  while (heap.length > 0) yield takePage(heap);
}

/** Gives the records of all the runs in order, as often as it is called. They agree from KEY to `keyAt`. */
export function merged({ sortBytes }: Job, work: Scratch, runs: Run[], keyAt = KEY): () => Iterable<Buffer> {
  const longestPage = runs
    .flatMap(({ pages }) => pages)
    .reduce((most, [, length]) => Math.max(most, length), 1);
  const limit = Math.max(8, Math.floor(sortBytes / longestPage));
  joinRuns(runs, (some) => storeRun(work, mergeRuns(some, keyAt)), limit);
  return () => mergeRuns(runs, keyAt);
}

/** Sorts the records of a partition at once, or in portions of `sortBytes` that it then merges. */
export function sortExtents(job: Job, work: Scratch, extents: readonly Extent[]): Iterable<Buffer> {
  const portions: Extent[][] = [];
  let room = 0;
  for (const extent of extents) {
    if (extent[1] > room) {
      portions.push([]);
      room = job.sortBytes;
    }
    portions[portions.length - 1].push(extent);
    room -= extent[1];
  }
  const reader = new Reader(job.scratch);
  function* pagesOf(portion: readonly Extent[]): Generator<Buffer> {
    for (const extent of portion) yield reader.peek(extent);
  }
  const sort = (portion: readonly Extent[]): Buffer => sortPages(pagesOf(portion), totalBytes(portion));
  if (portions.length <= 1) return [sort(extents)];
  const runs = portions.map((portion) => storeRun(work, [sort(portion)]));
  return merged(job, work, runs)();
}
