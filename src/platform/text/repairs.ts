// Every guess about a messy file: its encoding, its line ends, its holes, and the layout of its JSON.
// They stand between `decode.ts` and the readers in `lines.ts` and `json-values.ts`, which work without them.

import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { transcode, unzipped } from "./decode.js";
import { foreignError, refusedAtEnd, SIGNATURE_BYTES } from "./foreign.js";
import { jsonValueChunks, RECORD_SEPARATOR } from "./json-values.js";
import { countLines, type LineChunk, lineChunks, MAX_LINE_BYTES } from "./lines.js";
import { type Doubt, Lookahead, type OnDoubt, SAMPLE_BYTES, type Source } from "./source.js";

const [NEWLINE, RETURN] = Buffer.from("\n\r");

interface Reading {
  readonly content: "json" | "table" | "lines";
  /** Only a byte order mark outranks it. */
  readonly encoding?: string | undefined;
  /** The first line must not decide how the others are read, and undecodable text is only a bad line. */
  readonly fromStrangers?: boolean;
  readonly onDoubt?: OnDoubt;
}

// The encoding.

// One whole line is enough to judge by, since the writer of a request waits for its answer. A line with a
// zero byte may be UTF-16, which takes four bytes to tell.
const hasSignature = (head: Buffer): boolean =>
  head.length >= SIGNATURE_BYTES || (head.includes("\n") && (head.length >= 4 || !head.includes(0)));

/** A zero in every other byte means UTF-16 even without a mark, since no input here starts with U+0000. */
function guessUtf16(head: Buffer): string | undefined {
  const start = head.toString("hex", 0, 4);
  if (/^(?!00)..00(?!00)..00/.test(start)) return "utf-16le";
  return /^00(?!00)..00(?!00)../.test(start) ? "utf-16be" : undefined;
}

/** It looks far enough to see past a first line of any length that is allowed. */
const hasUtf8Json = async (input: Lookahead): Promise<boolean> =>
  (await input.peek(({ length }) => length >= MAX_LINE_BYTES + SAMPLE_BYTES)).includes('":"');

/** A source as UTF-8. Bytes that claim to be so pass unchecked, so that a reader can name the line that is not. */
export async function textOf(source: Source, reading: Partial<Reading> = {}): Promise<Lookahead> {
  const { name } = source;
  const input = await unzipped(source);
  const head = await input.peek(hasSignature);
  const foreign = await foreignError(name, head, reading.encoding);
  const encoding = getBOMEncoding(head) ?? reading.encoding ?? guessUtf16(head) ?? "utf-8";
  if (encoding === "utf-8" && !foreign) return input;
  if (reading.fromStrangers && (await hasUtf8Json(input)))
    return foreign ? new Lookahead(refusedAtEnd(input, foreign)) : input;
  if (foreign) throw foreign;
  return new Lookahead(transcode(name, input, encoding, !reading.fromStrangers));
}

// Line ends.

const MIXED_ENDS: Doubt = {
  what: "a line ends with LF, and those before it with CR",
  advice: "both count as line ends; if CR is none, remove it with tr -d '\\r'",
};

