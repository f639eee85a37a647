// From one of Brave's messages to the record that `formats/brave-messages.ts` makes of it.

import { KEY, SCOPE, TAG_LENGTH } from "./record";

/** A message is decoded this far into its record, which leaves room for all that comes before the payload. */
export const DECODED: usize = 240;

const TAG_BYTES: usize = 32;
const ELEMENT_BYTES: usize = 17;
/** On the wire, a share is t ‖ chunk(x ‖ y) ‖ chunk(C) ‖ chunk(D) ‖ J. These are where its parts start. */
const X: usize = 8;
const Y: usize = 32;
const C: usize = 60;
const D: usize = 96;
const SHARE_BYTES: usize = 192;
const MAX_LAYERS: usize = 64;

const FLAT: u8 = 0;
const BINCODE: u8 = 1;
const POSTCARD: u8 = 2;
/** More than any line holds. */
const TOO_LONG: usize = 1 << 24;

let framing = FLAT;
let cursor: usize = 0;
let end: usize = 0;

/** A failure leaves the cursor past the end, where it stays. */
function readLength(): usize {
  if (cursor >= end) return TOO_LONG;
  const bytes = load<u64>(cursor);
  if (framing !== POSTCARD) {
    cursor += framing === FLAT ? 4 : 8;
    return <usize>min(framing === FLAT ? <u64>(<u32>bytes) : bytes, <u64>TOO_LONG);
  }
  cursor += bytes & 0x80 ? 2 : 1;
  if (!(bytes & 0x80)) return <usize>(bytes & 0x7f);
  return bytes & 0x8000 ? TOO_LONG : <usize>((bytes & 0x7f) | ((bytes >> 1) & 0x3f80));
}

/** Passes the bytes behind a length, and returns how many they are. */
function skipChunk(): usize {
  const length = readLength();
  cursor = min(cursor + length, end + 1);
  return length;
}

/** Whether the lengths within a share are right, x is surely not zero, and x and y are surely below p. */
function isPlainShare(share: usize, minThreshold: u32, maxThreshold: u32): bool {
  const lengths =
    load<u32>(share + X - 4) === 48 && load<u32>(share + C - 4) === 32 && load<u32>(share + D - 4) === 32;
  const elements =
    load<u64>(share + X) !== 0 && (load<u64>(share + X + 16) | load<u64>(share + Y + 16)) === 0;
  const threshold = load<u32>(share);
  return lengths && elements && threshold >= minThreshold && threshold <= maxThreshold;
}

function put(out: usize, from: usize, length: usize): usize {
  memory.copy(out, from, length);
  return out + length;
}

/** Writes the epoch in decimal, and returns where it ends. */
function putEpoch(out: usize, epoch: u8): usize {
  if (epoch >= 100) store<u8>(out++, 0x30 + epoch / 100);
  if (epoch >= 10) store<u8>(out++, 0x30 + ((epoch / 10) % 10));
  store<u8>(out, 0x30 + (epoch % 10));
  return out + 1;
}

/** Rearranges the message that lies between `record + DECODED` and `to`. Returns the record's size, or 0. */
export function readMessage(
  record: usize,
  to: usize,
  nested: bool,
  minThreshold: u32,
  maxThreshold: u32,
): usize {
  const message = record + DECODED;
  // The host tries bincode first, so what could be bincode is never taken for postcard.
  framing = nested ? (load<u32>(message, 5) === 0 ? BINCODE : POSTCARD) : FLAT;
  cursor = message + (nested ? 1 : 0);
  end = to;

  const payloadBytes = skipChunk();
  const payload = cursor - payloadBytes;
  if (skipChunk() !== SHARE_BYTES) return 0;
  const share = cursor - SHARE_BYTES;
  if (skipChunk() !== TAG_BYTES) return 0;
  const tag = cursor - TAG_BYTES;
  const count = nested ? readLength() : 0;
  const sealed = cursor;
  if (count >= MAX_LAYERS) return 0;
  for (let i: usize = 0; i < count; i++) skipChunk();
  if (cursor !== end || !isPlainShare(share, minThreshold, maxThreshold)) return 0;

  let out = nested ? putEpoch(record + SCOPE, load<u8>(message)) : record + SCOPE;
  store<u16>(record + KEY, <u16>(out - record - SCOPE));
  store<u16>(record + TAG_LENGTH, <u16>TAG_BYTES);
  out = put(out, tag, TAG_BYTES);
  // x, y, and then the claim: t, C, and D with J.
  out = put(put(out, share + X, ELEMENT_BYTES), share + Y, ELEMENT_BYTES);
  out = put(put(put(out, share, 4), share + C, 32), share + D, SHARE_BYTES - D);
  store<u8>(out, framing);
  store<u32>(out + 1, payloadBytes);
  return put(put(out + 5, payload, payloadBytes), sealed, end - sealed) - record;
}
