// What each threshold would reveal of a sample, and the lengths that would fit it.

import type { Measurement } from "../protocol/measurement.js";
import { MAX_AUX_BYTES, MAX_PAD_BYTES, type Parameters } from "../protocol/parameters.js";
import { ciphertextLength } from "../protocol/plaintext.js";
import { lineLength } from "../protocol/report.js";
import { roundOf } from "../protocol/round.js";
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
  readonly measurements: number;
  readonly rows: readonly PlanRow[];
  /** Lengths that give every report of the sample one size, and cut no aux that can fit. */
  readonly padBytes: number;
  readonly auxBytes: number;
  /** A report's line at those lengths, with its newline. */
  readonly reportBytes: number;
}

/** Some room beyond the sample's longest value. */
const roundUp = (bytes: number, max: number): number => Math.min(Math.ceil(bytes / 8) * 8, max);

/** 2, 5, 10, 20, 50 and so on, as far as the first that reveals nothing. */
function ladder(largestCount: number): number[] {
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

function reportBytes(parameters: Parameters): number {
  const parts = new Array<number>(parameters.layers ?? 1).fill(0);
  return lineLength(roundOf(parameters, "star"), ciphertextLength(parts, parameters));
}

export async function plan(
  input: AsyncIterable<readonly Measurement[]>,
  parameters: Parameters,
  thresholds?: readonly number[],
): Promise<Plan> {
  let longestPart = 0;
  let longestAux = 0;
  async function* measured(): AsyncGenerator<readonly Measurement[]> {
    for await (const measurements of input) {
      for (const { parts, aux = "" } of measurements) {
        for (const part of parts) longestPart = Math.max(longestPart, Buffer.byteLength(part));
        longestAux = Math.max(longestAux, Buffer.byteLength(aux));
      }
      yield measurements;
    }
  }

  const { layers } = parameters;
  const root = await countPrefixes(measured(), false);
  const counts = countsByDepth(root, layers ?? 1);
  const rows = (thresholds ?? ladder(counts[0].reduce((a, b) => Math.max(a, b), 0))).flatMap((threshold) =>
    counts.map((level, index) => {
      const open = level.filter((count) => count >= threshold);
      const revealed = open.reduce((sum, count) => sum + count, 0);
      return {
        threshold,
        ...(layers && { depth: index + 1 }),
        values: open.length,
        revealed,
        hidden: root.count - revealed,
      };
    }),
  );
  // The part's zero byte counts towards its padding.
  const lengths = {
    padBytes: roundUp(longestPart + 1, MAX_PAD_BYTES),
    auxBytes: roundUp(longestAux, MAX_AUX_BYTES),
  };
  return {
    measurements: root.count,
    rows,
    ...lengths,
    reportBytes: reportBytes({ ...parameters, ...lengths }),
  };
}
