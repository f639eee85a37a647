// Arithmetic modulo p = 2^FIELD_BITS − OFFSET. The build sets FIELD_BITS, once for each field.
//
// An element is LIMBS signed 32-bit limbs of about 26 bits, addressed by pointer. Products pile up in
// 64-bit columns and are reduced late, so a sum of products costs one reduction. Only `toBytes` and
// `isZero` branch on a value, and a client gives them nothing but its shares, which are public.

export const LIMBS: usize = FIELD_BITS === 128 ? 5 : 10;
export const ELEMENT: usize = LIMBS * 4;
export const ELEMENT_BYTES: usize = FIELD_BITS === 128 ? 17 : 32;

const OFFSET: i64 = FIELD_BITS === 128 ? -12451 : 19;
export const RADIX: i64 = 26;
const MASK: i64 = (1 << RADIX) - 1;
const TOP_BITS: i64 = FIELD_BITS - RADIX * <i64>(LIMBS - 1);
/** 2^(26·LIMBS) mod p: what a carry out of the top limb is worth in the bottom one. */
const FOLD: i64 = OFFSET << (RADIX - TOP_BITS);

const COLUMNS = memory.data(<i32>LIMBS * 16, 16);
const SPARE = memory.data(<i32>ELEMENT, 16);

export function limb(a: usize, index: usize): i64 {
  return <i64>load<i32>(a + index * 4);
}

function setLimb(a: usize, index: usize, value: i64): void {
  store<i32>(a + index * 4, <i32>value);
}

export function addToColumn(index: usize, value: i64): void {
  store<i64>(COLUMNS + index * 8, load<i64>(COLUMNS + index * 8) + value);
}

function takeColumn(index: usize): i64 {
  const value = load<i64>(COLUMNS + index * 8);
  store<i64>(COLUMNS + index * 8, 0);
  return value;
}

/** Adds the product of two runs of five limbs to nine columns. Unrolled: V8 does not do it for us. */
function addFiveByFive(column: usize, a: usize, b: usize): void {
  const a0 = limb(a, 0);
  const a1 = limb(a, 1);
  const a2 = limb(a, 2);
  const a3 = limb(a, 3);
  const a4 = limb(a, 4);
  const b0 = limb(b, 0);
  const b1 = limb(b, 1);
  const b2 = limb(b, 2);
  const b3 = limb(b, 3);
  const b4 = limb(b, 4);
  addToColumn(column, a0 * b0);
  addToColumn(column + 1, a0 * b1 + a1 * b0);
  addToColumn(column + 2, a0 * b2 + a1 * b1 + a2 * b0);
  addToColumn(column + 3, a0 * b3 + a1 * b2 + a2 * b1 + a3 * b0);
  addToColumn(column + 4, a0 * b4 + a1 * b3 + a2 * b2 + a3 * b1 + a4 * b0);
  addToColumn(column + 5, a1 * b4 + a2 * b3 + a3 * b2 + a4 * b1);
  addToColumn(column + 6, a2 * b4 + a3 * b3 + a4 * b2);
  addToColumn(column + 7, a3 * b4 + a4 * b3);
  addToColumn(column + 8, a4 * b4);
}

/** Columns += a · b. They hold 128 products before they need `reduce`. */
export function addProduct(a: usize, b: usize): void {
  inline.always(addFiveByFive(0, a, b));
  if (LIMBS === 10) {
    inline.always(addFiveByFive(5, a, b + 20));
    inline.always(addFiveByFive(5, a + 20, b));
    inline.always(addFiveByFive(10, a + 20, b + 20));
  }
}

/** Columns += a · factor, for a small factor. */
export function addMultiple(a: usize, factor: i64): void {
  for (let i: usize = 0; i < LIMBS; i++) addToColumn(i, limb(a, i) * factor);
}

