// What a report encrypts.
//
//   a flat report, or the last layer:   part ‖ 0x00 ‖ aux ‖ zeros
//   any other layer:                    part ‖ 0x00 ‖ zeros ‖ 0x01 ‖ tag ‖ share ‖ ciphertext

import { FIELDS } from "./fields.js";
import type { Parameters } from "./parameters.js";
import { checkBody, GCM_TAG_BYTES, type ReportBody, TAG_BYTES } from "./report.js";
import type { Round } from "./round.js";
import { utf8Length, writeUtf8 } from "./utf8.js";

export const INNER_MARK = 0x01;

/** The bytes that a part takes, with its zero byte and its padding. */
function paddedLength(partBytes: number, padBytes: number): number {
  return Math.ceil((partBytes + 1) / padBytes) * padBytes;
}

/** Gives `length` zeros. A caller that makes many plaintexts passes a pooled allocator instead. */
const zeros = (length: number): Uint8Array => new Uint8Array(length);

/** `aux` must fit `auxBytes`. */
export function lastPlaintext(
  part: string,
  aux: string | undefined,
  { padBytes, auxBytes }: Parameters,
  allocate = zeros,
): Uint8Array {
  const plaintext = allocate(paddedLength(utf8Length(part), padBytes) + auxBytes);
  writeUtf8(aux === undefined ? part : `${part}\0${aux}`, plaintext);
  return plaintext;
}

export function outerPlaintext(
  part: string,
  { tag, share, ciphertext }: ReportBody,
  { padBytes }: Parameters,
  allocate = zeros,
): Uint8Array {
  const mark = paddedLength(utf8Length(part), padBytes);
  const shareStart = mark + 1 + tag.length;
  const plaintext = allocate(shareStart + share.length + ciphertext.length);
  writeUtf8(part, plaintext);
  plaintext[mark] = INNER_MARK;
  plaintext.set(tag, mark + 1);
  plaintext.set(share, shareStart);
  plaintext.set(ciphertext, shareStart + share.length);
  return plaintext;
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

/** The length of every ciphertext whose parts each fit in one padding. */
export function shortestCiphertext(parameters: Parameters): number {
  return ciphertextLength(new Array<number>(parameters.layers ?? 1).fill(0), parameters);
}

/** The layer inside an outer plaintext, from what follows the part's zero byte. `undefined` if it is broken. */
export function innerLayer(round: Round, rest: Uint8Array): ReportBody | undefined {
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
