// A row of results, and its forms for programs: NDJSON, CSV and P3A.

import type { Estimate } from "../../kernels/privacy/estimate.js";
import { isJson } from "../../protocol/json.js";
import { parseRound } from "../../protocol/round.js";
import { escapeOf, harmless } from "../../words.js";
import { type AuxStats, auxStatsOf, STATISTICS } from "./aux-stats.js";

/** A revealed measurement. Values are canonical JSON text, which keeps every digit of a large integer. */
export interface Row {
  readonly measurement: string;
  readonly count: number;
  /** In a private round, where `count` is of a sample. */
  readonly clients?: Estimate | undefined;
  /** In a layered round, the reports with this prefix that opened no deeper. */
  readonly rest?: number | undefined;
  readonly round?: { readonly epoch: number | undefined; readonly label: string } | undefined;
  /** The number of layers, for a layered row that has no `round` to tell it. */
  readonly layers?: number | undefined;
  /** The values present, in the order of their bytes. There may be more than fit in memory. */
  readonly aux: Iterable<string>;
}

export interface RowLayout {
  readonly aux: boolean;
  /** Statistics in place of the aux values. It does not go with `perReport`. */
  readonly auxStats?: boolean | undefined;
  readonly round: boolean;
  /** One row for each counted report, with its own aux. */
  readonly perReport: boolean;
  /** Some row has a `rest`. */
  readonly layered: boolean;
  /** Some row has `clients`. */
  readonly estimated?: boolean | undefined;
}

const ESTIMATE = ["estimate", "low", "high"] as const;

/** How many reports stop at this row and give no aux. */
function withoutAux({ count, rest = count, aux }: Row): number {
  let without = rest;
  for (const _ of aux) without--;
  return without;
}

/** The aux of each report that stops at this row: `undefined` for those without, which come first. */
export function* auxByReport(row: Row): Generator<string | undefined> {
  for (let left = withoutAux(row); left > 0; left--) yield undefined;
  yield* row.aux;
}

/** How many reports stop at this row short of the last layer, which holds their aux. */
export function sealedAt(row: Row): number {
  const { measurement, rest, round, layers } = row;
  if (!rest) return 0;
  const parsed = round && parseRound(round.label);
  // Brave's messages have any depth, so all that is known is which of them gave aux.
  if (parsed && "kind" in parsed) return withoutAux(row);
  return (JSON.parse(measurement) as unknown[]).length === (parsed ? parsed.layers : layers) ? 0 : rest;
}

export const statsOf = (row: Row): AuxStats => auxStatsOf(row.aux, sealedAt(row));

/** The row's aux as a JSON array, in pieces. */
function* auxArray({ aux }: Row): Generator<string> {
  let separator = "[";
  for (const value of aux) {
    yield separator + value;
    separator = ",";
  }
  yield separator === "[" ? "[]" : "]";
}

/** The values are JSON already, so they are joined as text and never pass through a double. */
export function* ndjsonRows(rows: Iterable<Row>, layout: RowLayout): Generator<string> {
  for (const row of rows) {
    let start = `{"measurement":${row.measurement},"count":${row.count}`;
    if (row.clients) for (const name of ESTIMATE) start += `,"${name}":${row.clients[name]}`;
    if (row.rest !== undefined) start += `,"rest":${row.rest}`;
    if (layout.round && row.round)
      start += `,"epoch":${row.round.epoch ?? null},"round":"${row.round.label}"`;

    if (layout.perReport) {
      for (const aux of auxByReport(row))
        yield layout.aux ? `${start},"aux":${aux ?? "null"}}\n` : `${start}}\n`;
    } else if (layout.auxStats) {
      const stats = statsOf(row);
      yield `${start},"auxStats":{${STATISTICS.map((name) => `"${name}":${stats[name] ?? null}`).join()}}}\n`;
    } else if (layout.aux) {
      yield `${start},"aux":`;
      yield* auxArray(row);
      yield "}\n";
    } else yield `${start}}\n`;
  }
}

/**
 * What a spreadsheet would run, in its full-width forms too, and behind any blanks. Text that has the
 * guarding apostrophe already gets another, or two values would share one cell text.
 */
