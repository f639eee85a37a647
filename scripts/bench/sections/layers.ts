import {
  ATTRIBUTES,
  cachedLines,
  LITE_NOTE,
  linesIn,
  MILLION,
  nestedMeasurements,
  tallyOf,
  type Workload,
} from "../inputs.js";
import { memoryCells, paragraphs, ratioCells, seconds, table, whole } from "../markdown.js";
import { timeAggregate } from "../measure.js";
import { type Options, scaled } from "../options.js";

const THRESHOLD = 50;
const LIMIT_MIB = 1024;
const LIMIT_FLOORS = 5.5;

/** The reports that open at each depth. */
async function openedByDepth(options: Options, workload: Workload): Promise<number[]> {
  const opened = Array<number>(ATTRIBUTES.length).fill(0);
  for await (const line of linesIn(await tallyOf(options, workload))) {
    const { measurement, count } = JSON.parse(line);
    opened[measurement.length - 1] += count;
  }
  return opened;
}

export async function layers(options: Options): Promise<string> {
  const count = scaled(options, MILLION);
  const measurements = await cachedLines(options, `nested-${count}`, () => nestedMeasurements(count));
  const workload = { measurements, count, threshold: THRESHOLD, layers: ATTRIBUTES.length };
  const timing = await timeAggregate(options, workload, { runs: options.slowRuns });
  const depths = await openedByDepth(options, workload);
  const row = [
    seconds(timing.seconds),
    seconds(timing.floor),
    ...ratioCells(timing.floors, LIMIT_FLOORS),
    ...memoryCells(timing.peak, LIMIT_MIB),
  ];
  return paragraphs(
    `${whole(count)} reports at f129 and threshold ${THRESHOLD}, without aux. The layers are independent Zipf attributes with ${ATTRIBUTES.map(([, values]) => values).join(", ")} values. ${LITE_NOTE}`,
    table(["time", "parse floor", "floors", "target", "peak memory", "target"], [row]),
    `Reports opened at each depth: ${depths.map(whole).join("; ")}.`,
  );
}
