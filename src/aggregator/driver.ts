// Runs an aggregation or an inspection. It only tells the pool the cost of each function of `tasks.ts`, which
// `pool.run` calls by name. To follow one group from its shares to its row, go straight to `open/open.ts`.

import { chunksOf, runOptionsOf } from "../formats/reports/chunks.js";
import type { Rejection } from "../formats/reports/report-lines.js";
import type { Row } from "../formats/results/row.js";
import { wipeKernels } from "../kernels/native/wasm.js";
import { closeScratch, type Holes, holesOf, spilledBytes } from "../platform/spill/scratch.js";
import type { Source } from "../platform/text/source.js";
import { eachAtOnce, mapOrdered } from "../platform/threads/ordered.js";
import { Pool } from "../platform/threads/pool.js";
import { MAX_THRESHOLD } from "../protocol/parameters.js";
import { Findings } from "./findings.js";
import { type Leakage, leakagesIn } from "./inspect/leakage.js";
import { createJob, type Job, type JobOptions, refuseMix } from "./job.js";
import type { Ledger } from "./ledger.js";
import type { StoredLayer } from "./open/open.js";
import { recoveryMs } from "./open/recover.js";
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
    eachAtOnce(slicesOf(blocks).sort(largestFirst), pool.depth, async ({ bytes, extents }) =>
      findings.adopt(await pool.run("survey", { job, extents: extents() }, { cost: bytes * RECORD_BYTE_MS })),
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

/** About what it costs to scan a line, and to sort and decrypt a byte of records. */
const SCAN_LINE_MS = 0.002;
const RECORD_BYTE_MS = 1e-5;
const LEAST_RECORD_BYTES = 100;

/** One thread is through files of this size, in this time, before others have loaded their code and made it fast. */
const MODEST_BYTES = 48 << 20;
const MODEST_MS = 1000;

/** How long to do without threads, where the size of the input tells. */
function aloneMsFor(sources: readonly Source[], jobs: number | undefined): number | undefined {
  const bytes = sources.reduce((sum, { size = Number.NaN }) => sum + size, 0);
  if (bytes >= MODEST_BYTES) return 0;
  return bytes < MODEST_BYTES && jobs === undefined ? MODEST_MS : undefined;
}

/** Reads every report into blocks, and then does `work`. After a success, the caller closes the scratch space. */
async function scanThen(
  sources: readonly Source[],
  options: JobOptions,
  work: (run: Run) => Promise<void>,
): Promise<Pick<Run, "job" | "findings">> {
  const pool = new Pool(
    new URL("./tasks.js", import.meta.url),
    tasks,
    options.jobs,
    aloneMsFor(sources, options.jobs),
  );
  const job = createJob(options, pool.size);
  const findings = new Findings(job);
  const blocks: Block[] = [];
  try {
    const scans = mapOrdered(chunksOf(sources, BLOCK_BYTES), pool.depth, (piece) =>
      pool.run("scan", { job, ...piece }, runOptionsOf(piece.chunk, SCAN_LINE_MS)),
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

/** The order that leaves no thread with a large task at the end. */
const largestFirst = (a: Slice, b: Slice): number => b.bytes - a.bytes;

/** Goes depth by depth. A finished depth leaves holes in the scratch space, which deeper layers fill. */
async function openAll({ pool, job, findings, blocks }: Run, onProgress?: OnProgress): Promise<void> {
  // An inner layer of Brave's names a threshold of its own, which the scan does not see.
  const threshold =
    job.inputFormat === "constellation" ? (job.threshold ?? MAX_THRESHOLD) : findings.ledger.highestThreshold;
  let done = 0;
  let total = 0;

  const waiting: StoredLayer[] = [{ blocks }];
  let holes: Holes | undefined;
  while (waiting.length > 0) {
    const layers = waiting.splice(0);
    const slices = layers.flatMap(({ blocks, parent }) =>
      slicesOf(blocks).map((each) => ({ ...each, parent })),
    );
    for (const { bytes } of slices) total += bytes;
    await eachAtOnce(slices.sort(largestFirst), pool.depth, async ({ bytes, extents, parent }) => {
      const cost = bytes * RECORD_BYTE_MS + recoveryMs(bytes / LEAST_RECORD_BYTES, threshold);
      const opened = await pool.run("open", { job: { ...job, holes }, extents: extents(), parent }, { cost });
      findings.adopt(opened.findings);
      for (const inner of opened.innerLayers) waiting.push(inner);
      done += bytes;
      onProgress?.(done, total);
    });
    const finished = layers.flatMap(({ blocks }) => blocks.map(extentOf));
    holes = holesOf(job.scratch, finished);
  }
}
