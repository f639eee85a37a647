// From the cells of a row to its measurement and aux. Cells are binary strings, one character for each byte.

import type { Options } from "csv-parse";
import { NOT_ASCII } from "../../platform/text/lines.js";
import type { Doubt } from "../../platform/text/source.js";
import { plural } from "../../words.js";
import { badInput, type Picked, requireUtf8, type Selection } from "./entry.js";
import { escapeDoubt } from "./escapes.js";
import { controlDoubt, listNames, pick, resolveNames, spaceDoubt, thousandsDoubt, toNumber } from "./pick.js";

export interface Header {
  readonly delimiter: string;
  /** The line on which the header starts, or the first row if there is none. */
  readonly line: number;
  readonly names: readonly string[];
  /** The header has a space after every separator, so the rows' spaces there are layout too. */
  readonly spaced?: boolean;
  /** It is the `#Fields:` line of a W3C log, whose other directives may stand anywhere. */
  readonly directive?: boolean;
  readonly doubt?: Doubt | undefined;
}

/** Quotes inside a cell, as in `5" disk`, are text. Rows of the wrong width are judged one by one. */
export function csvOptions(delimiter: string, { trim, literalQuotes }: Selection, spaced = false): Options {
  return {
    // Binary strings go through the parser as UTF-8. In latin1, its `ltrim` also eats ( ) / and _.
    encoding: "utf8",
    record_delimiter: "\n",
    relax_quotes: true,
    relax_column_count: true,
    delimiter,
    ltrim: spaced || trim === true,
    ...(literalQuotes && { quote: false }),
  };
}

export const loosely = (name: string): string => name.trim().normalize("NFC").toLowerCase();

export const isEmpty = (cell: string): boolean => /^[ \t\r]*$/.test(cell);

/** A number, a date or a time. */
export const isFigure = (cell: string): boolean => /^\s*[+-]?\d[\d.,:/ TZ%+-]*$/.test(cell);

/** The cells up to the last one that is filled. Spreadsheets pad every row with empty ones. */
export const widthOf = (cells: readonly string[]): number =>
  cells.findLastIndex((cell) => !isEmpty(cell)) + 1;

/** The columns that go by a name: exactly, or else but for letter case and outer spaces. */
export function columnsNamed(names: readonly string[], wanted: string): number[] {
  const exact = names.flatMap((name, index) => (name === wanted ? [index] : []));
  return exact.length > 0
    ? exact
    : names.flatMap((name, index) => (loosely(name) === loosely(wanted) ? [index] : []));
}

export interface RowReader {
  /** The columns of the measurement. */
  readonly picked: readonly number[];
  read(cells: readonly string[]): Picked;
}

const decoded = (cell: string): string =>
  NOT_ASCII.test(cell) ? requireUtf8(Buffer.from(cell, "latin1")) : cell;

/** Checks the selection against the header once, and returns the reader of a row. */
export function rowReader(file: string, { names, line, delimiter }: Header, selection: Selection): RowReader {
  const exists = (name: string): boolean => columnsNamed(names, name).length > 0;
  const columns = new Map<string, number>();
  function columnOf(name: string): number {
    const found = columnsNamed(names, name);
    if (found.length !== 1) {
      throw badInput(
        `${file} line ${line}: ${found.length === 0 ? "no column is" : `${found.length} columns are`} named ${JSON.stringify(name)}; the columns are ${listNames(names)}`,
        found.length === 0
          ? "check the names given to --measurement, --aux and --number"
          : "rename one of them",
      );
    }
    columns.set(name, found[0]);
    return found[0];
  }
  const { measurement = ["measurement"], aux = exists("aux") ? ["aux"] : [], number = [] } = selection;
  const [picked, attached, numeric] = [measurement, aux, number].map((list) =>
    resolveNames(list, exists).map(columnOf),
  );
  const used = [...new Set([...picked, ...attached])];
  const width = widthOf(names);

  function cellDoubt(cells: readonly string[], column: number): Doubt | undefined {
    const cell = cells[column] ?? "";
    if (numeric.includes(column)) return delimiter === ";" ? thousandsDoubt(cell) : undefined;
    return selection.backslashEscapes
      ? undefined
      : (escapeDoubt(cell, delimiter === "\t") ?? controlDoubt(cell));
  }

  function read(cells: readonly string[]): Picked {
    // A row of another width may be a footer, a cut line or a separator left unquoted.
    if (cells.length < width || !cells.slice(names.length).every(isEmpty)) {
      throw badInput(
        `the row has ${plural(cells.length, "cell")}, and the ${selection.header === false ? "first row" : "header"} has ${width}`,
        "mend the row; a cell that holds the separator needs quotes",
      );
    }
    function get(name: string): unknown {
      const column = columns.get(name);
      if (column === undefined) return undefined;
      const text = decoded(cells[column] ?? "");
      if (numeric.includes(column)) return toNumber(text, name);
      return (selection.trim ? text.trim() : text) || null;
    }
    const { value, aux } = pick({ get, names: () => names }, selection);
    const doubts = used.map((column) => cellDoubt(cells, column));
    return { value, aux, doubts: [spaceDoubt(value), ...(doubts.some(Boolean) ? new Set(doubts) : [])] };
  }

  return { picked, read };
}
