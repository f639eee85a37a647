// Finds a table's separator and its header row. The header is the row that has the wanted names, so
// a title above it needs no rule of its own. Text here is a binary string, one character for each byte.

import { parse } from "csv-parse/sync";
import { badInput, located, type Selection, textOf } from "./entry.js";
import { listNames, resolveNames } from "./pick.js";

export interface Header {
  readonly delimiter: string;
  /** The line on which the header starts. */
  readonly line: number;
  readonly names: readonly string[];
  /** The header has a space after every separator, so the rows' spaces there are layout too. */
  readonly spaced: boolean;
}

/** Quotes inside a cell, as in `5" disk`, are text. Rows of the wrong width are judged one by one. */
export const CSV_OPTIONS = {
  encoding: "latin1",
  record_delimiter: "\n",
  relax_quotes: true,
  relax_column_count: true,
} as const;

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 50;

export const loosely = (name: string): string => name.trim().normalize("NFC").toLowerCase();

/** The columns that go by a name: exactly, or else but for letter case and outer spaces. */
export function columnsNamed(names: readonly string[], wanted: string): number[] {
  const exact = names.flatMap((name, index) => (name === wanted ? [index] : []));
  return exact.length > 0
    ? exact
    : names.flatMap((name, index) => (loosely(name) === loosely(wanted) ? [index] : []));
}

interface Candidate extends Header {
  readonly cells: readonly string[];
}

function candidateAt(lines: readonly string[], index: number, delimiter: string): Candidate {
  const read = (ltrim: boolean): string[] => {
    try {
      // A name in quotes may hold line breaks.
      const text = Buffer.from(lines.slice(index, index + 10).join("\n"), "latin1");
      return parse(text, { ...CSV_OPTIONS, delimiter, ltrim, to: 1 })[0] ?? [];
    } catch {
      return [];
    }
  };
  const plain = read(false);
  const spaced =
    plain.length > 1 && !plain[0].startsWith(" ") && plain.slice(1).every((cell) => cell.startsWith(" "));
  const cells = spaced ? read(true) : plain;
  const names = cells.map((cell) => Buffer.from(cell, "latin1").toString());
  return { delimiter, line: index + 1, cells, names, spaced };
}

const filled = ({ names }: Header): number => names.filter((name) => name.trim() !== "").length;

/** The first of the widest. */
function best(candidates: readonly Candidate[]): Candidate | undefined {
  return candidates.reduce<Candidate | undefined>(
    (one, other) => (one && filled(one) >= filled(other) ? one : other),
    undefined,
  );
}

/** `undefined` if the file is empty. */
export function findHeader(file: string, sample: string, selection: Selection): Header | undefined {
  const lines = sample.split("\n", MAX_TITLE_LINES + 10);
  const declared = /^"?sep=(.)"?[,;\t]*$/i.exec(lines[0])?.[1];
  const given =
    selection.delimiter === undefined ? declared : Buffer.from(selection.delimiter).toString("latin1");
  const delimiters = given !== undefined ? [given] : selection.inputFormat === "tsv" ? ["\t"] : DELIMITERS;
  const candidates = lines
    .slice(0, MAX_TITLE_LINES)
    .flatMap((line, index) =>
      line.trim() === "" || (index === 0 && declared)
        ? []
        : delimiters.map((each) => candidateAt(lines, index, each)),
    );

  const wanted = selection.measurement ?? ["measurement"];
  const missingFrom = ({ names }: Header): string[] => {
    const exists = (name: string): boolean => columnsNamed(names, name).length > 0;
    return resolveNames(wanted, exists).filter((name) => !exists(name));
  };
  const header = best(candidates.filter((candidate) => missingFrom(candidate).length === 0));
  if (header !== undefined || candidates.length === 0) return header;

  const partial = candidates.filter((candidate) => missingFrom(candidate).length < wanted.length);
  const likely = best(partial) ?? (best(candidates) as Candidate);
  const place = `${file} line ${likely.line}`;
  try {
    textOf(Buffer.from(likely.cells.join(), "latin1"));
  } catch (error) {
    throw located(place, error);
  }
  throw badInput(
    `${place}: no column is named ${listNames(missingFrom(likely))}; the columns are ${listNames(likely.names)}`,
    "pick a column with --measurement; the file needs a header row, and --delimiter names an unusual separator",
  );
}
