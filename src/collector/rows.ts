// Aggregates one epoch into its file of rows. `collect.ts` decides when.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { aggregate } from "../aggregator/driver.js";
import type { JobOptions } from "../aggregator/job.js";
import { summarize } from "../aggregator/ledger.js";
import { makeDurableFolder } from "../files/files.js";
import { writeText } from "../files/output.js";
import { Replacement, removeLeftovers } from "../files/replacement.js";
import { findShortfall } from "../privacy/accountant.js";
import { closedParameters } from "../protocol/closed-epochs.js";
import type { Parameters } from "../protocol/parameters.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import { ndjsonRows } from "../results/row.js";
import type { Summary } from "../results/summary.js";
import type { Snapshot } from "../store/store.js";
import { READ_BYTES, type Source, streamSource } from "../text/source.js";
import { type EpochSummary, rowsPath, summaryPath } from "./results.js";

export interface RowOptions extends Pick<JobOptions, "aux" | "memory" | "tmpDir" | "jobs"> {
  readonly auxStats?: boolean | undefined;
}

interface EpochOptions extends RowOptions {
  /** What the store kept of the epoch, if anyone saw it open. */
  readonly parameters: Parameters | undefined;
  readonly published: PublicParameters;
  /** Asked once the rows are written, just before they take the old ones' place. */
  mayPublish(found: Summary): boolean;
}

export type WrittenRows = Omit<EpochSummary, "inputs" | "final">;

function sourceOf({ path, size }: Snapshot): Source {
  const open = (): AsyncIterable<Buffer> =>
    createReadStream(path, { end: size - 1, highWaterMark: Math.min(size, READ_BYTES) });
  return { ...streamSource(path, open, size), layout: "lines" };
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

/** `snapshots` must hold all of the epoch's reports: a value may reach the threshold only in all together. */
export async function replaceRows(
  results: string,
  epoch: number,
  snapshots: readonly Snapshot[],
  { parameters, published, mayPublish, aux = true, auxStats, memory, tmpDir, jobs }: EpochOptions,
): Promise<WrittenRows | undefined> {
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
    const threshold = parameters?.threshold;
    const aggregation = await aggregate(snapshots.map(sourceOf), { threshold, aux, memory, tmpDir, jobs });
    try {
      const layout = { aux, auxStats, round: true, perReport: false, layered: aggregation.ledger.layered };
      await writeText({ write }, ndjsonRows(aggregation.rows(), layout));
    } finally {
      aggregation.close();
    }
    const found = summarize(aggregation.ledger, { published });
    if (!mayPublish(found)) return undefined;
    const guarantee = guaranteeOf(found, parameters ? [parameters] : closedParameters(published, epoch));
    file.commit();
    return { ...found, collection: published.collection, epoch, ...guarantee, rows: digest.digest("hex") };
  } finally {
    file.close();
  }
}
