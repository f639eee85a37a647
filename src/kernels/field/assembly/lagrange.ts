// Lagrange's formula, taken apart so that interpolation and error correction can share it.
//
// With M(X) = Π (X − x[i]), the polynomial g through all the shares has g(0) = Σ term[i], where
//   term[i] = y[i] · M(0) / (−x[i] · M′(x[i])).

import {
  addDotProduct,
  allocateBlocks,
  BLOCK,
  blockAt,
  completeBlock,
  fillPowers,
  STEP_ENTRIES,
  setInBlock,
} from "./block";
import { addMultiple, copy, invert, multiply, negate, reduce, setSmall } from "./element";
import { allocateElements, at } from "./memory";
import { readShare } from "./shares";

/**
 * How many of M's `count` roots go into each factor. A share pays for a power of its x for each root of a factor, and for
 * a dot product for each factor, so the costs balance near √count. A factor's coefficients fill whole steps.
 */
function rootsPerFactor(count: usize): usize {
  let width = STEP_ENTRIES;
  while (width < BLOCK && width * width < 2 * count) width += STEP_ENTRIES;
  return width - 1;
}

/** Writes the coefficients of Π (X − roots[i]) into one block, and those of its derivative into another. */
function multiplyOut(factor: usize, derivative: usize, roots: usize, count: usize): void {
  const coefficients = allocateElements(count + 1);
  const value = allocateElements(1);
  setSmall(coefficients, 1);
  for (let i: usize = 0; i < count; i++) {
    negate(value, at(roots, i));
    for (let k = i + 2; k-- > 0; ) {
      if (k > 0) addMultiple(at(coefficients, k - 1), 1);
      multiply(at(coefficients, k), at(coefficients, k), value);
    }
  }
  for (let k: usize = 0; k <= count; k++) setInBlock(factor, k, at(coefficients, k));
  for (let k: usize = 1; k <= count; k++) {
    addMultiple(at(coefficients, k), k);
    reduce(value);
    setInBlock(derivative, k - 1, value);
  }
  completeBlock(factor, count + 1);
  completeBlock(derivative, count);
}

/** Returns each −x[i] · M′(x[i]). M is kept as small factors, each evaluated as one dot product. */
function denominators(xs: usize, count: usize): usize {
  const roots = rootsPerFactor(count);
  const factorCount = (count + roots - 1) / roots;
  const factors = allocateBlocks(factorCount);
  const derivatives = allocateBlocks(factorCount);
  for (let f: usize = 0; f < factorCount; f++) {
    multiplyOut(
      blockAt(factors, f),
      blockAt(derivatives, f),
      at(xs, f * roots),
      min(roots, count - f * roots),
    );
  }

  const width = min(count, roots) + 1;
  const powers = allocateElements(width + 1);
  const powerBlock = allocateBlocks(1);
  const value = allocateElements(1);
  const products = allocateElements(count);
  for (let i: usize = 0; i < count; i++) {
    fillPowers(powerBlock, powers, at(xs, i), width);
    negate(at(products, i), at(xs, i));
    for (let f: usize = 0; f < factorCount; f++) {
      // By the product rule, only the factor that vanishes at x[i] is differentiated.
      addDotProduct(blockAt(f === i / roots ? derivatives : factors, f), powerBlock, width);
      reduce(value);
      multiply(at(products, i), at(products, i), value);
    }
  }
  return products;
}

/** Divides each of `values` by its divisor, with one inversion for them all (Montgomery's trick). */
export function divideAll(values: usize, divisors: usize, count: usize): void {
  const running = allocateElements(1);
  setSmall(running, 1);
  for (let i: usize = 0; i < count; i++) {
    multiply(at(values, i), at(values, i), running);
    multiply(running, running, at(divisors, i));
  }
  invert(running, running);
  for (let i = count; i-- > 0; ) {
    multiply(at(values, i), at(values, i), running);
    multiply(running, running, at(divisors, i));
  }
}

export class Lagrange {
  readonly xs: usize;
  readonly terms: usize;
  /** M(0). */
  readonly origin: usize;

  /** The shares must have distinct, non-zero x. */
  constructor(
    shares: usize,
    readonly count: usize,
  ) {
    const xs = allocateElements(count);
    const terms = allocateElements(count);
    const origin = allocateElements(1);
    setSmall(origin, count % 2 ? -1 : 1);
    for (let i: usize = 0; i < count; i++) {
      readShare(at(xs, i), at(terms, i), shares, i);
      multiply(origin, origin, at(xs, i));
    }
    for (let i: usize = 0; i < count; i++) multiply(at(terms, i), at(terms, i), origin);
    divideAll(terms, denominators(xs, count), count);
    this.xs = xs;
    this.terms = terms;
    this.origin = origin;
  }

  /**
   * Returns the first `wanted` moments T[k] = Σ term[i] · x[i]^k. T[0] is g(0). The next `count − threshold`
   * are the Reed–Solomon syndromes: all zero when every share is good.
   */
  moments(wanted: usize): usize {
    const moments = allocateElements(wanted);
    const width = min(wanted, BLOCK);
    const powerBlocks = allocateBlocks(width);
    const strides = allocateElements(BLOCK);
    const scaled = allocateElements(BLOCK);

    for (let first: usize = 0; first < this.count; first += BLOCK) {
      const size = min(BLOCK, this.count - first);
      const scaledBlock = allocateBlocks(1);
      for (let i: usize = 0; i < size; i++) {
        copy(at(scaled, i), at(this.terms, first + i));
        setSmall(at(strides, i), 1);
        for (let k: usize = 0; k < width; k++) {
          setInBlock(blockAt(powerBlocks, k), i, at(strides, i));
          multiply(at(strides, i), at(strides, i), at(this.xs, first + i));
        }
      }
      for (let k: usize = 0; k < width; k++) completeBlock(blockAt(powerBlocks, k), size);
      for (let k: usize = 0; k < wanted; k++) {
        // Every `width` moments, the terms advance by x^width and the same powers serve again.
        if (k % width === 0) {
          for (let i: usize = 0; i < size; i++) {
            setInBlock(scaledBlock, i, at(scaled, i));
            multiply(at(scaled, i), at(scaled, i), at(strides, i));
          }
          completeBlock(scaledBlock, size);
        }
        addDotProduct(scaledBlock, blockAt(powerBlocks, k % width), size);
        addMultiple(at(moments, k), 1);
        reduce(at(moments, k));
      }
    }
    return moments;
  }
}
