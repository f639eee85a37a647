// From a chunk of lines to a block of records.

import type { SourceChunk } from "../../formats/reports/chunks.js";
import { readReport } from "../../formats/reports/report-lines.js";
import { isBlank, type Line, lineNumberAt } from "../../platform/text/lines.js";
import { MAX_THRESHOLD } from "../../protocol/parameters.js";
import type { Fault } from "../../protocol/round.js";
import type { Findings } from "../findings.js";
import type { Format } from "../formats/format.js";
import { checkThreshold, type Job } from "../job.js";
import { countsAt } from "../ledger.js";
import { type Block, storeBlock } from "../records/blocks.js";
import { type RoundLimits, recordKernel } from "../records/kernel.js";
import { PageWriter, placeOf, recordsIn, setLine } from "../records/record.js";

export function scanChunk(
  job: Job,
  format: Format,
  { source, chunk }: SourceChunk,
  findings: Findings,
): Block {
  const parsed = new PageWriter(format.tagBytes);
  const limits = new Map<string, RoundLimits | undefined>();

  function admit(threshold: number): Fault | undefined {
    const fault = checkThreshold(job, threshold);
    if (!fault) findings.ledger.highestThreshold = Math.max(findings.ledger.highestThreshold, threshold);
    return fault;
  }

  function parse(line: Line): void {
    const place = { source, line: line.number };
    const report = readReport(line, format.parse);
    const fault = "kind" in report ? report : admit(report.round.threshold);
    if (fault !== undefined) {
      countsAt(findings.ledger, 0).rejected++;
      findings.reject(fault, place);
    } else if ("round" in report) parsed.add(report.round.label, report.body, place);
  }

  const { bytes, firstLine, lineNumbers, problem } = chunk;
  if (problem !== undefined) parse({ number: firstLine, bytes: Buffer.alloc(0), problem });
  const scanned = recordKernel("scan").scan(bytes, source, firstLine, {
    lines: format.lines,
    minThreshold: job.lowestThreshold ?? 1,
    maxThreshold: Math.min(job.threshold ?? MAX_THRESHOLD, MAX_THRESHOLD),
    limitsOf(label) {
      if (!limits.has(label)) {
        const round = format.limitsOf?.(label);
        limits.set(label, round && !admit(round.threshold) ? round.limits : undefined);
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
  return storeBlock(job, [scanned, parsed.take()]);
}
