import { hash } from "node:crypto";
import { cachedLines, headline, LITE_NOTE, MILLION, type Workload, zipf } from "../inputs.js";
import { mebibytes, memoryCells, paragraphs, seconds, table, verdict, whole } from "../markdown.js";
import { type Timing, timeAggregate, timeEncode, timeStages } from "../measure.js";
import { type Options, scaled } from "../options.js";

const AGGREGATE_MIB = 1024;
const CLIENT_MIB = 640;
const TEN_MILLION_RATIO = 15;

async function allDistinct(options: Options, { count, threshold }: Workload): Promise<Workload> {
  const measurements = await cachedLines(options, `distinct-${count}`, function* () {
    for (let i = 0; i < count; i++) yield `{"measurement":"${hash("sha256", `${i}`, "base64url")}"}`;
  });
  return { count, threshold, measurements };
}

async function aggregation(options: Options): Promise<string> {
  const rows: string[][] = [];
  async function measure(name: string, workload: Workload, runs = options.runs): Promise<Timing> {
    const timing = await timeAggregate(options, workload, { piped: true, runs });
    rows.push([
      name,
      whole(workload.count),
      seconds(timing.seconds),
      timing.floors.toFixed(2),
      ...memoryCells(timing.peak, AGGREGATE_MIB),
    ]);
    return timing;
  }

  const million = await headline(options);
  const one = await measure("the paper's workload", million);
  const ten = await measure(
    "the paper's workload",
    await headline(options, {}, 10 * MILLION),
    options.slowRuns,
  );
  await measure("every tag distinct", await allDistinct(options, million));
  await measure("256 bytes of aux", await headline(options, { auxBytes: 256 }));
  const ratio = ten.seconds / one.seconds;
  return paragraphs(
    `\`star aggregate\` from a pipe, with the default \`--memory\`, at f129 and threshold ${whole(million.threshold)}. ${LITE_NOTE}`,
    table(["input", "reports", "time", "floors", "peak memory", "target"], rows),
    `Ten times the reports take ${ratio.toFixed(2)} times as long (${verdict(`target ${TEN_MILLION_RATIO}`, ratio <= TEN_MILLION_RATIO)}).`,
  );
}

/** Peaks by command, for one size of input. */
async function streamingPeaks(options: Options, fraction: number): Promise<[string, number, number][]> {
  const many = await headline(options, {}, 3 * MILLION * fraction);
  const encoding = await timeEncode(options, many, "eval");
  const stages = await timeStages(options, many);
  // Equal measurements share an evaluation, so only --per-client makes the server's input grow.
  const each = await zipf(options, scaled(options, 50_000 * fraction), { threshold: 20 });
  const perClient = await timeStages(options, each, { blind: ["--per-client"] });
  return [
    ["`encode` with its `eval` child", many.count, encoding.peak + encoding.childPeak],
    ["`blind`", many.count, stages.blind.peak],
    ["`encode --state`", many.count, stages.encode.peak],
    ["`blind --per-client`", each.count, perClient.blind.peak],
    ["`eval` of those requests", each.count, perClient.eval.peak],
  ];
}

async function streaming(options: Options): Promise<string> {
  const once = { ...options, runs: 1, slowRuns: 1 };
  const small = await streamingPeaks(once, 0.1);
  const large = await streamingPeaks(once, 1);
  const rows = large.map(([name, count, peak], i) => {
    const [, smallCount, smallPeak] = small[i];
    return [name, whole(smallCount), mebibytes(smallPeak), whole(count), ...memoryCells(peak, CLIENT_MIB)];
  });
  return paragraphs(
    "The other commands in full STAR mode, run once at each of two sizes and held to the limit of `encode`:",
    table(["command", "measurements", "peak memory", "measurements", "peak memory", "target"], rows),
  );
}

export async function memory(options: Options): Promise<string> {
  return paragraphs(await aggregation(options), await streaming(options));
}
