// Finds a table's separator and its header row. The header is the row that has the wanted names, so
// a title above it needs no rule of its own. Text here is a binary string, one character for each byte.

import { type Options, parse } from "csv-parse/sync";
import { badInput, located, type Selection, textOf } from "./entry.js";
import { listNames, resolveNames } from "./pick.js";

export interface Header {
  readonly delimiter: string;
  /** The line on which the header starts. */
  readonly line: number;
  readonly names: readonly string[];
  /** The header has a space after every separator, so the rows' spaces there are layout too. */
  readonly spaced: boolean;
  /** Several of the skipped lines are as full as the header, which may then be a row of data. */
  readonly rowsAbove?: boolean;
}

/** Excel's way to declare the separator. */
export const SEP_LINE = /^"?sep=(.)"?[,;\t]*$/i;

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 50;

/** Quotes inside a cell, as in `5" disk`, are text. Rows of the wrong width are judged one by one. */
export function csvOptions(delimiter: string, spaced: boolean, { trim, literalQuotes }: Selection): Options {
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

interface Candidate extends Header {
  readonly cells: readonly string[];
  readonly width: number;
}

function candidateAt(
  lines: readonly string[],
  index: number,
  delimiter: string,
  selection: Selection,
): Candidate {
  const read = (spaced: boolean): string[] => {
    try {
      // A name in quotes may hold line breaks.
      const text = lines.slice(index, index + 10).join("\n");
      return parse(text, { ...csvOptions(delimiter, spaced, selection), to: 1 })[0] ?? [];
    } catch {
      return [];
    }
  };
  const plain = read(false);
  const spaced =
    plain.length > 1 && !plain[0].startsWith(" ") && plain.slice(1).every((cell) => cell.startsWith(" "));
  const cells = spaced ? read(true) : plain;
  const names = cells.map((cell) => Buffer.from(cell, "latin1").toString());
  return { delimiter, line: index + 1, cells, names, spaced, width: widthOf(cells) };
}

const rowsBelow = (header: Header, all: readonly Candidate[]): Candidate[] =>
  all.filter(({ line, delimiter }) => line > header.line && delimiter === header.delimiter);

/**
 * The first of `candidates`, unless it is a title: then a wider one follows, and most rows below that are too
 * wide for the first. Width alone would let a row of data that repeats a name pass for the header.
 */
function first(candidates: readonly Candidate[], all: readonly Candidate[]): Candidate | undefined {
  return candidates.reduce<Candidate | undefined>((one, other) => {
    if (one === undefined) return other;
    if (other.width <= one.width) return one;
    const below = rowsBelow(other, all);
    const wider = below.filter(({ width }) => width > one.width);
    return other.line === one.line || wider.length * 2 > below.length ? other : one;
  }, undefined);
}

/** Whether the row is likely to hold measurements, which no message may show. */
function looksLikeData(row: Candidate, all: readonly Candidate[]): boolean {
  const others = rowsBelow(row, all).filter(
    ({ cells }) => row.width === 1 || cells.join() !== row.cells.join(),
  );
  const recurs = (cell: string, i: number): boolean =>
    !isEmpty(cell) && others.some(({ cells }) => cells[i] === cell);
  return /^\s*-?\d[\d.:/ -]*$/.test(row.cells[0] ?? "") || row.cells.some(recurs);
}

function noHeader(
  file: string,
  likely: Candidate,
  missing: readonly string[],
  all: readonly Candidate[],
): unknown {
  const place = `${file} line ${likely.line}`;
  try {
    textOf(Buffer.from(likely.cells.join(), "latin1"));
  } catch (error) {
    return located(place, error);
  }
  const found = looksLikeData(likely, all)
    ? "the file seems to have no header row"
    : `the columns are ${listNames(likely.names)}`;
  return badInput(
    `${place}: no column is named ${listNames(missing)}; ${found}`,
    "pick a column with --measurement; the file needs a header row, and --delimiter names an unusual separator",
  );
}

/** `undefined` if the first lines are all blank. */
export function findHeader(file: string, sample: string, selection: Selection): Header | undefined {
  const lines = sample.split("\n", MAX_TITLE_LINES + 10);
  const declared = SEP_LINE.exec(lines[0])?.[1];
  const given =
    selection.delimiter === undefined ? declared : Buffer.from(selection.delimiter).toString("latin1");
  const delimiters = given !== undefined ? [given] : selection.inputFormat === "tsv" ? ["\t"] : DELIMITERS;
  const all = lines
    .slice(0, MAX_TITLE_LINES)
    .flatMap((line, index) =>
      line.trim() === "" || (index === 0 && declared)
        ? []
        : delimiters.map((each) => candidateAt(lines, index, each, selection)),
    );
  if (all.length === 0) return undefined;

  const wanted = selection.measurement ?? ["measurement"];
  const missingFrom = ({ names }: Header): string[] => {
    const exists = (name: string): boolean => columnsNamed(names, name).length > 0;
    return resolveNames(wanted, exists).filter((name) => !exists(name));
  };
  const header = first(
    all.filter((candidate) => missingFrom(candidate).length === 0),
    all,
  );
  if (header === undefined) {
    const partial = all.filter((candidate) => missingFrom(candidate).length < wanted.length);
    const likely = first(partial.length > 0 ? partial : all, all) as Candidate;
    throw noHeader(file, likely, missingFrom(likely), all);
  }
  const full = all.filter(
    ({ line, delimiter, width }) =>
      line < header.line && delimiter === header.delimiter && width === header.width,
  );
  return { ...header, rowsAbove: full.length > 1 };
}
