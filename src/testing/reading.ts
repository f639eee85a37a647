// Reads measurements as the commands do, without starting a process.

import { gzipSync } from "node:zlib";
import { type ReadNotes, type ReadOptions, readMeasurements } from "../formats/measurements/read.js";

export async function* inPieces(content: string | Uint8Array, sizes = [65_536]): AsyncGenerator<Buffer> {
  const bytes = Buffer.from(content);
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const end = at + sizes[turn % sizes.length];
    yield bytes.subarray(at, end);
    at = end;
  }
}

export interface Reading {
  /** Each record's canonical measurement, and after a space its aux if it has one. */
  readonly records: string[];
  readonly notes: ReadNotes;
}

export async function readAs(
  name: string,
  content: string | Uint8Array,
  options: ReadOptions = {},
  sizes?: number[],
): Promise<Reading> {
  const notes = { count: 0, withAux: 0 };
  const records: string[] = [];
  for await (const batch of readMeasurements([{ name, bytes: inPieces(content, sizes) }], options, notes)) {
    for (const { parts, aux } of batch) records.push(aux === undefined ? parts[0] : `${parts[0]} ${aux}`);
  }
  return { records, notes };
}

const utf16le = (text: string): Buffer => Buffer.from(text, "utf16le");
const crlf = (text: string): string => text.replaceAll("\n", "\r\n");

/** Ways to save any text file that must not change what it says. */
export const SAVED_AS: Record<string, (text: string) => string | Buffer> = {
  "it is": (text) => text,
  "UTF-8 with a byte order mark": (text) => `\uFEFF${text}`,
  CRLF: crlf,
  "CR CR LF": (text) => text.replaceAll("\n", "\r\r\n"),
  "lone CR": (text) => text.replaceAll("\n", "\r"),
  "no final newline": (text) => text.trimEnd(),
  "blank lines": (text) => `\n \n${text.replaceAll("\n", "\n\n")}\t\n`,
  "UTF-16 from PowerShell": (text) => utf16le(`\uFEFF${crlf(text)}`),
  "UTF-16 without a mark": utf16le,
  "big-endian UTF-16": (text) => utf16le(`\uFEFF${text}`).swap16(),
  gzip: (text) => gzipSync(text),
  "gzip in two members": (text) =>
    Buffer.concat(
      [Buffer.from(text).subarray(0, 9), Buffer.from(text).subarray(9)].map((part) => gzipSync(part)),
    ),
  "gzip padded with zeros": (text) => Buffer.concat([gzipSync(text), Buffer.alloc(512)]),
  "UTF-16 in gzip": (text) => gzipSync(utf16le(`\uFEFF${text}`)),
};
