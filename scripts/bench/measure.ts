// Repeats commands, and holds every result to `star tally`.

import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { STAR } from "../../src/testing/servers.js";
import { parseFloor, type Run, star } from "./command.js";
import { keysFor, reportsOf, tallyOf, type Workload } from "./inputs.js";
import type { Options } from "./options.js";

export interface Timing extends Run {
  /** The seconds of the parse floor, on the same reports. */
  readonly floor: number;
  /** The median of each run's time over that of the floor beside it. */
  readonly floors: number;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The median of each figure that `run` returns. */
export async function medians<T extends Record<keyof T, number>>(
  runs: number,
  run: () => Promise<T>,
): Promise<T> {
  const results: T[] = [];
  while (results.length < runs) results.push(await run());
  const names = Object.keys(results[0]) as (keyof T)[];
  return Object.fromEntries(names.map((name) => [name, median(results.map((each) => each[name]))])) as T;
}

export async function digest(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const piece of createReadStream(path)) hash.update(piece);
  return hash.digest("hex");
}

/** One `star aggregate`, which must print the very bytes that `star tally` does. */
export async function checkedAggregate(
  options: Options,
  workload: Workload,
  reports: string,
  piped = false,
): Promise<Run> {
  const expected = await tallyOf(options, workload);
  const output = join(options.dir, "rows.ndjson");
  const args = ["aggregate", "--threshold", workload.threshold, "--no-round", piped ? "-" : reports];
  const run = await star(options, args, { output, pipeFrom: piped ? reports : undefined });
  if ((await digest(output)) !== (await digest(expected)))
    throw new Error(`the rows of ${reports} differ from the tally of ${workload.measurements}`);
  return run;
}

interface Variant {
  /** By default the workload's own STARLite reports. */
  readonly reports?: string;
  readonly piped?: boolean;
  readonly runs?: number;
}

/** The floor and the command take turns, so that a change in the machine's speed reaches both. */
export async function timeAggregate(
  options: Options,
  workload: Workload,
  variant: Variant = {},
): Promise<Timing> {
  const reports = variant.reports ?? (await reportsOf(options, workload));
  return medians(variant.runs ?? options.runs, async () => {
    const floor = await parseFloor(options, reports);
    const run = await checkedAggregate(options, workload, reports, variant.piped);
    return { ...run, floor, floors: run.seconds / floor };
  });
}

/** `star encode` in full STAR mode, with randomness from `star.key` itself or from a `star eval` child. */
export async function timeEncode(
  options: Options,
  workload: Workload,
  source: "key" | "eval",
): Promise<Timing> {
  const keys = await keysFor(options, workload);
  const output = join(options.dir, "encoded.ndjson");
  // The server does a third of the PRF's work, and each thread takes memory.
  const child = `"${process.execPath}" "${STAR}" eval -q --dir "${keys}" -j ${Math.ceil(availableParallelism() / 2)}`;
  const flags = ["--dir", keys, ...(source === "eval" ? ["--eval-command", child] : [])];
  return medians(options.slowRuns, async () => {
    const run = await star(options, ["encode", ...flags, workload.measurements], { output });
    await checkedAggregate(options, workload, output);
    const { floor } = await medians(options.runs, async () => ({ floor: await parseFloor(options, output) }));
    return { ...run, floor, floors: run.seconds / floor };
  });
}

/** `blind`, `eval` and `encode --state`, one after another, so that each has the machine to itself. */
export async function timeStages(
  options: Options,
  workload: Workload,
  flags: { readonly blind?: readonly string[]; readonly eval?: readonly string[] } = {},
): Promise<Record<"blind" | "eval" | "encode", Run>> {
  const keys = ["--dir", await keysFor(options, workload)];
  const [state, requests, responses, reports] = ["state", "requests", "responses", "reports"].map((name) =>
    join(options.dir, `stages.${name}`),
  );
  const blinding = [
    "blind",
    ...keys,
    "--state",
    state,
    "--force",
    ...(flags.blind ?? []),
    workload.measurements,
  ];
  const runs = {
    blind: await star(options, blinding, { output: requests }),
    eval: await medians(options.runs, () =>
      star(options, ["eval", ...keys, "--strict", ...(flags.eval ?? []), requests], { output: responses }),
    ),
    encode: await star(options, ["encode", ...keys, "--state", state, responses], { output: reports }),
  };
  await checkedAggregate(options, workload, reports);
  return runs;
}
