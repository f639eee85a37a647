// Aggregates one epoch into its result. `collect.ts` and `mail.ts` decide when.

import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { aggregate } from "../aggregator/driver.js";
import type { JobOptions } from "../aggregator/job.js";
import { countsAt, summarize } from "../aggregator/ledger.js";
import { addRejections, type Rejections } from "../formats/reports/report-lines.js";
import { ndjsonRows } from "../formats/results/row.js";
import type { Summary } from "../formats/results/summary.js";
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

interface EpochOptions extends RowOptions, Pick<EpochSummary, "inputs" | "loss"> {
  /** What the store kept of the epoch, if anyone saw it open. */
  readonly parameters: Parameters | undefined;
  readonly published: PublicParameters;
  /** By default that of `parameters`. */
  readonly threshold?: number | undefined;
  /** The lines that were left out of the sources, by the time that those have been read. */
  readonly refused?: Rejections;
  readonly lease: Lock;
}

/** A label has no ε or δ, so they come from the parameters under which every report was made, if those give them. */
function guaranteeOf(
  { rounds }: Summary,
  known: readonly Parameters[],
): Pick<EpochSummary, "epsilon" | "delta"> {
  const used = known.find((each) => rounds.every(({ round }) => round === roundOf(each, "star").label));
  if (!used?.privacy || findShortfall(used)) return {};
  const { epsilon, delta } = used.privacy;
  return { epsilon, delta };
}

/** `sources` must hold all of the epoch's reports: a value may reach the threshold only in all together. */
export async function writeResult(
  results: string,
  epoch: number,
  sources: readonly Source[],
  options: EpochOptions,
): Promise<EpochSummary> {
  const { parameters, published, refused = new Map(), aux = true, auxStats, memory, tmpDir, jobs } = options;
  makeDurableFolder(results);
  // Under the caller's lock no writer is at work, and a killed one's temporary file holds revealed values.
  for (const path of [rowsPath(results, epoch), summaryPath(results, epoch)]) removeLeftovers(path, 0);
  const file = new Replacement(rowsPath(results, epoch));
  const digest = createHash("sha256");
  function write(text: string | Uint8Array): void {
    digest.update(text);
    file.write(text);
  }
  try {
    const { threshold = parameters?.threshold } = options;
    const aggregation = await aggregate(sources, { threshold, aux, memory, tmpDir, jobs });
    try {
      const layout = { aux, auxStats, round: true, perReport: false, layered: aggregation.ledger.layered };
      await writeText({ write }, ndjsonRows(aggregation.rows(), layout));
    } finally {
      aggregation.close();
    }
    addRejections(aggregation.ledger.rejections, refused);
    for (const { count } of refused.values()) countsAt(aggregation.ledger, 0).rejected += count;
    const found = summarize(aggregation.ledger, { published });
    const guarantee = guaranteeOf(found, parameters ? [parameters] : closedParameters(published, epoch));
    const { collection, period } = published;
    const { inputs, loss, lease } = options;
    const rows = digest.digest("hex");
    const summary = { ...found, collection, epoch, period, ...guarantee, rows, inputs, loss, final: true };
    // The summary makes the rows a result, so no reader ever finds it beside other rows.
    const path = summaryPath(results, epoch);
    lease.requireHeld();
    attempt(`remove ${path}`, () => rmSync(path, { force: true }));
    file.commit(lease);
    replaceFile(path, `${JSON.stringify(summary)}\n`, { lock: lease });
    return summary;
  } finally {
    file.close();
  }
}
