// A well-formed report as the aggregator holds it. Records lie end to end in pages.
//
//   0   u32  size of the record, below 2^24
//   4   u32  index of the input file
//   8   f64  line number
//   16  u16  length of the scope      ┐
//   18  u16  length of the tag        │ These bytes are the sort key, so sorting brings
//   20  scope, tag, x, y, ciphertext  ┘ together groups, then equal x, then replays.
//
// The scope is the round label, or the epoch of Brave's messages. For an inner layer it is the attribute of the
// layer around it.

import type { Place } from "../../formats/reports/report-lines.js";

export const KEY = 16;
const SOURCE = 4;
const LINE = 8;
const TAG_LENGTH = 18;
const SCOPE = 20;

/** The reports with one scope and one tag. It is valid until the next group is asked for. */
export interface Group {
  /** The start of its first record, as far as the end of the tag. */
  readonly head: Buffer;
  readonly reports: number;
  /** Its records, in order. Can be called again and again. */
  pages(): Iterable<Buffer>;
  /** The same in any order, where that costs less. */
  unsorted?(): Iterable<Buffer>;
}

/**
 * A binary string has one character for each byte. The aggregator holds all text that way, since such strings
 * sort in byte order, serve as keys of a Map, and cost no decoding.
 */
export const binaryOf = (bytes: Buffer, from?: number, to?: number): string =>
  bytes.toString("latin1", from, to);
export const bytesOf = (binary: string): Buffer => Buffer.from(binary, "latin1");

export const viewOf = (bytes: Uint8Array): DataView =>
  new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const sizeAt = (page: Buffer, at: number): number =>
  page[at] | (page[at + 1] << 8) | (page[at + 2] << 16);

const tagOffset = (page: Buffer, at = 0): number => SCOPE + page[at + KEY] + (page[at + KEY + 1] << 8);

/** The offset of the share within a record, which is also where the bytes that name its group end. */
export const shareOffset = (page: Buffer, at = 0): number =>
  tagOffset(page, at) + page[at + TAG_LENGTH] + (page[at + TAG_LENGTH + 1] << 8);

export const scopeOf = (record: Buffer): string => binaryOf(record, SCOPE, tagOffset(record));

export const tagOf = (record: Buffer): Buffer => record.subarray(tagOffset(record), shareOffset(record));

export function placeOf(page: Buffer, at = 0): Place {
  return { source: page.readUInt32LE(at + SOURCE), line: page.readDoubleLE(at + LINE) };
}

export function setLine(record: Buffer, line: number): void {
  record.writeDoubleLE(line, LINE);
}

/** Collects records one by one, in a page that grows. */
export class PageWriter {
  private page = Buffer.alloc(0);
  private view = viewOf(this.page);
  length = 0;

  constructor(private readonly tagBytes: number) {}

  /** `scope` is a binary string, and `body` is tag ‖ share ‖ ciphertext. */
  add(scope: string, body: Uint8Array, place: Place): void {
    const at = this.length;
    const size = SCOPE + scope.length + body.length;
    if (at + size > this.page.length) {
      const larger = Buffer.allocUnsafe(Math.max(2 * (at + size), 4096));
      this.page.copy(larger, 0, 0, at);
      [this.page, this.view] = [larger, viewOf(larger)];
    }
    const { page, view } = this;
    view.setUint32(at, size, true);
    view.setUint32(at + SOURCE, place.source, true);
    view.setFloat64(at + LINE, place.line, true);
    view.setUint16(at + KEY, scope.length, true);
    view.setUint16(at + TAG_LENGTH, this.tagBytes, true);
    for (let i = 0; i < scope.length; i++) page[at + SCOPE + i] = scope.charCodeAt(i);
    page.set(body, at + SCOPE + scope.length);
    this.length += size;
  }

  /** The records so far, valid until the next `add`. */
  take(): Buffer {
    const records = this.page.subarray(0, this.length);
    this.length = 0;
    return records;
  }
}

export function* recordsIn(pages: Iterable<Buffer>): Generator<Buffer> {
  for (const page of pages) {
    for (let at = 0; at < page.length; at += sizeAt(page, at)) yield page.subarray(at, at + sizeAt(page, at));
  }
}

/** The first boundary between records that is not before `limit`. */
function boundaryFrom(page: Buffer, at: number, limit: number): number {
  while (at < limit) at += sizeAt(page, at);
  return at;
}

/** Cuts pages, between records, into pieces of about `bytes`. */
export function* piecesOf(pages: Iterable<Buffer>, bytes: number): Generator<Buffer> {
  for (const page of pages) {
    for (let start = 0, end = 0; start < page.length; start = end) {
      end = page.length - start <= bytes ? page.length : boundaryFrom(page, start, start + bytes);
      yield page.subarray(start, end);
    }
  }
}

/** The kernel's order. */
export function compareRecords(a: Buffer, aAt: number, b: Buffer, bAt: number): number {
  return a.compare(b, bAt + KEY, bAt + sizeAt(b, bAt), aAt + KEY, aAt + sizeAt(a, aAt));
}

/** On a few bytes, a plain loop beats `Buffer.compare`, which has to cross into C++. */
export function sameBytes(a: Buffer, aAt: number, b: Buffer, bAt: number, length: number): boolean {
  if (length > 64) return a.compare(b, bAt, bAt + length, aAt, aAt + length) === 0;
  for (let i = 0; i < length; i++) if (a[aAt + i] !== b[bAt + i]) return false;
  return true;
}

/** The same by words, for the comparisons that every record takes. */
export function sameWords(a: DataView, aAt: number, b: DataView, bAt: number, length: number): boolean {
  let i = 0;
  for (; i + 4 <= length; i += 4) if (a.getInt32(aAt + i, true) !== b.getInt32(bAt + i, true)) return false;
  for (; i < length; i++) if (a.getInt8(aAt + i) !== b.getInt8(bAt + i)) return false;
  return true;
}
