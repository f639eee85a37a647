import { availableParallelism } from "node:os";
import { MAX_ELEMENTS } from "../../../src/protocol/randomness.js";
import { headline, MILLION, zipf } from "../inputs.js";
import {
  mebibytes,
  memoryCells,
  paragraphs,
  ratioCells,
  seconds,
  table,
  verdict,
  whole,
} from "../markdown.js";
import { type Timing, timeAggregate, timeEncode, timeStages } from "../measure.js";
import { type Options, scaled } from "../options.js";

const AGGREGATIONS = [
  { field: "f129", threshold: 1000, floors: 2, piped: false },
  { field: "f129", threshold: 1000, floors: 2, piped: true },
  { field: "f255", threshold: 1000, floors: 2.7, piped: false },
  { field: "f129", threshold: 10_000, floors: 3.2, piped: false },
  { field: "f129", threshold: 50, floors: 2.5, piped: false },
] as const;

const BATCHES_PER_CORE = 8;
const ELEMENTS_PER_CORE = 1000;

function row(job: string, timing: Timing, floors: number, limitMib: number): string[] {
  return [
    job,
    seconds(timing.seconds),
    seconds(timing.floor),
    ...ratioCells(timing.floors, floors),
    ...memoryCells(timing.peak + timing.childPeak, limitMib),
  ];
}

async function evalRow(options: Options, cores: number): Promise<string[]> {
  const elements = Math.ceil(BATCHES_PER_CORE * options.scale) * cores * MAX_ELEMENTS;
  // A low threshold, so that the check has rows to compare.
  const workload = await zipf(options, elements, { threshold: 20 });
  const { eval: run } = await timeStages(options, workload, {
    blind: ["--per-client"],
    eval: ["-j", `${cores}`],
  });
  const rate = elements / run.seconds / cores;
  return [
    `\`eval -j ${cores}\``,
    whole(elements),
    seconds(run.seconds),
    whole(rate),
    verdict(whole(ELEMENTS_PER_CORE), rate >= ELEMENTS_PER_CORE),
    mebibytes(run.peak),
  ];
}

export async function targets(options: Options): Promise<string> {
  const rows: string[][] = [];
  for (const { field, threshold, floors, piped } of AGGREGATIONS) {
    const workload = await headline(options, { field, threshold });
    const job = `\`aggregate\`, ${field}, threshold ${whole(workload.threshold)}${piped ? ", from a pipe" : ""}`;
    rows.push(row(job, await timeAggregate(options, workload, { piped }), floors, 512));
  }
  const workload = await headline(options);
  const oneTag = await zipf(options, workload.count, workload, 1);
  rows.push(row("`aggregate`, one tag for every report", await timeAggregate(options, oneTag), 3, 1024));
  const round = `f129, threshold ${whole(workload.threshold)}`;
  rows.push(
    row(`\`encode\` with \`star.key\`, ${round}`, await timeEncode(options, workload, "key"), 10, 640),
  );
  rows.push(row(`\`encode --eval-command\`, ${round}`, await timeEncode(options, workload, "eval"), 15, 640));

  const evaluations: string[][] = [];
  for (const cores of new Set([1, availableParallelism()])) evaluations.push(await evalRow(options, cores));

  return paragraphs(
    `${whole(scaled(options, MILLION))} reports of the paper's workload (Zipf, 10,000 values, exponent 1.03), without aux. The input of \`aggregate\` is made beforehand with STARLite, which costs it the same as STAR.`,
    table(["job", "time", "parse floor", "floors", "target", "peak memory", "target"], rows),
    "`encode` needs randomness once for each distinct measurement. With `star.key`, it makes no blind and no proof. With `--eval-command`, its memory includes that of the `star eval` child.",
    table(
      ["job, in full batches", "elements", "time", "a second on each core", "target", "peak memory"],
      evaluations,
    ),
  );
}
