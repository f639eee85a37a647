import { fromBase64url, toBase64url } from "./base64url.js";
import { FIELDS, isBelowModulus, X_BYTES } from "./fields.js";
import { isObject, parseJson } from "./json.js";
import { lookalikeOf, looksLike } from "./own-files.js";
import { type Fault, parseRound, type Round } from "./round.js";
import { fromUtf8 } from "./utf8.js";

/** A report without its label, which is also what an inner layer is. */
export interface ReportBody {
  readonly tag: Uint8Array;
  readonly share: Uint8Array;
  readonly ciphertext: Uint8Array;
}

export interface Report extends ReportBody {
  readonly round: Round;
}

export type Malformed = Fault<
  | "unreadable"
  | "not-json"
  | "not-a-report"
  | "unknown-version"
  | "bad-round"
  | "bad-tag"
  | "bad-share"
  | "bad-ciphertext"
>;

export const TAG_BYTES = 48;
export const GCM_TAG_BYTES = 16;
const MIN_CIPHERTEXT_BYTES = 18;

/** Holds 16 layers at the largest padding, and keeps a sealed report within one line. */
const MAX_LAYERED_CIPHERTEXT_BYTES = 300_000;

/** A private round or a question's has one length, since another would tell its reports apart. */
export function ciphertextLimits({ layers, sampling, question }: Round): [least: number, most: number] {
  const fixed = sampling ?? question;
  if (fixed) return [fixed.padBytes + GCM_TAG_BYTES, fixed.padBytes + GCM_TAG_BYTES];
  return [MIN_CIPHERTEXT_BYTES, layers === undefined ? 49_166 : MAX_LAYERED_CIPHERTEXT_BYTES];
}

/** A line is `lineStart`, the share, BEFORE_CIPHERTEXT, the ciphertext and LINE_END. */
export const lineStart = (label: string, tag: string): string =>
  `{"round":"${label}","tag":"${tag}","share":"`;
export const BEFORE_CIPHERTEXT = '","ciphertext":"';
export const LINE_END = '"}';

export function formatReport(label: string, { tag, share, ciphertext }: ReportBody): string {
  const start = lineStart(label, toBase64url(tag));
  return start + toBase64url(share) + BEFORE_CIPHERTEXT + toBase64url(ciphertext) + LINE_END;
}

/** The length of what `formatReport` gives, with a newline. */
export function lineLength({ label, field }: Round, ciphertextBytes: number): number {
  const spelled = (bytes: number): number => Math.ceil((bytes * 4) / 3);
  const body = spelled(TAG_BYTES) + spelled(FIELDS[field].shareBytes) + spelled(ciphertextBytes);
  return lineStart(label, "").length + BEFORE_CIPHERTEXT.length + LINE_END.length + body + 1;
}

/** Why the bytes are not well-formed, or `undefined` if they are. */
export function checkBody(round: Round, { tag, share, ciphertext }: ReportBody): Malformed | undefined {
  const field = FIELDS[round.field];
  const [least, most] = ciphertextLimits(round);
  if (tag.length !== TAG_BYTES) return { kind: "bad-tag", reason: `the tag is not ${TAG_BYTES} bytes` };
  if (share.length !== field.shareBytes) {
    return { kind: "bad-share", reason: `the share is not ${field.shareBytes} bytes` };
  }
  if (share.subarray(0, X_BYTES).every((byte) => byte === 0)) {
    return { kind: "bad-share", reason: "the share's x is zero" };
  }
  if (!isBelowModulus(field, share.subarray(X_BYTES))) {
    return { kind: "bad-share", reason: "the share's y is not below the field's prime p" };
  }
  if (ciphertext.length < least || ciphertext.length > most) {
    return {
      kind: "bad-ciphertext",
      reason: `the ciphertext is not ${least < most ? `${least} to ` : ""}${most} bytes`,
    };
  }
  return undefined;
}

function whyNoReport(value: unknown): string {
  const found = lookalikeOf(value, "reports");
  if (found) return looksLike(found);
  return isObject(value) && "error" in value
    ? "it looks like an error from the randomness server"
    : 'it needs the strings "round", "tag", "share" and "ciphertext"';
}

const notAReport = (value: unknown): Malformed => ({
  kind: "not-a-report",
  reason: `not a report: ${whyNoReport(value)}`,
});

/** The way out for reports that a queue, or `cat`, has joined without newlines. */
export const SPLIT_ADVICE = "star filter --split puts each on a line of its own";

function notJson(line: string): Malformed {
  const glued = /\}\s*\{\s*"(round|tag|share|ciphertext)"/.test(line);
  return {
    kind: "not-json",
    reason: glued ? `several reports share the line; ${SPLIT_ADVICE}` : "not JSON, or cut short",
  };
}

/** Reads a report from bytes, which must be UTF-8. */
export function decodeReport(bytes: Uint8Array, decode = fromBase64url): Report | Malformed {
  const line = fromUtf8(bytes);
  if (line === undefined) return { kind: "unreadable", reason: "the line is not UTF-8 text" };
  return parseReport(line, decode);
}

/** Most lines have the round of the one before, and a label takes as long to check as the rest of a line. */
let latestRound: Round | undefined;

/** Reads a report in any JSON spelling. */
export function parseReport(line: string, decode = fromBase64url): Report | Malformed {
  // A byte order mark starts any line at which two files were joined, and U+001E each line of RFC 7464.
  const value = parseJson(line[0] === "\uFEFF" || line[0] === "\x1e" ? line.slice(1) : line);
  if (value === undefined) return notJson(line);
  if (!isObject(value) || typeof value.round !== "string") return notAReport(value);
  // The label comes first: another version may have other members.
  const round = latestRound?.label === value.round ? latestRound : parseRound(value.round);
  if ("kind" in round) return round;
  latestRound = round;

  const body: Partial<Record<keyof ReportBody, Uint8Array>> = {};
  for (const name of ["tag", "share", "ciphertext"] as const) {
    if (typeof value[name] !== "string") return notAReport(value);
    body[name] = decode(value[name]);
    if (body[name] === undefined)
      return { kind: `bad-${name}`, reason: `the ${name} is not unpadded base64url` };
  }
  return checkBody(round, body as ReportBody) ?? { round, ...(body as ReportBody) };
}
