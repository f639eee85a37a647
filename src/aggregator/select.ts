// The work of `star filter`, for one chunk of lines.

import { concatOwned, type LineChunk, linesOf } from "../io/lines.js";
import { isClosed, type PublicParameters } from "../protocol/public-parameters.js";
import type { Report } from "../protocol/report.js";
import { type Ledger, newLedger, noteRejection } from "./ledger.js";
import { readReport } from "./read-report.js";

export interface Criteria {
  /** Pass only the epochs that this `star.json` shows as rotated. */
  readonly closed?: PublicParameters | undefined;
  readonly epoch?: number | undefined;
  readonly collection?: string | undefined;
  readonly shard?: readonly [index: number, count: number] | undefined;
}

export interface Selected {
  /** The lines that pass, unchanged. */
  readonly bytes: Uint8Array;
  readonly passed: number;
  /** They match, but their epoch is not shown as closed. */
  readonly held: number;
  readonly others: number;
  readonly ledger: Ledger;
}

const NEWLINE = Buffer.from("\n");

function matches({ round, tag }: Report, { epoch, collection, shard }: Criteria): boolean {
  if (epoch !== undefined && round.epoch !== epoch) return false;
  if (collection !== undefined && round.collection !== collection) return false;
  // Shards are cut on different machines, perhaps by different releases, so this rule is part of the format.
  return shard === undefined || Buffer.from(tag).readUInt32LE() % shard[1] === shard[0];
}

export function select({
  criteria,
  source,
  chunk,
}: {
  criteria: Criteria;
  source: number;
  chunk: LineChunk;
}): Selected {
  const ledger = newLedger();
  const lines: Buffer[] = [];
  let held = 0;
  let others = 0;
  for (const line of linesOf(chunk)) {
    const report = readReport(line);
    if ("kind" in report) noteRejection(ledger, report, { source, line: line.number });
    else if (!matches(report, criteria)) others++;
    else if (criteria.closed && !isClosed(report.round, criteria.closed)) held++;
    else lines.push(line.bytes, NEWLINE);
  }
  return { bytes: concatOwned(lines), passed: lines.length / 2, held, others, ledger };
}
