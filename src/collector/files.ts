// Turns files of reports into results. The files must hold all of each closed epoch that they hold any of.

import { join } from "node:path";
import { checkThreshold, type Thresholds } from "../aggregator/job.js";
import { MAX_LISTED } from "../aggregator/ledger.js";
import { StarError } from "../errors.js";
import { isTooLate } from "../formats/store/store.js";
import type { Lock } from "../platform/files/lock.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { grouped } from "../words.js";
import type { EpochLines, LinesByEpoch } from "./by-epoch.js";
import { hasWholeRows, readEpochSummary, readResult, rowsPath, summaryPath } from "./results.js";
import { givesResult, writeResult } from "./rows.js";
import { type RunOptions, type Step, underLease } from "./run.js";
import { noticeNoReports, noticeResult } from "./silence.js";

export interface FileOptions extends RunOptions, Thresholds {
  readonly late: number;
  /** Throws if a result may not be written to this path. */
  claim(path: string): void;
}

/** A result is written once, so what would spoil it stops it. */
function checkRounds({ collection, epoch, rounds }: EpochLines, trusted: Thresholds): void {
  const name = `the reports of ${collection} epoch ${epoch}`;
  // A summary that left out a round would not explain that round's rows.
  if (rounds.length > MAX_LISTED) {
    const hint = "pass on only the lines of the real rounds, which star inspect lists";
    throw new StarError("BAD_INPUT", `${name} name more than ${grouped(MAX_LISTED)} rounds`, hint);
  }
  const thresholds = [...new Set(rounds.map(({ threshold }) => threshold))].sort((a, b) => a - b);
  const [lowest, highest] = [thresholds[0], thresholds.at(-1)];
  const made = `${name} were made for ${lowest === highest ? `threshold ${lowest}` : `thresholds from ${lowest} to ${highest}`}`;
  const hint = "give --threshold the one that the real clients used, or a range such as 20..50";
  if (trusted.threshold === undefined && thresholds.length > 1)
    throw new StarError("BAD_INPUT", `${made}, and no --threshold says which to trust`, hint);
  if (thresholds.every((threshold) => checkThreshold(trusted, threshold)))
    throw new StarError("NO_REPORTS", `${made}, which --threshold rejects`, hint);
}

async function* collectEpoch(
  all: LinesByEpoch,
  lines: EpochLines,
  published: PublicParameters | undefined,
  options: FileOptions,
  lease: Lock,
): AsyncGenerator<Step> {
  const { collection, epoch } = lines;
  if (published && !isTooLate(epoch, published, options.late)) return yield { did: "withheld", epoch };
  const results = join(options.results, collection);
  const inputs = lines.digest.digest("hex");
  const earlier = readEpochSummary(results, epoch);
  if (earlier?.final) {
    const isWhole = readResult(results, epoch) !== undefined && (await hasWholeRows(results, earlier));
    const isSame = earlier.inputs === inputs;
    if (isWhole && (isSame || (await givesResult([all.sourceOf(lines)], earlier, options))))
      return yield { did: "kept", epoch };
    // Rows that are lost or damaged are made again, but only from the very same lines.
    if (!isSame) {
      throw new StarError(
        "EXISTS",
        `${summaryPath(results, epoch)} is final, and was made from other reports`,
        "keep that result, and leave the epoch's files out; --late N waits for late reports; remove both files of a result only if nobody has seen it, since two results show the clients by which they differ",
      );
    }
  }
  checkRounds(lines, options);
  options.claim(rowsPath(results, epoch));
  const origin = { collection, published, inputs, lease };
  const summary = await writeResult(results, epoch, [all.sourceOf(lines)], { ...options, ...origin });
  yield* noticeResult(results, summary);
}

/** Without `published`, every epoch counts as closed. That is sound only in STARLite, which has no key. */
export async function* collectFiles(
  all: LinesByEpoch,
  collection: string,
  published: PublicParameters | undefined,
  options: FileOptions,
): AsyncGenerator<Step> {
  const results = join(options.results, collection);
  const own = all.epochs.filter((each) => each.collection === collection);
  const closed = own.filter(({ epoch }) => !published || epoch < published.epoch);
  const work = (lines: EpochLines, lease: Lock): AsyncIterable<Step> =>
    collectEpoch(all, lines, published, options, lease);
  let hasWritten = false;
  for await (const step of underLease(results, options, closed, work)) {
    hasWritten ||= step.did === "aggregated";
    yield step;
  }
  if (!published) return;

  const { epoch, period } = published;
  const latest = epoch - options.late - 1;
  // A caller who is catching up may give the latest epoch's files next.
  if (!hasWritten && closed.every((each) => each.epoch !== latest)) yield* noticeNoReports(results, latest);
  const waiting = own.find((each) => each.epoch === epoch)?.count;
  yield { did: "open", collection, epoch, period, waiting };
  const later = own.find((each) => each.epoch > epoch);
  if (later) yield { did: "ahead", epoch: later.epoch };
}
