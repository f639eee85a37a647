// How many of an epoch's reports could carry a value that has no row. A bound is published, so it is the
// threshold less one or else a total that is published too, and never the size of one group.

import type { Summary } from "../formats/results/summary.js";
import { mostUnrevealed } from "../kernels/privacy/estimate.js";
import { prefixOf } from "../protocol/measurement.js";
import type { Round } from "../protocol/round.js";
import type { Point } from "./figures.js";

/** What a row says of its value. */
export interface Found extends Point {
  readonly count: number;
  readonly rest: number;
}

/** A round's rows, by measurement. */
export interface RoundResults {
  readonly round: Round;
  readonly rows: ReadonlyMap<string, Found>;
}

/** Gives the bound for a measurement without a row, from its attributes. */
export function boundOf(
  summary: Summary,
  { round, rows }: RoundResults,
  threshold: number,
): (attributes: readonly string[]) => number {
  const layers = [summary, ...summary.innerLayers];
  // `collect` holds every round to the epoch's own threshold, which can be above that of any label.
  const isRaised = summary.largestHidden >= threshold;
  // A group that bad shares kept shut can have any size.
  const within = (total: number, layer: number): number =>
    isRaised || layers[layer]?.unrecoverable ? total : Math.min(threshold - 1, total);
  return (attributes) => {
    // Its reports all stopped in one group, just below the longest prefix that opened.
    for (let depth = round.layers ? attributes.length - 1 : 0; depth > 0; depth--) {
      const opened = rows.get(prefixOf(attributes.slice(0, depth), true));
      if (opened) return within(opened.rest, depth);
    }
    return within(summary.hidden + summary.unrecoverable, 0);
  };
}

/** The bound in clients, where the summary must not be used: it holds dummies, and is the aggregator's view. */
export const publicBoundOf = ({ sampling }: Round, threshold: number): number =>
  sampling ? mostUnrevealed(sampling.rate, threshold) : threshold - 1;
