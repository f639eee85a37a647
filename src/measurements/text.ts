import { lineChunks, linesOf } from "../io/lines.js";
import { badEntry, type Entry, type Picked, type Selection, textOf } from "./entry.js";
import { spaceDoubt } from "./values.js";

const RETURN = 0x0d;

function readLine(bytes: Buffer, { trim }: Selection): Picked {
  // A CRLF that is written through a text stream on Windows gains a second CR.
  const text = textOf(bytes.subarray(0, bytes.findLastIndex((byte) => byte !== RETURN) + 1));
  return trim ? { value: text.trim() || null } : { value: text, doubt: spaceDoubt(text) };
}

/** Each line that is not blank is one string. */
export async function* lineEntries(
  bytes: AsyncIterable<Buffer>,
  selection: Selection,
): AsyncGenerator<Entry[]> {
  for await (const chunk of lineChunks(bytes)) {
    yield Array.from(linesOf(chunk), ({ number, bytes: text, problem }) =>
      problem === undefined
        ? { line: number, read: () => readLine(text, selection) }
        : badEntry(number, problem, "shorten it"),
    );
  }
}
