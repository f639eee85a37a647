// How `aggregate` and `tally` write their rows.

import { type Command, Option } from "commander";
import { isNumber } from "../../formats/results/aux-stats.js";
import { csvRows, ndjsonRows, p3aRows, type Row, type RowLayout } from "../../formats/results/row.js";
import { type Output, writeText } from "../../platform/files/output.js";
import { writesToScreen } from "../streams.js";
import { warn } from "../terminal/messages.js";

export interface ResultFlags {
  readonly format: "ndjson" | "csv" | "table" | "p3a";
  readonly perReport?: boolean;
  readonly round: boolean;
  /** False under `--no-aux`. */
  readonly showAux?: boolean;
  readonly auxStats?: boolean;
  readonly output?: string;
}

/** Commander would keep `--no-aux` and `--aux NAMES` in one place, but they are about different things. */
class NoAuxOption extends Option {
  override attributeName(): string {
    return "showAux";
  }
}

export function addResultOptions(command: Command, moreFormats: readonly "p3a"[] = []): Command {
  const options = [
    new Option("--format <FORMAT>", "how to print the rows")
      .choices(["ndjson", "csv", "table", ...moreFormats])
      .default("ndjson"),
    new NoAuxOption("--no-aux", "leave aux out"),
    new Option("--aux-stats", "print statistics of numeric aux in place of its values").conflicts([
      "showAux",
      "perReport",
    ]),
    new Option("--no-round", "leave the epoch and the round label out"),
    new Option("--per-report", "print a row for each counted report, with its own aux"),
  ];
  for (const option of options) command.addOption(option.helpGroup("Results:"));
  return command;
}

/** The width to fit, if the output is a terminal. */
export function screenColumns(output: string | undefined): number | undefined {
  return writesToScreen(output) ? process.stdout.columns || 80 : undefined;
}

/** Passes the rows on, and warns at the end if they have aux but not one number. */
function* expectingNumbers(rows: Iterable<Row>, advice: string): Generator<Row> {
  let anyAux = false;
  let anyNumber = false;
  for (const row of rows) {
    for (const value of anyNumber ? [] : row.aux) {
      anyAux = true;
      anyNumber = isNumber(value);
      if (anyNumber) break;
    }
    yield row;
  }
  if (anyAux && !anyNumber) warn(`no aux value is a number, and text such as "7" is not one; ${advice}`);
}

export async function writeRows(
  output: Output,
  found: Iterable<Row>,
  flags: ResultFlags,
  { layered, estimated }: Pick<RowLayout, "layered" | "estimated">,
  numberAdvice = "give star encode or star tally one --aux name, and for CSV the same name in --number",
): Promise<void> {
  const rows = flags.auxStats ? expectingNumbers(found, numberAdvice) : found;
  const { auxStats, round, perReport = false, showAux: aux = true } = flags;
  const layout = { layered, estimated, aux, auxStats, round, perReport };
  if (flags.format === "p3a") return writeText(output, p3aRows(rows, flags.round));
  if (flags.format === "table") {
    const { tableRows } = await import("../../formats/results/table.js");
    return writeText(output, tableRows(rows, layout, screenColumns(flags.output)));
  }
  return writeText(output, (flags.format === "csv" ? csvRows : ndjsonRows)(rows, layout));
}
