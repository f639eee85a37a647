import { addDotProduct, allocateBlocks, BLOCK, blockAt, fillPowers, setInBlock } from "./block";
import { addProduct, ELEMENT_BYTES, fromBytes, reduce, toBytes } from "./element";
import { allocate, allocateElements, at } from "./memory";
import { X_BYTES } from "./shares";

const CHUNK_BYTES: usize = (FIELD_BITS + 7) / 8;

/** Evaluates the polynomial with `terms` coefficients, lowest first, at each of `count` x. Returns the y. */
export function evaluate(coefficients: usize, terms: usize, xs: usize, count: usize): usize {
  const value = allocateElements(1);
  const blockCount = (terms + BLOCK - 1) / BLOCK;
  const polynomial = allocateBlocks(blockCount);
  for (let k: usize = 0; k < terms; k++) {
    fromBytes(value, coefficients + k * CHUNK_BYTES, FIELD_BITS);
    setInBlock(blockAt(polynomial, k / BLOCK), k % BLOCK, value);
  }

  const width = min(terms, BLOCK);
  const powers = allocateElements(width + 1);
  const powerBlock = allocateBlocks(1);
  const ys = allocate(count * ELEMENT_BYTES);
  for (let i: usize = 0; i < count; i++) {
    fromBytes(value, xs + i * X_BYTES, X_BYTES * 8);
    fillPowers(powerBlock, powers, value, width);
    // Horner's rule in x^BLOCK, with a block of coefficients at each step.
    for (let b = blockCount; b-- > 0; ) {
      if (b < blockCount - 1) addProduct(value, at(powers, BLOCK));
      addDotProduct(blockAt(polynomial, b), powerBlock, width);
      reduce(value);
    }
    toBytes(ys + i * ELEMENT_BYTES, value);
  }
  return ys;
}
