// Turns a store's closed epochs into results. Each step can be repeated, so a killed run needs no repair.
// A private epoch gets one result, when it is final, since two would differ by the late clients.

import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPossible, StarError } from "../errors.js";
import { makeDurableFolder, syncFolder } from "../files/files.js";
import { takeLease } from "../files/lease.js";
import type { Lock } from "../files/lock.js";
import { replaceFile } from "../files/replacement.js";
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
import { fileSource } from "../text/source.js";
import { type EpochSummary, readEpochSummary, rowsPath, summaryPath } from "./results.js";
import type { RowOptions, WrittenRows } from "./rows.js";

export interface CollectOptions extends RowOptions {
  readonly store: string;
  readonly results: string;
  readonly late: number;
  readonly purge?: boolean | undefined;
  /** Hears that the lock's holder may be dead, and how long it takes to tell. */
  onWait(seconds: number): void;
}

export type Step =
  | { readonly did: "aggregated" | "finalized"; readonly epoch: number; readonly summary: EpochSummary }
  | { readonly did: "withheld"; readonly epoch: number }
  | { readonly did: "purged"; readonly epoch: number }
  | { readonly did: "failed"; readonly epoch: number; readonly error: StarError }
  | { readonly did: "nothing-while-locked" };

/** Files only grow, so their names and sizes tell whether anything is new. */
function digestOf(snapshots: readonly Snapshot[], { aux = true, auxStats = false }: CollectOptions): string {
  const files = snapshots.map(({ path, size }) => [basename(path), size]);
  return createHash("sha256").update(JSON.stringify({ files, aux, auxStats })).digest("hex");
}

async function digestOfRows(results: string, epoch: number): Promise<string> {
  const digest = createHash("sha256");
  for await (const bytes of fileSource(rowsPath(results, epoch)).bytes) digest.update(bytes);
  return digest.digest("hex");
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
    // The mark comes before any final result, so one without it never counted these reports.
    if (!folder.has("final") && this.resultOf(epoch)?.final) {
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
      const earlier = this.resultOf(epoch);
      if (!earlier?.final) yield* this.publish(epoch, folder, final, earlier);
      if (folder.counted()) folder.mark("published");
    }
    if (!final || !(options.purge || folder.has("purged"))) return;
    this.requireLock();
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
    // A run with other flags may have been killed between the rows and the summary, and a purge would leave it so.
    const isNew =
      earlier?.inputs !== inputs || (final && earlier.rows !== (await digestOfRows(results, epoch)));
    if (snapshots.length === 0 || !(isNew || final)) return;

    // The reports have the last word, since the store may not know the parameters that their epoch had.
    const mayPublish = (found: Summary): boolean => {
      this.requireLock();
      if (!isPrivate && !hasPrivateRound(found)) return true;
      // A refused report can still reach a file after `final`, and the run after a kill must write the same rows.
      if (final) folder.keepCounted(snapshots);
      return final;
    };
    async function aggregate(): Promise<WrittenRows | undefined> {
      // A run that finds nothing new should not wait for the aggregator to load.
      const { replaceRows } = await import("./rows.js");
      const parameters = folder.parameters();
      return replaceRows(results, epoch, snapshots, { ...options, parameters, published, mayPublish });
    }
    const result = isNew ? await aggregate() : earlier;
    if (!result) return yield { did: "withheld", epoch };
    const summary = { ...result, inputs, final };
    this.requireLock();
    replaceFile(summaryPath(results, epoch), `${JSON.stringify(summary)}\n`);
    yield { did: isNew ? "aggregated" : "finalized", epoch, summary };
  }

  /** A summary without its rows is no result, and no reason to purge. */
  private resultOf(epoch: number): EpochSummary | undefined {
    const summary = readEpochSummary(this.results, epoch);
    return existsSync(rowsPath(this.results, epoch)) ? summary : undefined;
  }

  private requireLock(): void {
    if (this.lock.isHeld()) return;
    throw new StarError(
      "LOCKED",
      "another star collect took over while this one was stalled",
      "let it finish",
    );
  }
}

/** Yields what it does. An epoch that fails holds up no other. */
export async function* collect(published: PublicParameters, options: CollectOptions): AsyncGenerator<Step> {
  const folder = join(options.store, published.collection);
  // A full disk must not stop the purge, so a failure is told only if the try after the purge fails too.
  ifPossible(() => keepParameters(options.store, published));
  makeDurableFolder(folder);
  const lock = await takeLease(folder, "collect", options.onWait);
  if (lock === undefined) return yield { did: "nothing-while-locked" };
  try {
    const collector = new Collector(published, options, lock);
    for (const epoch of epochsIn(folder).filter((each) => each < published.epoch)) {
      try {
        yield* collector.collectEpoch(epoch);
      } catch (error) {
        if (!(error instanceof StarError) || error.code === "LOCKED") throw error;
        yield { did: "failed", epoch, error };
      }
    }
    keepParameters(options.store, published);
  } finally {
    lock.release();
  }
}
