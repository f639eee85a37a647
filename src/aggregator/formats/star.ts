// Formats 1 to 4, as `protocol/aggregator.ts` reads them, but a batch at a time.

import { decodeQuickly } from "../../formats/reports/report-lines.js";
import { Gcm } from "../../kernels/native/gcm.js";
import { hkdf } from "../../kernels/native/hmac.js";
import { fromBinary } from "../../platform/text/lines.js";
import { unlock } from "../../protocol/adss.js";
import { isCanonical, MAX_DEPTH, MAX_MEASUREMENT_BYTES } from "../../protocol/canonical.js";
import { FIELDS, X_BYTES } from "../../protocol/fields.js";
import { prefixOf } from "../../protocol/measurement.js";
import { INNER_MARK, innerLayer } from "../../protocol/plaintext.js";
import { ciphertextLimits, GCM_TAG_BYTES, TAG_BYTES } from "../../protocol/report.js";
import { type Fault, parseRound, type Round } from "../../protocol/round.js";
import { LINES, type RoundLimits } from "../records/kernel.js";
import { binaryOf, bytesOf, sameWords, sizeAt, viewOf } from "../records/record.js";
import { formatOfLine, otherFormat } from "./brave-messages.js";
import type { Body, Decrypter, Format, Plaintext, Scheme, Wrapped } from "./format.js";

const UNDECRYPTABLE = {
  kind: "undecryptable",
  reason: "the ciphertext does not decrypt under its group's key",
};
const BAD_PLAINTEXT = {
  kind: "bad-plaintext",
  reason: "the plaintext is not a canonical measurement and aux",
};

/** A string, even one that never ends, or an integer of 100 digits or more with its first digit captured. */
const STRING_OR_LONG_INTEGER = /("[^"\\]*(?:\\.[^"\\]*)*"?)|(?<=^|[[,:])(-?[1-9])\d{99,}(?=$|[\]},])/gs;

/** Such an integer is canonical wherever its first digit is, and a round trip through `bigint` is slow. */
const withShortIntegers = (text: string): string =>
  /\d{100}/.test(text) ? text.replace(STRING_OR_LONG_INTEGER, "$1$2") : text;

function isCanonicalBinary(binary: string, depth: number): boolean {
  const text = fromBinary(binary);
  // Decoding replaces what is not UTF-8, so only such bytes fail the round trip.
  return (
    (text === binary || binaryOf(Buffer.from(text)) === binary) && isCanonical(withShortIntegers(text), depth)
  );
}

/** A measurement, or aux. */
const isValue = (binary: string): boolean => binary !== "null" && isCanonicalBinary(binary, MAX_DEPTH);
/** An item of an array, which may be null. */
const isAttribute = (binary: string): boolean => isCanonicalBinary(binary, MAX_DEPTH - 1);

function limitsOf(round: Round): RoundLimits {
  const { shareBytes, modulus } = FIELDS[round.field];
  return [shareBytes, modulus[modulus.length - 1], ...ciphertextLimits(round)];
}

/** For each record, where its share starts and where its ciphertext ends. */
function boundsOf(records: Buffer, shareAt: number): number[] {
  const bounds: number[] = [];
  for (let at = 0; at < records.length; at += sizeAt(records, at))
    bounds.push(at + shareAt, at + sizeAt(records, at));
  return bounds;
}

/** Where the padding from `from` on ends. */
function skipZeros(view: DataView, from: number, to: number): number {
  while (from + 4 <= to && view.getInt32(from) === 0) from += 4;
  while (from < to && view.getInt8(from) === 0) from++;
  return from;
}

class ReportDecrypter implements Decrypter {
  readonly authenticated = true;
  private readonly gcm: Gcm;
  private readonly limits: RoundLimits;
  private readonly isLast: boolean;
  /** The bytes that the layers around this one have left for its part. */
  private readonly room: number;
  /** Honest reports share a part, which is made a string, and checked, only once. `bytes` end with its zero. */
  private known: { readonly bytes: DataView; readonly plaintext: Plaintext } | undefined;

  constructor(
    private readonly round: Round,
    key: Uint8Array,
    parts: readonly string[],
  ) {
    this.limits = limitsOf(round);
    this.gcm = new Gcm(key, FIELDS[round.field].shareBytes);
    this.isLast = parts.length + 1 === (round.layers ?? 1);
    this.room = MAX_MEASUREMENT_BYTES - prefixOf([...parts, ""], round.layers !== undefined).length;
  }

