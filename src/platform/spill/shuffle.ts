import { randomBytes } from "node:crypto";
import { closeScratch, createScratch, type Scratch } from "./scratch.js";
import { SortedStrings } from "./sorted-strings.js";

const KEY_BYTES = 16;
const KEYS_AT_ONCE = 1024;
/** Merging holds a page of every run, so runs must not be tiny. */
const LEAST_MEMORY = 1 << 20;

/**
 * Gives strings back in a uniformly random order, in bounded memory, by sorting them under random keys.
 * Every order is equally likely unless two keys of 128 bits are equal.
 */
export class Shuffle {
  private readonly scratch: Scratch;
  private readonly sorted: SortedStrings;
  private keys = Buffer.alloc(0);

  /** What does not fit in `memory` bytes waits in a temporary file in `folder`. */
  constructor(memory: number, folder?: string) {
    this.scratch = createScratch(0, folder);
    // The other half is for what the garbage collector has yet to free after a spill.
    this.sorted = new SortedStrings(this.scratch, Math.max(memory, LEAST_MEMORY) / 2);
  }

  add(text: string): void {
    if (this.keys.length === 0) this.keys = randomBytes(KEY_BYTES * KEYS_AT_ONCE);
    this.sorted.add(this.keys.toString("latin1", 0, KEY_BYTES) + text);
    this.keys = this.keys.subarray(KEY_BYTES);
  }

  *[Symbol.iterator](): Generator<string> {
    for (const [keyed, count] of this.sorted) yield* Array<string>(count).fill(keyed.slice(KEY_BYTES));
  }

  close(): void {
    closeScratch(this.scratch);
  }
}
