// What each threshold would cost a private round, and what it can be expected to reveal of a sample.

import type { Bar, Chart } from "../formats/results/chart.js";
import { calibrate } from "../kernels/privacy/accountant.js";
import { least, logAtLeast } from "../kernels/privacy/binomial.js";
import { MAX_PAD_BYTES, type Parameters } from "../protocol/parameters.js";
import { expectedDummies, type Privacy, RATE_STEPS } from "../protocol/privacy.js";
import { grouped, plural } from "../words.js";
import { barOf, ladder, type Plan, type PlanRow, reportBytes, roundUp, type Sample } from "./plan.js";

export type Guarantee = Pick<Privacy, "epsilon" | "delta">;

/** The counts are expected ones, and `revealed` has all measurements whose value opens, sampled or not. */
interface PrivatePlanRow extends PlanRow {
  /** `rate`, `dummies` and `opensAt` are null if the threshold allows no rate. */
  readonly rate: number | null;
  /** The dummy reports to expect. */
  readonly dummies: number | null;
  /** The true count at which a value opens nine times in ten. */
  readonly opensAt: number | null;
}

/** However small the sample, the ladder goes past this, since the lowest thresholds allow hardly any rate. */
const LEAST_REACH = 50;

function rowOf({ measurements, counts }: Sample, threshold: number, privacy?: Privacy): PrivatePlanRow {
  const nothing = { threshold, values: 0, revealed: 0, hidden: measurements };
  if (!privacy) return { ...nothing, rate: null, dummies: null, opensAt: null };
  const { rate } = privacy;
  const opens = (count: number): number => Math.exp(logAtLeast(count, rate, threshold));
  let [values, revealed] = [0, 0];
  for (const count of counts[0]) {
    const chance = opens(count);
    values += chance;
    revealed += chance * count;
  }
  return {
    threshold,
    values: Math.round(values),
    revealed: Math.round(revealed),
    hidden: measurements - Math.round(revealed),
    rate,
    dummies: expectedDummies(privacy),
    opensAt: least(threshold, Math.ceil((3 * threshold) / rate), (count) => opens(count) >= 0.9),
  };
}

function lengthAdvice({ padding, longestAux }: Sample, parameters: Parameters): string[] {
  const padBytes = roundUp(padding, MAX_PAD_BYTES);
  const bytes = reportBytes({ ...parameters, padBytes, auxBytes: 0 });
  return [
    `With --pad-bytes ${padBytes}, a report takes at most ${grouped(bytes)} bytes. A private round refuses a measurement that outgrows it.`,
    ...(longestAux > 0 ? ["This sample has aux, which a private round cannot carry."] : []),
  ];
}

/** `thresholds` ascend. */
export function privatePlan(
  sample: Sample,
  parameters: Parameters,
  { epsilon, delta }: Guarantee,
  thresholds: readonly number[] = ladder(Math.max(sample.largestCount, LEAST_REACH)),
): Plan {
  const rounds = thresholds.map((threshold) => ({
    threshold,
    privacy: calibrate(epsilon, delta, threshold),
  }));
  const tooLow = rounds.findLast(({ privacy }) => !privacy)?.threshold;
  // The highest threshold has the longest round label.
  const highest = rounds[rounds.length - 1];
  const advice = highest.privacy ? lengthAdvice(sample, { ...parameters, ...highest }) : [];
  if (tooLow) {
    advice.unshift(
      `A threshold of ${tooLow} or less allows no rate: not even one report in ${grouped(RATE_STEPS)} could be sent.`,
    );
  }
  const rows = rounds.map(({ threshold, privacy }) => rowOf(sample, threshold, privacy));
  return { rows, advice, chart: chartOf(sample, { epsilon, delta }, rows, advice) };
}

function chartOf(
  { measurements }: Sample,
  { epsilon, delta }: Guarantee,
  rows: readonly PrivatePlanRow[],
  advice: readonly string[],
): Chart {
  function bar(row: PrivatePlanRow): Bar {
    const { threshold, values, rate, dummies, opensAt } = row;
    if (rate === null || dummies === null || opensAt === null)
      return { label: grouped(threshold), revealed: 0, hidden: 0, figures: ["none", "", "", "", ""] };
    return barOf(row, (share) => [rate.toFixed(3), share, ...[values, opensAt, dummies].map(grouped)]);
  }
  return {
    title: `What each threshold reveals of ${plural(measurements, "measurement")} at epsilon ${epsilon} and delta ${delta}`,
    panels: [
      {
        title: "Measurements whose value is expected to open",
        axis: "threshold",
        columns: ["rate", "share", "values", "opens at", "dummies"],
        bars: rows.map(bar),
      },
    ],
    notes: ['A value with the true count under "opens at" opens nine times in ten.', ...advice],
  };
}
