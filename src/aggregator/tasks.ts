// The aggregator's steps, for a thread pool. This is the one place that chooses a format.

import type { Memo } from "../threads/pool.js";
import type { FindingsData } from "./findings.js";
import { constellationFormat, staFormat } from "./formats/brave.js";
import type { Format } from "./formats/format.js";
import { starFormat } from "./formats/star.js";
import { type SurveyTask, survey as surveyAs } from "./inspect/leakage.js";
import type { Job } from "./job.js";
import { type OpenResult, type OpenTask, open as openAs } from "./open/open.js";
import type { PageWriter } from "./records/record.js";
import { type ScanResult, type ScanTask, scan as scanAs } from "./scan/scan.js";

function formatOf({ inputFormat, staEpoch = new Uint8Array() }: Job): Format {
  if (inputFormat === "sta-rs") return staFormat(staEpoch);
  return inputFormat === "constellation" ? constellationFormat : starFormat;
}

export const scan = (task: ScanTask): ScanResult => scanAs(formatOf(task.job), task);
export const open = (task: OpenTask, pages: Memo<PageWriter>): OpenResult | undefined =>
  openAs(formatOf(task.job), task, pages);
export const survey = (task: SurveyTask): FindingsData => surveyAs(formatOf(task.job), task);
