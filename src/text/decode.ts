// From the bytes of a file as it was saved to UTF-8: gzip is undone, and other encodings are converted.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { StarError } from "../errors.js";
import { errorCode } from "../files/system-error.js";
import { MAX_LINE_BYTES } from "./lines.js";
import { peek, SAMPLE_BYTES, type Source } from "./source.js";

/** A format that is recognised only to be named. */
interface Foreign {
  readonly what: string;
  readonly hint: string;
  /** Matches the first FOREIGN_BYTES, in hex. */
  readonly start: RegExp;
  /** Matches the last bytes, in hex, of a format that can hold text as it is. */
  readonly end?: RegExp;
}

/** A tar header is the longest signature. */
const FOREIGN_BYTES = 512;

const UNPACK = "unpack it or save it as UTF-8 text; gzip is read as it is";
const EXPORT = "export its records as CSV or NDJSON";

const UTF_32: Foreign = { what: "in UTF-32", hint: UNPACK, start: /^(fffe0000|0000feff)/ };

const FOREIGN: readonly Foreign[] = [
  {
    what: "a tar archive",
    hint: "unpack it with tar -xf, and name the files",
    start: /^.{514}7573746172(00|202000)/,
    end: /0{64}$/,
  },
  {
    what: "a Parquet file",
    hint: `convert it, as with duckdb -c "COPY (FROM 'in.parquet') TO 'out.ndjson' (FORMAT json)"`,
    start: /^5041523115/,
    end: /50415231$/,
  },
  { what: "an Arrow or Feather file", hint: EXPORT, start: /^4152524f57310000/, end: /4152524f5731$/ },
  { what: "an Avro file", hint: EXPORT, start: /^4f626a01/ },
  { what: "an SQLite database", hint: EXPORT, start: /^53514c69746520666f726d6174203300/ },
  { what: "a zip archive or an Excel workbook", hint: UNPACK, start: /^504b0304/, end: /504b0506.{36}$/ },
  { what: "an Excel workbook", hint: UNPACK, start: /^d0cf11e0/ },
  { what: "a 7z archive", hint: UNPACK, start: /^377abcaf271c/ },
  { what: "compressed twice with gzip", hint: "undo one layer with gzip -d", start: /^1f8b08/ },
  { what: "compressed with zstd", hint: UNPACK, start: /^28b52ffd/ },
  { what: "compressed with xz", hint: UNPACK, start: /^fd377a58/ },
  { what: "compressed with bzip2", hint: UNPACK, start: /^425a683.314159265359/ },
  { what: "compressed with LZ4", hint: UNPACK, start: /^04224d18/ },
  UTF_32,
];

function foreignError(name: string, { what, hint }: Foreign): StarError {
  return new StarError("BAD_INPUT", `${name} is ${what}`, hint);
}

/** A stranger's first line can start like any format, but no line can end the file like one. */
async function* refusedAtEnd(
  name: string,
  bytes: AsyncIterable<Buffer>,
  format: Foreign,
): AsyncGenerator<Buffer> {
  let tail = Buffer.alloc(0);
  for await (const piece of bytes) {
    tail = Buffer.concat([tail, piece.subarray(-FOREIGN_BYTES)]).subarray(-FOREIGN_BYTES);
    yield piece;
  }
  if (format.end?.test(tail.toString("hex"))) throw foreignError(name, format);
}

export interface DecodeOptions {
  /** A label of the WHATWG Encoding standard. Only a byte order mark outranks it. */
  readonly encoding?: string | undefined;
  /**
   * For input from strangers, whose first line must not decide how the others are read: ASCII text that
   * proves the input to be UTF-8. It also turns undecodable text into a bad line rather than an error.
   */
  readonly proofOfUtf8?: string;
}

// A whole line is enough too: a request must be answered before the next one is written. A zero byte
// may be the start of UTF-16, which takes four bytes to tell.
const hasSignature = (head: Buffer): boolean =>
  head.length >= FOREIGN_BYTES || (head.includes("\n") && (head.length >= 4 || !head.includes(0)));

const isGzip = (head: Buffer): boolean => head.toString("hex", 0, 3) === "1f8b08";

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

const UTF_16_MARKS: Partial<Record<string, string>> = { fffe: "utf-16le", feff: "utf-16be" };

/** A zero in every other byte means UTF-16 even without a mark, since no input here starts with U+0000. */
function guessUtf16(signature: string): string | undefined {
  if (/^(?!00)..00(?!00)..00/.test(signature)) return "utf-16le";
  return /^00(?!00)..00(?!00)../.test(signature) ? "utf-16be" : undefined;
}

/** Node's own tables for the older encodings differ from the standard, and give other characters silently. */
async function decoderFor(encoding: string, fatal: boolean): Promise<TextDecoder> {
  if (encoding.startsWith("utf-")) return new TextDecoder(encoding, { fatal });
  return new (await import("@exodus/bytes/encoding.js")).TextDecoder(encoding, { fatal });
}

async function* transcode(
  name: string,
  bytes: AsyncIterable<Buffer>,
  decoder: TextDecoder,
): AsyncGenerator<Buffer> {
  function convert(piece?: Buffer): Buffer {
    try {
      return Buffer.from(decoder.decode(piece, { stream: piece !== undefined }));
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      throw new StarError(
        "BAD_INPUT",
        `${name} is not valid ${decoder.encoding}`,
        "name its encoding with --encoding",
      );
    }
  }
  for await (const piece of bytes) yield convert(piece);
  yield convert();
}

/** Bytes that claim to be UTF-8 pass unchecked, so that a reader can name the line that is not. */
export async function* decode({ name, bytes }: Source, options: DecodeOptions = {}): AsyncGenerator<Buffer> {
  let [head, all] = await peek(bytes, (start) => isGzip(start) || hasSignature(start));
  if (isGzip(head)) [head, all] = await peek(gunzip(name, all), hasSignature);

  const signature = head.toString("hex", 0, FOREIGN_BYTES);
  // UTF-32 is known by its byte order mark. The other signatures are guesses, which a named encoding outranks.
  const foreign = (options.encoding ? [UTF_32] : FOREIGN).find(({ start }) => start.test(signature));
  const encoding = signature.startsWith("efbbbf")
    ? undefined
    : (UTF_16_MARKS[signature.slice(0, 4)] ?? options.encoding ?? guessUtf16(signature));
  const { proofOfUtf8 } = options;
  if (proofOfUtf8 !== undefined && (foreign ?? encoding) !== undefined) {
    // Far enough to see past a first line of any length that is allowed.
    [head, all] = await peek(all, ({ length }) => length >= MAX_LINE_BYTES + SAMPLE_BYTES);
    if (head.includes(proofOfUtf8)) return yield* foreign ? refusedAtEnd(name, all, foreign) : all;
  }
  if (foreign !== undefined) throw foreignError(name, foreign);
  const decoder = await decoderFor(encoding ?? "utf-8", proofOfUtf8 === undefined);
  yield* decoder.encoding === "utf-8" ? all : transcode(name, all, decoder);
}
