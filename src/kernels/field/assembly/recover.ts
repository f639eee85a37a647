// Ways to find the secret f(0) from shares, some of which may be bad. Each returns candidates, as
// bytes; the caller holds them against the tag.
//
// One identity serves throughout. If Λ vanishes at every bad x, then Λ·f passes through all the points
// (x[i], Λ(x[i])·y[i]), so Λ(0)·f(0) = Σ Λ[k]·T[k] for the moments T. No root of Λ is ever looked for.

import {
  addMultiple,
  addProduct,
  copy,
  ELEMENT,
  ELEMENT_BYTES,
  invert,
  isZero,
  multiply,
  negate,
  reduce,
  setSmall,
  subtract,
  toBytes,
} from "./element";
import { divideAll, Lagrange } from "./lagrange";
import { allocate, allocateElements, at } from "./memory";
import { readShare } from "./shares";

function encode(elements: usize, count: usize): usize {
  const bytes = allocate(count * ELEMENT_BYTES);
  for (let i: usize = 0; i < count; i++) toBytes(bytes + i * ELEMENT_BYTES, at(elements, i));
  return bytes;
}

/** One candidate, right if every share is good. */
export function interpolate(shares: usize, count: usize): usize {
  return encode(new Lagrange(shares, count).moments(1), 1);
}

/** One candidate for each share left out: Λ = X − x[i] gives T[0] − T[1] / x[i]. */
export function interpolateWithoutEach(shares: usize, count: usize): usize {
  const lagrange = new Lagrange(shares, count);
  const moments = lagrange.moments(2);
  const secrets = allocateElements(count);
  for (let i: usize = 0; i < count; i++) copy(at(secrets, i), at(moments, 1));
  divideAll(secrets, lagrange.xs, count);
  for (let i: usize = 0; i < count; i++) subtract(at(secrets, i), moments, at(secrets, i));
  return encode(secrets, count);
}

/** One candidate for each extra share (x, y) taken in: y · M(0) / M(x) + Σ term[i] · x / (x − x[i]). */
export function interpolateWithEach(shares: usize, count: usize, extras: usize, extraCount: usize): usize {
  const lagrange = new Lagrange(shares, count);
  const numerators = allocateElements(extraCount);
  const divisors = allocateElements(extraCount);
  const x = allocateElements(1);
  const y = allocateElements(1);
  const distance = allocateElements(1);
  for (let e: usize = 0; e < extraCount; e++) {
    const numerator = at(numerators, e);
    const divisor = at(divisors, e);
    readShare(x, y, extras, e);
    // The sum runs as one fraction, whose divisor ends as M(x).
    setSmall(divisor, 1);
    for (let i: usize = 0; i < count; i++) {
      subtract(distance, x, at(lagrange.xs, i));
      addProduct(at(lagrange.terms, i), divisor);
      multiply(numerator, numerator, distance);
      multiply(divisor, divisor, distance);
    }
    addProduct(y, lagrange.origin);
    multiply(numerator, numerator, x);
  }
  divideAll(numerators, divisors, extraCount);
  return encode(numerators, extraCount);
}

/** out = Σ recurrence[i] · sequence[end − i], for i from 0 to `length`. */
function convolve(out: usize, recurrence: usize, length: usize, sequence: usize, end: usize): void {
  for (let i: usize = 0; i <= length; i++) {
    addProduct(at(recurrence, i), at(sequence, end - i));
    if (i % 64 === 63) {
      reduce(out);
      addMultiple(out, 1);
    }
  }
  reduce(out);
}

/** Berlekamp–Massey: writes the shortest recurrence that the syndromes obey, and returns its length. */
function berlekampMassey(recurrence: usize, syndromes: usize, count: usize): usize {
  let previous = allocateElements(count + 1);
  let saved = allocateElements(count + 1);
  const previousScale = allocateElements(1);
  const discrepancy = allocateElements(1);
  const scale = allocateElements(1);
  setSmall(recurrence, 1);
  setSmall(previous, 1);
  setSmall(previousScale, -1);
  let length: usize = 0;
  let previousLength: usize = 0;
  let shift: usize = 1;

  for (let n: usize = 0; n < count; n++, shift++) {
    convolve(discrepancy, recurrence, length, syndromes, n);
    if (isZero(discrepancy)) continue;
    const grows = length * 2 <= n;
    if (grows) memory.copy(saved, recurrence, (length + 1) * ELEMENT);
    multiply(scale, discrepancy, previousScale);
    for (let i: usize = 0; i <= previousLength; i++) {
      addMultiple(at(recurrence, i + shift), 1);
      multiply(at(recurrence, i + shift), at(previous, i), scale);
    }
    if (!grows) continue;
    const spare = previous;
    previous = saved;
    saved = spare;
    previousLength = length;
    length = n + 1 - length;
    invert(previousScale, discrepancy);
    negate(previousScale, previousScale);
    shift = 0;
  }
  return length;
}

/** One candidate, right if at most (count − threshold) / 2 of the shares are bad. */
export function decode(shares: usize, count: usize, threshold: usize): usize {
  const syndromeCount = count - threshold;
  const moments = new Lagrange(shares, count).moments(syndromeCount + 1);
  // The recurrence is Λ with its coefficients in reverse.
  const recurrence = allocateElements(syndromeCount + 1);
  const length = berlekampMassey(recurrence, at(moments, 1), syndromeCount);
  const secret = allocateElements(1);
  convolve(secret, recurrence, length, moments, length);
  divideAll(secret, at(recurrence, length), 1);
  return encode(secret, 1);
}
