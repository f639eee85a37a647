// GHASH (NIST SP 800-38D, §6.4), as long multiplication in bytes. `swizzle` picks lanes out of a register, so two of
// them multiply a whole block by one byte, a nibble each. No branch and no address depends on H or on the data.

const BLOCK: usize = 16;
/** Blocks are multiplied four at a time, by H⁴, H³, H² and H, and share one reduction. */
const WAYS: usize = 4;
/** Two vectors for each way: one for high nibbles, and one for low. */
const ROW: usize = WAYS * 32;

/** The nibbles of the blocks that wait for their turn. */
const NIBBLES = memory.data(<i32>ROW, 16);
/** In row i, lane n holds byte i of the product of the nibble n and the way's power of H. */
const PRODUCTS = memory.data(<i32>(BLOCK * ROW), 16);

const LANES = i8x16(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
const ZERO = i32x4.splat(0);

/** Multiplies by x⁸: every byte moves up a lane, and the last of `below` comes in. */
function shifted(below: v128, bytes: v128): v128 {
  return v128.shuffle<u8>(below, bytes, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30);
}

/** Multiplies by xⁿ, for n below 8, and drops what passes x¹²⁷. GCM has the lowest power in a byte's top bit. */
function timesPower(bytes: v128, n: i32): v128 {
  return v128.xor(i8x16.shr_u(bytes, n), shifted(ZERO, i8x16.shl(bytes, 8 - n)));
}

/** low + high·x¹²⁸, where x¹²⁸ = 1 + x + x² + x⁷. The last byte of `high` is zero. */
function reduce(low: v128, high: v128): v128 {
  const some = v128.xor(inline.always(timesPower(high, 1)), inline.always(timesPower(high, 2)));
  return v128.xor(v128.xor(low, high), v128.xor(some, inline.always(timesPower(high, 7))));
}

/** Fills one way's zeroed vectors for `factor`. A nibble's product is the sum of factor·xⁱ over its bits. */
function setFactor(way: usize, factor: v128): void {
  const bytes = memory.data(16, 16);
  for (let i: usize = 0; i < 8; i++) {
    const hasBit = i8x16.ne(v128.and(LANES, i8x16.splat(<i8>8 >> <i8>(i % 4))), ZERO);
    v128.store(bytes, factor);
    for (let byte: usize = 0, at = PRODUCTS + way * 32 + (i / 4) * 16; byte < BLOCK; byte++, at += ROW)
      v128.store(at, v128.xor(v128.load(at), v128.and(hasBit, v128.load8_splat(bytes + byte))));
    factor = reduce(inline.always(timesPower(factor, 1)), shifted(i8x16.shl(factor, 7), ZERO));
  }
}

function setBlock(way: usize, block: v128): void {
  const nibble = i8x16.splat(15);
  v128.store(NIBBLES + way * 32, v128.and(i16x8.shr_u(block, 4), nibble));
  v128.store(NIBBLES + way * 32, v128.and(block, nibble), 16);
}

function addProduct(sum: v128, products: usize, high: v128, low: v128): v128 {
  sum = v128.xor(sum, i8x16.swizzle(v128.load(products), high));
  return v128.xor(sum, i8x16.swizzle(v128.load(products, 16), low));
}

/** a·H⁴ + b·H³ + c·H² + d·H for the four blocks, by Horner's rule over the rows. */
function multiply(): v128 {
  const aHigh = v128.load(NIBBLES);
  const aLow = v128.load(NIBBLES, 16);
  const bHigh = v128.load(NIBBLES, 32);
  const bLow = v128.load(NIBBLES, 48);
  const cHigh = v128.load(NIBBLES, 64);
  const cLow = v128.load(NIBBLES, 80);
  const dHigh = v128.load(NIBBLES, 96);
  const dLow = v128.load(NIBBLES, 112);
  let low = ZERO;
  let high = ZERO;
  for (let row = PRODUCTS + (BLOCK - 1) * ROW; row >= PRODUCTS; row -= ROW) {
    high = shifted(low, high);
    low = inline.always(addProduct(shifted(ZERO, low), row, aHigh, aLow));
    low = inline.always(addProduct(low, row + 32, bHigh, bLow));
    low = inline.always(addProduct(low, row + 64, cHigh, cLow));
    low = inline.always(addProduct(low, row + 96, dHigh, dLow));
  }
  return inline.always(reduce(low, high));
}

export function setHashKey(H: usize): void {
  memory.fill(NIBBLES, 0, ROW);
  memory.fill(PRODUCTS, 0, BLOCK * ROW);
  let power = v128.load(H);
  setFactor(WAYS - 1, power);
  for (let way = WAYS - 1; way-- > 0; ) {
    setBlock(WAYS - 1, power);
    power = multiply();
    setFactor(way, power);
  }
}

/** The block at `at`, with zeros from `end` on. */
export function blockAt(at: usize, end: usize): v128 {
  return v128.and(v128.load(at), i8x16.lt_u(LANES, i8x16.splat(<i8>min(end - at, BLOCK))));
}

let nextWay: usize = 0;

function absorb(sum: v128, block: v128): v128 {
  setBlock(nextWay, v128.xor(sum, block));
  nextWay = (nextWay + 1) % WAYS;
  return nextWay === 0 ? multiply() : ZERO;
}

/** Hashes the associated data from `start` to `middle`, the ciphertext from there to `end`, and their lengths. */
export function ghash(start: usize, middle: usize, end: usize): v128 {
  // Leading blocks of zeros change nothing. There are enough of them for the last block to take the last way.
  const blocks = (middle - start + 15) / BLOCK + (end - middle + 15) / BLOCK + 1;
  for (let i = blocks; i % WAYS > 0; i++) absorb(ZERO, ZERO);
  let sum = ZERO;
  for (let at = start; at < middle; at += BLOCK) sum = inline.always(absorb(sum, blockAt(at, middle)));
  for (let at = middle; at < end; at += BLOCK) sum = inline.always(absorb(sum, blockAt(at, end)));
  return absorb(sum, i64x2(bswap(<u64>(middle - start) * 8), bswap(<u64>(end - middle) * 8)));
}
