// CSV and TSV. The parser sees binary strings, so that text which is not UTF-8 fails its own row alone.

import { CsvError, Parser } from "csv-parse";
import { asBuffer, type LineChunk, lineChunks, MAX_LINE_BYTES } from "../io/lines.js";
import { SAMPLE_BYTES } from "../io/source.js";
import { parseExactJson } from "../protocol/json.js";
import { CSV_OPTIONS, columnsNamed, findHeader, type Header, loosely } from "./csv-header.js";
import { badEntry, badInput, type Entry, type Picked, type Selection, textOf } from "./entry.js";
import { listNames, pick, resolveNames } from "./pick.js";
import { withNewlines } from "./text.js";

const BOM_LINE = /^\xef\xbb\xbf(.*)/gm;
const NOT_ASCII = /[\x80-\xff]/;

const isEmpty = (cell: string): boolean => /^[ \t\r]*$/.test(cell);
const decoded = (cell: string): string => (NOT_ASCII.test(cell) ? textOf(Buffer.from(cell, "latin1")) : cell);

/** Only spellings with one meaning: no thousands separator, and no decimal comma. */
function toNumber(cell: string, name: string): unknown {
  const [, sign, digits, fraction = "", exponent = ""] =
    /^\s*([+-]?)(?=\.?\d)0*(\d*)(?:\.(\d*))?([eE][+-]?\d+)?\s*$/.exec(cell) ?? [];
  if (digits === undefined) {
    throw badInput(
      `the cell in column ${JSON.stringify(name)} is not a number`,
      "write it like -1234.5, or leave out --number",
    );
  }
  return parseExactJson(`${sign === "-" ? "-" : ""}${digits || "0"}${fraction && `.${fraction}`}${exponent}`);
}

/** Checks the selection against the header once, and returns the reader of a row. */
function rowReader(
  file: string,
  { names, line }: Header,
  selection: Selection,
): (cells: readonly string[]) => Picked {
  const exists = (name: string): boolean => columnsNamed(names, name).length > 0;
  const columns = new Map<string, number>();
  const { measurement = ["measurement"], aux = exists("aux") ? ["aux"] : [], number = [] } = selection;
  for (const name of [measurement, aux, number].flatMap((list) => resolveNames(list, exists))) {
    const found = columnsNamed(names, name);
    if (found.length !== 1) {
      throw badInput(
        `${file} line ${line}: ${found.length === 0 ? "no column is" : `${found.length} columns are`} named ${JSON.stringify(name)}; the columns are ${listNames(names)}`,
        found.length === 0 ? "check the names given to --aux and --number" : "rename one of them",
      );
    }
    columns.set(name, found[0]);
  }
  const numeric = new Set(resolveNames(number, exists).map((name) => columns.get(name)));
  const width = names.findLastIndex((name) => !isEmpty(name)) + 1;

  return (cells) => {
    // A row of another width may be a footer, a cut line or a separator left unquoted.
    if (cells.length < width || !cells.slice(names.length).every(isEmpty)) {
      throw badInput(
        `the row has ${cells.length} cells, and the header has ${width}`,
        "mend the row; a cell that holds the separator needs quotes",
      );
    }
    function get(name: string): unknown {
      const column = columns.get(name);
      if (column === undefined) return undefined;
      if (cells[column] === "") return null;
      return numeric.has(column) ? toNumber(cells[column], name) : decoded(cells[column]);
    }
    return pick({ get, names: () => names }, selection);
  };
}

/** Feeds the parser chunk by chunk, and turns its rows into entries. */
class Table {
  private readonly parser: Parser;
  private readonly entries: Entry[] = [];
  private readonly readRow: (cells: readonly string[]) => Picked;
  /** Where the next row starts. */
  private line: number;

  constructor(
    private readonly file: string,
    private readonly header: Header,
    selection: Selection,
  ) {
    this.readRow = rowReader(file, header, selection);
    this.line = header.line;
    this.parser = new Parser({
      ...CSV_OPTIONS,
      delimiter: header.delimiter,
      ltrim: header.spaced,
      max_record_size: MAX_LINE_BYTES,
      on_record: (cells: string[]) => this.take(cells),
    }).on("error", () => {});
  }

  /** Without `text`, the input has ended. */
  async feed(text?: string): Promise<Entry[]> {
    const error = await new Promise((resolve) =>
      text === undefined
        ? this.parser.end((failure?: unknown) => resolve(failure))
        : this.parser.write(text, "latin1", resolve),
    );
    if (!(error instanceof CsvError)) return this.entries.splice(0);
    // The parser's own message would quote the row.
    throw badInput(
      `${this.file} line ${this.line}: a quote that opens here is not closed properly`,
      'close it, and write a quote inside a cell as ""',
    );
  }

  private take(cells: readonly string[]): null {
    const { line } = this;
    this.line += cells.join("").split("\n").length;
    if (line !== this.header.line && !cells.every(isEmpty) && !this.isHeaderAgain(cells)) {
      this.entries.push({ line, read: () => this.readRow(cells) });
    }
    return null;
  }

  /** `cat` repeats the header. In a single column, though, it cannot be told from a value. */
  private isHeaderAgain(cells: readonly string[]): boolean {
    const { names } = this.header;
    const same = (name: string, i: number): boolean =>
      loosely(name) === loosely(Buffer.from(cells[i], "latin1").toString());
    return names.length > 1 && cells.length === names.length && names.every(same);
  }
}

const chunkText = ({ bytes }: LineChunk): string =>
  asBuffer(bytes).toString("latin1").replaceAll("\r\n", "\n");

export async function* csvEntries(
  file: string,
  bytes: AsyncIterable<Buffer>,
  selection: Selection,
): AsyncGenerator<Entry[]> {
  let table: Table | undefined;
  let headerText = "";
  for await (const chunk of lineChunks(withNewlines(bytes), SAMPLE_BYTES)) {
    if (chunk.problem !== undefined) {
      if (table === undefined)
        throw badInput(`${file} line ${chunk.firstLine}: ${chunk.problem}`, "check that the file is CSV");
      yield [...(await table.feed("\n")), badEntry(chunk.firstLine, chunk.problem, "shorten it")];
      continue;
    }
    let text = chunkText(chunk);
    if (table === undefined) {
      text = "\n".repeat(chunk.firstLine - 1) + text.replace(/^\xef\xbb\xbf/, "");
      const header = findHeader(file, text, selection);
      if (header === undefined && text.trim() === "") continue;
      if (header === undefined)
        throw badInput(`${file} has no header row near its start`, "remove the lines above the header");
      const lines = text.split("\n").slice(header.line - 1);
      [table, headerText, text] = [new Table(file, header, selection), lines[0], lines.join("\n")];
    }
    // A byte order mark shows where another file starts, and its header with it.
    yield await table.feed(
      text.replace(BOM_LINE, (_, rest: string) => (rest === headerText || /^sep=.$/i.test(rest) ? "" : rest)),
    );
  }
  if (table !== undefined) yield await table.feed();
}
