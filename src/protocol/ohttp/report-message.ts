// The HTTP messages inside the encapsulation: `POST /report`, and the gateway's answer.
import { StarError } from "../../errors.js";
import type { Fault } from "../round.js";
import { type BinaryRequest, decodeRequest, encodeRequest, encodeResponse, type FieldLine } from "./bhttp.js";
import { MalformedError } from "./wire.js";

export const MAX_REPORT_BYTES = 512 * 1024;
/** The most that a relay or gateway reads: the longest report, with room for another client's headers. */
export const MAX_SEALED_BYTES = MAX_REPORT_BYTES + 8 * 1024;
/** The most that a relay or client reads of an answer. */
export const MAX_ANSWER_BYTES = 1 << 16;

const SMALLEST_BUCKET = 512;
const RESPONSE_LENGTH = 64;
const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;

const EMPTY_REQUEST: BinaryRequest = {
  method: "POST",
  scheme: "https",
  // A gateway is its own target, so every client names the same reserved host (RFC 2606 §2).
  authority: "star.invalid",
  path: "/report",
  headers: [["content-type", "application/json"]],
  content: new Uint8Array(),
  trailers: [],
};

/** The bytes around a report, once the content's length has grown from one byte to four. */
const ENVELOPE_LENGTH = encodeRequest(EMPTY_REQUEST).length + 3;

/** A failure after decapsulation, to be answered inside an Encapsulated Response (RFC 9458 §5.2). */
interface BadRequest extends Fault<"refused"> {
  readonly status: number;
}

export type ReportRequest = { readonly kind: "report"; readonly report: Uint8Array } | BadRequest;

/**
 * Pads as if the report had 512 bytes, or the next power of two that holds it. The reports of a round
 * have one length unless a measurement outgrows `padBytes`; doubling hides most of those steps from the
 * relay, and leaves it only eleven lengths to see.
 */
export function encodeReportRequest(report: Uint8Array): Uint8Array {
  if (report.length > MAX_REPORT_BYTES) {
    throw new StarError(
      "BAD_INPUT",
      `a report is longer than ${MAX_REPORT_BYTES} bytes`,
      "seal the output of star encode, one report on each line",
    );
  }
  let bucket = SMALLEST_BUCKET;
  while (bucket < report.length) bucket *= 2;
  return encodeRequest({ ...EMPTY_REQUEST, content: report }, ENVELOPE_LENGTH + bucket);
}

function refused(status: number, reason: string): BadRequest {
  return { kind: "refused", status, reason };
}

function withoutLineEnding(content: Uint8Array): Uint8Array {
  if (content.at(-1) !== LINE_FEED) return content;
  return content.subarray(0, content.at(-2) === CARRIAGE_RETURN ? -2 : -1);
}

function extractReport({ method, path, headers, content }: BinaryRequest): ReportRequest {
  const valuesOf = (wanted: string): string[] =>
    headers.filter(([name]) => name === wanted).map(([, value]) => value);

  if (path !== EMPTY_REQUEST.path) return refused(404, "path is not /report");
  if (method !== EMPTY_REQUEST.method) return refused(405, "method is not POST");
  // RFC 9458 §5.1 forbids 100-continue, the only expectation that HTTP defines.
  if (valuesOf("expect").length > 0) return refused(417, "expectations cannot be met");
  const types = valuesOf("content-type");
  if (types.length !== 1 || !/^application\/json[ \t]*(;|$)/i.test(types[0])) {
    return refused(415, "content type is not application/json");
  }
  const report = withoutLineEnding(content);
  if (report.length > MAX_REPORT_BYTES) return refused(413, "report is too long");
  // Reports are stored as lines, so a line feed would let one request pass for several.
  if (report.length === 0 || report.includes(LINE_FEED)) return refused(400, "content is not one line");
  return { kind: "report", report };
}

/** The report is one non-empty line without its ending. Whether it is well-formed is not checked. */
export function decodeReportRequest(bytes: Uint8Array): ReportRequest {
  try {
    return extractReport(decodeRequest(bytes));
  } catch (error) {
    if (error instanceof MalformedError) return refused(400, `invalid Binary HTTP: ${error.message}`);
    throw error;
  }
}

/** Padded, with room for a short header, so that the relay cannot tell acceptance from refusal by length. */
export function encodeReportResponse(status: number, headers: readonly FieldLine[]): Uint8Array {
  // RFC 9110 §15.5.6.
  const allow: FieldLine[] = status === 405 ? [["allow", EMPTY_REQUEST.method]] : [];
  const response = { status, headers: [...allow, ...headers], content: new Uint8Array(), trailers: [] };
  return encodeResponse(response, RESPONSE_LENGTH);
}

/** The header by which a gateway says why it will never take a well-formed report. */
export const REFUSAL_HEADER = "star-refusal";

export const REFUSAL_CAUSES = {
  "other-collection": "the gateway does not take this collection",
  "other-mode": "the gateway does not take STARLite reports",
  "other-parameters": "the gateway takes only the parameters that the report's epoch had",
  "too-late": "the gateway no longer takes reports of this epoch",
} as const;

export type RefusalCause = keyof typeof REFUSAL_CAUSES;
