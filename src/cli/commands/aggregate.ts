import type { Command } from "commander";
import { type Aggregation, aggregate } from "../../aggregator/driver.js";
import type { Thresholds } from "../../aggregator/job.js";
import { summarize } from "../../aggregator/ledger.js";
import { StarError } from "../../errors.js";
import { rejectLines } from "../../formats/reports/report-lines.js";
import type { Summary } from "../../formats/results/summary.js";
import { writeText } from "../../platform/files/output.js";
import { readLines } from "../../platform/text/lines.js";
import { textOf } from "../../platform/text/repairs.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { megabytes, plural } from "../../words.js";
import {
  addMemoryOptions,
  addStreams,
  type CommonFlags,
  define,
  type MemoryFlags,
  nonEmpty,
} from "../options/common.js";
import { addInputFormatOptions, checkInputFormat, type InputFormatFlags } from "../options/input-format.js";
import { addResultOptions, type ResultFlags, writeRows } from "../options/results.js";
import { thresholdOrRange } from "../options/threshold.js";
import { Outputs, openInputs, orStandardInput } from "../streams.js";
import { EXIT, note, thenTell, warn } from "../terminal/messages.js";
import { Meter, type Status, withProgress } from "../terminal/progress.js";
import {
  describeAggregation,
  noReports,
  noteRejections,
  publishedIfUsable,
  readingStatus,
} from "../terminal/report-notes.js";

interface Flags extends CommonFlags, ResultFlags, MemoryFlags, InputFormatFlags {
  readonly threshold?: Thresholds;
  readonly summary?: string;
  readonly totals?: boolean;
  readonly rejects?: string;
  readonly strict?: boolean;
  readonly filesFrom?: string;
}

const AUX_IS_BYTES = "Brave's messages carry aux as bytes, so leave out --aux-stats to see it";

/** An empty list means no input, never standard input. */
async function inputPaths(files: readonly string[], list: string | undefined): Promise<readonly string[]> {
  if (list === undefined) return orStandardInput(files);
  const paths = [...files];
  for await (const { bytes } of readLines(await textOf(openInputs([list], "file names")[0])))
    paths.push(bytes.toString().replace(/\r$/, ""));
  if (list === "-" && paths.includes("-")) {
    throw new StarError(
      "USAGE",
      "standard input cannot hold both the file names and reports",
      "give - only once",
    );
  }
  return paths;
}

function aggregateWithProgress(
  meter: Meter,
  { threshold: thresholds, ...flags }: Flags,
  published: PublicParameters | undefined,
): Promise<Aggregation> {
  let opening: Status | undefined;
  return withProgress(
    () => opening ?? readingStatus(meter),
    () =>
      aggregate(
        meter.sources,
        { ...flags, ...thresholds, published, aux: flags.showAux, rejects: flags.rejects !== undefined },
        (done, total) => {
          opening = { text: "opening groups", fraction: done / total };
        },
      ),
  );
}

/** Nothing in a message checks its epoch: under a wrong one, groups open and their payloads are noise. */
function checkStaEpoch({ revealed, reasons: { undecryptable = 0 } }: Summary): void {
  if (undecryptable <= revealed) return;
  const message = `--sta-epoch seems to be wrong for ${plural(undecryptable, "message")}, which opened to noise`;
  const hint = "give the very epoch that the clients used, and aggregate each epoch by itself";
  if (revealed === 0) throw new StarError("EPOCH", message, hint);
  warn(`${message}; ${hint}`);
}

async function run(files: string[], flags: Flags): Promise<void> {
  if (flags.totals && flags.summary === undefined)
    throw new StarError("USAGE", "--totals adds to the summary, and none is written", "add --summary FILE");
  checkInputFormat(flags, true);
  const isBrave = flags.inputFormat !== "star";
  const { lowestThreshold, threshold } = flags.threshold ?? {};
  if (
    flags.format === "p3a" &&
    (flags.inputFormat !== "constellation" || flags.perReport || flags.auxStats)
  ) {
    const hint = "give --input-format constellation, and neither --per-report nor --aux-stats";
    throw new StarError("USAGE", "--format p3a is a total for each path of Brave's nested messages", hint);
  }
  const paths = await inputPaths(files, flags.filesFrom);
  const meter = new Meter(openInputs(paths, "reports"));
  const outputs = new Outputs(flags.dir, flags.filesFrom ? [...paths, flags.filesFrom] : paths);
  const output = outputs.open(flags.output);
  const summaryOutput = flags.summary && outputs.open(flags.summary, "--summary");
  const rejectsOutput = flags.rejects && outputs.open(flags.rejects, "--rejects");

  const published = publishedIfUsable(flags.dir);
  const aggregation = await aggregateWithProgress(meter, flags, published);
  const { ledger, spilledBytes } = aggregation;
  const summary = summarize(ledger, flags.totals ? { published } : undefined);
  // These come before the rows, so that neither `| head` nor an input without reports loses them.
  if (summaryOutput) await summaryOutput.write(`${JSON.stringify(summary)}\n`);
  if (rejectsOutput) await writeText(rejectsOutput, rejectLines(aggregation.rejects(), paths));
  for (const each of [summaryOutput, rejectsOutput]) if (each) each.commit();
  if (summary.lines > 0 && summary.rounds.length === 0) throw noReports(ledger.rejections, meter.sources);
  if (flags.inputFormat === "sta-rs") checkStaEpoch(summary);

  const faults = [summary, ...summary.innerLayers].some(
    ({ rejected, unrecoverable }) => rejected + unrecoverable > 0,
  );
  const writing = writeRows(output, aggregation.rows(), flags, ledger, isBrave ? AUX_IS_BYTES : undefined);
  await thenTell(writing.then(output.commit), () => {
    noteRejections(ledger.rejections, meter.sources);
    if (spilledBytes > 0)
      note(`spilled ${megabytes(spilledBytes)} to a temporary file; a larger --memory avoids that`);
    describeAggregation(ledger, lowestThreshold === undefined ? threshold : undefined, flags.showAux);
    if (flags.strict && faults) process.exitCode = EXIT.refusedSomething;
  });
}

export function command(): Command {
  const aggregating = define(
    "aggregate",
    "reveal the values that enough clients sent",
    "Reveals each value that reaches its round's threshold. It needs no key. It skips and counts bad reports.",
    "star aggregate --threshold 1000 --format table reports.ndjson",
  );
  addStreams(aggregating, "reports")
    .option(
      "--threshold <N>",
      "print no count below N, and reject reports made for a higher threshold; a range such as 20..50 holds each report in it to its own; input with several thresholds needs one or the other",
      thresholdOrRange,
    )
    .option("--files-from <FILE>", "also read the report files that this file lists, one to a line", nonEmpty)
    .option("--summary <FILE>", "write the counts of revealed, hidden and rejected lines, as JSON", nonEmpty)
    .option("--totals", "add each round's revealed and hidden reports, and its dates, to the summary")
    .option("--rejects <FILE>", "write the file, line and reason of each rejected line", nonEmpty)
    .option("--strict", "exit 3 if a line was rejected or bad shares kept a group shut");
  return addResultOptions(addMemoryOptions(addInputFormatOptions(aggregating)), ["p3a"]).action(run);
}
