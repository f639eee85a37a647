import { inSlices, lineChunks, linesOf } from "../../platform/text/lines.js";
import { badEntry, badInput, type Entry, type Picked, requireUtf8, type Selection } from "./entry.js";
import { escapeDoubt, maskEscapes, unescaped } from "./escapes.js";
import { controlDoubt, spaceDoubt } from "./pick.js";

const RETURN = 0x0d;

function unescapedLine(bytes: Buffer): Buffer {
  const masked = maskEscapes(bytes.toString("latin1"));
  // Masking leaves a backslash at the end only if it escapes the line break.
  if (masked.endsWith("\\")) {
    throw badInput(
      "the line ends with a backslash, so its value may go on in the next",
      "read such values as a table, with --input-format tsv --no-header --literal-quotes",
    );
  }
  return Buffer.from(unescaped(masked), "latin1");
}

function readLine(line: Buffer, { trim, backslashEscapes }: Selection): Picked {
  // A CRLF that is written through a text stream on Windows gains a second CR.
  const bytes = line.subarray(0, line.findLastIndex((byte) => byte !== RETURN) + 1);
  const whole = requireUtf8(backslashEscapes ? unescapedLine(bytes) : bytes);
  const text = trim ? whole.trim() : whole;
  // A line of a log or of source code may well hold backslashes, so only a database's NULL is doubted.
  const unread = backslashEscapes
    ? undefined
    : text === "\\N"
      ? escapeDoubt(text, false)
      : controlDoubt(text);
  return { value: text || null, doubts: [spaceDoubt(text), unread] };
}

/** Each line that is not blank is one string. */
export async function* lineEntries(
  bytes: AsyncIterable<Buffer>,
  selection: Selection,
): AsyncGenerator<Entry[]> {
  for await (const chunk of lineChunks(inSlices(bytes))) {
    yield Array.from(linesOf(chunk), ({ number, bytes: text, problem }) =>
      problem === undefined
        ? { line: number, read: () => readLine(text, selection) }
        : badEntry(number, problem, "shorten it"),
    );
  }
}
