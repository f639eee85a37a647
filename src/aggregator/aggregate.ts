// A whole aggregation: scan every line into blocks, then group and open them partition by partition.

import type { Rejection } from "../reports/report-lines.js";
import type { Row } from "../results/row.js";
import { closeScratch, type Holes, holesOf, spilledBytes } from "../spill/scratch.js";
import type { Source } from "../text/source.js";
import { eachAtOnce } from "../threads/ordered.js";
import { withEstimates } from "./estimates.js";
import type { Ledger } from "./findings.js";
import { type Block, extentOf, largestFirst, slicesOf } from "./group/partitions.js";
import { type JobOptions, scanAnd, type Underway } from "./job.js";
import { addRevealed, finishRows, type RevealedByPart, type StoredLayer } from "./open/layers.js";
import type { OpenResult, OpenTask } from "./open/open.js";
import { unpackRow } from "./open/rows.js";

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

/** The main thread opens groups by itself for so long, and then for as long as the rest looks like less than twice that. */
const ALONE_MS = 500;
const LONG_BYTES = 8 << 20;

/** Goes depth by depth, so that the blocks of each can be written over those of the depth before last. */
async function openAll(run: Underway, outermost: readonly Block[], onProgress?: OnProgress): Promise<void> {
  const { pool, job, findings } = run;
  const start = performance.now();
  let done = 0;
  let total = 0;

  async function open(task: OpenTask, long: boolean): Promise<OpenResult> {
    const elapsed = performance.now() - start;
    const needsHelp = elapsed > ALONE_MS && (elapsed * (total - done)) / done > 2 * ALONE_MS;
    const brief = pool.borrowsThisThread && !needsHelp;
    const opened = brief && (await pool.run("open", { ...task, brief }, { small: true }));
    return opened || ((await pool.run("open", task, { long })) as OpenResult);
  }

  let layers: StoredLayer[] = [{ blocks: outermost, rows: new Map() }];
  let holes: Holes | undefined;
  while (layers.length > 0) {
    const opening = layers.map((layer) => ({ ...layer, revealed: new Map() as RevealedByPart }));
    const slices = opening.flatMap((layer) => slicesOf(layer.blocks).map((slice) => ({ ...slice, layer })));
    for (const { bytes } of slices) total += bytes;
    layers = [];
    await eachAtOnce(slices.sort(largestFirst), pool.depth, async ({ bytes, extents, layer }) => {
      const task = { job: { ...job, holes }, extents: extents(), parent: layer.parent };
      const opened = await open(task, bytes > LONG_BYTES);
      findings.adopt(opened.findings);
      for (const [part, count] of opened.revealed) addRevealed(layer.revealed, part, count);
      for (const inner of opened.deferred) layers.push(inner);
      done += bytes;
      onProgress?.(done, total);
    });
    for (const { rows, revealed } of opening) finishRows(findings, rows, revealed);
    holes = holesOf(
      job.scratch,
      opening.flatMap(({ blocks }) => blocks.map(extentOf)),
    );
  }
}

export async function aggregate(
  sources: readonly Source[],
  options: JobOptions,
  onProgress?: OnProgress,
): Promise<Aggregation> {
  const { job, findings } = await scanAnd(sources, options, (run, blocks) =>
    openAll(run, blocks, onProgress),
  );
  function* rows(): Generator<Row> {
    for (const [packed] of findings.rows) yield unpackRow(job.scratch, packed);
  }
  return {
    ledger: findings.ledger,
    spilledBytes: spilledBytes(job.scratch),
    rows: () => (findings.ledger.estimated ? withEstimates(rows(), job.threshold) : rows()),
    rejects: () => findings.rejected(),
    close: () => closeScratch(job.scratch),
  };
}
