import { readFileSync } from "node:fs";
import { join } from "node:path";
import { STAR } from "../../../src/testing/servers.js";
import { type Arguments, timeProcess } from "../command.js";
import { keysFor, reportsOf, zipf } from "../inputs.js";
import { paragraphs, ratioCells, table, whole } from "../markdown.js";
import { checkedAggregate, medians } from "../measure.js";
import type { Options } from "../options.js";

const ROUND = { threshold: 20 };

/** The CPU milliseconds of a Node process. The shell counts them, since a probe would slow so short a run. */
async function cpuMs({ dir }: Options, args: Arguments): Promise<number> {
  const output = join(dir, "times");
  const timed = 'TIMEFORMAT="%3U %3S"; { time "$@" > /dev/null 2>&1; } 2>&1';
  const env = { STAR_DIR: dir, LC_ALL: "C" };
  await timeProcess(["bash", "-c", timed, "bash", process.execPath, ...args], { output, env });
  const [user, system] = readFileSync(output, "utf8").split(" ").map(Number);
  return 1000 * (user + system);
}

export async function startup(options: Options): Promise<string> {
  const [one, thousand] = [await zipf(options, 1, ROUND), await zipf(options, 1000, ROUND)];
  const reports = await reportsOf(options, thousand);
  await checkedAggregate(options, thousand, reports);
  const keys = await keysFor(options, ROUND);
  const jobs = [
    { job: "`--version`", args: ["--version"], target: 2.5 },
    { job: "`status`", args: ["status", "--dir", keys], target: 2.5 },
    { job: "`tally` of one line", args: ["tally", one.measurements], target: 2.5 },
    {
      job: "`aggregate` of 1,000 reports",
      args: ["aggregate", "--threshold", ROUND.threshold, reports],
      target: 4.5,
    },
    { job: "`encode` of one measurement", args: ["encode", "--dir", keys, one.measurements], target: 9 },
  ];

  // So short a command needs more runs for a steady median.
  const runs = 7 * options.runs;
  const rows: string[][] = [];
  for (const { job, args, target } of jobs) {
    const { star, node, ratio } = await medians(runs, async () => {
      const [node, star] = [await cpuMs(options, ["-e", "0"]), await cpuMs(options, [STAR, ...args])];
      return { star, node, ratio: star / node };
    });
    rows.push([job, `${whole(star)} ms`, `${whole(node)} ms`, ...ratioCells(ratio, target)]);
  }
  return paragraphs(
    `CPU times, and medians of ${runs} pairs of runs.`,
    table(["job", "`star`", "`node -e 0`", "ratio", "target"], rows),
  );
}