  decrypt(records: Buffer, shareAt: number): (Plaintext | Fault)[] {
    const [shareBytes] = this.limits;
    const bounds = boundsOf(records, shareAt);
    const { bytes, authentic } = this.gcm.open(records, bounds);
    const view = viewOf(bytes);
    const results: (Plaintext | Fault)[] = [];
    for (let i = 0; i < authentic.length; i++) {
      const from = bounds[2 * i] + shareBytes;
      const to = bounds[2 * i + 1] - GCM_TAG_BYTES;
      results.push(authentic[i] ? this.read(bytes, view, from, to) : UNDECRYPTABLE);
    }
    return results;
  }

  /** Like the scanner, it takes what is surely well-formed, and leaves the rest to the protocol. */
  innerLayer({ bytes, view, from, to }: Wrapped): Body | undefined {
    const [shareBytes, modulusTop, least, most] = this.limits;
    const mark = skipZeros(view, from, to);
    const share = mark + 1 + TAG_BYTES;
    const length = to - share - shareBytes;
    const isSure =
      least <= length &&
      length <= most &&
      bytes[mark] === INNER_MARK &&
      bytes[share] !== 0 &&
      bytes[share + shareBytes - 1] < modulusTop;
    return isSure || innerLayer(this.round, bytes.subarray(from, to))
      ? bytes.subarray(mark + 1, to)
      : undefined;
  }

  private read(bytes: Buffer, view: DataView, from: number, to: number): Plaintext | Fault {
    const part = this.knownPart(view, from, to) ?? this.newPart(bytes.subarray(from, to));
    if (part === undefined) return BAD_PLAINTEXT;
    const rest = from + part.text.length + 1;
    if (!this.isLast) return { text: part.text, inner: { bytes, view, from: rest, to } };
    if (skipZeros(view, rest, to) === to) return part;
    while (bytes[to - 1] === 0) to--;
    const text = binaryOf(bytes, from, to);
    return isValue(text.slice(rest - from)) ? { text, inner: undefined } : BAD_PLAINTEXT;
  }

  private knownPart(view: DataView, from: number, to: number): Plaintext | undefined {
    if (!this.known) return undefined;
    const { bytes, plaintext } = this.known;
    const length = plaintext.text.length + 1;
    return length <= to - from && sameWords(bytes, 0, view, from, length) ? plaintext : undefined;
  }

  private newPart(plaintext: Buffer): Plaintext | undefined {
    const length = plaintext.indexOf(0);
    if (length < 0 || length > this.room) return undefined;
    const text = binaryOf(plaintext, 0, length);
    if (!(this.round.layers === undefined ? isValue : isAttribute)(text)) return undefined;
    this.known = { bytes: viewOf(bytesOf(`${text}\0`)), plaintext: { text, inner: undefined } };
    return this.known.plaintext;
  }
}

function schemeOf(round: Round): Scheme {
  const { label } = round;
  const field = FIELDS[round.field];
  return {
    label,
    epoch: round.epoch,
    threshold: round.threshold,
    layered: round.layers !== undefined,
    field,
    xBytes: X_BYTES,
    round,
    unlock(tag, secret, parts) {
      const key = unlock(round, tag, secret, hkdf);
      return key && new ReportDecrypter(round, key, parts);
    },
  };
}

let last: Scheme | undefined;

export const starFormat: Format = {
  tagBytes: TAG_BYTES,
  parse(line) {
    const report = decodeQuickly(line);
    if (!("kind" in report))
      return { round: report.round, body: Buffer.concat([report.tag, report.share, report.ciphertext]) };
    const other = report.kind === "not-json" && formatOfLine(line);
    return other ? otherFormat(other) : report;
  },
  lines: LINES.reports,
  limitsOf(label) {
    const round = parseRound(label);
    return "kind" in round ? undefined : { threshold: round.threshold, limits: limitsOf(round) };
  },
  claimsOf(label, members) {
    // Groups come in the order of their labels, and the scan let through only labels that parse.
    if (last?.label !== label) last = schemeOf(parseRound(label) as Round);
    return [{ scheme: last, members }];
  },
};
