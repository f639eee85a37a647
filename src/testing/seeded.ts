// Randomness that a seed repeats, and that is good for the tens of millions of draws of a large simulation.

import { createCipheriv, hash } from "node:crypto";

export interface Seeded {
  bytes(length: number): Uint8Array;
  /** Between 0 and 1, and neither. */
  fraction(): number;
  chance(probability: number): boolean;
  below(bound: number): number;
}

const BLOCK = Buffer.alloc(1 << 16);

export function seeded(seed: string): Seeded {
  const stream = createCipheriv("aes-256-ctr", hash("sha256", seed, "buffer"), Buffer.alloc(16));
  let block = Buffer.alloc(0);
  let at = 0;
  function fraction(): number {
    if (at === block.length) [block, at] = [stream.update(BLOCK), 0];
    at += 4;
    return (block.readUInt32LE(at - 4) + 0.5) / 2 ** 32;
  }
  const below = (bound: number): number => Math.floor(fraction() * bound);
  return {
    bytes: (length) => new Uint8Array(length).map(() => below(256)),
    fraction,
    chance: (probability) => fraction() < probability,
    below,
  };
}
