// Finds the header of a table, and with it the separator.
// The header is the row that has the wanted names, so a title above it needs no rule of its own.
// Text here is a binary string, one character for each byte.

import { parse } from "csv-parse/sync";
import { ifPossible } from "../../errors.js";
import { fromBinary } from "../../platform/text/lines.js";
import type { Doubt } from "../../platform/text/source.js";
import { fromUtf8 } from "../../protocol/utf8.js";
import { columnsNamed, csvOptions, type Header, isEmpty, isFigure, loosely, widthOf } from "./csv-row.js";
import { badInput, located, notUtf8, type Selection } from "./entry.js";
import { unescaped } from "./escapes.js";
import { listNames, resolveNames } from "./pick.js";

/** Excel's way to declare the separator. */
export const SEP_LINE = /^"?sep=(.)"?[,;\t]*$/i;

/** The header of a W3C extended log, as IIS and CloudFront write it. */
export const FIELDS_LINE = /^#Fields:[ \t]*/i;

const ROWS_ABOVE: Doubt = {
  what: "rows that may be data stand above the header",
  advice:
    "they are skipped as a title, so check the names given to --measurement, and name joined files one by one",
};
const NUMBER_AS_NAME: Doubt = {
  what: "the row above is taken for the header, since it holds the number given to --measurement",
  advice: "if that is the number of a column, give --no-header",
};

const DELIMITERS = [",", ";", "\t", "|"];
const MAX_TITLE_LINES = 50;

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
  // A name in quotes may hold line breaks.
  const text = lines.slice(index, index + 10).join("\n");
  const read = (spaced: boolean): string[] =>
    ifPossible(() => parse(text, { ...csvOptions(delimiter, selection, spaced), to: 1 })[0]) ?? [];
  const plain = read(false);
  const spaced =
    plain.length > 1 && !plain[0].startsWith(" ") && plain.slice(1).every((cell) => cell.startsWith(" "));
  const cells = spaced ? read(true) : plain;
  const names = (selection.backslashEscapes ? cells.map(unescaped) : cells).map(fromBinary);
  return { delimiter, line: index + 1, cells, names, spaced, width: widthOf(cells) };
}

const rowsBelow = (header: Header, all: readonly Candidate[]): Candidate[] =>
  all.filter(({ line, delimiter }) => line > header.line && delimiter === header.delimiter);

const rowsBetween = (upper: Header, lower: Header, all: readonly Candidate[]): Candidate[] =>
  rowsBelow(upper, all).filter(({ line, width }) => line < lower.line && width > 0);

/** Whether `upper` has rows of its own, as when an export that gained a column is appended to it. */
function headsRows(upper: Candidate, lower: Candidate, all: readonly Candidate[]): boolean {
  const rows = rowsBetween(upper, lower, all);
  const lowerNames = lower.names.map(loosely);
  const shared = upper.names.filter((name) => !isEmpty(name) && lowerNames.includes(loosely(name)));
  if (shared.length > 1) return rows.length > 0;
  const unbroken = rows.length === lower.line - upper.line - 1;
  return unbroken && rows.length > 1 && rows.every(({ width }) => width === upper.width);
}

/**
 * The first of `candidates`, unless it is a title: then a wider one follows, and most rows below that are too
 * wide for the first. Width alone would let a row of data that repeats a name pass for the header.
 */
