import { randomBytes } from "node:crypto";
import { createScratch, type Scratch } from "../io/scratch.js";
import type { AggregateOptions } from "./options.js";

export interface JobOptions extends AggregateOptions {
  /** Whether to keep the place of every rejected line. */
  readonly rejects?: boolean | undefined;
}

/** What every thread of one run must know. */
export interface Job extends Pick<JobOptions, "threshold" | "aux" | "rejects"> {
  readonly scratch: Scratch;
  /** Keys the hash that spreads tags over partitions. */
  readonly seed: bigint;
  /** The most that a thread sorts at once. */
  readonly sortBytes: number;
}

/** Holds a million reports with the default lengths. */
export const DEFAULT_MEMORY = 384 << 20;

export function createJob(options: JobOptions, threads: number): Job {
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
