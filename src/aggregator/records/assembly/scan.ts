// Turns lines in their writer's own spelling into records. It never rejects a line: whatever it is not
// sure of goes back to the host, where the format's `parse` alone decides.

import { decode } from "./base64";
import { DECODED, readMessage } from "./brave";
import { firstDifference, KEY, LINE, SCOPE, SOURCE, TAG_LENGTH } from "./record";

/** Asks the host about a label. It answers by calling `setRound`. */
declare function checkLabel(start: usize, end: usize): void;
declare function otherLine(start: usize, end: usize, index: u32): void;

const TAG_BYTES: usize = 48;
const NEWLINE: u8 = 0x0a;
const RETURN: u8 = 0x0d;
const QUOTE: u8 = 0x22;

let label: usize = 0;
let labelLength: usize = 0;
let shareBytes: usize = 0;
let modulusTop: u32 = 0;
let minCiphertext: usize = 0;
let maxCiphertext: usize = 0;

/** A `share` of 0 turns the round's reports over to the host. `top` is the last byte of p. */
export function setRound(share: usize, top: u32, least: usize, most: usize): void {
  shareBytes = share;
  modulusTop = top;
  minCiphertext = least;
  maxCiphertext = most;
}

/** The next character to read. */
let cursor: usize = 0;

function skip(expected: string): bool {
  // Strings are UTF-16 here, and none of these is longer than sixteen characters.
  const units = changetype<usize>(expected);
  const wanted = i8x16.narrow_i16x8_u(v128.load(units), v128.load(units + 16));
  const matching = ctz(~i8x16.bitmask(i8x16.eq(wanted, v128.load(cursor))));
  cursor += expected.length;
  return matching >= expected.length;
}

/** The first `byte` or newline from `from` on. Every chunk ends with a newline. */
function find(from: usize, byte: u8): usize {
  while (true) {
    const characters = v128.load(from);
    const found = i8x16.bitmask(
      v128.or(i8x16.eq(characters, i8x16.splat(byte)), i8x16.eq(characters, i8x16.splat(NEWLINE))),
    );
    if (found) return from + ctz(found);
    from += 16;
  }
}

function readLabel(): bool {
  const length = find(cursor, QUOTE) - cursor;
  if (length !== labelLength || firstDifference(cursor, label, length) < length) {
    label = cursor;
    labelLength = length;
    checkLabel(cursor, cursor + length);
  }
  cursor += length;
  return shareBytes !== 0;
}

/** The number of bytes decoded, or 0 if they have another spelling than the one allowed. */
function readBytes(out: usize): usize {
  const characters = inline.always(decode(cursor, out, 0x2d, 0x5f));
  const length = (characters * 3) / 4;
  cursor += characters;
  return characters % 4 === 1 || load<u8>(out + length) !== 0 ? 0 : length;
}

function atLineEnd(): bool {
  if (load<u8>(cursor) === RETURN) cursor++;
  return load<u8>(cursor++) === NEWLINE;
}

/** Reads one whole line into a record, and returns the record's size, or 0. */
function readReport(record: usize): usize {
  if (!skip('{"round":"') || !readLabel()) return 0;
  const tag = record + SCOPE + labelLength;
  const share = tag + TAG_BYTES;
  const ciphertext = share + shareBytes;
  store<u16>(record + KEY, <u16>labelLength);
  store<u16>(record + TAG_LENGTH, <u16>TAG_BYTES);
  for (let i: usize = 0; i < labelLength; i += 16) v128.store(record + SCOPE + i, v128.load(label + i));

  if (!skip('","tag":"') || readBytes(tag) !== TAG_BYTES) return 0;
  if (!skip('","share":"') || readBytes(share) !== shareBytes) return 0;
  // x is surely not zero, and y surely below p. The few honest shares that fail this go to the host.
  if (load<u64>(share) === 0 || <u32>load<u8>(ciphertext - 1) >= modulusTop) return 0;
  if (!skip('","ciphertext":"')) return 0;
  const length = readBytes(ciphertext);
  if (length < minCiphertext || length > maxCiphertext || !skip('"}')) return 0;
  return atLineEnd() ? ciphertext + length - record : 0;
}

/** The same for one of Brave's messages, in padded base64. */
function readBraveLine(record: usize, nested: bool, minThreshold: u32, maxThreshold: u32): usize {
  const message = record + DECODED;
  const characters = inline.always(decode(cursor, message, 0x2b, 0x2f));
  cursor += characters;
  if (characters % 4 === 1 || (characters % 4 > 0 && !skip(characters % 4 === 2 ? "==" : "="))) return 0;
  return atLineEnd()
    ? readMessage(record, message + (characters * 3) / 4, nested, minThreshold, maxThreshold)
    : 0;
}

/** What the lines hold, by the numbers that the host uses. */
const REPORTS = 0;
const NESTED_MESSAGES = 2;

/** Writes records from `out` on, and returns where they end. */
export function scan(
  start: usize,
  end: usize,
  out: usize,
  source: u32,
  firstLine: f64,
  lines: i32,
  minThreshold: u32,
  maxThreshold: u32,
): usize {
  labelLength = 0;
  shareBytes = 0;
  cursor = start;
  for (let index: u32 = 0; cursor < end; index++) {
    const line = cursor;
    const size =
      lines === REPORTS
        ? readReport(out)
        : readBraveLine(out, lines === NESTED_MESSAGES, minThreshold, maxThreshold);
    if (size === 0) {
      cursor = find(line, NEWLINE) + 1;
      otherLine(line, cursor - 1, index);
      continue;
    }
    store<u32>(out, size);
    store<u32>(out + SOURCE, source);
    store<f64>(out + LINE, firstLine + index);
    out += size;
  }
  return out;
}