const FORMULA = /^'*(\s*[=+\-@＝＋－＠]|[\t\r\n])/;
/**
 * A spreadsheet that splits at semicolons or tabs honours quotes only at the start of a line. Past the
 * first column, a new cell then starts after each of these characters.
 */
const INNER_FORMULA = /([;\t\r\n][ "]*)([=+\-@＝＋－＠])/g;
/** Semicolons and tabs too, for the same spreadsheets. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t\r\n]/;

const doubled = (text: string): string => text.replaceAll('"', '""');

/** The same JSON value, with escapes for all that could do harm. */
function safeJson(canonical: string): string {
  return harmless(canonical).replace(/(; *)([=+\-@＝＋－＠])/g, (_, before, sign) => before + escapeOf(sign));
}

/** A string shows as its text, and any other value as JSON. */
export function cell(canonical: string, startsLine: boolean): string {
  if (!canonical.startsWith('"')) {
    return NEEDS_QUOTES.test(canonical) ? `"${doubled(safeJson(canonical))}"` : canonical;
  }
  const value = JSON.parse(canonical) as string;
  const shown = value.replace(/[^\t\r\n]+/g, harmless);
  const text =
    (FORMULA.test(value) ? "'" : "") + (startsLine ? shown : shown.replace(INNER_FORMULA, "$1'$2"));
  // The quotes are all that tells the string "0" from the number 0.
  return NEEDS_QUOTES.test(text) || isJson(text) ? `"${doubled(text)}"` : text;
}

const STATS_COLUMNS = STATISTICS.map((name) => `aux${name[0].toUpperCase()}${name.slice(1)}`).join();

/** `rest` and the estimate come last, so that the other columns are in the same place for every round. */
export function* csvRows(
  rows: Iterable<Row>,
  { aux, auxStats, round, perReport, layered, estimated }: RowLayout,
): Generator<string> {
  const auxColumns = auxStats ? `,${STATS_COLUMNS}` : aux ? ",aux" : "";
  const lastColumns = (layered ? ",rest" : "") + (estimated ? `,${ESTIMATE.join()}` : "");
  yield `measurement,count${round ? ",epoch,round" : ""}${auxColumns}${lastColumns}\n`;
  for (const row of rows) {
    const start = `${cell(row.measurement, true)},${row.count}${round ? `,${row.round?.epoch ?? ""},${row.round?.label}` : ""}`;
    const clients = estimated ? `,${ESTIMATE.map((name) => row.clients?.[name]).join()}` : "";
    const end = `${layered ? `,${row.rest ?? ""}` : ""}${clients}\n`;
    if (perReport) {
      for (const value of auxByReport(row))
        yield aux ? `${start},${value === undefined ? "" : cell(value, false)}${end}` : start + end;
    } else if (auxStats) {
      const stats = statsOf(row);
      yield `${start},${STATISTICS.map((name) => stats[name] ?? "").join()}${end}`;
    } else if (aux) {
      yield `${start},"`;
      for (const piece of auxArray(row)) yield doubled(safeJson(piece));
      yield `"${end}`;
    } else yield start + end;
  }
}

/** An attribute is `name|value`. Any other goes whole under its position, behind the bar that no name can hold. */
function fieldsOf(attributes: readonly unknown[]): string[] {
  const taken = new Set(["total", "epoch"]);
  return attributes.map((attribute, index) => {
    const [name, value, ...more] = typeof attribute === "string" ? attribute.split("|") : [];
    if (value === undefined || more.length > 0 || taken.has(name))
      return `"|${index + 1}":${JSON.stringify(attribute)}`;
    taken.add(name);
    return `${JSON.stringify(name)}:${JSON.stringify(value.replace(/^\0+|(?<!\0)\0+$/g, ""))}`;
  });
}

/**
 * Rows as Brave's own aggregator writes them: a field for each attribute, and a total. A message counts once,
 * at the deepest layer that opened, so a prefix's total can be below the threshold.
 */
export function* p3aRows(rows: Iterable<Row>, showEpoch: boolean): Generator<string> {
  for (const { measurement, rest, round } of rows) {
    if (!rest) continue;
    const epoch = showEpoch ? [`"epoch":${round?.epoch}`] : [];
    yield `{${[...fieldsOf(JSON.parse(measurement)), `"total":${rest}`, ...epoch].join(",")}}\n`;
  }
}
