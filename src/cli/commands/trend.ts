import type { Command } from "commander";
import { filesOf, rowsPath } from "../../collector/results.js";
import { ifPossible, StarError } from "../../errors.js";
import { readRequired } from "../../platform/files/files.js";
import { fileOutput, writeText } from "../../platform/files/output.js";
import { canonicalize, MAX_DEPTH } from "../../protocol/canonical.js";
import { parseExactJson } from "../../protocol/json.js";
import type { Questions } from "../../protocol/questions.js";
import { parseQuestions } from "../../protocol/questions-file.js";
import { findCollection } from "../../trend/collection.js";
import { readHistory } from "../../trend/history.js";
import { trendCsv, trendNdjson } from "../../trend/rows.js";
import { hasForms, isSurvey, strangersText, surveyOf } from "../../trend/survey.js";
import {
  type EpochResults,
  hasEarlierClients,
  type Narrowing,
  type Trend,
  trendOf,
} from "../../trend/trend.js";
import { chartFormatOption } from "../options/charts.js";
import { define, nonEmpty, outputOption, parameter, wholeNumber } from "../options/common.js";
import { screenColumns } from "../options/results.js";
import { Outputs } from "../streams.js";
import { note, warn } from "../terminal/messages.js";

interface Flags extends Narrowing {
  readonly format: "chart" | "ndjson" | "csv";
  readonly html?: string;
  readonly questions?: string | false;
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
  if (trend.epochs.length === 0) return [];
  const { drawTrend } = await import("../../trend/chart.js");
  return [drawTrend(trend, screenColumns(output))];
}

const REMEDY = "run star collect, and try again once it has finished";

const NAME_THE_FILE = "give --questions the file that those clients' config was made from";

/** Without their questions, a chart or a page would show such results as shares of reports, which mean nothing. */
function checkEarlierClients(results: readonly EpochResults[], { format, html }: Flags): void {
  const earlier = results.filter(hasEarlierClients);
  const alone = earlier.find((each) => !hasForms(each));
  const problem = ({ summary }: EpochResults): string =>
    `epoch ${summary.epoch} has answers from clients that send no forms, and does not hold their questions`;
  if (alone && (format === "chart" || html !== undefined))
    throw new StarError(
      "USAGE",
      problem(alone),
      `${NAME_THE_FILE}, or --no-questions for the bare measurements`,
    );
  if (earlier.length > 0) warn(`${problem(earlier[0])}; ${NAME_THE_FILE}`);
}

function trendFrom(
  collection: string,
  results: readonly EpochResults[],
  flags: Flags,
  earlier?: Questions,
): Trend {
  if (flags.questions === undefined) checkEarlierClients(results, flags);
  const asks = earlier || (flags.questions !== false && results.some(hasForms));
  return asks ? surveyOf(collection, results, flags, earlier) : trendOf(collection, results, flags);
}

async function run(path: string, flags: Flags): Promise<void> {
  const { folder, collection } = findCollection(path, flags.collection);
  const file = flags.questions || undefined;
  const questions =
    file === undefined
      ? undefined
      : parseQuestions(readRequired(file, "name the file of star client config --questions"), file);
  const outputs = new Outputs(".", filesOf(folder).concat(file ?? []));
  const output = outputs.open(flags.output);
  if (flags.html !== undefined) outputs.claim(flags.html, "--html");
  const page = flags.html === undefined ? undefined : fileOutput(flags.html);

  const { results, mismatched } = await readHistory(folder);
  for (const epoch of mismatched)
    warn(
      `epoch ${epoch} is left out, since ${rowsPath(folder, epoch)} does not match its summary; ${REMEDY}`,
    );
  if (results.length === 0 && mismatched.length > 0)
    throw new StarError("BAD_FILE", `no epoch in ${folder} can be read`, REMEDY);
  const trend = trendFrom(collection, results, flags, questions);
  const strangers = isSurvey(trend) && strangersText(trend);
  if (strangers) warn(`${strangers}; such rows are left out, and --no-questions shows them`);
  if (results.length === 0) note(`${collection} has no results yet; the first comes once an epoch is final`);
  else if (flags.prefix && (isSurvey(trend) ? trend.questions : trend.values).length === 0)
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
    "Shows each value's count and share in every epoch that star collect has aggregated. It shows the results of forms question by question, and names any group that stands out. For a value that an epoch did not reveal, it shows the range of possible counts. For a private epoch, it shows estimates.",
    "star trend results --prefix US --html trends.html",
  )
    .argument("<RESULTS>", "the folder of star collect --results, or one collection's folder in it", nonEmpty)
    .option("--collection <NAME>", "which collection, if there are several", parameter("collection"))
    .option(
      "--questions <FILE>",
      "the questions of clients that send no forms, which their results do not hold",
      nonEmpty,
    )
    .option("--no-questions", "show the bare measurements, as shares of the reports")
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
