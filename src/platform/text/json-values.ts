// Finds where JSON values begin and end in a stream: one to a line, pretty-printed, or as the items of
// an array of any size. It checks only what it needs to find an end. `JSON.parse` judges the rest.

import {
  concatOwned,
  countLines,
  inSlices,
  type Line,
  type LineChunk,
  MAX_LINE_BYTES,
  unreadableLine,
} from "./lines.js";

/** A value, under the number of the line on which it starts. */
export interface JsonPiece extends Line {
  /** The value is an item of a list, where skipping to the next line may skip other items too. */
  readonly listed?: boolean;
}

export const NOT_JSON = "not valid JSON";
export const RECORD_TOO_LONG = "the record is longer than 1 MiB";

/** Stands before each value of a JSON text sequence (RFC 7464), and never within one. */
export const RECORD_SEPARATOR = "\x1e";

const [SEPARATOR] = Buffer.from(RECORD_SEPARATOR);
const [TAB, NEWLINE, RETURN, SPACE, QUOTE, COMMA, COLON, BACKSLASH] = Buffer.from('\t\n\r ",:\\');
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from("[]{}");
const BOM_START = 0xef;
const NOTHING = Buffer.alloc(0);

/** Far above what a value may have, but it stops a run of brackets from being scanned again and again. */
const MAX_NESTING = 256;

const UNFINISHED = -1;
const BROKEN = -2;
const TOO_DEEP = -3;

const isSpace = (byte: number): boolean =>
  byte === SPACE || byte === NEWLINE || byte === RETURN || byte === TAB;
const isOpener = (byte: number): boolean => byte === OPEN_OBJECT || byte === OPEN_ARRAY;
const isCloser = (byte: number): boolean => byte === CLOSE_OBJECT || byte === CLOSE_ARRAY;
const endsRecord = (byte: number): boolean => byte === NEWLINE || byte === SEPARATOR;
const endsWord = (byte: number): boolean =>
  isSpace(byte) ||
  isOpener(byte) ||
  isCloser(byte) ||
  byte === COMMA ||
  byte === COLON ||
  byte === QUOTE ||
  byte === SEPARATOR;

/** The index just past the value that starts at `start`, or one of the three codes above. */
export function endOfValue(bytes: Buffer, start: number, limit: number): number {
  let depth = 0;
  let afterValue = false;
  for (let at = start; at < limit; ) {
    const byte = bytes[at++];
    if (isSpace(byte)) continue;
    if (byte === SEPARATOR) return BROKEN;
    if (byte === COMMA || byte === COLON) {
      if (!afterValue) return BROKEN;
      afterValue = false;
      continue;
    }
    if (isCloser(byte)) {
      if (--depth < 0) return BROKEN;
    } else if (afterValue) {
      return BROKEN;
    } else if (isOpener(byte)) {
      if (++depth > MAX_NESTING) return TOO_DEEP;
      continue;
    } else if (byte === QUOTE) {
      for (; at < limit && bytes[at] !== QUOTE; at++) {
        if (endsRecord(bytes[at])) return BROKEN;
        if (bytes[at] === BACKSLASH && !endsRecord(bytes[at + 1])) at++;
      }
      if (++at > limit) return UNFINISHED;
    } else {
      while (at < limit && !endsWord(bytes[at])) at++;
      if (at === limit) return UNFINISHED;
    }
    if (depth === 0) return at;
    afterValue = true;
  }
  return UNFINISHED;
}

class Splitter {
  private bytes: Buffer = NOTHING;
  private at = 0;
  private line = 1;
  private ended = false;
  private inList = false;
  /** After a broken value: the rest of its line is skipped, and then the rest of a pretty-printed block. */
  private skipping: "line" | "line, then block" | "block" | undefined;

  constructor(
    private readonly lists: boolean,
    private readonly glued: boolean,
  ) {}

  /** Takes more bytes, or the end of the input, and returns the values that are now whole. */
  take(more: Buffer | undefined): JsonPiece[] {
    this.ended = more === undefined;
    this.bytes = Buffer.concat([this.bytes.subarray(this.at), more ?? Buffer.of(NEWLINE)]);
    this.at = 0;
    const pieces: JsonPiece[] = [];
    while (this.skipToValue()) {
      const piece = this.nextValue();
      if (piece === undefined) break;
      pieces.push(piece);
    }
    if (this.ended && this.inList) pieces.push(this.fault("the array is never closed", this.line - 1));
    return pieces;
  }

