// Where another table starts: `cat` joins exports whose columns differ, and a sheet may hold several tables.
// Cells are binary strings, one character for each byte.

import { fromBinary, NOT_ASCII } from "../../platform/text/lines.js";
import type { Doubt, OnDoubt } from "../../platform/text/source.js";
import { SEP_LINE } from "./csv-header.js";
import { type Header, isEmpty, isFigure, loosely, widthOf } from "./csv-row.js";
import { badEntry, badInput, type Entry } from "./entry.js";

const ONE_BY_ONE = "name the files one by one instead of joining them";

const HEADER_AGAIN: Doubt = {
  what: "the measurement equals the header",
  advice: "it counts as a value, so if files were joined, name them one by one instead",
};
const ANOTHER_TABLE: Doubt = {
  what: "the row looks like the header of another table",
  advice: "it and the rows below count under the first header, so give each table a file of its own",
};

/**
 * - `same`: the header again.
 * - `moved`: a header with the picked columns elsewhere, under which every value would be wrong.
 * - `resized`: a header with more or fewer columns.
 * - `likely`: a header, or perhaps a row of data.
 */
type Join = "same" | "moved" | "resized" | "likely";

const NO_VALUE = /^\s*(n\/?a|nan|null|none|unknown|\\N|[-?]*)\s*$/i;

/** A cell as a name, to compare loosely. */
const nameOf = (cell: string): string =>
  NOT_ASCII.test(cell) ? loosely(fromBinary(cell)) : cell.trim().toLowerCase();

const isWord = (cell = ""): boolean => !isFigure(cell) && !NO_VALUE.test(cell);

export class Joins {
  private readonly names: readonly string[];
  /** The columns that have held figures and no word. `undefined` before the first row. */
  private figures: number[] | undefined;
  private blankAbove = false;
  /** In a file with a blank line after every row, a blank line means nothing. */
  private hasAdjacentRows = false;
  /** A row that reads `sep=;` is data, unless the header follows it. */
  readonly held: Entry[] = [];

  /** `picked` are the columns of the measurement. */
  constructor(
    private readonly file: string,
    { names }: Header,
    private readonly picked: readonly number[],
    private readonly onDoubt: OnDoubt,
  ) {
    this.names = names.slice(0, widthOf(names)).map(loosely);
  }

  blank(): void {
    this.blankAbove = true;
  }

  /** Takes each row that is not blank, in turn, and returns the entries that have proved to be no header. */
  take(entry: Entry, cells: readonly string[], raw: string): Entry[] {
    const { line } = entry;
    const join = this.joinAt(cells);
    if (join === "moved") {
      const message = `${this.file} line ${line}: a header comes again, with its columns in another order`;
      throw badInput(message, ONE_BY_ONE);
    }
    const entries = this.held.splice(0);
    if (join === "same") entries.length = 0;
    else this.learn(cells);
    // `cat` repeats the header. In a single column, though, it cannot be told from a value.
    if (join === "same" && this.names.length > 1) return entries;
    if (join === "same") this.onDoubt(HEADER_AGAIN, line);
    if (join === "likely") this.onDoubt(ANOTHER_TABLE, line);
    if (join === "resized")
      entries.push(badEntry(line, "a header comes again, with other columns", ONE_BY_ONE));
    else if (SEP_LINE.test(raw.trimEnd())) this.held.push(entry);
    else entries.push(entry);
    return entries;
  }

  private learn(cells: readonly string[]): void {
    this.hasAdjacentRows ||= !this.blankAbove;
    // A table's title may stand between the blank line and its header.
    if (this.names.length > 1 && widthOf(cells) === 1) return;
    this.blankAbove = false;
    this.figures = this.figures
      ? this.figures.filter((column) => !isWord(cells[column]))
      : cells.flatMap((cell, column) => (isFigure(cell) ? [column] : []));
  }

  /**
   * The first rule that applies decides. A row is like a header if its cells are different words, and one is a
   * column's name. After a blank line, a word in a column of numbers is enough.
   */
  private joinAt(cells: readonly string[]): Join | undefined {
    const { names, picked } = this;
    const isName = (cell: string): boolean => names.includes(nameOf(cell));
    if (cells.some((cell) => isFigure(cell) && !isName(cell))) return undefined;

    // One column shows no separator, so a wider header may have any.
    if (
      cells.length === 1 &&
      names.length === 1 &&
      !isName(cells[0]) &&
      cells[0].split(/[;\t|]/).some(isName)
    )
      return "likely";

    const shared = cells.filter((cell) => !isEmpty(cell) && isName(cell)).length;
    const wordAmongFigures = this.figures?.some((column) => isWord(cells[column]));
    if (shared === 0 && !(wordAmongFigures && this.blankAbove && this.hasAdjacentRows)) return undefined;

    const given = cells.slice(0, widthOf(cells)).map(nameOf);
    if (given.join("\0") === names.join("\0")) return "same";
    if (given.toSorted().join("\0") === names.toSorted().join("\0")) return "moved";
    // A header names each column, and each once. Only an index may go without a name.
    if (new Set(given).size < given.length || given.slice(1).some((name) => NO_VALUE.test(name)))
      return undefined;
    if (!picked.every((column) => given.includes(names[column]))) return "likely";

    const moved = picked.some((column) => given[column] !== names[column]);
    if (moved && (wordAmongFigures || shared > 1)) return "moved";
    return given.length > names.length || cells.length < names.length ? "resized" : "likely";
  }
}
