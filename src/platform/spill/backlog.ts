import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deserialize, serialize } from "node:v8";
import { append, closeScratch, createScratch, type Extent, read } from "./scratch.js";

/**
 * A queue that holds a few items in memory and any number in a temporary file. The items may be
 * measurements, so the file is encrypted under a key that dies with the process.
 */
export class Backlog<T> {
  private readonly entries: ({ item: T } | { stored: Extent })[] = [];
  private readonly scratch = createScratch(0);
  private readonly key = randomBytes(16);
  // First in, first out: one key stream runs through the whole file.
  private readonly cipher = createCipheriv("aes-128-ctr", this.key, Buffer.alloc(16));
  private readonly decipher = createDecipheriv("aes-128-ctr", this.key, Buffer.alloc(16));

  constructor(private readonly inMemory: number) {}

  get length(): number {
    return this.entries.length;
  }

  push(item: T): void {
    if (this.length < this.inMemory) this.entries.push({ item });
    else this.entries.push({ stored: append(this.scratch, this.cipher.update(serialize(item))) });
  }

  shift(): T | undefined {
    const entry = this.entries.shift();
    if (entry === undefined || "item" in entry) return entry?.item;
    return deserialize(this.decipher.update(read(this.scratch, entry.stored))) as T;
  }

  close(): void {
    closeScratch(this.scratch);
  }
}
