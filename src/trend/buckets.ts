// The answers to a question with buckets, as ranges of numbers.

import { groupBy } from "../group-by.js";
import { grouped } from "../words.js";
import { type Cohort, countOfListed } from "./cohort.js";
import { leastOf, type Point, sumOf, unrevealed } from "./figures.js";

/** `bucket` is canonical text, such as `"5..30"`. */
export function endsOf(bucket: string): [low: number, high: number] {
  const [low, high] = (JSON.parse(bucket) as string).split("..");
  return [Number(low || Number.NEGATIVE_INFINITY), Number(high || Number.POSITIVE_INFINITY)];
}

const boundText = (bound: number): string => String(bound).replace(/\d+/, (whole) => grouped(Number(whole)));

/** A bucket holds its lower bound, and not its upper one. */
export function rangeText(low: number, high = Number.POSITIVE_INFINITY): string {
  if (!Number.isFinite(low)) return `under ${boundText(high)}`;
  return Number.isFinite(high)
    ? `${boundText(low)} to under ${boundText(high)}`
    : `${boundText(low)} or more`;
}

/** The answers from `bound` on, and those under it. A bucket that spans the bound could be on either side. */
export function around(cohorts: readonly Cohort[], bound: number): [above: Point, below: Point] {
  const count = (isIn: (low: number, high: number) => boolean): Point =>
    sumOf(cohorts.map((cohort) => countOfListed(cohort, (bucket) => isIn(...endsOf(bucket)))));
  const across = unrevealed(count((low, high) => low < bound && bound < high).atMost);
  return [sumOf([count((low) => low >= bound), across]), sumOf([count((_, high) => high <= bound), across])];
}

export const bucketed = (cohorts: readonly Cohort[]): Cohort[] =>
  cohorts.filter(({ version }) => version.question.buckets);

/** The cohorts with buckets, in sets whose answers mean the same. */
export const scalesOf = (cohorts: readonly Cohort[]): Cohort[][] => [
  ...groupBy(bucketed(cohorts), ({ version }) => version.meaning).values(),
];

/** The range that holds the median answer, whatever is hidden. `undefined` if it could be anywhere. */
export function medianIn(all: readonly Cohort[]): [low: number, high: number] | undefined {
  const cohorts = bucketed(all);
  let [low, high] = [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  for (const bound of new Set(cohorts.flatMap(({ version }) => version.question.buckets ?? []))) {
    const [above, below] = around(cohorts, bound);
    if (leastOf(above) > below.atMost) low = Math.max(low, bound);
    if (leastOf(below) > above.atMost) high = Math.min(high, bound);
  }
  return Number.isFinite(low) || Number.isFinite(high) ? [low, high] : undefined;
}
