// CSV and TSV. The parser sees binary strings, so that text which is not UTF-8 fails its own row alone.

import { CsvError, Parser } from "csv-parse";
import { StarError } from "../../errors.js";
import {
  asBuffer,
  type LineChunk,
  lineChunks,
  MAX_LINE_BYTES,
  SLICE_BYTES,
} from "../../platform/text/lines.js";
import { type Doubt, type OnDoubt, SAMPLE_BYTES } from "../../platform/text/source.js";
import { FIELDS_LINE, fieldNames, findHeader } from "./csv-header.js";
import { Joins } from "./csv-joins.js";
import { csvOptions, type Header, isEmpty, type RowReader, rowReader } from "./csv-row.js";
import { badEntry, badInput, type Entry, type Picked, type Selection } from "./entry.js";
import { MASKED_NEWLINE, maskEscapes, unescaped } from "./escapes.js";

const BOM_LINE = /^\xef\xbb\xbf(.*)/gm;
const DIRECTIVE = /^#[\w-]+:/;
const LINE_BREAK = new RegExp(`[\n${MASKED_NEWLINE}]`);

const ESCAPES_HINT = "; if backslashes in this file are escapes, give --backslash-escapes";

const QUOTED_ROWS: Doubt = {
  what: "a quoted cell spans lines that each look like a row",
  advice: "they count as one row, unless --literal-quotes takes the quotes as text",
};

/** What the parser gives with `raw`, which its types leave out. */
interface Row {
  readonly record: readonly string[];
  readonly raw: string;
}

/** Keeps its rows in a list. The parser's own `on_record` would double the time that it takes. */
class RowParser extends Parser {
  readonly rows: Row[] = [];

  override push(row: Row | null): boolean {
    if (row) this.rows.push(row);
    return true;
  }
}

/** A stray quote would join the rows up to the next quote into one cell, which the lenient parser allows. */
const joinsRows = (cell: string, raw: string): boolean =>
  cell.includes("\n") && !raw.includes(`"${cell.replaceAll('"', '""')}"`);

/** Two stray quotes can make a well-formed cell. A doubled quote, or a comma as in prose, speaks against that. */
function mayHoldRows({ record: cells, raw }: Row, { delimiter, spaced }: Header): boolean {
  if (!cells.some((cell) => cell.includes("\n")) || raw.includes('""')) return false;
  const text = delimiter === "," && !spaced ? raw.replaceAll(", ", "") : raw;
  return text.split("\n").every((line) => isEmpty(line) || line.split(delimiter).length === cells.length);
}

function readRow(reader: RowReader, cells: readonly string[], mayBeEscaped: boolean): Picked {
  try {
    return reader.read(cells);
  } catch (error) {
    throw mayBeEscaped && error instanceof StarError
      ? badInput(error.message, error.hint + ESCAPES_HINT)
      : error;
  }
}

/** Takes a table's text piece by piece, and at its end no text. */
type Table = (text?: string) => AsyncGenerator<Entry[]>;

