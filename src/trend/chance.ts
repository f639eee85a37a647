// Whether two sets of clients differ by more than chance would make them.

import { logBinomial } from "../kernels/privacy/binomial.js";
import type { Span } from "./figures.js";

/** Clients or answers, by whether something holds of them. */
export interface Split {
  readonly yes: Span;
  readonly no: Span;
}

/** The most that chance alone may have of causing any claim among a set of comparisons. */
export const LEVEL = 0.01;

/** A sum ends at the first term that is a smaller part of it than this. */
const NEGLIGIBLE = 1e-12;

/** Bonferroni's correction, which holds however the comparisons depend on each other. */
export const isBeyondChance = (chance: number, comparisons: number): boolean => chance * comparisons <= LEVEL;

/** Fisher's exact test on one side: how often chance gives the first set so many of all that say yes. */
export function fisher(yes: number, no: number, otherYes: number, otherNo: number): number {
  if (yes * otherNo <= no * otherYes) return 1;
  // The coins' probability cancels out.
  const ways = (some: number, rest: number): number => logBinomial(some + rest, 0.5, some);
  const first = ways(yes, no) + ways(otherYes, otherNo) - ways(yes + otherYes, no + otherNo);
  let sum = 0;
  for (let moved = 0, term = 1; term > NEGLIGIBLE * sum; moved++) {
    sum += term;
    term *= ((no - moved) * (otherYes - moved)) / ((yes + moved + 1) * (otherNo + moved + 1));
  }
  return Math.min(1, Math.exp(first) * sum);
}

/**
 * How often chance would put `more` so far above `less`, with every count at the end of its span that speaks against
 * that. `weight` is how many of the counted things go together as one.
 */
export function chanceOf(more: Split, less: Split, weight = 1): number {
  const fewest = ({ low }: Span): number => Math.floor(low / weight);
  const most = ({ high }: Span): number => Math.ceil(high / weight);
  return fisher(fewest(more.yes), most(more.no), most(less.yes), fewest(less.no));
}

/** How many times the odds of `less` those of `more` are at least. */
export const leastOdds = (more: Split, less: Split): number =>
  (more.yes.low * less.no.low) / (more.no.high * less.yes.high) || 0;

/** The share that says yes. */
export const sharesOf = ({ yes, no }: Split): Span => ({
  low: yes.low && yes.low / (yes.low + no.high),
  high: yes.high && yes.high / (yes.high + no.low),
});
