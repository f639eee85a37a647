// The work of `star filter`.

import { type SourceChunk, stageOf } from "../formats/reports/chunks.js";
import { noteRejection, type Rejections, readReport } from "../formats/reports/report-lines.js";
import { concatOwned, linesOf } from "../platform/text/lines.js";
import { isClosed, type PublicParameters } from "../protocol/public-parameters.js";
import type { Report } from "../protocol/report.js";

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
  readonly rejections: Rejections;
}

const NEWLINE = Buffer.from("\n");

function matches({ round, tag }: Report, { epoch, collection, shard }: Criteria): boolean {
  if (epoch !== undefined && round.epoch !== epoch) return false;
  if (collection !== undefined && round.collection !== collection) return false;
  // Shards are cut on different machines, perhaps by different releases, so this rule is part of the format.
  return shard === undefined || Buffer.from(tag).readUInt32LE() % shard[1] === shard[0];
}

export function select({ source, chunk, ...criteria }: SourceChunk & Criteria): Selected {
  const rejections: Rejections = new Map();
  const lines: Buffer[] = [];
  let held = 0;
  let others = 0;
  for (const line of linesOf(chunk)) {
    const report = readReport(line);
    if ("kind" in report) noteRejection(rejections, { ...report, source, line: line.number });
    else if (!matches(report, criteria)) others++;
    else if (criteria.closed && !isClosed(report.round, criteria.closed)) held++;
    else lines.push(line.bytes, NEWLINE);
  }
  return { bytes: concatOwned(lines), passed: lines.length / 2, held, others, rejections };
}

/** Yields the reports that meet the criteria, chunk by chunk and in order. */
export const filter = stageOf(import.meta.url, select, { chunkBytes: 2 << 20, lineMs: 0.005 });
