// Other formats are never read. Once bytes have failed as text, a library says what they are.

import { isUtf8 } from "node:buffer";
import { StarError } from "../../errors.js";

/** A tar header is the longest signature. */
export const SIGNATURE_BYTES = 512;

const UNPACK = "unpack it or save it as UTF-8 text; gzip is read as it is";
const EXPORT = "export its records as CSV or NDJSON";

/** By the library's name. It knows many more, but takes text for some of them: `BMI,age` for a bitmap. */
const FORMATS: Record<string, readonly [what: string, hint: string]> = {
  tar: ["a tar archive", "unpack it with tar -xf, and name the files"],
  parquet: [
    "a Parquet file",
    `convert it, as with duckdb -c "COPY (FROM 'in.parquet') TO 'out.ndjson' (FORMAT json)"`,
  ],
  arrow: ["an Arrow or Feather file", EXPORT],
  avro: ["an Avro file", EXPORT],
  sqlite: ["an SQLite database", EXPORT],
  zip: ["a zip archive or an Excel workbook", UNPACK],
  cfb: ["an Excel workbook", UNPACK],
  "7z": ["a 7z archive", UNPACK],
  gz: ["compressed twice with gzip", "undo one layer with gzip -d"],
  zst: ["compressed with zstd", UNPACK],
  xz: ["compressed with xz", UNPACK],
  bz2: ["compressed with bzip2", UNPACK],
  lz4: ["compressed with LZ4", UNPACK],
};

const isText = (bytes: Buffer): boolean => isUtf8(bytes) && !/[^\P{Cc}\t\n\r]/u.test(bytes.toString());

/** The error for a file that starts with `head`, if it is foreign. Only a byte order mark outranks a named encoding. */
export async function foreignError(
  name: string,
  head: Buffer,
  encoding: string | undefined,
): Promise<StarError | undefined> {
  const start = head.subarray(0, SIGNATURE_BYTES);
  if (["fffe0000", "0000feff"].includes(start.toString("hex", 0, 4)))
    return new StarError("BAD_INPUT", `${name} is in UTF-32`, UNPACK);
  if (encoding !== undefined || isText(start)) return undefined;

  const { fileTypeFromBuffer } = await import("file-type");
  const found = await fileTypeFromBuffer(start).catch(() => undefined);
  // The library looks inside, and names a zip or a gzip after what it holds.
  const kind = found && start.toString("latin1", 0, 2) === "PK" ? "zip" : found?.ext.replace("tar.", "");
  const format = FORMATS[kind ?? ""];
  return format && new StarError("BAD_INPUT", `${name} is ${format[0]}`, format[1]);
}

/**
 * A stranger's first line can start like any format, but no line can end the file like one: the formats that
 * hold text as it is have zero bytes behind their last newline.
 */
export async function* refusedAtEnd(bytes: AsyncIterable<Buffer>, error: StarError): AsyncGenerator<Buffer> {
  let endsWithZeros = false;
  for await (const piece of bytes) {
    const newline = piece.lastIndexOf("\n");
    endsWithZeros = piece.includes(0, newline + 1) || (newline < 0 && endsWithZeros);
    yield piece;
  }
  if (endsWithZeros) throw error;
}
