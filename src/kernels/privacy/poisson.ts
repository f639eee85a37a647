// Poisson counts from whole numbers alone. Floating point would cut off the tails, which is where δ lies.

/** Gives that many uniformly random bytes. */
export type RandomBytes = (length: number) => Uint8Array;

const DRAW_BYTES = 6;
const DRAWS = 256 ** DRAW_BYTES;

/** Each whole number below `bound` is equally likely. */
function uniform(bound: number, random: RandomBytes): number {
  if (bound > DRAWS) throw new RangeError("the bound is beyond one draw");
  for (;;) {
    const drawn = random(DRAW_BYTES).reduce((sum, byte) => sum * 256 + byte, 0);
    if (drawn < DRAWS - (DRAWS % bound)) return drawn % bound;
  }
}

/**
 * For a mean μ of at most 1/2. At k, a walk stops with probability 1/2, goes on to k + 1 with μ / (k + 1), and
 * otherwise starts again. So it stops at k in proportion to μ^k / k!.
 */
function smallPoisson(numerator: number, denominator: number, random: RandomBytes): number {
  for (let k = 0; ; ) {
    const half = denominator * (k + 1);
    const drawn = uniform(2 * half, random);
    if (drawn >= half) return k;
    k = drawn < 2 * numerator ? k + 1 : 0;
  }
}

/** A count whose mean is the quotient of two whole numbers. Independent Poisson counts add up, as their means do. */
export function poisson(numerator: number, denominator: number, random: RandomBytes): number {
  const parts = Math.ceil((2 * numerator) / denominator);
  let count = 0;
  for (let part = 0; part < parts; part++) count += smallPoisson(numerator, denominator * parts, random);
  return count;
}
