// What a report encrypts.
//
//   a flat report, or the last layer:   part ‖ 0x00 ‖ aux ‖ zeros
//   any other layer:                    part ‖ 0x00 ‖ zeros ‖ 0x01 ‖ tag ‖ share ‖ ciphertext
//
// Readers handle plaintexts as binary strings, with one character for each byte (latin1). Those sort
// in byte order and serve as keys of a Map, and making one costs no decoding.

import { isUtf8 } from "node:buffer";
import { FIELDS } from "../field/fields.js";
import { TAG_BYTES } from "./adss.js";
import { isCanonical, MAX_DEPTH } from "./canonical.js";
import { GCM_TAG_BYTES } from "./cipher.js";
import type { Parameters } from "./parameters.js";
import { checkBody, type ReportBody } from "./report.js";
import type { Round } from "./round.js";

const INNER_MARK = 0x01;
const NOT_ASCII = /[\x80-\xff]/;

/** The bytes that a part takes, with its zero byte and its padding. */
function paddedLength(partBytes: number, padBytes: number): number {
  return Math.ceil((partBytes + 1) / padBytes) * padBytes;
}

function padded(part: string, padBytes: number, extra: number): Buffer {
  const plaintext = Buffer.allocUnsafe(paddedLength(Buffer.byteLength(part), padBytes) + extra).fill(0);
  plaintext.write(part);
  return plaintext;
}

/** `aux` must have been cut to `auxBytes`. */
export function lastPlaintext(
  part: string,
  aux: string | undefined,
  { padBytes, auxBytes }: Parameters,
): Buffer {
  const plaintext = padded(part, padBytes, auxBytes);
  if (aux !== undefined) plaintext.write(aux, Buffer.byteLength(part) + 1);
  return plaintext;
}

export function outerPlaintext(part: string, inner: ReportBody, { padBytes }: Parameters): Buffer {
  const mark = Uint8Array.of(INNER_MARK);
  return Buffer.concat([padded(part, padBytes, 0), mark, inner.tag, inner.share, inner.ciphertext]);
}

/** The length of a report's ciphertext, from the bytes of each of its parts. */
export function ciphertextLength(
  partBytes: readonly number[],
  { field, padBytes, auxBytes }: Parameters,
): number {
  const wrapping = 1 + TAG_BYTES + FIELDS[field].shareBytes;
  const layers = partBytes.reduce((sum, bytes) => sum + paddedLength(bytes, padBytes) + GCM_TAG_BYTES, 0);
  return layers + (partBytes.length - 1) * wrapping + auxBytes;
}

/** The canonical text that a binary string holds. */
export function fromBinary(binary: string): string {
  return NOT_ASCII.test(binary) ? Buffer.from(binary, "latin1").toString() : binary;
}

function isCanonicalBinary(binary: string, depth: number): boolean {
  if (NOT_ASCII.test(binary) && !isUtf8(Buffer.from(binary, "latin1"))) return false;
  return isCanonical(fromBinary(binary), depth);
}

/** Whether a binary string is a canonical measurement or aux value. */
export function isValue(binary: string): boolean {
  return binary !== "null" && isCanonicalBinary(binary, MAX_DEPTH);
}

/** Whether a binary string is a canonical item of an array, which may be null. */
export function isAttribute(binary: string): boolean {
  return isCanonicalBinary(binary, MAX_DEPTH - 1);
}

/** The layer inside an outer plaintext, from what follows the part's zero byte. `undefined` if it is broken. */
export function innerLayer(round: Round, rest: Buffer): ReportBody | undefined {
  let mark = 0;
  while (rest[mark] === 0) mark++;
  if (rest[mark] !== INNER_MARK) return undefined;
  const shareStart = mark + 1 + TAG_BYTES;
  const shareEnd = shareStart + FIELDS[round.field].shareBytes;
  const body = {
    tag: rest.subarray(mark + 1, shareStart),
    share: rest.subarray(shareStart, shareEnd),
    ciphertext: rest.subarray(shareEnd),
  };
  return checkBody(round, body) === undefined ? body : undefined;
}
