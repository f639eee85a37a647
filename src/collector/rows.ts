// Aggregates one epoch into its result. `collect.ts`, `mail.ts` and `files.ts` decide when.

import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { aggregate } from "../aggregator/driver.js";
import type { JobOptions, Thresholds } from "../aggregator/job.js";
import { countsAt, type Ledger, summarize } from "../aggregator/ledger.js";
import { addRejections, type Rejections } from "../formats/reports/report-lines.js";
import { ndjsonRows } from "../formats/results/row.js";
import type { AskedRound, Summary } from "../formats/results/summary.js";
import { findShortfall } from "../kernels/privacy/accountant.js";
import { makeDurableFolder } from "../platform/files/files.js";
import type { Lock } from "../platform/files/lock.js";
import { writeText } from "../platform/files/output.js";
import { Replacement, removeLeftovers, replaceFile } from "../platform/files/replacement.js";
import { attempt } from "../platform/files/system-error.js";
import type { Source } from "../platform/text/source.js";
import { closedParameters } from "../protocol/closed-epochs.js";
import type { Parameters } from "../protocol/parameters.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import { type EpochSummary, rowsPath, summaryPath } from "./results.js";

export interface RowOptions extends Pick<JobOptions, "aux" | "memory" | "tmpDir" | "jobs"> {
  readonly auxStats?: boolean | undefined;
}

interface EpochOptions
  extends RowOptions,
    Thresholds,
    Pick<EpochSummary, "collection" | "inputs" | "loss" | "turnedAway"> {
  /** What the store kept of the epoch, if anyone saw it open. */
  readonly parameters?: Parameters | undefined;
  /** STARLite can do without. */
  readonly published: PublicParameters | undefined;
  /** The lines that were left out of the sources, by the time that those have been read. */
  readonly refused?: Rejections;
  /** Asked once the sources have been read. */
  questions?(): AskedRound[];
  readonly lease: Lock;
}

/** A label has no ε or δ, so they come from the parameters under which every report was made, if those give them. */
function guaranteeOf(
  { rounds }: Summary,
  asked: readonly AskedRound[],
  known: readonly Parameters[],
): Pick<EpochSummary, "epsilon" | "delta"> {
  // A question's round was checked against the parameters as it was opened.
  const own = rounds.filter(({ round }) => !asked.some((each) => each.round === round));
  const used = known.find((each) => own.every(({ round }) => round === roundOf(each, "star").label));
  if (!used?.privacy || findShortfall(used)) return {};
  const { epsilon, delta } = used.privacy;
  return { epsilon, delta };
}

/** Gives the account of the lines, and the digest of the rows that went to `write`. */
async function makeRows(
  sources: readonly Source[],
  { threshold, lowestThreshold, aux = true, auxStats, memory, tmpDir, jobs }: RowOptions & Thresholds,
  write?: (text: string | Uint8Array) => void,
): Promise<{ ledger: Ledger; rows: string }> {
  const digest = createHash("sha256");
  function take(text: string | Uint8Array): void {
    digest.update(text);
    write?.(text);
  }
  const aggregation = await aggregate(sources, { threshold, lowestThreshold, aux, memory, tmpDir, jobs });
  const { ledger } = aggregation;
  try {
    const layout = { aux, auxStats, round: true, perReport: false, layered: ledger.layered };
    await writeText({ write: take }, ndjsonRows(aggregation.rows(), layout));
  } finally {
    aggregation.close();
  }
  return { ledger, rows: digest.digest("hex") };
}

/** Whether the reports give this very result, as they do in another order or with replays. It writes nothing. */
export async function givesResult(
  sources: readonly Source[],
  result: EpochSummary,
  options: RowOptions & Thresholds,
): Promise<boolean> {
  const { ledger, rows } = await makeRows(sources, options);
  const { hidden, unrecoverable } = countsAt(ledger, 0);
  return rows === result.rows && hidden === result.hidden && unrecoverable === result.unrecoverable;
}

/**
 * `sources` must hold all of the epoch's reports: a value may reach the threshold only in all together.
 * The threshold is by default that of `parameters`.
 */
export async function writeResult(
  results: string,
  epoch: number,
  sources: readonly Source[],
  options: EpochOptions,
): Promise<EpochSummary> {
  const { collection, parameters, published, refused = new Map() } = options;
  const { threshold = parameters?.threshold } = options;
  makeDurableFolder(results);
  const [rowsFile, summaryFile] = [rowsPath(results, epoch), summaryPath(results, epoch)];
  // Under the caller's lock no writer is at work, and a killed one's temporary file holds revealed values.
  for (const each of [rowsFile, summaryFile]) removeLeftovers(each, 0);
  const file = new Replacement(rowsFile);
  try {
    const { ledger, rows } = await makeRows(sources, { ...options, threshold }, (text) => file.write(text));
    addRejections(ledger.rejections, refused);
    for (const { count } of refused.values()) countsAt(ledger, 0).rejected += count;
    const found = summarize(ledger, { published });
    const asked = options.questions?.() ?? [];
    const closed = published ? closedParameters(published, epoch) : [];
    const guarantee = guaranteeOf(found, asked, parameters ? [parameters] : closed);
    const { inputs, loss, turnedAway, lease } = options;
    const summary = {
      ...found,
      collection,
      epoch,
      period: published?.period,
      ...guarantee,
      rows,
      inputs,
      loss,
      turnedAway,
      questions: asked.length > 0 ? asked : undefined,
      final: true,
    };
    // The summary makes the rows a result, so no reader ever finds it beside other rows.
    lease.requireHeld();
    attempt(`remove ${summaryFile}`, () => rmSync(summaryFile, { force: true }));
    file.commit(lease);
    replaceFile(summaryFile, `${JSON.stringify(summary)}\n`, { lock: lease });
    return summary;
  } finally {
    file.close();
  }
}
