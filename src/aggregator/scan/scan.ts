// From a chunk of lines to a block of records.

import { MAX_THRESHOLD } from "../../protocol/parameters.js";
import type { Fault } from "../../protocol/round.js";
import type { SourceChunk } from "../../reports/chunks.js";
import { readReport } from "../../reports/report-lines.js";
import { isBlank, type Line, lineNumberAt } from "../../text/lines.js";
import { Findings, type FindingsData } from "../findings.js";
import type { Format, Scheme } from "../formats/format.js";
import { type Block, storeBlock } from "../group/partitions.js";
import type { Job } from "../job.js";
import { kernelFor, type RoundLimits } from "../records/kernel.js";
import { PageWriter, placeOf, recordsIn, setLine } from "../records/record.js";

export interface ScanTask extends SourceChunk {
  readonly job: Job;
}

export interface ScanResult {
  readonly block: Block;
  readonly findings: FindingsData;
}

/** A stranger could name 100,000 in every report, which is costly to decode, or 1, which opens alone. */
export function checkThreshold({ threshold }: Pick<Scheme, "threshold">, job: Job): Fault | undefined {
  const { lowestThreshold: lowest, threshold: highest = threshold } = job;
  if (threshold <= highest && threshold >= (lowest ?? threshold)) return undefined;
  const [kind, side] = threshold > highest ? ["higher-threshold", "above"] : ["lower-threshold", "below"];
  const flag = lowest === undefined ? highest : `${lowest}..${highest}`;
  return { kind, reason: `made for threshold ${threshold}, ${side} --threshold ${flag}` };
}

export function scan(format: Format, { job, source, chunk }: ScanTask): ScanResult {
  const findings = new Findings(job);
  const parsed = new PageWriter(format.tagBytes);
  const limits = new Map<string, RoundLimits | undefined>();

  function parse(line: Line): void {
    const place = { source, line: line.number };
    const report = readReport(line, format.parse);
    const fault = "kind" in report ? report : checkThreshold(report.round, job);
    if (fault !== undefined) findings.reject(fault, place);
    else if ("round" in report) parsed.add(report.round.label, report.body, place);
  }

  const { bytes, firstLine, lineNumbers, problem } = chunk;
  if (problem !== undefined) parse({ number: firstLine, bytes: Buffer.alloc(0), problem });
  const scanned = kernelFor("scan").scan(bytes, source, firstLine, {
    lines: format.lines,
    minThreshold: job.lowestThreshold ?? 1,
    maxThreshold: Math.min(job.threshold ?? MAX_THRESHOLD, MAX_THRESHOLD),
    limitsOf(label) {
      if (!limits.has(label)) {
        const round = format.limitsOf?.(label);
        limits.set(label, round && !checkThreshold(round, job) ? round.limits : undefined);
      }
      return limits.get(label);
    },
    otherLine(line, index) {
      if (!isBlank(line)) parse({ number: lineNumberAt(chunk, index), bytes: line });
    },
  });
  // The scanner counts lines up from the first, which is wrong for values taken out of a JSON document.
  for (const record of lineNumbers ? recordsIn([scanned]) : []) {
    setLine(record, lineNumberAt(chunk, placeOf(record).line - firstLine));
  }
  return { block: storeBlock(job, [scanned, parsed.take()]), findings: findings.data };
}