function first(candidates: readonly Candidate[], all: readonly Candidate[]): Candidate | undefined {
  return candidates.reduce<Candidate | undefined>((one, other) => {
    if (one === undefined) return other;
    if (other.width <= one.width || headsRows(one, other, all)) return one;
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
  const binary = row.names.some((name) => /[^\P{Cc}\t\n\r]/u.test(name));
  return binary || row.cells.some(isFigure) || row.cells.some(recurs);
}

function noHeader(
  file: string,
  likely: Candidate,
  missing: readonly string[],
  all: readonly Candidate[],
): unknown {
  const place = `${file} line ${likely.line}`;
  if (fromUtf8(Buffer.from(likely.cells.join(), "latin1")) === undefined) return located(place, notUtf8());
  const found = looksLikeData(likely, all)
    ? "the file seems to have no header row"
    : `the columns are ${listNames(likely.names)}`;
  return badInput(
    `${place}: no column is named ${listNames(missing)}; ${found}`,
    "pick a column with --measurement, or by its number with --no-header; --delimiter names an unusual separator",
  );
}

/** What is skipped above the header must be plainly a title. */
function doubtAbove(
  header: Candidate,
  named: readonly Candidate[],
  all: readonly Candidate[],
): Doubt | undefined {
  const above = all.filter(
    ({ line, delimiter, cells }) =>
      line < header.line && delimiter === header.delimiter && !cells[0]?.startsWith("#"),
  );
  const full = above.filter(({ width }) => width >= header.width);
  const suspect =
    full.length > 1 ||
    full.some(({ line }) => line === header.line - 1) ||
    above.filter(({ width }) => width > 1).length > 2 ||
    named.some((row) => rowsBetween(row, header, all).length > 0);
  return suspect ? ROWS_ABOVE : undefined;
}

/** Without names to look for, the separator is the one that gives most rows the width of the first. */
function numberedColumns(file: string, all: readonly Candidate[]): Header {
  const firsts = all.filter(({ line }) => line === all[0].line);
  const divided = firsts.filter(({ cells }) => cells.length > 1);
  const fitting = divided.filter((row) => {
    const below = rowsBelow(row, all);
    return below.filter(({ cells }) => cells.length === row.cells.length).length * 2 >= below.length;
  });
  if (fitting.length > 1) {
    throw badInput(
      `${file} line ${all[0].line}: the separator could be any of ${listNames(fitting.map(({ delimiter }) => delimiter))}`,
      "say which, with --delimiter",
    );
  }
  const { delimiter, line, cells } = fitting[0] ?? divided[0] ?? firsts[0];
  // It is never `spaced`: only a header can show that the spaces after separators are layout.
  return { delimiter, line, names: Array.from({ length: cells.length || 1 }, (_, i) => `${i + 1}`) };
}

/** The names on a `#Fields:` line. CloudFront has spaces between them, and tabs in its rows. */
export function fieldNames(line: string, delimiter: string): string[] {
  const text = line.replace(FIELDS_LINE, "").trimEnd();
  return text.split(delimiter !== " " && text.includes(delimiter) ? delimiter : /[ \t]+/).map(fromBinary);
}

/** `undefined` unless a `#Fields:` line is among the directives that open the file. */
function logHeader(lines: readonly string[], given: string | undefined): Header | undefined {
  const end = lines.findIndex((line) => line.trim() !== "" && !line.startsWith("#"));
  const index = lines.findIndex((line) => FIELDS_LINE.test(line));
  if (index < 0 || (end >= 0 && end < index)) return undefined;
  const delimiter =
    given ??
    DELIMITERS.find((each) => lines[index].includes(each)) ??
    (lines[end]?.includes("\t") ? "\t" : " ");
  return { delimiter, line: index + 1, names: fieldNames(lines[index], delimiter), directive: true };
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
  if (selection.header === false) return numberedColumns(file, all);

  const wanted = selection.measurement ?? ["measurement"];
  const missingFrom = ({ names }: Header): string[] => {
    const exists = (name: string): boolean => columnsNamed(names, name).length > 0;
    return resolveNames(wanted, exists).filter((name) => !exists(name));
  };
  const named = all.filter((candidate) => missingFrom(candidate).length === 0);
  const header = first(named, all);
  const log = logHeader(lines, given);
  if (
    log &&
    (header === undefined || lines[header.line - 1].startsWith("#") || missingFrom(log).length === 0)
  )
    return log;
  if (header === undefined) {
    const partial = all.filter((candidate) => missingFrom(candidate).length < wanted.length);
    const likely = first(partial.length > 0 ? partial : all, all) as Candidate;
    throw noHeader(file, likely, missingFrom(likely), all);
  }
  const byNumber = wanted.every((name) => /^[1-9]\d*$/.test(name) && Number(name) <= header.width);
  const doubt = byNumber && !header.cells.every(isFigure) ? NUMBER_AS_NAME : doubtAbove(header, named, all);
  return { ...header, doubt };
}
