// Strangers' lines, and the account of those that cannot be used.

import { LINE_TOO_LONG, type Line } from "../../platform/text/lines.js";
import { decodeReport, type Report, SPLIT_ADVICE } from "../../protocol/report.js";
import type { Fault } from "../../protocol/round.js";

/** What `parse` makes of a line, if it could be read at all. */
export function parseLine<T>(
  { bytes, problem }: Omit<Line, "number">,
  parse: (bytes: Buffer) => T,
): T | Fault {
  return problem === undefined ? parse(bytes) : { kind: "unreadable", reason: problem };
}

/** Decodes into Node's shared pool. `fromBase64url` allocates for each result, which takes three times as long. */
export function fromBase64urlPooled(text: unknown): Buffer | undefined {
  if (typeof text !== "string") return undefined;
  const bytes = Buffer.from(text, "base64url");
  // Node skips what it does not like, so only the round trip shows that there was one spelling.
  return bytes.toString("base64url") === text ? bytes : undefined;
}

export const decodeQuickly = (bytes: Uint8Array): Report | Fault => decodeReport(bytes, fromBase64urlPooled);

/** Like `parseLine`, for a line that should be a plain report. */
export function readReport<T = Report>(
  line: Omit<Line, "number">,
  parse = decodeQuickly as (bytes: Buffer) => T | Fault,
): T | Fault {
  const joined = `${LINE_TOO_LONG}; if it joins reports, ${SPLIT_ADVICE}`;
  return parseLine(line.problem === LINE_TOO_LONG ? { ...line, problem: joined } : line, parse);
}

export interface Place {
  /** The index of the source. */
  readonly source: number;
  readonly line: number;
}

export interface Rejection extends Fault, Place {}

/** For each kind of fault, the first line that has it, and how many do. They add up to the same in any order. */
export type Rejections = Map<string, { readonly first: Rejection; readonly count: number }>;

export function noteRejection(rejections: Rejections, rejection: Rejection, times = 1): void {
  const { first = rejection, count = 0 } = rejections.get(rejection.kind) ?? {};
  const stays = (first.source - rejection.source || first.line - rejection.line) <= 0;
  rejections.set(rejection.kind, { first: stays ? first : rejection, count: count + times });
}

export function addRejections(rejections: Rejections, more: Rejections): void {
  for (const { first, count } of more.values()) noteRejection(rejections, first, count);
}

/** What `--rejects` writes. */
export function* rejectLines(
  rejected: Iterable<Omit<Rejection, "kind">>,
  paths: readonly string[],
): Generator<string> {
  for (const { source, line, reason } of rejected)
    yield `${JSON.stringify({ file: paths[source], line, reason })}\n`;
}
