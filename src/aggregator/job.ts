// What aggregating and inspecting have in common: the threads, the scratch space, and the scan.

import { randomBytes } from "node:crypto";
import { wipeKernels } from "../native/wasm.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { mapChunks } from "../reports/chunks.js";
import { closeScratch, createScratch, type Holes, type Scratch } from "../spill/scratch.js";
import type { Source } from "../text/source.js";
import { defaultMemory } from "../threads/capacity.js";
import { Pool } from "../threads/pool.js";
import { Findings } from "./findings.js";
import { BLOCK_BYTES, type Block } from "./group/partitions.js";
import type { AggregateOptions } from "./options.js";
import * as tasks from "./tasks.js";

export interface JobOptions extends AggregateOptions {
  /** By default, star's own reports. */
  readonly inputFormat?: "star" | "sta-rs" | "constellation" | undefined;
  /** The epoch of sta-rs messages, which do not hold it. */
  readonly staEpoch?: Uint8Array | undefined;
  /** Makes `threshold` the top of a range. Each of Brave's messages within it is held to its own threshold. */
  readonly lowestThreshold?: number | undefined;
  /** Whether to keep the place of every rejected line. */
  readonly rejects?: boolean | undefined;
  /** Tells which reports came before their epoch was closed. */
  readonly published?: PublicParameters | undefined;
}

/** What every thread of one run must know. */
export interface Job extends Omit<JobOptions, "memory" | "tmpDir" | "jobs"> {
  readonly scratch: Scratch;
  /** Where blocks may go in place of new space. */
  readonly holes?: Holes | undefined;
  /** Keys the hash that spreads tags over partitions. */
  readonly seed: bigint;
  /** The most that a thread sorts at once. */
  readonly sortBytes: number;
}

export function createJob(options: JobOptions, threads: number): Job {
  const {
    inputFormat,
    staEpoch,
    threshold,
    lowestThreshold,
    aux = true,
    rejects,
    published,
    memory = defaultMemory(threads),
    tmpDir,
  } = options;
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

/** One thread is through files of this size before others have loaded their code and made it fast. */
const MODEST_BYTES = 48 << 20;

export interface Underway {
  readonly pool: Pool<typeof tasks>;
  readonly job: Job;
  readonly findings: Findings;
}

/** Reads every report into blocks, and hands those to `work`. After a success, the caller closes the scratch space. */
export async function scanAnd(
  sources: readonly Source[],
  options: JobOptions,
  work: (run: Underway, blocks: readonly Block[]) => Promise<void>,
): Promise<Omit<Underway, "pool">> {
  const pool = new Pool(new URL("./tasks.js", import.meta.url), tasks, options.jobs);
  const job = createJob(options, pool.size);
  const findings = new Findings(job);
  const blocks: Block[] = [];
  const inputBytes = sources.reduce((sum, { size = Number.POSITIVE_INFINITY }) => sum + size, 0);
  const smallBytes = options.jobs === undefined && inputBytes < MODEST_BYTES ? MODEST_BYTES : BLOCK_BYTES;
  try {
    const scans = mapChunks(
      sources,
      { chunkBytes: BLOCK_BYTES, depth: pool.depth, smallBytes },
      (piece, how) => pool.run("scan", { job, ...piece }, how),
    );
    for await (const scanned of scans) {
      blocks.push(scanned.block);
      findings.adopt(scanned.findings);
    }
    await work({ pool, job, findings }, blocks);
  } catch (error) {
    // The threads must be gone before their files are closed.
    await pool.close();
    closeScratch(job.scratch);
    throw error;
  } finally {
    wipeKernels();
  }
  await pool.close();
  return { job, findings };
}
