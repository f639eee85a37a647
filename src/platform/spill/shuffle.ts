import { randomBytes } from "node:crypto";
import { Sorter } from "./sorter.js";

const KEY_BYTES = 16;
const KEYS_AT_ONCE = 1024;
/** Merging holds a page of every run, so runs must not be tiny. */
const LEAST_MEMORY = 1 << 20;

/**
 * Gives binary strings back in a uniformly random order, in bounded memory, by sorting them under random keys.
 * Every order is equally likely unless two keys of 128 bits are equal.
 */
export class Shuffle extends Sorter {
  private keys = Buffer.alloc(0);

  /** What does not fit in `memory` bytes waits in a temporary file in `folder`. */
  constructor(memory: number, folder?: string) {
    // The other half is for the strings' places, and for the merge.
    super(Math.max(memory, LEAST_MEMORY) / 2, folder);
  }

  override add(text: string): void {
    if (this.keys.length === 0) this.keys = randomBytes(KEY_BYTES * KEYS_AT_ONCE);
    super.add(this.keys.toString("latin1", 0, KEY_BYTES) + text);
    this.keys = this.keys.subarray(KEY_BYTES);
  }

  override *[Symbol.iterator](): Generator<string> {
    for (const keyed of super[Symbol.iterator]()) yield keyed.slice(KEY_BYTES);
  }
}
