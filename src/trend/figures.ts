// What is known of a count, and of one count as a share of another.

import { ratioOf } from "../kernels/privacy/estimate.js";

/** A value in one epoch. */
export interface Point {
  /** `undefined` if it has no row. */
  readonly count: number | undefined;
  /** The count, and all that could be hidden. In a private epoch, the upper end of the clients' interval. */
  readonly atMost: number;
  /** In a private epoch: the clients if it has a row, and the lower end of their interval. */
  readonly estimate?: number | undefined;
  readonly low?: number | undefined;
}

/** A number that is known only to lie between two ends. */
export interface Span {
  readonly low: number;
  readonly high: number;
}

/** A share or a size. Its span is what could be hidden, or a private epoch's 95% interval. */
export interface Figure extends Span {
  /** `undefined` if the point has no row. */
  readonly value: number | undefined;
}

export const exactly = (count: number): Point => ({ count, atMost: count });

export const unrevealed = (atMost: number): Point => ({ count: undefined, atMost });

/** The clients that were revealed, as well as they are known. */
export const sizeOf = ({ estimate, count }: Point): number | undefined => estimate ?? count;

/** For ranking. */
export const sizeOrZero = (point: Point | undefined): number => (point && sizeOf(point)) ?? 0;

export const leastOf = ({ low, count }: Point): number => low ?? count ?? 0;

export function total<T>(items: Iterable<T>, size: (item: T) => number | undefined): number {
  let sum = 0;
  for (const item of items) sum += size(item) ?? 0;
  return sum;
}

/** Counts add up, and so do the ends of their ranges. */
export function sumOf(points: readonly Point[]): Point {
  if (points.length === 1) return points[0];
  return {
    count: total(points, ({ count }) => count) || undefined,
    atMost: total(points, ({ atMost }) => atMost),
    estimate: total(points, ({ estimate }) => estimate) || undefined,
    low: total(points, leastOf),
  };
}

function ratio(point: Point, whole: Point): Figure {
  const { count, atMost, estimate } = point;
  const [low, fewest] = [leastOf(point), leastOf(whole)];
  // An estimated whole may be as small as 0.
  const high = atMost && atMost / fewest;
  if (count === undefined) return { value: undefined, low: 0, high };
  if (estimate === undefined) return { value: low / whole.atMost, low: low / whole.atMost, high };
  const all = { estimate: sizeOf(whole) as number, low: fewest, high: whole.atMost };
  const found = ratioOf({ estimate, low, high: atMost }, all);
  return { value: found.estimate, low: found.low, high: found.high };
}

/**
 * `undefined` unless the whole is known. No share is above 1, though one estimate can exceed another, and a forged
 * form can give one answer in each of its places.
 */
export function shareOf(point: Point, whole: Point | undefined): Figure | undefined {
  if (!whole?.count) return undefined;
  const { value, low, high } = ratio(point, whole);
  return { value: value && Math.min(value, 1), low: Math.min(low, 1), high: Math.min(high, 1) };
}
