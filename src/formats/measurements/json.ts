import type { StarError } from "../../errors.js";
import {
  endOfValue,
  type JsonPiece,
  jsonValues,
  NOT_JSON,
  RECORD_TOO_LONG,
} from "../../platform/text/json-values.js";
import { MAX_LINE_BYTES, withoutBom } from "../../platform/text/lines.js";
import { type Doubt, type Lookahead, SAMPLE_BYTES } from "../../platform/text/source.js";
import { isObject, type JsonObject, parseExactJson } from "../../protocol/json.js";
import { lookalikeOf, looksLike } from "../../protocol/own-files.js";
import { badInput, type Entry, type Picked, requireUtf8, type Selection } from "./entry.js";
import { NAME_LENGTH, pick, resolveNames, toNumber } from "./pick.js";

const FORMAT_HINT =
  "mend the line; if the file is not JSON, say what it is with --input-format csv, tsv or lines";
const LONG_HINT = `shorten it; if it wraps a list of records, as {"Records":[…]} does, pass the file through jq -c '.Records[]'`;

/** `cat` of several exports, the first of which had no records. */
const EMPTY_LISTS_FIRST = /^(\s*\[\s*\])+\s*(\[\s*\{|$)/;

const LIST_OF_RECORDS: Doubt = {
  what: "the measurement looks like a list of records",
  advice: "it counts as one value; say which it is, with --input-format json or --input-format ndjson",
};

type Slot = readonly [holder: JsonObject, key: string];

/** An exact name first; else `a.b` reaches inside objects and arrays, and inside what `open` makes of a value. */
function slotOf(record: unknown, name: string, open = (value: unknown) => value): Slot | undefined {
  if (typeof record !== "object" || record === null) return undefined;
  const holder = record as JsonObject;
  const has = (key: string): boolean =>
    Object.hasOwn(holder, key) && !(Array.isArray(holder) && key === "length");
  if (has(name)) return [holder, name];
  for (let dot = name.indexOf("."); dot >= 0; dot = name.indexOf(".", dot + 1)) {
    const outer = name.slice(0, dot);
    const found = has(outer) ? slotOf(open(holder[outer]), name.slice(dot + 1), open) : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

/** Docker, and many queues, wrap a program's JSON in a string. */
const unwrapped = (value: unknown): unknown => (typeof value === "string" ? parseExactJson(value) : value);

function member(record: unknown, name: string): unknown {
  const slot = slotOf(record, name) ?? slotOf(record, name, unwrapped);
  return slot?.[0][slot[1]];
}

/** Names what other languages print and JSON lacks, without quoting the text. */
function whyNotJson(text: string): string {
  const outsideStrings = text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"/g, '""');
  if (outsideStrings.includes("'")) return `${NOT_JSON}: strings need double quotes`;
  if (/\b(NaN|Infinity)\b/.test(outsideStrings)) return `${NOT_JSON}: JSON has no NaN or Infinity`;
  return NOT_JSON;
}

/** Applies --number and --trim to the value that was picked as `name`. */
function adjusted(value: unknown, name: string, { number = [], trim }: Selection): unknown {
  if (typeof value === "string") {
    if (number.includes(name) || (number.length > 1 && number.join() === name)) return toNumber(value, name);
    return trim ? value.trim() : value;
  }
  for (const inner of number) {
    const slot = inner.startsWith(`${name}.`) && slotOf(value, inner.slice(name.length + 1));
    if (!slot) continue;
    const [holder, key] = slot;
    if (typeof holder[key] === "string") holder[key] = toNumber(holder[key], inner);
  }
  return value;
}

/** A table's header shows a misspelled name at once. In JSON it takes all the records to tell. */
function unmatchedIn(record: unknown, { number = [], aux = [] }: Selection): string[] {
  const exists = (name: string): boolean => member(record, name) !== undefined;
  const isScalar = (name: string): boolean => {
    const value = member(record, name);
    return value === null || (value !== undefined && typeof value !== "object");
  };
  const lacking = (flag: string, names: readonly string[], matches: typeof exists): string[] =>
    resolveNames(names, exists).flatMap((name) => (matches(name) ? [] : `${flag} ${JSON.stringify(name)}`));
  return [...lacking("--number", number, isScalar), ...lacking("--aux", aux, exists)];
}

/** The names that lead to a list of objects, as in `{"Records":[…]}` or `{"hits":{"hits":[…]}}`. */
function pathToList(value: unknown): string[] | undefined {
  if (Array.isArray(value)) return isObject(value[0]) ? [] : undefined;
  for (const [name, inner] of isObject(value) ? Object.entries(value) : []) {
    const path = name.length <= NAME_LENGTH && pathToList(inner);
    if (path) return [name, ...path];
  }
  return undefined;
}

/** A step of a jq filter that stands in the shell's single quotes. */
const jqStep = (name: string): string =>
  /^[a-z_]\w*$/i.test(name) ? `.${name}` : `.${JSON.stringify(name).replaceAll("'", "\\u0027")}`;

/** Audit logs and API answers wrap their records in one object, where no name reaches them all. */
function unwrappingHint(record: unknown): string | undefined {
  const path = pathToList(record);
  if (!path?.length) return undefined;
  const list = JSON.stringify(path.join("."));
  return `if the records are the list in ${list}, pass the file through jq -c '${path.map(jqStep).join("")}[]', and give --measurement a name within one record`;
}

function wrongKindOf(record: unknown, name: string): StarError | undefined {
  const lacks = `so it has no member ${JSON.stringify(name)}`;
  if (Array.isArray(record)) {
    return badInput(
      `the record is an array of ${record.length}, ${lacks}`,
      isObject(record[0])
        ? "if it is a list of records, give --input-format json, or pass the file through jq -c '.[]'"
        : "leave --measurement out to count the whole array, or pick an item by its position, as in --measurement 0",
    );
  }
  if (record === null) return badInput(`the record is null, ${lacks}`, "give it a value");
  if (!isObject(record))
    return badInput(
      `the record is a plain value, ${lacks}`,
      "leave --measurement out to count the value itself",
    );
  const found = lookalikeOf(record, "measurements");
  // Anyone's record may have one member with a name such as "sealed".
  if (!found || (found.members?.length === 1 && Object.keys(record).length > 1)) return undefined;
  return badInput(
    `not a measurement: ${looksLike(found)}`,
    "give the file that holds the measurements, or pick a member of this one with --measurement",
  );
}

function readText(text: string, selection: Selection, settled: boolean): Picked {
  const record = parseExactJson(text);
  if (record === undefined) throw badInput(whyNotJson(text), FORMAT_HINT);
  if (!isObject(record) && selection.measurement === undefined) {
    const listed = !settled && Array.isArray(record) && member(record[0], "measurement") !== undefined;
    return {
      value: adjusted(record, "measurement", selection),
      doubts: listed ? [LIST_OF_RECORDS] : [],
      unmatched: () => unmatchedIn({ measurement: record }, selection),
    };
  }
  const names = (): string[] => (isObject(record) ? Object.keys(record) : []);
  const get = (name: string): unknown => adjusted(member(record, name), name, selection);
  const { value, aux } = pick(
    {
      get,
      names,
      hintForMissing: () => unwrappingHint(record),
      wrongKind: (name) => wrongKindOf(record, name),
    },
    selection,
  );
  return { value, aux, unmatched: () => unmatchedIn(record, selection) };
}

/** A value is worth sending only if many records have it, so the first short ones are kept, and read only once. */
const KEPT_RECORDS = 1 << 15;
const KEPT_LENGTH = 256;

function pieceReader(selection: Selection, settled: boolean): (piece: JsonPiece) => Picked {
  const kept = new Map<string, Picked>();
  // The room grows with each repeat. To keep records that all differ, as a log's do, would double the time.
  let room = 256;
  return ({ bytes, problem }) => {
    if (problem === RECORD_TOO_LONG) throw badInput(problem, LONG_HINT);
    if (problem !== undefined)
      throw badInput(problem, problem.startsWith(NOT_JSON) ? FORMAT_HINT : "mend the record");
    const text = requireUtf8(bytes);
    const known = kept.get(text);
    if (known) {
      room = Math.min(room + 16, KEPT_RECORDS);
      return known;
    }
    const picked = readText(text, selection, settled);
    if (kept.size < room && text.length <= KEPT_LENGTH) kept.set(text, picked);
    return picked;
  };
}

/** The first two characters that are not blank, as far as they have come. */
function opening(head: Buffer): string {
  return /^\s*(\S?)\s*(\S?)/.exec(withoutBom(head).toString("latin1"))?.slice(1).join("") ?? "";
}

/** Whether the input's top-level array is its list of records, not a measurement. */
async function isList(name: string, text: Lookahead, { inputFormat }: Selection): Promise<boolean> {
  if (inputFormat === "ndjson") return false;
  const start = opening(
    await text.peek((head) => head.length > MAX_LINE_BYTES || (head.length > 3 && opening(head).length > 1)),
  );
  if (start === "[{" && inputFormat === undefined) {
    throw badInput(
      `${name} starts with an array of objects, which could be a list of records or one measurement`,
      "say which, with --input-format json or --input-format ndjson",
    );
  }
  if (inputFormat === undefined || !start.startsWith("[")) return false;
  if (start === "[{") return true;
  // An array of other values is the list only if it stands alone, as one too long for a record must.
  const head = await text.peek(({ length }) => length > MAX_LINE_BYTES);
  if (EMPTY_LISTS_FIRST.test(withoutBom(head).toString("latin1", 0, SAMPLE_BYTES))) return true;
  const end = endOfValue(head, head.indexOf("["), head.length);
  return end < 0 || opening(head.subarray(end)) === "";
}

/** `settled` says that the user, not a file name, has called the input NDJSON. */
export async function* jsonEntries(
  name: string,
  text: Lookahead,
  selection: Selection,
  settled: boolean,
): AsyncGenerator<Entry[]> {
  const lists = await isList(name, text, selection);
  const readPiece = pieceReader(selection, settled);
  for await (const pieces of jsonValues(text, lists)) {
    const lost = pieces.findIndex(({ listed }) => listed);
    const usable = lost < 0 ? pieces : pieces.slice(0, lost);
    yield usable.map((piece) => ({ line: piece.number, read: () => readPiece(piece) }));
    // Nobody can tell where the array's next item starts, so --skip-invalid cannot go on.
    if (lost >= 0)
      throw badInput(
        `${name} line ${pieces[lost].number}: ${pieces[lost].problem}`,
        "mend the array, or export it again",
      );
  }
}
