// From the count of a sample back to the clients who hold the value.

import { least, logAtLeast } from "./binomial.js";

/** The clients behind a revealed count, and their 95% interval. */
export interface Estimate {
  readonly estimate: number;
  readonly low: number;
  readonly high: number;
}

/** What each end of an interval leaves out. */
const TAIL = 0.025;

/** So many clients that a count this small is far inside the tail. */
const tooMany = (count: number, rate: number): number => Math.ceil((count + 3 * Math.sqrt(count) + 5) / rate);

/** Only counts that reach the `threshold` are ever seen, so the interval is conditioned on that. */
export function estimateOf(count: number, rate: number, threshold: number): Estimate {
  const reaches = (clients: number, s: number): number =>
    Math.exp(logAtLeast(clients, rate, s) - logAtLeast(clients, rate, threshold));
  const estimate = Math.round(count / rate);
  const low = least(count, estimate, (clients) => reaches(clients, count) > TAIL);
  const beyond = least(
    estimate + 1,
    tooMany(count, rate),
    (clients) => reaches(clients, count + 1) >= 1 - TAIL,
  );
  // At a threshold of thousands, a count that barely reaches it could have an interval that ends below its
  // estimate. The search starts above the estimate, which can only widen the interval.
  return { estimate, low, high: beyond - 1 };
}

/** The upper end of the interval for a value that did not open: more clients stay hidden too seldom. */
export function mostUnrevealed(rate: number, threshold: number): number {
  const opens = (clients: number): boolean => Math.exp(logAtLeast(clients, rate, threshold)) >= 1 - TAIL;
  return least(threshold, tooMany(threshold, rate), opens) - 1;
}

/**
 * One estimate as a share of another, with its 95% interval. Each report has a coin of its own, so the two errors are
 * independent, and those of the logarithms add in squares. An exact count is an interval without width.
 */
export function ratioOf(part: Estimate, whole: Estimate): Estimate {
  const estimate = part.estimate / whole.estimate;
  const reach = (ofPart: number, ofWhole: number): number =>
    Math.exp(Math.hypot(Math.log(ofPart / part.estimate), Math.log(ofWhole / whole.estimate)));
  return {
    estimate,
    low: estimate / reach(part.low, whole.high),
    high: estimate * reach(part.high, whole.low),
  };
}
