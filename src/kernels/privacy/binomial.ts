/** A sum ends at the first term that is a smaller part of it than this. */
const NEGLIGIBLE = 1e-13;

/** ln n!, by Stirling's series where that is as exact as a double. */
function logFactorial(n: number): number {
  if (n < 30) return n < 2 ? 0 : Math.log(n) + logFactorial(n - 1);
  const series = 1 / (12 * n) - 1 / (360 * n ** 3) + 1 / (1260 * n ** 5) - 1 / (1680 * n ** 7);
  return n * Math.log(n) - n + Math.log(2 * Math.PI * n) / 2 + series;
}

/** ln of the probability that exactly `s` of `n` coins come up, each with probability `p`. `s` is from 0 to `n`. */
export function logBinomial(n: number, p: number, s: number): number {
  return logFactorial(n) - logFactorial(s) - logFactorial(n - s) + s * Math.log(p) + (n - s) * Math.log1p(-p);
}

/** ln of the probability that `s` or more of `n` coins come up. It sums the side on which the terms shrink. */
export function logAtLeast(n: number, p: number, s: number): number {
  if (s === 0) return 0;
  if (s > n) return Number.NEGATIVE_INFINITY;
  const odds = p / (1 - p);
  const upwards = s > n * p;
  const first = upwards ? s : s - 1;
  let sum = 0;
  for (let i = first, term = 1; term > NEGLIGIBLE * sum; i += upwards ? 1 : -1) {
    sum += term;
    term *= upwards ? ((n - i) * odds) / (i + 1) : i / ((n - i + 1) * odds);
  }
  const side = logBinomial(n, p, first) + Math.log(sum);
  return upwards ? side : Math.log1p(-Math.exp(side));
}

/** The least whole number from `low` to `high` that passes `test`, which all greater ones do too; else `high + 1`. */
export function least(low: number, high: number, test: (value: number) => boolean): number {
  for (let end = high + 1; low < end; ) {
    const middle = Math.floor((low + end) / 2);
    if (test(middle)) end = middle;
    else low = middle + 1;
  }
  return low;
}
