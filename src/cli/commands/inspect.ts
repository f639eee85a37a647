import type { Command } from "commander";
import { inspect } from "../../aggregator/driver.js";
import { inspectionRows, overview } from "../../aggregator/inspect/overview.js";
import { addChartOptions, type ChartFlags, openChartOutput } from "../options/charts.js";
import { addMemoryOptions, addStreams, define, type MemoryFlags } from "../options/common.js";
import { addInputFormatOptions, checkInputFormat, type InputFormatFlags } from "../options/input-format.js";
import { openInputs, orStandardInput } from "../streams.js";
import { note, thenTell, warn } from "../terminal/messages.js";
import { Meter, withProgress } from "../terminal/progress.js";
import { noReports, noteRejections, readingStatus } from "../terminal/report-notes.js";

async function run(files: string[], flags: ChartFlags & MemoryFlags & InputFormatFlags): Promise<void> {
  checkInputFormat(flags, false);
  const paths = orStandardInput(files);
  const meter = new Meter(openInputs(paths, "reports"));
  const write = openChartOutput(flags, paths);
  const { rounds, ledger } = await withProgress(
    () => readingStatus(meter),
    () => inspect(meter.sources, flags),
  );
  const { chart, warnings, caveats } = overview(rounds());
  if (chart.panels.length === 0 && ledger.rejections.size > 0)
    throw noReports(ledger.rejections, meter.sources);
  await thenTell(write(chart, inspectionRows(rounds())), () => {
    noteRejections(ledger.rejections, meter.sources);
    if (flags.format === "ndjson") for (const caveat of caveats) note(caveat);
    for (const warning of warnings) warn(warning);
  });
}

export function command(): Command {
  const inspecting = define(
    "inspect",
    "see what reports leak without being opened",
    "Shows what the collector learns about every group, hidden or not: its size, and the lengths of its ciphertexts.",
    "star inspect --svg leakage.svg reports.ndjson",
  );
  return addMemoryOptions(addChartOptions(addInputFormatOptions(addStreams(inspecting, "reports")))).action(
    run,
  );
}
