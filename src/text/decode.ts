// From the bytes of a file to UTF-8: gzip is undone, and one decoder converts every other encoding.

import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { StarError } from "../errors.js";
import { errorCode } from "../files/system-error.js";
import { Lookahead, type Source } from "./source.js";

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

export async function unzipped({ name, bytes }: Source): Promise<Lookahead> {
  const input = new Lookahead(bytes);
  const head = await input.peek((start) => start.length >= 3 || start.includes("\n"));
  return head.toString("hex", 0, 3) === "1f8b08" ? new Lookahead(gunzip(name, input)) : input;
}

/** `encoding` is a label of the WHATWG Encoding standard. Unless `fatal`, bytes that it lacks become U+FFFD. */
export async function* transcode(
  name: string,
  bytes: AsyncIterable<Buffer>,
  encoding: string,
  fatal: boolean,
): AsyncGenerator<Buffer> {
  // Node's own tables for the older encodings differ from the standard, and give other characters silently.
  const { TextDecoder } = await import("@exodus/bytes/encoding.js");
  const decoder = new TextDecoder(encoding, { fatal });
  function convert(piece?: Buffer): Buffer {
    try {
      return Buffer.from(decoder.decode(piece, { stream: piece !== undefined }));
    } catch (error) {
      if (!(error instanceof TypeError)) throw error;
      const message = `${name} is not valid ${decoder.encoding}`;
      throw new StarError("BAD_INPUT", message, "name its encoding with --encoding");
    }
  }
  for await (const piece of bytes) yield convert(piece);
  yield convert();
}

// Other formats are never read. A signature only lets the error say what the file is.

interface Foreign {
  readonly what: string;
  readonly hint: string;
  /** Matches the first SIGNATURE_BYTES, in hex. */
  readonly start: RegExp;
  /** Matches the last bytes, in hex, of a format that can hold text as it is. */
  readonly end?: RegExp;
}

/** A tar header is the longest signature. */
export const SIGNATURE_BYTES = 512;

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

/** A named encoding outranks every signature but that of UTF-32, which is a byte order mark. */
export function foreignFormat(head: Buffer, encoding: string | undefined): Foreign | undefined {
  const signature = head.toString("hex", 0, SIGNATURE_BYTES);
  return (encoding ? [UTF_32] : FOREIGN).find(({ start }) => start.test(signature));
}

export function foreignError(name: string, { what, hint }: Foreign): StarError {
  return new StarError("BAD_INPUT", `${name} is ${what}`, hint);
}

/** A stranger's first line can start like any format, but no line can end the file like one. */
export async function* refusedAtEnd(
  name: string,
  bytes: AsyncIterable<Buffer>,
  format: Foreign,
): AsyncGenerator<Buffer> {
  let tail = Buffer.alloc(0);
  for await (const piece of bytes) {
    tail = Buffer.concat([tail, piece.subarray(-SIGNATURE_BYTES)]).subarray(-SIGNATURE_BYTES);
    yield piece;
  }
  if (format.end?.test(tail.toString("hex"))) throw foreignError(name, format);
}