  private skipToValue(): boolean {
    const { bytes } = this;
    for (; this.at < bytes.length; this.at++) {
      const byte = bytes[this.at];
      if (byte === NEWLINE) {
        this.line++;
        this.skipping = this.skipping === "line, then block" ? "block" : undefined;
      } else if (byte === SEPARATOR) {
        this.skipping = undefined;
      } else if (this.glued && byte === OPEN_OBJECT) {
        this.skipping = undefined;
        return true;
      } else if (this.skipping === "line" || this.skipping === "line, then block") {
        // Nothing else starts a record before the line ends.
      } else if (this.skipping === "block" && (isSpace(byte) || isCloser(byte))) {
        this.skipping = isCloser(byte) ? "line" : "line, then block";
      } else if (byte === BOM_START && this.at + 2 >= bytes.length && !this.ended) {
        return false;
      } else if (byte === BOM_START && bytes[this.at + 1] === 0xbb && bytes[this.at + 2] === 0xbf) {
        this.at += 2;
      } else if (this.lists && byte === (this.inList ? CLOSE_ARRAY : OPEN_ARRAY)) {
        this.inList = !this.inList;
      } else if (!isSpace(byte) && !(this.inList && byte === COMMA)) {
        this.skipping = undefined;
        return true;
      }
    }
    return false;
  }

  /** The value at the cursor, or `undefined` if it takes more bytes to tell. */
  private nextValue(): JsonPiece | undefined {
    const { bytes, at: start } = this;
    const limit = Math.min(bytes.length, start + MAX_LINE_BYTES + 1);
    const end = endOfValue(bytes, start, limit);
    if (end === TOO_DEEP) return this.broken("nested too deeply");
    if (end === BROKEN) return this.broken(NOT_JSON);

    let next = end === UNFINISHED ? limit : end;
    while (next < limit && (bytes[next] === SPACE || bytes[next] === TAB)) next++;
    if (next - start > MAX_LINE_BYTES) return this.broken(RECORD_TOO_LONG);
    if (next === limit) return this.ended ? this.broken(`${NOT_JSON}: it is cut short`) : undefined;
    if (!this.mayFollow(bytes[end - 1], bytes[next])) {
      const looseItem = bytes[next] === COMMA && isCloser(bytes[end - 1]);
      return this.broken(looseItem ? `${NOT_JSON}: a comma follows the record, outside any array` : NOT_JSON);
    }

    const piece = { number: this.line, bytes: bytes.subarray(start, end) };
    this.at = end;
    this.line += countLines(piece.bytes);
    return piece;
  }

  /** Without this, the plain text `404 not found` would yield the number 404. */
  private mayFollow(last: number, next: number): boolean {
    if (next === NEWLINE || next === RETURN || next === BOM_START) return true;
    // A bare number before a separator may have lost digits.
    if (next === SEPARATOR) return isCloser(last) || last === QUOTE;
    if (this.glued && isCloser(last)) return true;
    // `cat` puts two objects on one line when the first file has no final newline.
    return this.inList ? next === COMMA || next === CLOSE_ARRAY : isCloser(last) && isOpener(next);
  }

  private broken(problem: string): JsonPiece {
    const pretty = /^[[{][ \t\r]*\n/.test(this.bytes.toString("latin1", this.at, this.at + 16));
    this.skipping = pretty && !this.inList ? "line, then block" : "line";
    this.at++;
    return this.fault(problem, this.line);
  }

  private fault(problem: string, number: number): JsonPiece {
    return { number, bytes: NOTHING, problem, listed: this.inList };
  }
}

/**
 * With `lists`, a top-level array stands for its items. After a broken value, reading goes on at the next
 * line, or with `glued` at the next brace.
 */
export async function* jsonValues(
  bytes: AsyncIterable<Buffer>,
  lists: boolean,
  glued = false,
): AsyncGenerator<JsonPiece[]> {
  const splitter = new Splitter(lists, glued);
  for await (const piece of inSlices(bytes)) yield splitter.take(piece);
  yield splitter.take(undefined);
}

function* chunkOf(values: readonly JsonPiece[]): Generator<LineChunk> {
  if (values.length === 0) return;
  const ending = Buffer.of(NEWLINE);
  const lines = values.flatMap(({ bytes }) => [
    bytes.map((byte) => (byte === NEWLINE ? SPACE : byte)),
    ending,
  ]);
  const lineNumbers = values.map(({ number }) => number);
  yield { bytes: concatOwned(lines), firstLine: lineNumbers[0], lines: values.length, lineNumbers };
}

/** Puts each value, or item of an array, on one line, under the number of the line where it began. */
export async function* jsonValueChunks(
  bytes: AsyncIterable<Buffer>,
  glued: boolean,
): AsyncGenerator<LineChunk> {
  for await (const pieces of jsonValues(bytes, true, glued)) {
    const values: JsonPiece[] = [];
    for (const piece of pieces) {
      if (piece.problem === undefined) values.push(piece);
      else yield* [...chunkOf(values.splice(0)), unreadableLine(piece.number, piece.problem)];
    }
    yield* chunkOf(values);
  }
}
