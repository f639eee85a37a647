import { lineChunks, linesOf } from "../io/lines.js";
import { sampleOf } from "../io/source.js";
import { badEntry, type Entry, textOf } from "./entry.js";

const RETURN = 0x0d;

/** Files from classic Mac OS, and from Excel's "CSV (Macintosh)", end their lines with a lone CR. */
export async function* withNewlines(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const [sample, bytes] = await sampleOf(input);
  const count = (pattern: RegExp): number => sample.match(pattern)?.length ?? 0;
  if (sample.includes("\r\n") || count(/\r/g) <= count(/\n/g)) return yield* bytes;
  for await (const piece of bytes) yield Buffer.from(piece.map((byte) => (byte === RETURN ? 0x0a : byte)));
}

/** Each line that is not blank is one string. */
export async function* lineEntries(bytes: AsyncIterable<Buffer>): AsyncGenerator<Entry[]> {
  for await (const chunk of lineChunks(withNewlines(bytes))) {
    yield Array.from(linesOf(chunk), ({ number, bytes: text, problem }) =>
      problem === undefined
        ? {
            line: number,
            read: () => ({ value: textOf(text.at(-1) === RETURN ? text.subarray(0, -1) : text) }),
          }
        : badEntry(number, problem, "shorten it"),
    );
  }
}
