// Turns a store's final epochs into results. Each step can be repeated, so a killed run needs no repair.
// An epoch gets one result, when it is final, since two would differ by the late clients.

import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPossible } from "../errors.js";
import { hasPrivateRound } from "../formats/results/summary.js";
import type { Snapshot } from "../formats/store/epoch-folder.js";
import {
  epochsIn,
  isTooLate,
  keepParameters,
  parametersOfEpoch,
  StoreFolder,
} from "../formats/store/store.js";
import type { Lock } from "../platform/files/lock.js";
import { READ_BYTES, type Source, streamSource } from "../platform/text/source.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { hasWholeRows, madeFromOthers, readResult } from "./results.js";
import { type RunOptions, type Step, underLease } from "./run.js";
import { noticeNoReports } from "./silence.js";

export interface CollectOptions extends RunOptions {
  readonly store: string;
  readonly late: number;
}

function digestOf(snapshots: readonly Snapshot[]): string {
  const files = snapshots.map(({ path, size }) => [basename(path), size]);
  return createHash("sha256").update(JSON.stringify(files)).digest("hex");
}

function sourceOf({ path, size }: Snapshot): Source {
  const open = (): AsyncIterable<Buffer> =>
    createReadStream(path, { end: size - 1, highWaterMark: Math.min(size, READ_BYTES) });
  return { ...streamSource(path, open, size), layout: "lines" };
}

/** A gateway takes the parameters of both neighbours for an epoch that nobody saw open. The higher one protects both. */
function thresholdOfMix(store: string, { collection, epoch }: StoreFolder): number | undefined {
  const thresholds = new Set(parametersOfEpoch(store, collection, epoch).map(({ threshold }) => threshold));
  return thresholds.size > 1 ? Math.max(...thresholds) : undefined;
}

async function* publish(
  folder: StoreFolder,
  published: PublicParameters,
  options: CollectOptions,
  lease: Lock,
): AsyncGenerator<Step> {
  const { collection, epoch } = folder;
  const results = join(options.results, collection);
  let summary = readResult(results, epoch);
  // Rows that do not match their summary are made again, since nothing could mend them after a purge.
  if (!summary?.final || (options.purge && !(await hasWholeRows(results, summary)))) {
    const snapshots = folder.count().filter(({ size }) => size);
    if (snapshots.length === 0) return;
    // A run that finds nothing new should not wait for the aggregator to load.
    const { writeResult } = await import("./rows.js");
    const threshold = thresholdOfMix(options.store, folder);
    const inputs = digestOf(snapshots);
    const origin = { collection, parameters: folder.parameters(), threshold, published, inputs };
    summary = await writeResult(results, epoch, snapshots.map(sourceOf), { ...options, ...origin, lease });
    yield { did: "aggregated", epoch, summary };
  }
  if (hasPrivateRound(summary)) folder.become("published");
}

async function* collectEpoch(
  folder: StoreFolder,
  published: PublicParameters,
  options: CollectOptions,
  lease: Lock,
): AsyncGenerator<Step> {
  const { collection, epoch } = folder;
  const results = join(options.results, collection);
  if (folder.reportFiles().length === 0) return;
  if (!folder.is("final")) {
    // The mark is made before any final result, so a final result without the mark never counted these reports.
    if (readResult(results, epoch)?.final)
      throw madeFromOthers(results, epoch, `the reports in ${folder.path}`);
    if (!isTooLate(epoch, published, options.late)) return yield { did: "withheld", epoch };
    folder.become("final");
  }
  // What is left of a purged epoch would give a partial result.
  if (!folder.is("purged") && !folder.is("published")) yield* publish(folder, published, options, lease);
  if (!options.purge && !folder.is("purged")) return;
  lease.requireHeld();
  folder.purge();
  yield { did: "purged", epoch };
}

/** Yields what it does. */
export async function* collect(published: PublicParameters, options: CollectOptions): AsyncGenerator<Step> {
  const { store } = options;
  const folder = join(store, published.collection);
  // A full disk must not stop the purge, so a failure is told only if the try after the purge fails too.
  ifPossible(() => keepParameters(store, published));
  const closed = (): number[] => epochsIn(folder).filter((each) => each < published.epoch);
  yield* underLease(folder, options, closed, (epoch, lease) =>
    collectEpoch(new StoreFolder(store, published.collection, epoch), published, options, lease),
  );
  const latest = new StoreFolder(store, published.collection, published.epoch - options.late - 1);
  if (!existsSync(latest.path) || !(latest.is("final") || latest.reportFiles().length > 0))
    yield* noticeNoReports(join(options.results, published.collection), latest.epoch);
  keepParameters(store, published);
}
