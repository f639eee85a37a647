import type { Line } from "../io/lines.js";
import { decodeReport, type Report } from "../protocol/report.js";
import type { Refusal } from "../protocol/round.js";

/** The report on a stranger's line, or why there is none. */
export function readReport({ bytes, problem }: Omit<Line, "number">): Report | Refusal<string> {
  return problem === undefined ? decodeReport(bytes) : { kind: "unreadable", reason: problem };
}
