import {
  addDotProduct,
  allocateBlocks,
  BLOCK,
  blockAt,
  CHUNK_BYTES,
  fillPowers,
  readBlock,
  reserveBlocks,
} from "./block";
import { addProduct, fromBytes, isZero, reduce, toBytes } from "./element";
import { allocate, allocateElements, at } from "./memory";
import { SHARE_BYTES, X_BYTES } from "./shares";

/** Evaluates the polynomial with `terms` coefficients, lowest first, at each of `count` x. Returns x ‖ y for each. */
export function makeShares(coefficients: usize, terms: usize, xs: usize, count: usize): usize {
  const value = allocateElements(1);
  const blockCount = (terms + BLOCK - 1) / BLOCK;
  const polynomial = reserveBlocks(blockCount);
  for (let first: usize = 0; first < terms; first += BLOCK) {
    readBlock(
      blockAt(polynomial, first / BLOCK),
      coefficients + first * CHUNK_BYTES,
      min(BLOCK, terms - first),
    );
  }

  const width = min(terms, BLOCK);
  const powers = allocateElements(width + 1);
  const powerBlock = allocateBlocks(1);
  const shares = allocate(count * SHARE_BYTES);
  for (let i: usize = 0; i < count; i++) {
    const share = shares + i * SHARE_BYTES;
    memory.copy(share, xs + i * X_BYTES, X_BYTES);
    fromBytes(value, share, X_BYTES * 8);
    // The share at zero is the secret itself. The odds are 2^-96, and no report is better than that one.
    if (isZero(value)) unreachable();
    fillPowers(powerBlock, powers, value, width);
    // Horner's rule in x^BLOCK, with a block of coefficients at each step.
    for (let b = blockCount; b-- > 0; ) {
      if (b < blockCount - 1) addProduct(value, at(powers, BLOCK));
      addDotProduct(blockAt(polynomial, b), powerBlock, width);
      reduce(value);
    }
    toBytes(share + X_BYTES, value);
  }
  return shares;
}
