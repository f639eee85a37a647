// The paper's leakage function, for one partition: what shows without opening anything.

import { FIELDS } from "../field/fields.js";
import type { Extent } from "../io/scratch.js";
import { parseRound, type Round } from "../protocol/round.js";
import { groupsOf } from "./groups.js";
import type { Job } from "./job.js";
import { scopeOf } from "./record.js";
import { distinctShares } from "./shares.js";

/** From a size to how often it occurs. */
export type Histogram = Map<number, number>;

/** A report and its replays count as one, as they do in aggregation. */
export interface Leakage {
  readonly round: Round;
  duplicates: number;
  readonly groupSizes: Histogram;
  /** Of ciphertexts, by report. */
  readonly lengths: Histogram;
  /** The same for the groups below the threshold. */
  readonly hiddenLengths: Histogram;
}

export function addTo(histogram: Histogram, size: number, times = 1): void {
  histogram.set(size, (histogram.get(size) ?? 0) + times);
}

export function leakageOf(rounds: Map<string, Leakage>, label: string): Leakage {
  const leakage = rounds.get(label) ?? {
    round: parseRound(label) as Round,
    duplicates: 0,
    groupSizes: new Map(),
    lengths: new Map(),
    hiddenLengths: new Map(),
  };
  rounds.set(label, leakage);
  return leakage;
}

export function survey({ job, extents }: { job: Job; extents: readonly Extent[] }): Map<string, Leakage> {
  const rounds = new Map<string, Leakage>();
  for (const group of groupsOf(job, extents)) {
    const leakage = leakageOf(rounds, scopeOf(group.head));
    const field = FIELDS[leakage.round.field];
    const lengths: Histogram = new Map();
    let size = 0;
    for (const { record } of distinctShares(group, field)) {
      addTo(lengths, record.length - group.head.length - field.shareBytes);
      size++;
    }
    addTo(leakage.groupSizes, size);
    leakage.duplicates += group.reports - size;
    for (const [length, reports] of lengths) {
      addTo(leakage.lengths, length, reports);
      if (size < leakage.round.threshold) addTo(leakage.hiddenLengths, length, reports);
    }
  }
  return rounds;
}
