// Sorts any number of binary strings in fixed memory. They wait as bytes in one buffer, since V8 would let the
// strings of past runs pile up to several times the budget, and would spend a third of the time on moving them.

import { joinRuns, merge } from "./runs.js";
import { append, closeScratch, createScratch, type Extent, Reader, type Scratch } from "./scratch.js";

/** Each string is stored behind its length. */
const LENGTH_BYTES = 4;
/** A merge holds a page of each run. */
const [PAGE_BYTES, MAX_RUNS] = [1 << 15, 256];
/** Well within the length of a buffer, on every Node. */
const MAX_BUDGET = 1 << 30;

const sizeOf = (text: string): number => LENGTH_BYTES + text.length;
const endOf = (bytes: Buffer, at: number): number => at + LENGTH_BYTES + bytes.readUInt32BE(at);
const textAt = (bytes: Buffer, at: number): string =>
  bytes.toString("latin1", at + LENGTH_BYTES, endOf(bytes, at));

/** Gives the end of what it wrote. */
function put(bytes: Buffer, at: number, text: string): number {
  const start = bytes.writeUInt32BE(text.length, at);
  return start + bytes.write(text, start, "latin1");
}

/** Orders the strings at two places. A call to `Buffer.compare` would cost more than this whole loop. */
function compare(view: DataView, a: number, b: number): number {
  const end = LENGTH_BYTES + Math.min(view.getUint32(a), view.getUint32(b));
  let at = LENGTH_BYTES;
  while (at + 4 <= end && view.getInt32(a + at) === view.getInt32(b + at)) at += 4;
  while (at < end && view.getUint8(a + at) === view.getUint8(b + at)) at++;
  return at < end ? view.getUint8(a + at) - view.getUint8(b + at) : view.getUint32(a) - view.getUint32(b);
}

const merged = (runs: readonly Iterable<string>[]): Generator<string> => merge(runs, (a, b) => a <= b);

export class Sorter {
  private readonly scratch: Scratch;
  private readonly space: Buffer;
  private readonly starts: number[] = [];
  private end = 0;
  private readonly runs: Extent[][] = [];

  /** What does not fit in `budget` bytes waits in a temporary file in `folder`. */
  constructor(budget: number, folder?: string) {
    this.scratch = createScratch(0, folder);
    // The system hands out the pages only as they are written.
    this.space = Buffer.allocUnsafeSlow(Math.min(budget, MAX_BUDGET));
  }

  /** Each character of `text` stands for one byte. */
  add(text: string): void {
    if (sizeOf(text) > this.space.length) return void this.runs.push(this.store([text]));
    if (this.end + sizeOf(text) > this.space.length) {
      this.runs.push(this.store(this.inMemory()));
      this.starts.length = 0;
      this.end = 0;
    }
    this.starts.push(this.end);
    this.end = put(this.space, this.end, text);
  }

  /** In byte order, with any repeats. */
  [Symbol.iterator](): Generator<string> {
    const read = (runs: readonly Extent[][]): Iterable<string>[] => runs.map((run) => this.stored(run));
    joinRuns(this.runs, (some) => this.store(merged(read(some))), MAX_RUNS);
    return merged([this.inMemory(), ...read(this.runs)]);
  }

  close(): void {
    closeScratch(this.scratch);
  }

  private *inMemory(): Generator<string> {
    const view = new DataView(this.space.buffer);
    for (const at of this.starts.sort((a, b) => compare(view, a, b))) yield textAt(this.space, at);
  }

  private *stored(run: readonly Extent[]): Generator<string> {
    const reader = new Reader(this.scratch);
    for (const extent of run) {
      const page = reader.read(extent);
      for (let at = 0; at < page.length; at = endOf(page, at)) yield textAt(page, at);
    }
  }

  private store(texts: Iterable<string>): Extent[] {
    const run: Extent[] = [];
    let page = Buffer.allocUnsafe(PAGE_BYTES);
    let end = 0;
    for (const text of texts) {
      if (end + sizeOf(text) > PAGE_BYTES) {
        run.push(append(this.scratch, page.subarray(0, end)));
        end = 0;
      }
      if (sizeOf(text) > page.length) page = Buffer.allocUnsafe(sizeOf(text));
      end = put(page, end, text);
    }
    return [...run, append(this.scratch, page.subarray(0, end))];
  }
}
