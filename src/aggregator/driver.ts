// Runs an aggregation or an inspection. It only decides which thread runs each function of `tasks.ts`, which
// `pool.run` calls by name. To follow one group from its shares to its row, go straight to `open/open.ts`.

import { wipeKernels } from "../native/wasm.js";
import { mapChunks } from "../reports/chunks.js";
import type { Rejection } from "../reports/report-lines.js";
import type { Row } from "../results/row.js";
import { closeScratch, type Holes, holesOf, spilledBytes } from "../spill/scratch.js";
import type { Source } from "../text/source.js";
import { eachAtOnce } from "../threads/ordered.js";
import { Pool } from "../threads/pool.js";
import { Findings } from "./findings.js";
import { type Leakage, leakagesIn } from "./inspect/leakage.js";
import { createJob, type Job, type JobOptions, refuseMix } from "./job.js";
import type { Ledger } from "./ledger.js";
import type { StoredLayer } from "./open/open.js";
import { unpackRows } from "./open/rows.js";
import { BLOCK_BYTES, type Block, extentOf, type Slice, slicesOf } from "./records/blocks.js";
import * as tasks from "./tasks.js";

/** Called as records are dealt with. The total grows when inner layers turn up. */
export type OnProgress = (doneBytes: number, totalBytes: number) => void;

/** The rows and rejects may be on disk, and can be read until `close`. */
export interface Aggregation {
  readonly ledger: Ledger;
  readonly spilledBytes: number;
  rows(): Iterable<Row>;
  rejects(): Iterable<Omit<Rejection, "kind">>;
  close(): void;
}

export async function aggregate(
  sources: readonly Source[],
  options: JobOptions,
  onProgress?: OnProgress,
): Promise<Aggregation> {
  const { job, findings } = await scanThen(sources, options, async (run) => {
    await openAll(run, onProgress);
    refuseMix(run.job, run.findings.ledger.thresholds);
  });
  return {
    ledger: findings.ledger,
    spilledBytes: spilledBytes(job.scratch),
    rows: () => unpackRows(job, findings.rows),
    rejects: () => findings.rejected(),
    close: () => closeScratch(job.scratch),
  };
}

/** The rounds come in the order of their labels. They may be on disk. */
export async function inspect(
  sources: readonly Source[],
  options: JobOptions,
): Promise<{ rounds(): Iterable<Leakage>; ledger: Ledger }> {
  const { findings } = await scanThen(sources, options, ({ pool, job, findings, blocks }) =>
    eachAtOnce(slicesOf(blocks).sort(largestFirst), pool.depth, async ({ extents }) =>
      findings.adopt(await pool.run("survey", { job, extents: extents() }, { small: true })),
    ),
  );
  return { rounds: () => leakagesIn(findings.rows), ledger: findings.ledger };
}

interface Run {
  readonly pool: Pool<typeof tasks>;
  readonly job: Job;
  readonly findings: Findings;
  /** The reports of the whole input. */
  readonly blocks: readonly Block[];
}

/** One thread is through files of this size before others have loaded their code and made it fast. */
const MODEST_BYTES = 48 << 20;

/** Reads every report into blocks, and then does `work`. After a success, the caller closes the scratch space. */
async function scanThen(
  sources: readonly Source[],
  options: JobOptions,
  work: (run: Run) => Promise<void>,
): Promise<Pick<Run, "job" | "findings">> {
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
    await work({ pool, job, findings, blocks });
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

/** Threads are slow to start, so they join only after this long, and only if twice as much work is left. */
const ALONE_MS = 500;
/** A larger slice takes so long that no other task is queued behind it. */
const LONG_BYTES = 8 << 20;

/** The order that leaves no thread with a large task at the end. */
const largestFirst = (a: Slice, b: Slice): number => b.bytes - a.bytes;

/** Goes depth by depth. A finished depth leaves holes in the scratch space, which deeper layers fill. */
async function openAll({ pool, job, findings, blocks }: Run, onProgress?: OnProgress): Promise<void> {
  const start = performance.now();
  let done = 0;
  let total = 0;

  async function open(task: tasks.OpenTask, long: boolean): Promise<tasks.OpenResult> {
    const elapsed = performance.now() - start;
    const worthThreads = elapsed > ALONE_MS && (elapsed * (total - done)) / done > 2 * ALONE_MS;
    const triesHere = pool.borrowsThisThread && !worthThreads;
    const opened = triesHere && (await pool.run("openIfQuick", task, { small: true }));
    return opened || pool.run("open", task, { long });
  }

  const waiting: StoredLayer[] = [{ blocks }];
  let holes: Holes | undefined;
  while (waiting.length > 0) {
    const layers = waiting.splice(0);
    const slices = layers.flatMap(({ blocks, parent }) =>
      slicesOf(blocks).map((each) => ({ ...each, parent })),
    );
    for (const { bytes } of slices) total += bytes;
    await eachAtOnce(slices.sort(largestFirst), pool.depth, async ({ bytes, extents, parent }) => {
      const opened = await open({ job: { ...job, holes }, extents: extents(), parent }, bytes > LONG_BYTES);
      findings.adopt(opened.findings);
      for (const inner of opened.innerLayers) waiting.push(inner);
      done += bytes;
      onProgress?.(done, total);
    });
    const finished = layers.flatMap(({ blocks }) => blocks.map(extentOf));
    holes = holesOf(job.scratch, finished);
  }
}
