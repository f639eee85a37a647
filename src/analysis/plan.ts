// What each threshold would reveal of a sample, and the lengths that would fit it.

import type { Bar, Chart } from "../formats/results/chart.js";
import { type Measurement, paddingFor } from "../protocol/measurement.js";
import { MAX_AUX_BYTES, MAX_PAD_BYTES, type Parameters } from "../protocol/parameters.js";
import { shortestCiphertext } from "../protocol/plaintext.js";
import { lineLength } from "../protocol/report.js";
import { roundOf } from "../protocol/round.js";
import { grouped, plural } from "../words.js";
import { countPrefixes, type Prefix } from "./tally.js";

export interface PlanRow {
  readonly threshold: number;
  /** With layers, the length of the prefixes. */
  readonly depth?: number;
  /** The distinct values revealed. */
  readonly values: number;
  readonly revealed: number;
  readonly hidden: number;
}

export interface Plan {
  readonly rows: readonly PlanRow[];
  readonly chart: Chart;
  /** The chart's notes that a reader of the rows needs too. */
  readonly advice: readonly string[];
}

/** Some room beyond the sample's longest value. */
export const roundUp = (bytes: number, max: number): number => Math.min(Math.ceil(bytes / 8) * 8, max);

/** 2, 5, 10, 20, 50 and so on, as far as the first that reveals nothing. */
export function ladder(largestCount: number): number[] {
  const steps = [1, 10, 100, 1000, 10_000].flatMap((scale) => [2, 5, 10].map((step) => step * scale));
  return steps.filter((_, i) => i < 3 || steps[i - 1] <= largestCount);
}

/** The counts of the prefixes at each depth. */
function countsByDepth(root: Prefix, depths: number): number[][] {
  let level = [root];
  return Array.from({ length: depths }, () => {
    level = level.flatMap(({ next }) => [...(next?.values() ?? [])]);
    return level.map(({ count }) => count);
  });
}

/** A report's line, with its newline. */
export function reportBytes(parameters: Parameters): number {
  return lineLength(roundOf(parameters, "star"), shortestCiphertext(parameters));
}

/** All that a plan needs to know of the measurements. */
export interface Sample {
  readonly measurements: number;
  /** For each depth, how often each value occurs. */
  readonly counts: readonly (readonly number[])[];
  readonly largestCount: number;
  /** The least lengths that hold every measurement and every aux. */
  readonly padding: number;
  readonly longestAux: number;
}

export async function readSample(input: AsyncIterable<readonly Measurement[]>, layers = 1): Promise<Sample> {
  let padding = 1;
  let longestAux = 0;
  async function* measured(): AsyncGenerator<readonly Measurement[]> {
    for await (const measurements of input) {
      for (const measurement of measurements) {
        padding = Math.max(padding, paddingFor(measurement));
        longestAux = Math.max(longestAux, Buffer.byteLength(measurement.aux ?? ""));
      }
      yield measurements;
    }
  }

  const root = await countPrefixes(measured(), false);
  const counts = countsByDepth(root, layers);
  const largestCount = counts[0].reduce((a, b) => Math.max(a, b), 0);
  return { measurements: root.count, counts, largestCount, padding, longestAux };
}

export function plan(
  { measurements, counts, largestCount, padding, longestAux }: Sample,
  parameters: Parameters,
  thresholds: readonly number[] = ladder(largestCount),
): Plan {
  const { layers } = parameters;
  const rows = thresholds.flatMap((threshold) =>
    counts.map((level, index) => {
      const open = level.filter((count) => count >= threshold);
      const revealed = open.reduce((sum, count) => sum + count, 0);
      return {
        threshold,
        ...(layers && { depth: index + 1 }),
        values: open.length,
        revealed,
        hidden: measurements - revealed,
      };
    }),
  );
  // These lengths give every report of the sample one size, and cut no aux that can fit.
  const padBytes = roundUp(padding, MAX_PAD_BYTES);
  const auxBytes = roundUp(longestAux, MAX_AUX_BYTES);
  const bytes = grouped(reportBytes({ ...parameters, padBytes, auxBytes }));
  const advice = [
    `With --pad-bytes ${padBytes} --aux-bytes ${auxBytes}, every report of this sample takes ${bytes} bytes.`,
  ];
  return { rows, advice, chart: chartOf(measurements, rows, advice) };
}

/** Never 100% unless all, and never 0% unless none. */
function percent(fraction: number): string {
  const tenths = Math.round(fraction * 1000);
  return `${((fraction > 0 && fraction < 1 ? Math.min(Math.max(tenths, 1), 999) : tenths) / 10).toFixed(1)}%`;
}

/** The bar of one row. `figures` is given the revealed share, as a percentage. */
export function barOf({ threshold, revealed, hidden }: PlanRow, figures: (share: string) => string[]): Bar {
  const fraction = revealed === 0 ? 0 : revealed / (revealed + hidden);
  return {
    label: grouped(threshold),
    revealed: fraction,
    hidden: hidden > 0 ? 1 - fraction : 0,
    figures: figures(percent(fraction)),
  };
}

function chartOf(measurements: number, rows: readonly PlanRow[], notes: readonly string[]): Chart {
  const bar = (row: PlanRow): Bar =>
    barOf(row, (share) => [share, ...[row.values, row.revealed, row.hidden].map(grouped)]);
  const panels = [...new Set(rows.map(({ depth }) => depth))].map((depth) => ({
    title: depth === undefined ? "Reports revealed" : `Reports revealed to depth ${depth}`,
    axis: "threshold",
    columns: ["share", "values", "revealed", "hidden"],
    bars: rows.filter((row) => row.depth === depth).map(bar),
  }));
  return {
    title: `What each threshold reveals of ${plural(measurements, "measurement")}`,
    panels,
    notes,
  };
}
