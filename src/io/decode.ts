// From the bytes of a file as it was saved to UTF-8: gzip is undone, and other encodings are converted.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { StarError } from "../errors.js";
import { MAX_LINE_BYTES } from "./lines.js";
import { peek, SAMPLE_BYTES, type Source } from "./source.js";
import { errorCode } from "./system-error.js";

export interface DecodeOptions {
  /** A label that `TextDecoder` knows. A byte order mark outranks it. */
  readonly encoding?: string | undefined;
  /**
   * For input from strangers, whose first line must not decide how the others are read: ASCII text that
   * proves the input to be UTF-8. It also turns undecodable text into a bad line rather than an error.
   */
  readonly proofOfUtf8?: string;
}

/** Formats that are recognised only to be named. */
const UNREADABLE: Record<string, RegExp> = {
  "a zip archive or an Excel workbook": /^504b0304/,
  "an Excel workbook": /^d0cf11e0/,
  "compressed with zstd": /^28b52ffd/,
  "compressed with xz": /^fd377a58/,
  "compressed with bzip2": /^425a683.3141/,
  "in UTF-32": /^(fffe0000|0000feff)/,
};

// A whole line is enough too: a request must be answered before the next one is written. A zero byte
// may be the start of UTF-16, which takes four bytes to tell.
const hasSignature = (head: Buffer): boolean =>
  head.length >= 6 || (head.includes("\n") && (head.length >= 4 || !head.includes(0)));

async function* gunzip(name: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let offered = 0;
  let contentEnd = 0;
  async function* counted(): AsyncGenerator<Buffer> {
    for await (const piece of bytes) {
      const last = piece.findLastIndex((byte) => byte !== 0);
      if (last >= 0) contentEnd = offered + last + 1;
      offered += piece.length;
      yield piece;
    }
  }
  const damaged = (how: string): StarError =>
    new StarError(
      "IO",
      `cannot read ${name} to its end: the gzip data is ${how}`,
      "fetch or compress it again",
    );
  const inflater = createGunzip({ chunkSize: 1 << 18 });
  try {
    yield* pipeline(Readable.from(counted(), { highWaterMark: 1 }), inflater, () => {});
  } catch (error) {
    if (!errorCode(error)?.startsWith("Z_")) throw error;
    throw damaged(errorCode(error) === "Z_BUF_ERROR" ? "cut short" : "damaged");
  }
  // Node takes a zero byte after a member for padding, and silently drops all that follows.
  if (inflater.bytesWritten < contentEnd) throw damaged("followed by other data");
}

/** A zero in every other byte means UTF-16 even without a mark, since no input here starts with U+0000. */
function detectUtf16(signature: string): string | undefined {
  if (/^(fffe|(?!00)..00(?!00)..00)/.test(signature)) return "utf-16le";
  return /^(feff|00(?!00)..00(?!00)..)/.test(signature) ? "utf-16be" : undefined;
}

async function* transcode(
  name: string,
  bytes: AsyncIterable<Buffer>,
  decoder: TextDecoder,
): AsyncGenerator<Buffer> {
  try {
    // Without `stream`, Node 20 reads windows-1252 as Latin-1, which has no euro sign or curly quotes.
    for await (const piece of bytes) yield Buffer.from(decoder.decode(piece, { stream: true }));
    yield Buffer.from(decoder.decode());
  } catch (error) {
    if (errorCode(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    throw new StarError(
      "BAD_INPUT",
      `${name} is not valid ${decoder.encoding}`,
      "name its encoding with --encoding",
    );
  }
}

/** Bytes that claim to be UTF-8 pass unchecked, so that a reader can name the line that is not. */
export async function* decode({ name, bytes }: Source, options: DecodeOptions = {}): AsyncGenerator<Buffer> {
  let [head, all] = await peek(bytes, hasSignature);
  if (head.toString("hex", 0, 3) === "1f8b08") [head, all] = await peek(gunzip(name, all), hasSignature);

  const signature = head.toString("hex", 0, 6);
  const unreadable = Object.keys(UNREADABLE).find((what) => UNREADABLE[what].test(signature));
  const encoding = signature.startsWith("efbbbf") ? undefined : (detectUtf16(signature) ?? options.encoding);
  const { proofOfUtf8 } = options;
  if (proofOfUtf8 !== undefined && (unreadable ?? encoding) !== undefined) {
    // Far enough to see past a first line of any length that is allowed.
    [head, all] = await peek(all, ({ length }) => length >= MAX_LINE_BYTES + SAMPLE_BYTES);
    if (head.includes(proofOfUtf8)) return yield* all;
  }
  if (unreadable !== undefined) {
    throw new StarError(
      "BAD_INPUT",
      `${name} is ${unreadable}`,
      "unpack it or save it as UTF-8 text; gzip is read as it is",
    );
  }
  const decoder = new TextDecoder(encoding, { fatal: proofOfUtf8 === undefined });
  yield* decoder.encoding === "utf-8" ? all : transcode(name, all, decoder);
}
