import { isUtf8 } from "node:buffer";
import type { Line } from "../io/lines.js";
import { parseReport, type Report } from "../protocol/report.js";
import type { Refusal } from "../protocol/round.js";

/** The report on a stranger's line, or why there is none. */
export function readReport({ bytes, problem }: Omit<Line, "number">): Report | Refusal<string> {
  if (problem !== undefined) return { kind: "unreadable", reason: problem };
  return isUtf8(bytes)
    ? parseReport(bytes.toString())
    : { kind: "unreadable", reason: "the line is not UTF-8 text" };
}
