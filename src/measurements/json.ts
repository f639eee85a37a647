import { endOfValue, type JsonPiece, jsonValues, NOT_JSON } from "../io/json-values.js";
import { MAX_LINE_BYTES, withoutBom } from "../io/lines.js";
import { peek } from "../io/source.js";
import { isObject, type JsonObject, parseExactJson } from "../protocol/json.js";
import { badInput, type Entry, type Picked, type Selection, textOf } from "./entry.js";
import { pick } from "./pick.js";

const FORMAT_HINT =
  "mend the line; if the file is not JSON, say what it is with --input-format csv, tsv or lines";

/** An exact name first; else `a.b` reaches inside objects and arrays. */
function member(record: unknown, name: string): unknown {
  const has = (key: string): boolean =>
    Object.hasOwn(record as object, key) && !(Array.isArray(record) && key === "length");
  if (typeof record !== "object" || record === null) return undefined;
  if (has(name)) return (record as JsonObject)[name];
  for (let dot = name.indexOf("."); dot >= 0; dot = name.indexOf(".", dot + 1)) {
    const outer = name.slice(0, dot);
    const found = has(outer) ? member((record as JsonObject)[outer], name.slice(dot + 1)) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

function readPiece({ bytes, problem }: JsonPiece, selection: Selection): Picked {
  if (problem !== undefined)
    throw badInput(problem, problem.startsWith(NOT_JSON) ? FORMAT_HINT : "mend the record");
  const record = parseExactJson(textOf(bytes));
  if (record === undefined) throw badInput(NOT_JSON, FORMAT_HINT);
  if (!isObject(record) && selection.measurement === undefined) return { value: record };
  const names = (): string[] => (isObject(record) ? Object.keys(record) : []);
  return pick({ get: (name) => member(record, name), names }, selection);
}

/** The first two characters that are not blank, as far as they have come. */
function opening(head: Buffer): string {
  return /^\s*(\S?)\s*(\S?)/.exec(withoutBom(head).toString("latin1"))?.slice(1).join("") ?? "";
}

/** Whether the input's top-level array is its list of records, not a measurement. */
async function isList(
  name: string,
  input: AsyncIterable<Buffer>,
  { inputFormat }: Selection,
): Promise<[boolean, AsyncIterable<Buffer>]> {
  if (inputFormat === "ndjson") return [false, input];
  const [start, rest] = await peek(
    input,
    (head) => head.length > MAX_LINE_BYTES || (head.length > 3 && opening(head).length > 1),
  );
  if (opening(start) === "[{" && inputFormat === undefined) {
    throw badInput(
      `${name} starts with an array of objects, which could be a list of records or one measurement`,
      "say which, with --input-format json or --input-format ndjson",
    );
  }
  if (inputFormat === undefined || !opening(start).startsWith("[")) return [false, rest];
  if (opening(start) === "[{") return [true, rest];
  // An array of other values is the list only if it stands alone, as one too long for a record must.
  const [head, all] = await peek(rest, ({ length }) => length > MAX_LINE_BYTES);
  const end = endOfValue(head, head.indexOf("["), head.length);
  return [end < 0 || opening(head.subarray(end)) === "", all];
}

export async function* jsonEntries(
  name: string,
  input: AsyncIterable<Buffer>,
  selection: Selection,
): AsyncGenerator<Entry[]> {
  const [lists, bytes] = await isList(name, input, selection);
  for await (const pieces of jsonValues(bytes, lists)) {
    const lost = pieces.findIndex(({ listed }) => listed);
    const usable = lost < 0 ? pieces : pieces.slice(0, lost);
    yield usable.map((piece) => ({ line: piece.number, read: () => readPiece(piece, selection) }));
    // Nobody can tell where the array's next item starts, so this is beyond --skip-invalid.
    if (lost >= 0)
      throw badInput(
        `${name} line ${pieces[lost].number}: ${pieces[lost].problem}`,
        "mend the array, or export it again",
      );
  }
}
