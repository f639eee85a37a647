// The messages of the sta-rs and star-constellation crates. Integers are little-endian. `chunk(b)` is b after its
// length as a u32. In `vec(b)` and `count`, a length is a u64 in bincode and LEB128 in postcard.
//
//   flat    = chunk(ciphertext) ‖ chunk(share) ‖ chunk(tag)
//   nested  = u8 epoch ‖ layer ‖ count ‖ vec(sealed layer) …
//   layer   = vec(ciphertext) ‖ vec(share) ‖ vec(tag)
//   share   = u32 t ‖ chunk(x ‖ y) ‖ chunk(C) ‖ chunk(D) ‖ J
//   payload = chunk(measurement), and perhaps chunk(aux)
//   aux     = 0x00, or 0x01 ‖ vec(next key); then vec(user data), in a layer
//
// On the wire, x and y have 24 bytes each and are in f129. The tag, C and D have 32, and J has 64.
// Whatever the framing, a layer becomes a report whose share is x ‖ y, 17 bytes each, and whose ciphertext is:
//
//   claim (t ‖ C ‖ D ‖ J) ‖ u8 framing ‖ chunk(encrypted payload) ‖ the sealed layers, as they were framed
//
// Making a view costs more than reading a layer, so all of this works on offsets, in buffers that are used again.

import { withoutBom } from "../../platform/text/lines.js";
import { FIELDS, isBelowModulus } from "../../protocol/fields.js";
import { RULES } from "../../protocol/parameters.js";
import type { Fault } from "../../protocol/round.js";
import { binaryOf, viewOf } from "../records/record.js";
import type { Span, Words } from "./format.js";

/** How lengths are written. Flat messages, shares and payloads have u32, bincode has u64, and postcard LEB128. */
export const FRAMINGS = { flat: 0, bincode: 1, postcard: 2 } as const;
export type Framing = (typeof FRAMINGS)[keyof typeof FRAMINGS];

export const ELEMENT_BYTES = 17;
export const CLAIM_BYTES = 4 + 32 + 32 + 64;
/** What stands between a report's share and its payload. */
export const HEADER_BYTES = CLAIM_BYTES + 1 + 4;
/** Far above any use. Each depth that opens takes memory of its own. */
export const MAX_LAYERS = 64;

export const TAG_BYTES = 32;
const WIRE_SHARE_BYTES = 192;
/** Where a share's parts start. Before each of the three chunks stands its length. */
const AT = { x: 8, y: 32, C: 60, D: 96, J: 128 } as const;
const WIRE_ELEMENT_BYTES = 24;

/** Bytes to work in, which grow as needed and then lose what they held. */
export class Space implements Words {
  bytes = Buffer.alloc(0);
  view = viewOf(this.bytes);

  reserve(length: number): this {
    if (length <= this.bytes.length) return this;
    this.bytes = Buffer.allocUnsafeSlow(2 * length);
    this.view = viewOf(this.bytes);
    return this;
  }
}

/** Reads forward. Once past the end it stays there and gives empty spans, so one check of `done` is enough. */
export class Cursor {
  at: number;
  private readonly end: number;

  constructor(
    private readonly bytes: Buffer,
    { from, to }: Span,
    private readonly framing: Framing = FRAMINGS.flat,
  ) {
    this.at = from;
    this.end = to;
  }

  get done(): boolean {
    return this.at === this.end;
  }

  byte(): number {
    return this.at++ < this.end ? this.bytes[this.at - 1] : 0;
  }

