// How `plan`, `inspect` and `trend` write their charts.

import { type Command, Option } from "commander";
import { type Chart, drawChart } from "../../formats/results/chart.js";
import { drawSvg } from "../../formats/results/svg.js";
import { jsonLines, writeText } from "../../platform/files/output.js";
import { Outputs } from "../streams.js";
import { type CommonFlags, nonEmpty } from "./common.js";
import { screenColumns } from "./results.js";

export interface ChartFlags extends CommonFlags {
  readonly format: "chart" | "ndjson";
  readonly svg?: string;
}

export const chartFormatOption = (...moreFormats: "csv"[]): Option =>
  new Option("--format <FORMAT>", "a chart for people, or rows for programs")
    .choices(["chart", "ndjson", ...moreFormats])
    .default("chart");

export function addChartOptions(command: Command): Command {
  return command
    .addOption(chartFormatOption())
    .option("--svg <FILE>", "also write the chart as an image", nonEmpty);
}

/** Opens the outputs now, so that a bad name costs no work, and returns the function that fills them. */
export function openChartOutput(
  flags: ChartFlags,
  inputs: readonly string[],
): (chart: Chart, rows: Iterable<object>) => Promise<void> {
  const outputs = new Outputs(flags.dir, inputs);
  const output = outputs.open(flags.output);
  const image = flags.svg === undefined ? undefined : outputs.open(flags.svg, "--svg");
  return async (chart, rows) => {
    await image?.write(drawSvg(chart));
    image?.commit();
    await (flags.format === "ndjson"
      ? writeText(output, jsonLines(rows))
      : output.write(drawChart(chart, screenColumns(flags.output))));
    output.commit();
  };
}
