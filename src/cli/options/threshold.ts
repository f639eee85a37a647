// The `--threshold` of the commands that read files of reports.

import { InvalidArgumentError } from "commander";
import type { Thresholds } from "../../aggregator/job.js";
import { parameter } from "./common.js";

export function thresholdOrRange(text: string): Thresholds {
  const ends = text.split("..").map(parameter("threshold"));
  if (ends.length === 1) return { threshold: ends[0] };
  if (ends.length === 2 && ends[0] <= ends[1]) return { lowestThreshold: ends[0], threshold: ends[1] };
  throw new InvalidArgumentError("Give one number, or the lowest and the highest, such as 20..50.");
}
