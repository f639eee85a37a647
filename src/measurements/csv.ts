// CSV and TSV. The parser sees binary strings, so that text which is not UTF-8 fails its own row alone.

import { CsvError, Parser } from "csv-parse";
import type { StarError } from "../errors.js";
import { asBuffer, type LineChunk, lineChunks, MAX_LINE_BYTES } from "../io/lines.js";
import { SAMPLE_BYTES } from "../io/source.js";
import { csvOptions, findHeader, type Header, isEmpty, loosely, SEP_LINE } from "./csv-header.js";
import { type RowReader, rowReader } from "./csv-row.js";
import { badEntry, badInput, type Doubt, type Entry, type Selection } from "./entry.js";

const BOM_LINE = /^\xef\xbb\xbf(.*)/gm;

const HEADER_AGAIN: Doubt = {
  what: "the measurement equals the header",
  advice: "it counts as a value, so if files were joined, name them one by one instead",
};
const ROWS_ABOVE: Doubt = {
  what: "full rows stand above the header",
  advice: "they are skipped as a title, so check the names given to --measurement",
};

const nameOf = (cell: string): string => loosely(Buffer.from(cell, "latin1").toString());

/** A stray quote would join the rows up to the next quote into one cell, which the lenient parser allows. */
const joinsRows = (cell: string, raw: string): boolean =>
  cell.includes("\n") && !raw.includes(`"${cell.replaceAll('"', '""')}"`);

/** Feeds the parser chunk by chunk, and turns its rows into entries. */
class Table {
  private readonly parser: Parser;
  private readonly entries: Entry[] = [];
  private readonly readRow: RowReader;
  private readonly names: readonly string[];
  /** Where the next row starts. */
  private line: number;
  private doubt: Doubt | undefined;
  /** A fault after which no row can be trusted, so it is beyond --skip-invalid. */
  private failure: StarError | undefined;

  constructor(
    private readonly file: string,
    private readonly header: Header,
    selection: Selection,
  ) {
    this.readRow = rowReader(file, header, selection);
    this.names = header.names.map(loosely);
    this.line = header.line;
    this.doubt = header.rowsAbove ? ROWS_ABOVE : undefined;
    this.parser = new Parser({
      ...csvOptions(header.delimiter, header.spaced, selection),
      // On its way through the parser, a byte above 127 takes two.
      max_record_size: 2 * MAX_LINE_BYTES,
      raw: true,
      // The parser's types leave out the shape that `raw` gives a record.
      on_record: (row: unknown) => this.take(row as { record: string[]; raw: string }),
    }).on("error", () => {});
  }

  /** Without `text`, the input has ended. */
  async *feed(text?: string): AsyncGenerator<Entry[]> {
    const error = await new Promise((resolve) =>
      text === undefined
        ? this.parser.end((failure?: unknown) => resolve(failure))
        : this.parser.write(text, "utf8", resolve),
    );
    yield this.entries.splice(0);
    if (this.failure) throw this.failure;
    // The parser's own message would quote the row.
    if (error) throw error instanceof CsvError ? this.openQuote() : error;
  }

  private openQuote(): StarError {
    return badInput(
      `${this.file} line ${this.line}: a quote that opens here is not closed properly`,
      'close it, and write a quote inside a cell as ""; if quotes in this file are plain text, give --literal-quotes',
    );
  }

  private take({ record: cells, raw }: { record: string[]; raw: string }): null {
    if (cells.some((cell) => joinsRows(cell, raw))) this.failure ??= this.openQuote();
    if (this.failure) return null;
    const { line } = this;
    this.line += cells.join("").split("\n").length;
    if (line === this.header.line || cells.every(isEmpty) || SEP_LINE.test(raw.trimEnd())) return null;

    const isHeader = this.isHeaderAgain(cells);
    // `cat` repeats the header. In a single column, though, it cannot be told from a value.
    if (!isHeader || cells.length === 1) {
      const doubt = this.doubt ?? (isHeader ? HEADER_AGAIN : undefined);
      this.doubt = undefined;
      this.entries.push({
        line,
        read: () => (doubt ? { ...this.readRow(cells), doubt } : this.readRow(cells)),
      });
    } else if (cells.some((cell, i) => nameOf(cell) !== this.names[i])) {
      this.failure = badInput(
        `${this.file} line ${line}: the header comes again, with its columns in another order`,
        "name the files one by one instead of joining them",
      );
    }
    return null;
  }

  private isHeaderAgain(cells: readonly string[]): boolean {
    const { names } = this;
    if (cells.length !== names.length || !cells.every((cell) => names.includes(nameOf(cell)))) return false;
    const given = cells.map(nameOf).sort();
    return names.toSorted().every((name, i) => name === given[i]);
  }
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
): AsyncGenerator<Entry[]> {
  let table: Table | undefined;
  let headerText = "";
  for await (const chunk of lineChunks(bytes, SAMPLE_BYTES)) {
    if (chunk.problem !== undefined) {
      if (table === undefined)
        throw badInput(`${file} line ${chunk.firstLine}: ${chunk.problem}`, "check that the file is CSV");
      yield* table.feed("\n");
      yield [badEntry(chunk.firstLine, chunk.problem, "shorten it")];
      continue;
    }
    let text = chunkText(chunk);
    if (table === undefined) {
      text = text.replace(/^\xef\xbb\xbf/, "");
      if (text.trim() === "") continue;
      const header = chunk.firstLine === 1 ? findHeader(file, text, selection) : undefined;
      if (header === undefined)
        throw badInput(`${file} has no header row near its start`, "remove the lines above the header");
      const lines = text.split("\n").slice(header.line - 1);
      [table, headerText, text] = [new Table(file, header, selection), lines[0], lines.join("\n")];
    }
    // A byte order mark shows where another file starts, and its header with it.
    yield* table.feed(text.replace(BOM_LINE, (_, rest: string) => (rest === headerText ? "" : rest)));
  }
  if (table !== undefined) yield* table.feed();
}