/** Files from classic Mac OS, and from Excel's "CSV (Macintosh)", end their lines with a lone CR. */
function endsLinesWithReturn(sample: string, { content }: Reading): boolean {
  const count = (pattern: RegExp): number => sample.match(pattern)?.length ?? 0;
  if (sample.includes("\r\n") || count(/\r/g) <= count(/\n/g)) return false;
  // Progress bars and pasted text put CR inside a value. JSON escapes it there.
  if (content === "table") return !/^[^\r]*\n/.test(sample.replace(/"[^"]*"/g, ""));
  return content === "json" || !/\n[^\n]/.test(sample);
}

async function* withNewlines(
  bytes: AsyncIterable<Buffer>,
  { content, onDoubt }: Reading,
): AsyncGenerator<Buffer> {
  let line = 1;
  let watching = content === "lines";
  for await (const piece of bytes) {
    const converted = Buffer.from(piece.map((byte) => (byte === RETURN ? NEWLINE : byte)));
    if (watching) {
      const newline = piece.indexOf(NEWLINE);
      watching = newline < 0;
      line += countLines(watching ? converted : converted.subarray(0, newline));
      if (!watching) onDoubt?.(MIXED_ENDS, line);
    }
    yield converted;
  }
}

// Holes.

const HOLE: Doubt = {
  what: "the line starts with zero bytes, as after a crash or in a log that was truncated while open",
  advice: "they are skipped, so check that no record was lost there",
};

/** A cell may start with a few zero bytes of its own. */
const SHORTEST_HOLE_IN_TABLE = 8;

/**
 * A log that is truncated under its writer, or cut by a crash, has a hole: a run of zero bytes, of any
 * length, where a line should start. The line behind it is intact. A run below `shortest` is text.
 * Without `onHole` to tell, a line that is all hole keeps one zero, and so is counted as a bad line.
 */
export async function* withoutHoles(
  bytes: AsyncIterable<Buffer>,
  { shortest = 1, onHole }: { shortest?: number; onHole?: ((line: number) => void) | undefined } = {},
): AsyncGenerator<Buffer> {
  let line = 1;
  let previous = NEWLINE;
  let zeros = 0;

  /** What stays of the run that ends before `next`. */
  function endRun(next: number): Buffer {
    const length = zeros;
    zeros = 0;
    if (length < shortest) return Buffer.alloc(length);
    onHole?.(line);
    return Buffer.alloc(onHole === undefined && (next === NEWLINE || next === RETURN) ? 1 : 0);
  }

  for await (const piece of bytes) {
    const kept: Buffer[] = [];
    for (let at = 0; at < piece.length; ) {
      for (; previous === NEWLINE && piece[at] === 0; at++) zeros++;
      if (at === piece.length) break;
      if (zeros > 0) kept.push(endRun(piece[at]));
      // Looking for the zero first costs next to nothing in a file that has none.
      const zero = piece.indexOf(0, at);
      const hole = zero < 0 ? -1 : piece.indexOf("\n\0", Math.max(at, zero - 1));
      const text = piece.subarray(at, hole < 0 ? piece.length : hole + 1);
      if (onHole) line += countLines(text);
      kept.push(text);
      at += text.length;
      previous = piece[at - 1];
    }
    if (kept.length > 0) yield kept.length === 1 ? kept[0] : Buffer.concat(kept);
  }
  if (zeros > 0) yield endRun(NEWLINE);
}

/** `textOf`, with LF at the end of each line and no hole at its start. It waits for a sample, as `textOf` does not. */
export async function repairedText(source: Source, reading: Reading): Promise<Lookahead> {
  const { content, onDoubt } = reading;
  const text = await textOf(source, reading);
  const lines = endsLinesWithReturn(await text.sample(), reading) ? withNewlines(text, reading) : text;
  const shortest = content === "table" ? SHORTEST_HOLE_IN_TABLE : 1;
  return new Lookahead(withoutHoles(lines, { shortest, onHole: onDoubt && ((line) => onDoubt(HOLE, line)) }));
}

// The layout of JSON.

/** Is an empty array, or starts as an array of objects or as a pretty-printed object. */
const DOCUMENT = /^(\xef\xbb\xbf)?\s*(\[\s*\]\s*$|(\[\s*\]\s*)*\[\s*\{\s*"|\{[ \t\r]*\n\s*")/;
/** One object after another on lines of their own, which no array and no pretty-printer produces. */
const NDJSON = /[^[,\s]\s*\n\{"/;

function isDocument(sample: string): boolean {
  const text = sample.replaceAll(RECORD_SEPARATOR, "");
  return DOCUMENT.test(text) && !NDJSON.test(text);
}

/**
 * Reads strangers' JSON objects as lines. A file that is pretty-printed or one array from its start is
 * accepted. In any other file lines stand alone, so a bad one cannot swallow the next.
 */
export async function* jsonLineChunks(source: Source, minBytes: number): AsyncGenerator<LineChunk> {
  if (source.layout === "lines") return yield* lineChunks(withoutHoles(source.bytes), minBytes);
  const text = await repairedText(source, { content: "json", fromStrangers: true });
  const glued = source.layout === "glued";
  yield* glued || isDocument(await text.sample()) ? jsonValueChunks(text, glued) : lineChunks(text, minBytes);
}
