import { sampleOf } from "./source.js";

const [NEWLINE, RETURN] = Buffer.from("\n\r");

/** Files from classic Mac OS, and from Excel's "CSV (Macintosh)", end their lines with a lone CR. */
export async function* withNewlines(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const [sample, bytes] = await sampleOf(input);
  const count = (pattern: RegExp): number => sample.match(pattern)?.length ?? 0;
  if (sample.includes("\r\n") || count(/\r/g) <= count(/\n/g)) return yield* bytes;
  for await (const piece of bytes) yield Buffer.from(piece.map((byte) => (byte === RETURN ? NEWLINE : byte)));
}
