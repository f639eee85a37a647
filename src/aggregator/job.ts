import { randomBytes } from "node:crypto";
import { createScratch, type Scratch } from "../io/scratch.js";

export interface AggregateOptions {
  /** No row has a smaller count, and reports made for a higher threshold are rejected. */
  readonly threshold?: number | undefined;
  /** Whether rows carry aux. They do by default. */
  readonly aux?: boolean | undefined;
  /** Whether to keep the place of every rejected line. */
  readonly rejects?: boolean | undefined;
  /** The bytes of reports to hold in memory before they go to a temporary file. */
  readonly memory?: number | undefined;
  readonly tmpDir?: string | undefined;
  readonly jobs?: number | undefined;
}

/** What every thread of one run must know. */
export interface Job extends Pick<AggregateOptions, "threshold" | "aux" | "rejects"> {
  readonly scratch: Scratch;
  /** Keys the hash that spreads tags over partitions. */
  readonly seed: bigint;
  /** The most that a thread sorts at once. */
  readonly sortBytes: number;
}

/** Holds a million reports with the default lengths. */
export const DEFAULT_MEMORY = 384 << 20;

export function createJob(options: AggregateOptions, threads: number): Job {
  const { threshold, aux = true, rejects, memory = DEFAULT_MEMORY, tmpDir } = options;
  return {
    threshold,
    aux,
    rejects,
    scratch: createScratch(memory, tmpDir),
    seed: randomBytes(8).readBigUInt64LE(),
    sortBytes: Math.min(Math.max(memory / threads / 6, 1 << 16), 32 << 20),
  };
}