function openTable(file: string, header: Header, flags: Selection, onDoubt: OnDoubt): Table {
  const headed = flags.header !== false;
  const lone = !headed && header.names.length === 1;
  const selection = lone ? { ...flags, measurement: flags.measurement ?? header.names } : flags;
  const { backslashEscapes } = selection;
  let reader = rowReader(file, header, selection);
  // Only a header that is a row like the others may come again.
  const joins = headed && !header.directive ? new Joins(file, header, reader.picked, onDoubt) : undefined;
  let nextLine = header.line;
  const parser = new RowParser({
    ...csvOptions(header.delimiter, selection, header.spaced),
    // On its way through the parser, a byte above 127 takes two.
    max_record_size: 2 * MAX_LINE_BYTES,
    raw: true,
  }).on("error", () => {});

  const openQuote = (): StarError =>
    badInput(
      `${file} line ${nextLine}: a quote that opens here is not closed properly`,
      `close it, and write a quote inside a cell as ""; if quotes in this file are plain text, give --literal-quotes${backslashEscapes ? "" : ', and if it has \\", --backslash-escapes'}`,
    );

  function entriesOf(row: Row): Entry[] {
    const { record, raw } = row;
    const spansLines = raw.search(LINE_BREAK) < raw.length - 1;
    if (spansLines && record.some((cell) => joinsRows(cell, raw))) throw openQuote();
    const line = nextLine;
    nextLine += spansLines ? record.join("").split(LINE_BREAK).length : 1;
    if (record.every(isEmpty)) {
      joins?.blank();
      return [];
    }
    if (header.directive && DIRECTIVE.test(raw)) {
      // A server that restarts writes its directives again, perhaps with other fields.
      const names = FIELDS_LINE.test(raw) && fieldNames(raw, header.delimiter);
      if (names) reader = rowReader(file, { ...header, line, names }, selection);
      return [];
    }
    if (joins && line === header.line) return [];
    const cells = backslashEscapes ? record.map(unescaped) : record;
    const current = reader;
    const entry = { line, read: () => readRow(current, cells, !backslashEscapes && raw.includes("\\")) };
    const entries = joins?.take(entry, cells, raw) ?? [entry];
    if (spansLines && entries.includes(entry) && mayHoldRows(row, header)) onDoubt(QUOTED_ROWS, line);
    return entries;
  }

  return async function* (text) {
    const error = await new Promise((resolve) =>
      text === undefined
        ? parser.end((failure?: unknown) => resolve(failure))
        : parser.write(text, "utf8", resolve),
    );
    const entries: Entry[] = [];
    try {
      for (const row of parser.rows.splice(0)) entries.push(...entriesOf(row));
    } finally {
      // No row after a fault here can be trusted, so --skip-invalid cannot go on. The rows before it are read.
      yield text === undefined && joins ? entries.concat(joins.held) : entries;
    }
    // The parser's own message would quote the row.
    if (error) throw error instanceof CsvError ? openQuote() : error;
  };
}

/** A CRLF that is written through a text stream on Windows gains a second CR. */
const chunkText = ({ bytes }: LineChunk): string =>
  asBuffer(bytes)
    .toString("latin1")
    .replace(/(?<!\r)\r+\n/g, "\n");

export async function* csvEntries(
  file: string,
  bytes: AsyncIterable<Buffer>,
  selection: Selection,
  onDoubt: OnDoubt,
): AsyncGenerator<Entry[]> {
  let table: Table | undefined;
  let headerText: string | undefined;
  for await (const chunk of lineChunks(bytes, SAMPLE_BYTES)) {
    if (chunk.problem !== undefined) {
      if (table === undefined)
        throw badInput(`${file} line ${chunk.firstLine}: ${chunk.problem}`, "check that the file is CSV");
      yield* table("\n");
      yield [badEntry(chunk.firstLine, chunk.problem, "shorten it")];
      continue;
    }
    let text = selection.backslashEscapes ? maskEscapes(chunkText(chunk)) : chunkText(chunk);
    if (table === undefined) {
      text = text.replace(/^\xef\xbb\xbf/, "");
      if (text.trim() === "") continue;
      const header = chunk.firstLine === 1 ? findHeader(file, text, selection) : undefined;
      if (header === undefined)
        throw badInput(`${file} has no header row near its start`, "remove the lines above the header");
      const lines = text.split("\n").slice(header.line - 1);
      [table, text] = [openTable(file, header, selection, onDoubt), lines.join("\n")];
      if (header.doubt) onDoubt(header.doubt, header.line + 1);
      if (selection.header !== false && !header.directive) headerText = lines[0];
    }
    // A byte order mark shows where another file starts, and its header with it.
    text = text.replace(BOM_LINE, (_, rest: string) => (rest === headerText ? "" : rest));
    for (let at = 0; at < text.length; at += SLICE_BYTES) yield* table(text.slice(at, at + SLICE_BYTES));
  }
  if (table !== undefined) yield* table();
}
