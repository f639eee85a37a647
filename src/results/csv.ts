import { parseJson } from "../protocol/json.js";
import { harmless } from "../text.js";
import { auxArray, auxByReport, type Layout, type Row } from "./row.js";

/** What a spreadsheet would run, in its full-width forms too, and behind any blanks. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;
/** Semicolons and tabs too: a spreadsheet that splits at them must not find a formula in the second half. */
const NEEDS_QUOTES = /^$|^\s|\s$|[",;\t\r\n]/;

const doubled = (text: string): string => text.replaceAll('"', '""');

/** A string shows as its text, and any other value as JSON. */
function cell(canonical: string): string {
  if (!canonical.startsWith('"')) {
    return NEEDS_QUOTES.test(canonical) ? `"${doubled(harmless(canonical))}"` : canonical;
  }
  const value = JSON.parse(canonical) as string;
  const text = (FORMULA.test(value) ? "'" : "") + value.replace(/[^\t\r\n]+/g, harmless);
  // The quotes are all that tells the string "0" from the number 0.
  return NEEDS_QUOTES.test(text) || parseJson(text) !== undefined ? `"${doubled(text)}"` : text;
}

/** `rest` comes last, so that the other columns are in the same place for every round. */
export function* csvRows(rows: Iterable<Row>, { aux, round, perReport, layered }: Layout): Generator<string> {
  yield `measurement,count${round ? ",epoch,round" : ""}${aux ? ",aux" : ""}${layered ? ",rest" : ""}\n`;
  for (const row of rows) {
    const start = `${cell(row.measurement)},${row.count}${round ? `,${row.round?.epoch},${row.round?.label}` : ""}`;
    const end = layered ? `,${row.rest ?? ""}\n` : "\n";
    if (perReport) {
      for (const value of auxByReport(row))
        yield aux ? `${start},${value === undefined ? "" : cell(value)}${end}` : start + end;
    } else if (aux) {
      yield `${start},"`;
      for (const piece of auxArray(row)) yield doubled(harmless(piece));
      yield `"${end}`;
    } else yield start + end;
  }
}