/** Moves the columns' value into `out` and leaves them zero. */
export function reduce(out: usize): void {
  // Two carry chains side by side: the high half is cut to limbs, so that folding it cannot overflow.
  let high: i64 = 0;
  let low: i64 = 0;
  for (let i: usize = 0; i < LIMBS - 1; i++) {
    high += takeColumn(LIMBS + i);
    low += takeColumn(i) + (high & MASK) * FOLD;
    setLimb(out, i, low & MASK);
    high >>= RADIX;
    low >>= RADIX;
  }
  low += takeColumn(LIMBS - 1) + high * FOLD;
  setLimb(out, LIMBS - 1, low & MASK);

  const first = limb(out, 0) + (low >> RADIX) * FOLD;
  const second = limb(out, 1) + (first >> RADIX);
  setLimb(out, 0, first & MASK);
  setLimb(out, 1, second & MASK);
  setLimb(out, 2, limb(out, 2) + (second >> RADIX));
}

/** out = a · b, plus whatever waits in the columns. */
export function multiply(out: usize, a: usize, b: usize): void {
  addProduct(a, b);
  reduce(out);
}

export function subtract(out: usize, a: usize, b: usize): void {
  addMultiple(a, 1);
  addMultiple(b, -1);
  reduce(out);
}

export function negate(out: usize, a: usize): void {
  for (let i: usize = 0; i < LIMBS; i++) setLimb(out, i, -limb(a, i));
}

export function copy(out: usize, a: usize): void {
  for (let i: usize = 0; i < LIMBS; i++) setLimb(out, i, limb(a, i));
}

export function setSmall(out: usize, value: i64): void {
  setLimb(out, 0, value);
  for (let i: usize = 1; i < LIMBS; i++) setLimb(out, i, 0);
}

/** Fermat: a^(p − 2), by squaring and multiplying. The inverse of 0 comes out as 0. */
export function invert(out: usize, a: usize): void {
  const tail = -OFFSET - 2;
  copy(SPARE, a);
  // p − 2 is 2^FIELD_BITS + tail. A negative tail borrows the top bit, and sign extension gives the rest.
  if (tail < 0) setSmall(out, 1);
  else copy(out, SPARE);
  for (let bit: i64 = FIELD_BITS - 1; bit >= 0; bit--) {
    multiply(out, out, out);
    if ((tail >> min(bit, 63)) & 1) multiply(out, out, SPARE);
  }
}

/** a += times · p, with exact carries: every limb but the top one ends in [0, 2^26). */
function addModulus(a: usize, times: i64): void {
  let carry = -times * OFFSET;
  for (let i: usize = 0; i < LIMBS - 1; i++) {
    carry += limb(a, i);
    setLimb(a, i, carry & MASK);
    carry >>= RADIX;
  }
  setLimb(a, LIMBS - 1, limb(a, LIMBS - 1) + carry + (times << TOP_BITS));
}

/** Brings `a` into [0, p), by going below zero and coming back. */
function normalize(a: usize): void {
  addModulus(a, -(limb(a, LIMBS - 1) >> TOP_BITS) - 2);
  while (limb(a, LIMBS - 1) < 0) addModulus(a, 1);
}

export function isZero(a: usize): bool {
  normalize(a);
  let bits: i64 = 0;
  for (let i: usize = 0; i < LIMBS; i++) bits |= limb(a, i);
  return bits === 0;
}

/** One limb of the low `bits` bits of a little-endian integer. It may look at up to 40 bytes. */
function limbOfBytes(bytes: usize, index: usize, bits: i64): i64 {
  const start = <i64>index * RADIX;
  const width = min(max(bits - start, 0), RADIX);
  return (load<i64>(bytes + <usize>(start >> 3)) >> (start & 7)) & ((1 << width) - 1);
}

export function fromBytes(out: usize, bytes: usize, bits: i64): void {
  for (let i: usize = 0; i < LIMBS; i++) setLimb(out, i, limbOfBytes(bytes, i, bits));
}

export function toBytes(bytes: usize, a: usize): void {
  normalize(a);
  let window: i64 = 0;
  let held: i64 = 0;
  let next: usize = 0;
  for (let i: usize = 0; i < ELEMENT_BYTES; i++) {
    if (held < 8 && next < LIMBS) {
      window |= limb(a, next++) << held;
      held += RADIX;
    }
    store<u8>(bytes + i, <u8>window);
    window >>= 8;
    held -= 8;
  }
}
