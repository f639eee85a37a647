// The one line reader. It works on bytes and splits at 0x0A alone, so U+2028 and a character cut in two
// by a read are nothing special.

export const MAX_LINE_BYTES = 1 << 20;
export const LINE_TOO_LONG = "the line is longer than 1 MiB";

const NEWLINE = 0x0a;

/** Whole lines, each with its newline. */
interface NumberedLines {
  readonly bytes: Uint8Array;
  readonly firstLine: number;
  /** The number of each line, where they do not simply count up. */
  readonly lineNumbers?: readonly number[];
  /** Set on an empty chunk that stands for one line which could not be read. */
  readonly problem?: string;
}

/** Lines in a buffer of their own, which can move to another thread. */
export interface LineChunk extends NumberedLines {
  readonly bytes: Uint8Array<ArrayBuffer>;
  /** How many they are. */
  readonly lines: number;
}

export interface Line {
  readonly number: number;
  /** Without the newline. Empty if there is a `problem`. */
  readonly bytes: Buffer;
  readonly problem?: string;
}

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export const NOT_ASCII = /[\x80-\xff]/;

/** The text that a binary string, which has one character for each byte, holds as UTF-8. */
export function fromBinary(binary: string): string {
  return NOT_ASCII.test(binary) ? Buffer.from(binary, "latin1").toString() : binary;
}

/** Like `Buffer.concat`, but never out of Node's shared pool, which cannot be transferred. */
export function concatOwned(pieces: readonly Uint8Array[]): Buffer<ArrayBuffer> {
  const joined = Buffer.allocUnsafeSlow(pieces.reduce((sum, piece) => sum + piece.length, 0));
  let end = 0;
  for (const piece of pieces) {
    joined.set(piece, end);
    end += piece.length;
  }
  return joined;
}

/** What is made of a slice of this size dies young, which costs the garbage collector nothing. */
export const SLICE_BYTES = 1 << 16;

export async function* inSlices(bytes: AsyncIterable<Buffer>, size = SLICE_BYTES): AsyncGenerator<Buffer> {
  for await (const piece of bytes) {
    for (let at = 0; at < piece.length; at += size) yield piece.subarray(at, at + size);
  }
}

/** The lines that end within `bytes`. */
export function countLines(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

export function unreadableLine(line: number, problem: string): LineChunk {
  return { bytes: new Uint8Array(0), firstLine: line, lines: 0, problem };
}

/**
 * Yields a chunk as soon as `minBytes` of whole lines have come; with 0, each line as it arrives.
 * A line over `limit` is announced when it crosses the limit, and then skipped without being held.
 */
export async function* lineChunks(
  bytes: AsyncIterable<Buffer>,
  minBytes = 0,
  limit = MAX_LINE_BYTES,
): AsyncGenerator<LineChunk> {
  let whole: Buffer[] = [];
  let wholeBytes = 0;
  let partial: Buffer[] = [];
  let partialBytes = 0;
  let skipping = false;
  let line = 1;

  function* flush(): Generator<LineChunk> {
    if (wholeBytes === 0) return;
    const joined = concatOwned(whole);
    const chunk = { bytes: joined, firstLine: line, lines: countLines(joined) };
    line += chunk.lines;
    [whole, wholeBytes] = [[], 0];
    yield chunk;
  }

  function* take(piece: Buffer): Generator<LineChunk> {
    const first = piece.indexOf(NEWLINE);
    if (!skipping && partialBytes + (first < 0 ? piece.length : first) > limit) {
      yield* flush();
      yield unreadableLine(line++, LINE_TOO_LONG);
      [partial, partialBytes, skipping] = [[], 0, true];
    }
    if (first >= 0) {
      const lines = piece.subarray(skipping ? first + 1 : 0, piece.lastIndexOf(NEWLINE) + 1);
      whole = whole.concat(partial, [lines]);
      wholeBytes += partialBytes + lines.length;
      [partial, partialBytes, skipping] = [[], 0, false];
    }
    if (!skipping) {
      const rest = piece.subarray(piece.lastIndexOf(NEWLINE) + 1);
      partial.push(rest);
      partialBytes += rest.length;
    }
    if (wholeBytes >= minBytes) yield* flush();
  }

  // Within a slice no longer than the limit, only the line that began before it can be too long.
  for await (const piece of inSlices(bytes, limit)) yield* take(piece);
  if (partialBytes > 0) yield* take(Buffer.of(NEWLINE));
  yield* flush();
}

export function lineNumberAt({ firstLine, lineNumbers }: NumberedLines, index: number): number {
  return lineNumbers?.[index] ?? firstLine + index;
}

/** A byte order mark can start any line, since `cat` joins files. */
export function withoutBom(bytes: Buffer): Buffer {
  return bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;
}

export function isBlank(bytes: Buffer): boolean {
  return withoutBom(bytes).every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d);
}

/** The lines of a chunk that are not blank. */
export function* linesOf(chunk: NumberedLines): Generator<Line> {
  const all = asBuffer(chunk.bytes);
  if (chunk.problem !== undefined) yield { number: chunk.firstLine, bytes: all, problem: chunk.problem };
  for (let at = 0, index = 0; at < all.length; index++) {
    const bytes = all.subarray(at, all.indexOf(NEWLINE, at));
    at += bytes.length + 1;
    if (!isBlank(bytes)) yield { number: lineNumberAt(chunk, index), bytes: withoutBom(bytes) };
  }
}

/** Each line that is not blank, as it arrives. */
export async function* readLines(bytes: AsyncIterable<Buffer>, limit = MAX_LINE_BYTES): AsyncGenerator<Line> {
  for await (const chunk of lineChunks(bytes, 0, limit)) yield* linesOf(chunk);
}
