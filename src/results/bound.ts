// How many of an epoch's reports could carry a value that has no row.

import { type Estimate, mostUnrevealed } from "../privacy/estimate.js";
import { prefixOf } from "../protocol/measurement.js";
import type { Round } from "../protocol/round.js";
import type { Summary } from "./summary.js";

/** What a row says of its value. */
export interface Found {
  readonly count: number;
  readonly rest: number;
  /** In a private round. */
  readonly clients?: Estimate;
}

/** A round's rows, by measurement. */
export interface RoundResults {
  readonly round: Round;
  readonly rows: ReadonlyMap<string, Found>;
}

/** The most reports that one value without a row can have at `depth`, among those that reached it. */
function largestShut(summary: Summary, label: string, threshold: number, depth: number): number {
  const counts = depth === 1 ? summary : summary.innerLayers.find((layer) => layer.depth === depth);
  if (counts === undefined) return 0;

  // `largestHidden` tells of the outermost groups that stayed shut. A group can also open, and then
  // lose so many reports to forgery that it gives no row.
  const { largestHidden, reasons } = summary;
  const measured = depth === 1 && largestHidden > 0 && !reasons.undecryptable && !reasons["bad-plaintext"];
  const ofRound = depth === 1 ? summary.rounds.find(({ round }) => round === label)?.hidden : undefined;
  const hidden = Math.min(threshold - 1, ofRound ?? counts.hidden, measured ? largestHidden : threshold);

  const broken = summary.unrecoverableGroups.filter((group) => (group.depth ?? 1) === depth);
  const unlisted = broken.reduce((left, { reports }) => left - reports, counts.unrecoverable);
  return Math.max(hidden, unlisted, ...broken.map(({ round, reports }) => (round === label ? reports : 0)));
}

/** Gives the bound for a measurement without a row, from its attributes. */
export function boundOf(
  summary: Summary,
  { round, rows }: RoundResults,
  threshold: number,
): (attributes: readonly string[]) => number {
  const largest = Array.from({ length: round.layers ?? 1 }, (_, i) =>
    largestShut(summary, round.label, threshold, i + 1),
  );
  return (attributes) => {
    // Its reports all stopped in one group, just below the longest prefix that opened.
    for (let depth = round.layers ? attributes.length - 1 : 0; depth > 0; depth--) {
      const opened = rows.get(prefixOf(attributes.slice(0, depth), true));
      if (opened) return Math.min(largest[depth], opened.rest);
    }
    return largest[0];
  };
}

/** The bound in clients, where the summary must not be used: it holds dummies, and is the aggregator's view. */
export function publicBoundOf({ sampling }: Round, threshold: number): () => number {
  const bound = sampling ? mostUnrevealed(sampling.rate, threshold) : threshold - 1;
  return () => bound;
}