  length(): number {
    const width = this.framing === FRAMINGS.bincode ? 8 : 4;
    let value = 0;
    if (this.framing !== FRAMINGS.postcard) {
      for (let i = 0, scale = 1; i < width; i++, scale *= 256) value += this.byte() * scale;
      return value;
    }
    for (let i = 0, scale = 1; i < width; i++, scale *= 128) {
      const byte = this.byte();
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
    return Number.POSITIVE_INFINITY;
  }

  /** The bytes behind their length. */
  chunk(): Span {
    const length = this.length();
    const from = this.at;
    const fits = length <= this.end - from;
    this.at = fits ? from + (length | 0) : this.end + 1;
    return fits ? { from, to: this.at } : { from: 0, to: 0 };
  }
}

export interface Layer {
  readonly ciphertext: Span;
  readonly share: Span;
  readonly tag: Span;
}

export const readLayer = (cursor: Cursor): Layer => ({
  ciphertext: cursor.chunk(),
  share: cursor.chunk(),
  tag: cursor.chunk(),
});

const allZero = (bytes: Buffer, from: number, to: number): boolean => {
  while (from < to && bytes[from] === 0) from++;
  return from === to;
};

/** Nearly every element is below 2^128, which needs no comparison with p. */
function isElement(bytes: Buffer, at: number): boolean {
  if (!allZero(bytes, at + ELEMENT_BYTES, at + WIRE_ELEMENT_BYTES)) return false;
  return bytes[at + ELEMENT_BYTES - 1] === 0 || isBelowModulus(FIELDS.f129, bytes.subarray(at));
}

const badShare = (reason: string): Fault => ({ kind: "bad-share", reason });

function checkLayer({ bytes, view }: Words, { share: { from, to }, tag }: Layer): Fault | undefined {
  if (tag.to - tag.from !== TAG_BYTES)
    return { kind: "bad-tag", reason: `the tag is not ${TAG_BYTES} bytes` };
  const isWhole =
    to - from === WIRE_SHARE_BYTES &&
    view.getUint32(from + AT.x - 4, true) === 2 * WIRE_ELEMENT_BYTES &&
    view.getUint32(from + AT.C - 4, true) === 32 &&
    view.getUint32(from + AT.D - 4, true) === 32;
  if (!isWhole) return badShare(`the share is not the ${WIRE_SHARE_BYTES} bytes of t, x, y, C, D and J`);
  if (!RULES.threshold.accepts(view.getUint32(from, true)))
    return badShare(`the threshold is not ${RULES.threshold.expected}`);
  if (allZero(bytes, from + AT.x, from + AT.y)) return badShare("the share's x is zero");
  if (isElement(bytes, from + AT.x) && isElement(bytes, from + AT.y)) return undefined;
  return badShare("the share's x or y is not below the field's prime p");
}

/** For a few bytes, on which `Buffer.copy` would spend more in checking its arguments. Gives where they end. */
function put(target: DataView, at: number, source: DataView, from: number, count: number): number {
  let i = 0;
  for (; i + 4 <= count; i += 4) target.setInt32(at + i, source.getInt32(from + i, true), true);
  for (; i < count; i++) target.setUint8(at + i, source.getUint8(from + i));
  return at + count;
}

const front = new Space();

/**
 * Makes a report of a layer, in place. All but the `sealed` layers behind it is shorter than it was in the
 * message, so that is written just before them, and they need no copying.
 */
export function toBody(source: Words, layer: Layer, framing: Framing, sealed: Span): Buffer | Fault {
  const fault = checkLayer(source, layer);
  if (fault) return fault;
  const { ciphertext, share, tag } = layer;
  const payloadBytes = ciphertext.to - ciphertext.from;
  const { view } = front.reserve(TAG_BYTES + 2 * ELEMENT_BYTES + HEADER_BYTES + payloadBytes);

  let at = put(view, 0, source.view, tag.from, TAG_BYTES);
  at = put(view, at, source.view, share.from + AT.x, ELEMENT_BYTES);
  at = put(view, at, source.view, share.from + AT.y, ELEMENT_BYTES);
  at = put(view, at, source.view, share.from, 4);
  at = put(view, at, source.view, share.from + AT.C, 32);
  at = put(view, at, source.view, share.from + AT.D, 32 + 64);
  view.setUint8(at, framing);
  view.setUint32(at + 1, payloadBytes, true);
  at = put(view, at + 5, source.view, ciphertext.from, payloadBytes);

  const start = sealed.from - at;
  put(source.view, start, view, 0, at);
  return source.bytes.subarray(start, sealed.to);
}

export interface Message {
  readonly layer: Layer;
  readonly framing: Framing;
  readonly epoch: number | undefined;
  /** All the sealed layers, each behind its length. */
  readonly sealed: Span;
}

export function readFlat(bytes: Buffer, span: Span): Message | undefined {
  const cursor = new Cursor(bytes, span);
  const layer = readLayer(cursor);
  const sealed = { from: span.to, to: span.to };
  return cursor.done ? { layer, framing: FRAMINGS.flat, epoch: undefined, sealed } : undefined;
}

function readFramed(bytes: Buffer, span: Span, framing: Framing): Message | undefined {
  const cursor = new Cursor(bytes, span, framing);
  const epoch = cursor.byte();
  const layer = readLayer(cursor);
  const count = cursor.length();
  if (count >= MAX_LAYERS) return undefined;
  const sealed = { from: cursor.at, to: span.to };
  for (let i = 0; i < count; i++) cursor.chunk();
  return cursor.done ? { layer, framing, epoch, sealed } : undefined;
}

/** Nothing names the framing, but only by a chance of 2^-32 does postcard start like bincode. */
export function readNested(bytes: Buffer, span: Span): Message | undefined {
  return readFramed(bytes, span, FRAMINGS.bincode) ?? readFramed(bytes, span, FRAMINGS.postcard);
}

/** Decodes a line of base64, with or without its padding, into `space`. */
export function fromBase64(line: Buffer, space: Space): Span | undefined {
  const text = binaryOf(withoutBom(line)).trim();
  const to = space.reserve(text.length).bytes.write(text, "base64");
  // Node skips what is not base64, which leaves fewer bytes than the characters stand for.
  const characters = text.length - (text.endsWith("==") ? 2 : text.endsWith("=") ? 1 : 0);
  return Math.ceil((to * 4) / 3) === characters ? { from: 0, to } : undefined;
}

/** The `--input-format` that a line of another format's input calls for. */
export function formatOfLine(line: Buffer): "sta-rs" | "constellation" | undefined {
  const space = new Space();
  const span = line.length > WIRE_SHARE_BYTES ? fromBase64(line, space) : undefined;
  if (span && readFlat(space.bytes, span)) return "sta-rs";
  return span && readNested(space.bytes, span) && "constellation";
}

export function otherFormat(name: string): Fault {
  return {
    kind: "other-format",
    reason: `it is a message of Brave's crates, which needs --input-format ${name}`,
  };
}
