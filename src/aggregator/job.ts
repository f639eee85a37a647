// The settings of one run, and the space that it works in.

import { randomBytes } from "node:crypto";
import { StarError } from "../errors.js";
import { createScratch, type Holes, type Scratch } from "../platform/spill/scratch.js";
import { defaultMemory } from "../platform/threads/capacity.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import type { Fault } from "../protocol/round.js";

interface Settings {
  /** By default, star's own reports. */
  readonly inputFormat?: "star" | "sta-rs" | "constellation" | undefined;
  /** The epoch of sta-rs messages, which do not hold it. */
  readonly staEpoch?: Uint8Array | undefined;
  /** Without it, all the reports must have been made for one threshold. */
  readonly threshold?: number | undefined;
  /** Makes `threshold` the top of a range. Each report within it is held to its own threshold. */
  readonly lowestThreshold?: number | undefined;
  readonly aux?: boolean | undefined;
  /** Whether to keep the place of every rejected line. */
  readonly rejects?: boolean | undefined;
  /** Tells which reports came before their epoch was closed. */
  readonly published?: PublicParameters | undefined;
}

export type Thresholds = Pick<Settings, "lowestThreshold" | "threshold">;

export interface JobOptions extends Settings {
  readonly memory?: number | undefined;
  readonly tmpDir?: string | undefined;
  readonly jobs?: number | undefined;
}

/** What every step of one run must know, as plain data. */
export interface Job extends Settings {
  readonly scratch: Scratch;
  /** The space of blocks that nothing reads again, which new blocks take first. */
  readonly holes?: Holes | undefined;
  /** Keys the hash that spreads tags over partitions. */
  readonly seed: bigint;
  /** The most that is sorted at once. */
  readonly sortBytes: number;
}

export function createJob(options: JobOptions, threads: number): Job {
  const { inputFormat, staEpoch, threshold, lowestThreshold, aux = true, rejects, published } = options;
  const { memory = defaultMemory(threads), tmpDir } = options;
  return {
    inputFormat,
    staEpoch,
    threshold,
    lowestThreshold,
    aux,
    rejects,
    published,
    scratch: createScratch(memory, tmpDir),
    seed: randomBytes(8).readBigUInt64LE(),
    sortBytes: Math.min(Math.max(memory / threads / 6, 1 << 20), 32 << 20),
  };
}

/** A stranger could name 100,000 in every report, which is costly to decode, or 1, which opens alone. */
export function checkThreshold(job: Thresholds, threshold: number): Fault | undefined {
  const { lowestThreshold: lowest, threshold: highest = threshold } = job;
  if (threshold <= highest && threshold >= (lowest ?? threshold)) return undefined;
  const [kind, side] = threshold > highest ? ["higher-threshold", "above"] : ["lower-threshold", "below"];
  const flag = lowest === undefined ? highest : `${lowest}..${highest}`;
  return { kind, reason: `made for threshold ${threshold}, ${side} --threshold ${flag}` };
}

const LISTED = 5;

/** Beside a real round, two forged reports that were made for threshold 2 would add any row. */
export function refuseMix(job: Job, thresholds: ReadonlySet<number>): void {
  if (job.threshold !== undefined || thresholds.size < 2) return;
  const sorted = [...thresholds].sort((a, b) => a - b);
  const listed = sorted.slice(0, LISTED).join(", ") + (sorted.length > LISTED ? ", …" : "");
  throw new StarError(
    "BAD_INPUT",
    `the reports were made for several thresholds (${listed}), and no --threshold says which to trust`,
    "give --threshold the one that the real clients used, or take a mix on purpose with --threshold A..B",
  );
}
