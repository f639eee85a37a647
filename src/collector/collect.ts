// Turns a store's final epochs into results. Each step can be repeated, so a killed run needs no repair.
// An epoch gets one result, when it is final, since two would differ by the late clients.

import { createReadStream, existsSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPossible } from "../errors.js";
import { hasPrivateRound } from "../formats/results/summary.js";
import type { Snapshot } from "../formats/store/epoch-folder.js";
import { publicPath } from "../formats/store/key-folder.js";
import {
  epochsIn,
  isTooLate,
  keepParameters,
  parametersOfEpoch,
  StoreFolder,
} from "../formats/store/store.js";
import { digestOf } from "../platform/files/digest.js";
import type { Lock } from "../platform/files/lock.js";
import { READ_BYTES, type Source, streamSource } from "../platform/text/source.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { isUsable, madeFromOthers, readResult } from "./results.js";
import { type RunOptions, type Step, underLease } from "./run.js";
import { noticeNoReports, noticeResult } from "./silence.js";

export interface CollectOptions extends RunOptions {
  readonly store: string;
  readonly late: number;
}

/** What all the epochs of one run share. */
interface Context {
  readonly options: CollectOptions;
  readonly published: PublicParameters;
  /** The collection's folder of results. */
  readonly results: string;
  /** The epochs whose parameters the store has. Listing them for each epoch would take quadratic time. */
  readonly seenOpen: readonly number[];
}

function sourceOf({ path, size }: Snapshot): Source {
  const open = (): AsyncIterable<Buffer> =>
    createReadStream(path, { end: size - 1, highWaterMark: Math.min(size, READ_BYTES) });
  return { ...streamSource(path, open, size), layout: "lines" };
}

/** A gateway takes the parameters of both neighbours for an epoch that nobody saw open. The higher one protects both. */
function thresholdOfMix({ collection, epoch }: StoreFolder, context: Context): number | undefined {
  const parameters = parametersOfEpoch(context.options.store, collection, epoch, context.seenOpen);
  const thresholds = new Set(parameters.map(({ threshold }) => threshold));
  return thresholds.size > 1 ? Math.max(...thresholds) : undefined;
}

async function* publish(folder: StoreFolder, context: Context, lease: Lock): AsyncGenerator<Step> {
  const { options, published, results } = context;
  const { collection, epoch } = folder;
  let summary = readResult(results, epoch);
  if (!summary || !(await isUsable(results, summary, options.purge))) {
    const snapshots = folder.count().filter(({ size }) => size);
    if (snapshots.length === 0) return;
    // A run that finds nothing new should not wait for the aggregator to load.
    const { writeResult } = await import("./rows.js");
    const threshold = thresholdOfMix(folder, context);
    const inputs = await digestOf([
      JSON.stringify(snapshots.map(({ path, size }) => [basename(path), size])),
    ]);
    const origin = { collection, parameters: folder.parameters(), threshold, published, inputs };
    summary = await writeResult(results, epoch, snapshots.map(sourceOf), { ...options, ...origin, lease });
    yield* noticeResult(results, summary);
  }
  if (hasPrivateRound(summary)) folder.become("published");
}

async function* collectEpoch(folder: StoreFolder, context: Context, lease: Lock): AsyncGenerator<Step> {
  const { options, published, results } = context;
  const { epoch } = folder;
  if (folder.reportFiles().length === 0) return;
  if (!folder.is("final")) {
    // The mark is made before any final result, so a final result without the mark never counted these reports.
    if (readResult(results, epoch)?.final)
      throw madeFromOthers(results, epoch, `the reports in ${folder.path}`);
    if (!isTooLate(epoch, published, options.late)) return yield { did: "withheld", epoch };
    folder.become("final");
  }
  // What is left of a purged epoch would give a partial result.
  if (!folder.is("purged") && !folder.is("published")) yield* publish(folder, context, lease);
  if (!options.purge && !folder.is("purged")) return;
  lease.requireHeld();
  folder.purge();
  yield { did: "purged", epoch };
}

/** Yields what it does. */
export async function* collect(published: PublicParameters, options: CollectOptions): AsyncGenerator<Step> {
  const { store } = options;
  const { collection, epoch: open } = published;
  // A full disk must not stop the purge, so a failure is told only if the try after the purge fails too.
  ifPossible(() => keepParameters(store, published));
  const all = epochsIn(join(store, collection)).map((epoch) => new StoreFolder(store, collection, epoch));
  const seenOpen = all.flatMap(({ path, epoch }) => (existsSync(publicPath(path)) ? epoch : []));
  const context = { options, published, results: join(options.results, collection), seenOpen };
  const closed = all.filter(({ epoch }) => epoch < open);
  yield* underLease(join(store, collection), options, closed, (each, lease) =>
    collectEpoch(each, context, lease),
  );
  const latest = new StoreFolder(store, collection, open - options.late - 1);
  if (!existsSync(latest.path) || !(latest.is("final") || latest.reportFiles().length > 0))
    yield* noticeNoReports(context.results, latest.epoch);
  keepParameters(store, published);
}
