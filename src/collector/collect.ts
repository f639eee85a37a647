// Turns a store's closed epochs into results. Each step can be repeated, so a killed run needs no repair.
// A private epoch gets one result, when it is final, since two would differ by the late clients.

import { createHash } from "node:crypto";
import { createReadStream, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPossible, StarError } from "../errors.js";
import { syncFolder } from "../files/files.js";
import type { Lock } from "../files/lock.js";
import { attempt } from "../files/system-error.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { hasPrivateRound, type Summary } from "../results/summary.js";
import {
  EpochFolder,
  epochsIn,
  isTooLate,
  keepParameters,
  parametersOfEpoch,
  type Snapshot,
  snapshot,
} from "../store/store.js";
import { READ_BYTES, type Source, streamSource } from "../text/source.js";
import {
  digestOfRows,
  type EpochSummary,
  readResult,
  summaryPath,
  type WrittenRows,
  writeSummary,
} from "./results.js";
import { type RunOptions, type Step, underLease } from "./run.js";

export interface CollectOptions extends RunOptions {
  readonly store: string;
  readonly late: number;
}

/** Files only grow, so their names and sizes tell whether anything is new. */
function digestOf(snapshots: readonly Snapshot[], { aux = true, auxStats = false }: CollectOptions): string {
  const files = snapshots.map(({ path, size }) => [basename(path), size]);
  return createHash("sha256").update(JSON.stringify({ files, aux, auxStats })).digest("hex");
}

function sourceOf({ path, size }: Snapshot): Source {
  const open = (): AsyncIterable<Buffer> =>
    createReadStream(path, { end: size - 1, highWaterMark: Math.min(size, READ_BYTES) });
  return { ...streamSource(path, open, size), layout: "lines" };
}

class Collector {
  private readonly results: string;

  constructor(
    private readonly published: PublicParameters,
    private readonly options: CollectOptions,
    private readonly lock: Lock,
  ) {
    this.results = join(options.results, published.collection);
  }

  async *collectEpoch(epoch: number): AsyncGenerator<Step> {
    const { published, options } = this;
    const folder = new EpochFolder(options.store, published.collection, epoch);
    if (folder.reportFiles().length === 0) return;
    // The mark is made before any final result, so a final result without the mark never counted these reports.
    if (!folder.has("final") && readResult(this.results, epoch)?.final) {
      throw new StarError(
        "BAD_FILE",
        `${summaryPath(this.results, epoch)} is final, but was not made from the reports in ${folder.path}`,
        "give each store a --results folder of its own, or move that epoch's two files away",
      );
    }
    if (isTooLate(epoch, published, options.late)) folder.mark("final");
    const final = folder.has("final");

    // What is left of a purged epoch would give a partial result.
    if (!folder.has("purged") && !folder.has("published")) {
      const earlier = readResult(this.results, epoch);
      if (!earlier?.final) yield* this.publish(epoch, folder, final, earlier);
      if (folder.counted()) folder.mark("published");
    }
    if (!final || !(options.purge || folder.has("purged"))) return;
    this.lock.requireHeld();
    folder.mark("purged");
    attempt(`delete the reports in ${folder.path}`, () => {
      for (const path of folder.reportFiles()) rmSync(path, { force: true });
      syncFolder(folder.path);
    });
    yield { did: "purged", epoch };
  }

  private async *publish(
    epoch: number,
    folder: EpochFolder,
    final: boolean,
    earlier: EpochSummary | undefined,
  ): AsyncGenerator<Step> {
    const { published, options, results } = this;
    const isPrivate = parametersOfEpoch(options.store, published.collection, epoch).some(
      ({ privacy }) => privacy,
    );
    if (isPrivate && !final) return yield { did: "withheld", epoch };
    const snapshots = (folder.counted() ?? folder.reportFiles().map(snapshot)).filter(({ size }) => size);
    const inputs = digestOf(snapshots, options);
    // A run that was killed between the rows and the summary leaves them unmatched, so they are compared before a purge.
    const isNew =
      earlier?.inputs !== inputs || (final && earlier.rows !== (await digestOfRows(results, epoch)));
    if (snapshots.length === 0 || !(isNew || final)) return;

    // The reports' labels can show an epoch to be private too, since the store may lack that epoch's parameters.
    const mayPublish = (found: Summary): boolean => {
      this.lock.requireHeld();
      if (!isPrivate && !hasPrivateRound(found)) return true;
      // A refused report can still reach a file after `final`, and the run after a kill must write the same rows.
      if (final) folder.keepCounted(snapshots);
      return final;
    };
    async function aggregate(): Promise<WrittenRows | undefined> {
      // A run that finds nothing new should not wait for the aggregator to load.
      const { replaceRows } = await import("./rows.js");
      const parameters = folder.parameters();
      return replaceRows(results, epoch, snapshots.map(sourceOf), {
        ...options,
        parameters,
        published,
        mayPublish,
      });
    }
    const result = isNew ? await aggregate() : earlier;
    if (!result) return yield { did: "withheld", epoch };
    const summary = { ...result, inputs, final };
    writeSummary(results, summary, this.lock);
    yield { did: isNew ? "aggregated" : "finalized", epoch, summary };
  }
}

/** Yields what it does. */
export async function* collect(published: PublicParameters, options: CollectOptions): AsyncGenerator<Step> {
  const folder = join(options.store, published.collection);
  // A full disk must not stop the purge, so a failure is told only if the try after the purge fails too.
  ifPossible(() => keepParameters(options.store, published));
  const closed = (): number[] => epochsIn(folder).filter((each) => each < published.epoch);
  yield* underLease(folder, options, closed, (epoch, lock) =>
    new Collector(published, options, lock).collectEpoch(epoch),
  );
  keepParameters(options.store, published);
}
