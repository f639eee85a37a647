import type { Command } from "commander";
import { filesOf, findCollection, rowsPath } from "../../collector/results.js";
import { ifPossible, StarError } from "../../errors.js";
import { readRequired } from "../../platform/files/files.js";
import { fileOutput, writeText } from "../../platform/files/output.js";
import { canonicalize, MAX_DEPTH } from "../../protocol/canonical.js";
import { parseExactJson } from "../../protocol/json.js";
import { parseQuestions } from "../../protocol/questions.js";
import { readHistory } from "../../trend/history.js";
import { byQuestion, strangersText } from "../../trend/questions.js";
import { trendCsv, trendNdjson } from "../../trend/rows.js";
import { type Narrowing, narrowed, type Trend, trendOf } from "../../trend/trend.js";
import { chartFormatOption } from "../options/charts.js";
import { define, nonEmpty, outputOption, parameter, wholeNumber } from "../options/common.js";
import { screenColumns } from "../options/results.js";
import { Outputs } from "../streams.js";
import { warn } from "../terminal/messages.js";

interface Flags extends Narrowing {
  readonly format: "chart" | "ndjson" | "csv";
  readonly html?: string;
  readonly questions?: string;
  readonly collection?: string;
  readonly output?: string;
}

const canonical = (value: unknown): string[] =>
  ifPossible(() => [canonicalize(value, { normalize: true, depth: MAX_DEPTH })]) ?? [];

/** A JSON array is exact. Between commas, 15 stands for the string and the number alike. */
function prefix(text: string): string[][] {
  const exact = parseExactJson(nonEmpty(text));
  if (Array.isArray(exact)) return exact.map(canonical);
  return text.split(",").map((part) => [...canonical(part), ...canonical(parseExactJson(part))]);
}

async function printed(trend: Trend, { format, output }: Flags): Promise<Iterable<string>> {
  if (format !== "chart") return (format === "csv" ? trendCsv : trendNdjson)(trend);
  const { drawTrend } = await import("../../trend/chart.js");
  return [drawTrend(trend, screenColumns(output))];
}

const REMEDY = "run star collect, and try again once it has finished";

async function run(path: string, flags: Flags): Promise<void> {
  const folder = findCollection(path, flags.collection);
  const file = flags.questions;
  const questions =
    file && parseQuestions(readRequired(file, "name the file of star client config --questions"), file);
  const outputs = new Outputs(".", filesOf(folder).concat(file ?? []));
  const output = outputs.open(flags.output);
  if (flags.html !== undefined) outputs.claim(flags.html, "--html");
  const page = flags.html === undefined ? undefined : fileOutput(flags.html);

  const { collection, results, mismatched } = await readHistory(folder);
  for (const epoch of mismatched)
    warn(
      `epoch ${epoch} is left out, since ${rowsPath(folder, epoch)} does not match its summary; ${REMEDY}`,
    );
  if (results.length === 0) throw new StarError("BAD_FILE", `no epoch in ${folder} can be read`, REMEDY);
  const all = trendOf(collection, results);
  const trend = narrowed(questions ? byQuestion(all, questions) : all, flags);
  const strangers = strangersText(trend);
  if (strangers) warn(`${strangers}; such rows are left out, and star trend shows them without --questions`);
  if (flags.prefix && trend.values.length === 0)
    warn(`no revealed value starts with that --prefix${flags.depth ? " within that --depth" : ""}`);

  if (page) {
    const { trendPage } = await import("../../trend/page.js");
    await page.write(trendPage(trend));
    page.commit();
  }
  await writeText(output, await printed(trend, flags));
  output.commit();
}

export function command(): Command {
  return define(
    "trend",
    "follow values across epochs",
    "Shows each value's count and share in every epoch that star collect has aggregated. For a value that an epoch did not reveal, it shows the range of possible counts. For a private epoch, it shows estimates.",
    "star trend results --prefix US --html trends.html",
  )
    .argument("<RESULTS>", "the folder of star collect --results, or one collection's folder in it", nonEmpty)
    .option("--collection <NAME>", "which collection, if there are several", parameter("collection"))
    .option(
      "--questions <FILE>",
      "show each question of this file, as shares of the active clients",
      nonEmpty,
    )
    .option(
      "--prefix <LIST>",
      "only values that start with these attributes, with commas between them or as a JSON array",
      prefix,
    )
    .option("--depth <N>", "only the first N layers", wholeNumber(1))
    .addOption(chartFormatOption("csv"))
    .option("--html <FILE>", "also write a page that needs no other file", nonEmpty)
    .addOption(outputOption())
    .action(run);
}
