// Dot products of up to BLOCK elements, where nearly all the time goes.
//
// A block stores its elements in rows, ready for SIMD: one row for each limb a[i], and one for each
// difference a[i] − a[j]. Karatsuba's identity
//   a[i]·b[j] + a[j]·b[i] = a[i]·b[i] + a[j]·b[j] − (a[i] − a[j])·(b[i] − b[j])
// then needs 15 products of rows for f129 in place of 25, and 55 for f255 in place of 100. Winograd's identity
//   u·v + u′·v′ = (u + v′)·(u′ + v) − u·u′ − v·v′
// halves the cost of each, since a row keeps the sum of its own u·u′ for all the products that it is part of.

import { addToColumn, LIMBS, limb, multiply, RADIX, setSmall } from "./element";
import { allocate, at } from "./memory";

export const BLOCK: usize = 64;

export const CHUNK_BYTES: usize = (FIELD_BITS + 7) / 8;

/** Where a row keeps that sum, behind its 32-bit entries. */
const OWN: usize = BLOCK * 4;
const ROW: usize = OWN + 16;
const BLOCK_BYTES: usize = (ROW * LIMBS * (LIMBS + 1)) / 2;
const DIAGONAL = memory.data(<i32>LIMBS * 8, 16);

export function allocateBlocks(count: usize): usize {
  return allocate(count * BLOCK_BYTES);
}

/** Blocks that are not zeroed, for `readBlock` to fill. */
export function reserveBlocks(count: usize): usize {
  return heap.alloc(count * BLOCK_BYTES);
}

export function blockAt(blocks: usize, index: usize): usize {
  return blocks + index * BLOCK_BYTES;
}

/** Sets one element's limbs. The block can be used once `completeBlock` has been called. */
export function setInBlock(block: usize, index: usize, a: usize): void {
  for (let i: usize = 0; i < LIMBS; i++) store<i32>(block + i * ROW + index * 4, <i32>limb(a, i));
}

function fourProducts(left: v128, right: v128): v128 {
  return i64x2.add(i64x2.extmul_low_i32x4_s(left, right), i64x2.extmul_high_i32x4_s(left, right));
}

function total(sum: v128): i64 {
  return i64x2.extract_lane(sum, 0) + i64x2.extract_lane(sum, 1);
}

/** Rows are worked on sixteen entries at a time, and each entry u has its u′ four places on. */
export const STEP_ENTRIES: usize = 16;
const STEP: usize = STEP_ENTRIES * 4;

function ownProducts(row: usize, count: usize): i64 {
  let sum = i64x2.splat(0);
  for (const end = row + count * 4; row < end; row += STEP) {
    sum = i64x2.add(sum, inline.always(fourProducts(v128.load(row), v128.load(row, 16))));
    sum = i64x2.add(sum, inline.always(fourProducts(v128.load(row, 32), v128.load(row, 48))));
  }
  return inline.always(total(sum));
}

/** Works out the rows of differences, and each row's own sum, for the first `count` elements. */
export function completeBlock(block: usize, count: usize): void {
  let row = block + LIMBS * ROW;
  for (let i: usize = 1; i < LIMBS; i++) {
    for (let j: usize = 0; j < i; j++, row += ROW) {
      for (let at: usize = 0; at < count * 4; at += 16) {
        v128.store(row + at, i32x4.sub(v128.load(block + i * ROW + at), v128.load(block + j * ROW + at)));
      }
    }
  }
  for (row = block; row < block + BLOCK_BYTES; row += ROW)
    store<i64>(row, inline.always(ownProducts(row, count)), OWN);
}

/** Fills a block from little-endian chunks, a row at a time, so that four limbs share a shift and a mask. */
export function readBlock(block: usize, chunks: usize, count: usize): void {
  for (let i: usize = 0; i < LIMBS; i++) {
    const start = <i32>i * <i32>RADIX;
    const mask = i32x4.splat((1 << min(FIELD_BITS - start, <i32>RADIX)) - 1);
    const row = block + i * ROW;
    for (let k: usize = 0, at = chunks + start / 8; k < count; k += 4, at += 4 * CHUNK_BYTES) {
      let words = v128.load32_zero(at);
      words = v128.load32_lane(at + CHUNK_BYTES, words, 1);
      words = v128.load32_lane(at + 2 * CHUNK_BYTES, words, 2);
      words = v128.load32_lane(at + 3 * CHUNK_BYTES, words, 3);
      v128.store(row + k * 4, v128.and(i32x4.shr_u(words, start % 8), mask));
    }
    // The last step may have read past the chunks.
    if (count < BLOCK) memory.fill(row + count * 4, 0, ROW - count * 4);
  }
  completeBlock(block, BLOCK);
}

/** Sets `powers` to x⁰ … x^count, and `block` to all of them but the last. */
export function fillPowers(block: usize, powers: usize, x: usize, count: usize): void {
  setSmall(powers, 1);
  multiply(at(powers, 1), powers, x);
  // Halving the exponent keeps successive products independent, so the processor can overlap them.
  for (let k: usize = 2; k <= count; k++)
    multiply(at(powers, k), at(powers, k >> 1), at(powers, (k + 1) >> 1));
  for (let k: usize = 0; k < count; k++) setInBlock(block, k, at(powers, k));
  completeBlock(block, count);
}

function crossProducts(a: usize, b: usize): v128 {
  const left = i32x4.add(v128.load(a), v128.load(b, 16));
  return inline.always(fourProducts(left, i32x4.add(v128.load(a, 16), v128.load(b))));
}

function dotRow(a: usize, b: usize, count: usize): i64 {
  let sum = i64x2.splat(0);
  for (let at: usize = 0; at < count * 4; at += STEP) {
    sum = i64x2.add(sum, inline.always(crossProducts(a + at, b + at)));
    sum = i64x2.add(sum, inline.always(crossProducts(a + at + 32, b + at + 32)));
  }
  return inline.always(total(sum)) - load<i64>(a, OWN) - load<i64>(b, OWN);
}

/**
 * Columns += Σ a[k] · b[k] for k below `count`. Between `count` and the end of its step, one of the blocks must
 * hold zeros. A block that was completed for another count must hold zeros between the two counts.
 */
export function addDotProduct(a: usize, b: usize, count: usize): void {
  let row = LIMBS * ROW;
  for (let i: usize = 0; i < LIMBS; i++) {
    const diagonal = inline.always(dotRow(a + i * ROW, b + i * ROW, count));
    store<i64>(DIAGONAL + i * 8, diagonal);
    addToColumn(i + i, diagonal);
    for (let j: usize = 0; j < i; j++, row += ROW) {
      const difference = inline.always(dotRow(a + row, b + row, count));
      addToColumn(i + j, diagonal + load<i64>(DIAGONAL + j * 8) - difference);
    }
  }
}
