// Storage that all threads share: memory up to a budget, and temporary files past it.
// A file is unlinked as soon as it is open, so it is gone after any exit, even SIGKILL.

import { closeSync, openSync, readSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { threadId } from "node:worker_threads";
import { StarError } from "../../errors.js";
import { PRIVATE } from "../files/files.js";
import { ownedPath } from "../files/owned-files.js";
import { attempt } from "../files/system-error.js";

/** Addresses below the budget are in memory. From there on, each file has FILE_SPAN of them. */
export type Extent = readonly [address: number, length: number];

/** Plain data, so that it can be sent to a thread. */
export interface Scratch {
  readonly memory: SharedArrayBuffer;
  /** How much of `memory` may be used. */
  readonly budget: number;
  readonly counters: BigInt64Array;
  readonly folder: string;
}

/** The system lets one thread at a time write to a file, so the threads are spread over several. */
const FILES = 4;
const FILE_SPAN = 2 ** 48;

// The counters: the memory used, how much each file holds, and each file's descriptor.
const MEMORY_USED = 0;
const FILE_USED = 1;
const DESCRIPTOR = FILE_USED + FILES;

/** The collector does not count shared memory, so it lets that of closed runs pile up unless it is used again. */
const spares = new Set<WeakRef<SharedArrayBuffer>>();

function reserve(budget: number): SharedArrayBuffer {
  for (const spare of spares) {
    const memory = spare.deref();
    if (memory && (budget === 0 || memory.byteLength < budget)) continue;
    spares.delete(spare);
    if (memory) return memory;
  }
  try {
    // The system hands out the pages only as they are written.
    return new SharedArrayBuffer(budget);
  } catch {
    throw new StarError("IO", `cannot reserve ${budget} bytes of memory`, "give a smaller --memory");
  }
}

export function createScratch(budget: number, folder: string = tmpdir()): Scratch {
  const counters = new BigInt64Array(new SharedArrayBuffer(8 * (DESCRIPTOR + FILES))).fill(-1n, DESCRIPTOR);
  return { memory: reserve(budget), budget, counters, folder };
}

/** Must be called once, when no thread uses the scratch space any more. */
export function closeScratch({ memory, budget, counters }: Scratch): void {
  for (const fd of counters.subarray(DESCRIPTOR)) if (fd >= 0n) closeSync(Number(fd));
  counters.fill(-1n, DESCRIPTOR);
  if (budget > 0) spares.add(new WeakRef(memory));
}

export function spilledBytes({ counters }: Scratch): number {
  return Number(counters.subarray(FILE_USED, DESCRIPTOR).reduce((sum, bytes) => sum + bytes));
}

function descriptor({ counters, folder }: Scratch, file: number): number {
  if (Atomics.load(counters, DESCRIPTOR + file) < 0n) {
    const path = ownedPath(folder, "star-scratch-");
    const fd = openSync(path, "wx+", PRIVATE);
    unlinkSync(path);
    const anotherThreadWon = Atomics.compareExchange(counters, DESCRIPTOR + file, -1n, BigInt(fd)) >= 0n;
    if (anotherThreadWon) closeSync(fd);
  }
  return Number(Atomics.load(counters, DESCRIPTOR + file));
}

/** Repeats a positioned read or write until all of `bytes` has moved. */
function move(scratch: Scratch, call: typeof readSync, bytes: Uint8Array, address: number): void {
  attempt(`use a temporary file in ${scratch.folder}`, () => {
    const file = Math.floor((address - scratch.budget) / FILE_SPAN);
    const position = (address - scratch.budget) % FILE_SPAN;
    for (let done = 0; done < bytes.length; ) {
      const moved = call(descriptor(scratch, file), bytes, done, bytes.length - done, position + done);
      if (moved === 0) throw new Error("the temporary file is shorter than what was written to it");
      done += moved;
    }
  });
}

/** `fill` is a plain memcpy, where `set` and `copy` move shared memory byte by byte. */
export function copyInto(target: Buffer, at: number, bytes: Uint8Array): void {
  if (bytes.length > 0) target.fill(bytes, at, at + bytes.length);
}

function write(scratch: Scratch, address: number, bytes: Uint8Array): Extent {
  const { memory, budget } = scratch;
  if (address < budget) copyInto(Buffer.from(memory, address, bytes.length), 0, bytes);
  else move(scratch, writeSync as typeof readSync, bytes, address);
  return [address, bytes.length];
}

/** Adds to a counter that threads share, and gives what it was. */
const advance = (counters: BigInt64Array, index: number, by: number): number =>
  Number(Atomics.add(counters, index, BigInt(by)));

export function append(scratch: Scratch, bytes: Uint8Array): Extent {
  const { budget, counters } = scratch;
  const address = advance(counters, MEMORY_USED, bytes.length);
  if (address + bytes.length <= budget) return write(scratch, address, bytes);
  const file = threadId % FILES;
  return write(scratch, budget + file * FILE_SPAN + advance(counters, FILE_USED + file, bytes.length), bytes);
}

/** Space that nobody reads any more. Writing over it costs a fraction of what fresh pages do. */
export interface Holes {
  readonly extents: readonly Extent[];
  /** How far into them, end to end, the threads have got. */
  readonly used: BigInt64Array;
}

export function holesOf({ budget }: Scratch, dead: readonly Extent[]): Holes {
  const extents: [address: number, length: number][] = [];
  for (const [address, length] of dead.toSorted(([a], [b]) => a - b)) {
    const last = extents.at(-1);
    if (last && last[0] + last[1] === address && address !== budget) last[1] += length;
    else extents.push([address, length]);
  }
  return { extents, used: new BigInt64Array(new SharedArrayBuffer(8)) };
}

/** Puts `bytes` in the next hole, or appends them if they do not fit there. */
export function fillHole(scratch: Scratch, { extents, used }: Holes, bytes: Uint8Array): Extent {
  let offset = advance(used, 0, bytes.length);
  for (const [address, length] of extents) {
    if (offset >= 0 && offset + bytes.length <= length) return write(scratch, address + offset, bytes);
    offset -= length;
  }
  return append(scratch, bytes);
}

/** The bytes of an extent or of any part of one. They must not be changed. */
export function read(scratch: Scratch, extent: Extent): Buffer {
  if (extent[0] < scratch.budget) return Buffer.from(scratch.memory, ...extent);
  return new Reader(scratch).read(extent);
}

/** Reads extents, each over the one before. A new buffer for each would keep the collector busy. */
export class Reader {
  private space = Buffer.alloc(0);

  constructor(private readonly scratch: Scratch) {}

  read([address, length]: Extent): Buffer {
    const { memory, budget } = this.scratch;
    if (this.space.length < length) this.space = Buffer.allocUnsafe(length);
    const bytes = this.space.subarray(0, length);
    if (address < budget) copyInto(bytes, 0, new Uint8Array(memory, address, length));
    else move(this.scratch, readSync, bytes, address);
    return bytes;
  }

  /** Like `read`, but what is in memory is not copied. */
  peek(extent: Extent): Buffer {
    return extent[0] < this.scratch.budget ? read(this.scratch, extent) : this.read(extent);
  }
}
