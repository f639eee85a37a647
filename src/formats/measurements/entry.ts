import { StarError } from "../../errors.js";
import type { Doubt } from "../../platform/text/source.js";
import type { Measurement } from "../../protocol/measurement.js";
import { fromUtf8 } from "../../protocol/utf8.js";

export const INPUT_FORMATS = ["ndjson", "json", "csv", "tsv", "lines"] as const;

export type InputFormat = (typeof INPUT_FORMATS)[number];

/** How to find measurements in a file. */
export interface Selection {
  readonly inputFormat?: InputFormat | undefined;
  /** Members or columns. Several give an array. */
  readonly measurement?: readonly string[] | undefined;
  /** Members or columns. Several give an object. */
  readonly aux?: readonly string[] | undefined;
  /** Members or columns whose text is a number. */
  readonly number?: readonly string[] | undefined;
  readonly delimiter?: string | undefined;
  readonly encoding?: string | undefined;
  /** Outer spaces of the picked text are layout. */
  readonly trim?: boolean | undefined;
  /** Quotes in a table are text like any other. */
  readonly literalQuotes?: boolean | undefined;
  /** Tables and lines are escaped as MySQL and PostgreSQL export them. */
  readonly backslashEscapes?: boolean | undefined;
  /** If false, a table starts with its data, and its columns are named 1, 2, 3 and so on. */
  readonly header?: boolean | undefined;
}

export interface Picked {
  readonly value: unknown;
  readonly aux?: unknown;
  readonly doubts?: readonly (Doubt | undefined)[];
  /** Each flag and name, such as `--number "a.b"`, that found nothing in this record. */
  unmatched?(): readonly string[];
  /** Kept here once it is made, since equal records may share this object. */
  measurement?: Measurement;
}

/** One record of the input. `read` throws if it is bad, and the next entry can still be read. */
export interface Entry {
  readonly line: number;
  read(): Picked;
}

export function badInput(message: string, hint: string): StarError {
  return new StarError("BAD_INPUT", message, hint);
}

export function badEntry(line: number, message: string, hint: string): Entry {
  return {
    line,
    read() {
      throw badInput(message, hint);
    },
  };
}

export const notUtf8 = (): StarError =>
  badInput("the text is not UTF-8", "name the file's encoding, as in --encoding windows-1252");

export function requireUtf8(bytes: Buffer): string {
  const text = fromUtf8(bytes);
  if (text === undefined) throw notUtf8();
  return text;
}

/** Puts the place in front of a record's error. */
export function located(place: string, error: unknown, moreHint = ""): unknown {
  return error instanceof StarError ? badInput(`${place}: ${error.message}`, error.hint + moreHint) : error;
}
