import type { Command } from "commander";
import { plan, readSample } from "../../analysis/plan.js";
import { type Guarantee, privatePlan } from "../../analysis/private-plan.js";
import { StarError } from "../../errors.js";
import { findPublished } from "../../formats/store/key-folder.js";
import { NO_PRIVATE_LAYERS, type Parameters } from "../../protocol/parameters.js";
import { addChartOptions, type ChartFlags, openChartOutput } from "../options/charts.js";
import { addStreams, chooseParameters, define, parameter, requireAllOrNone } from "../options/common.js";
import { addMeasurementOptions, type MeasurementFlags, MeasurementInput } from "../options/measurements.js";
import { deltaOption, epsilonOption, type PrivacyFlags } from "../options/privacy.js";
import { orStandardInput } from "../streams.js";
import { adviseOnGuarantee } from "../terminal/advice.js";
import { note, thenTell } from "../terminal/messages.js";
import { withProgress } from "../terminal/progress.js";

interface Flags
  extends ChartFlags,
    MeasurementFlags,
    PrivacyFlags,
    Partial<Pick<Parameters, "layers" | "field">> {
  readonly threshold?: number[];
}

function thresholds(text: string, earlier: number[] = []): number[] {
  return [
    ...new Set([...earlier, ...text.split(",").map((each) => parameter("threshold")(each.trim()))]),
  ].sort((a, b) => a - b);
}

function guaranteeOf({ epsilon, delta, layers }: Flags, parameters: Parameters): Guarantee | undefined {
  requireAllOrNone({ "--epsilon": epsilon, "--delta": delta }, "give both, as in --epsilon 1 --delta 1e-8");
  if (epsilon === undefined || delta === undefined) return undefined;
  if (parameters.layers === undefined) return { epsilon, delta };
  throw new StarError(
    "USAGE",
    NO_PRIVATE_LAYERS,
    layers ? "leave --layers out" : "star.json has layers, so give --dir a folder without it",
  );
}

async function run(files: string[], { threshold, ...flags }: Flags): Promise<void> {
  const paths = orStandardInput(files);
  // The collection adds only its length to a report, and keygen picks eight characters.
  const parameters = { ...chooseParameters(flags, findPublished(flags.dir), "8letters"), privacy: undefined };
  const guarantee = guaranteeOf(flags, parameters);
  const input = new MeasurementInput(paths, flags, { layers: parameters.layers });
  const write = openChartOutput(flags, paths);
  const sample = await withProgress(
    () => input.status("read"),
    () => readSample(input, parameters.layers),
  );
  const { chart, rows, advice } = guarantee
    ? privatePlan(sample, parameters, guarantee, threshold)
    : plan(sample, parameters, threshold);
  await thenTell(write(chart, rows), () => input.warnOfLosses());
  if (flags.format === "ndjson") for (const line of advice) note(line);
  adviseOnGuarantee(guarantee);
}

export function command(): Command {
  const planning = define(
    "plan",
    "see what each threshold would reveal",
    "Shows what each threshold would reveal of sample measurements, and suggests --pad-bytes and --aux-bytes. The sample should be the size of one epoch. With --epsilon and --delta, it plans a private round. It then also shows the sampling rate, the dummy reports, and how many clients a value needs to open.",
    "star plan --threshold 10,50,1000 --svg plan.svg measurements.ndjson",
  );
  addStreams(planning, "sample measurements")
    .option(
      "--threshold <LIST>",
      "the thresholds to try, with commas between them (default: 2, 5, 10, 20, …)",
      thresholds,
    )
    .option(
      "--layers <N>",
      "nest measurements of N attributes (default: as in star.json)",
      parameter("layers"),
    )
    .option(
      "--field <NAME>",
      "the field, for the size of a report (default: as in star.json)",
      parameter("field"),
    )
    .addOption(epsilonOption())
    .addOption(deltaOption());
  return addMeasurementOptions(addChartOptions(planning)).action(run);
}
