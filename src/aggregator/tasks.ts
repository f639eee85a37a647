// The aggregator's steps, as a thread runs them. This is the one place that chooses a format.

import type { SourceChunk } from "../formats/reports/chunks.js";
import type { Extent } from "../platform/spill/scratch.js";
import type { Memo } from "../platform/threads/pool.js";
import { Findings, type FindingsData } from "./findings.js";
import { constellationFormat, staFormat } from "./formats/brave.js";
import type { Format } from "./formats/format.js";
import { starFormat } from "./formats/star.js";
import { groupsOf } from "./group/groups.js";
import { packedLeakages } from "./inspect/leakage.js";
import type { Job } from "./job.js";
import { openGroups, type Parent, type StoredLayer } from "./open/open.js";
import type { Block } from "./records/blocks.js";
import { PageWriter } from "./records/record.js";
import { scanChunk } from "./scan/scan.js";

function formatOf({ inputFormat, staEpoch = new Uint8Array() }: Job): Format {
  if (inputFormat === "sta-rs") return staFormat(staEpoch);
  return inputFormat === "constellation" ? constellationFormat : starFormat;
}

export function scan({ job, ...piece }: SourceChunk & { job: Job }): {
  block: Block;
  findings: FindingsData;
} {
  const findings = new Findings(job);
  return { block: scanChunk(job, formatOf(job), piece, findings), findings: findings.data };
}

export function survey({ job, extents }: Omit<OpenTask, "parent">): FindingsData {
  const findings = new Findings(job);
  for (const leakage of packedLeakages(formatOf(job), groupsOf(job, extents))) findings.rows.add(leakage);
  return findings.data;
}

export interface OpenTask {
  readonly job: Job;
  readonly extents: readonly Extent[];
  readonly parent?: Parent | undefined;
}

export interface OpenResult {
  readonly findings: FindingsData;
  readonly innerLayers: readonly StoredLayer[];
}

export function open({ job, extents, parent }: OpenTask, memo: Memo<PageWriter>): OpenResult {
  const format = formatOf(job);
  const findings = new Findings(job);
  const innerPage = memo.get("innerPage") ?? new PageWriter(format.tagBytes);
  memo.set("innerPage", innerPage);
  const opening = { job, format, findings, innerPage };
  const innerLayers = [...openGroups(opening, groupsOf(job, extents), parent)];
  return { findings: findings.data, innerLayers };
}
