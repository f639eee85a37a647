import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { countsOf } from "../../brave/counts.js";
import { buildPeer } from "../../brave/peer.js";
import { timeProcess } from "../command.js";
import { headline, MILLION, reportsOf, tallyOf, type Workload } from "../inputs.js";
import { paragraphs, seconds, table, verdict, whole } from "../markdown.js";
import { checkedAggregate, medians } from "../measure.js";
import { FLAT, messagesOf } from "../messages.js";
import type { Options } from "../options.js";

const RACES = [
  { reports: MILLION, threshold: 20, lead: 2 },
  { reports: MILLION, threshold: 50, lead: 2 },
  { reports: 100_000, threshold: 20, lead: 1 },
  { reports: 100_000, threshold: 1000, lead: 20 },
];

/** The seconds that `sta-rs` takes once the messages are parsed. */
async function timeInMemory(options: Options, peer: string, workload: Workload): Promise<number> {
  const messages = await messagesOf(options, peer, FLAT, workload);
  const output = join(options.dir, "peer.ndjson");
  await timeProcess([peer, "time", workload.threshold, FLAT.epoch, messages], { output });
  const [time, ...rows] = readFileSync(output, "utf8").split("\n");
  const tally = readFileSync(await tallyOf(options, workload), "utf8");
  assert.deepEqual(countsOf(rows.join("\n")), countsOf(tally), "the rows of sta-rs differ from the tally");
  return Number(time);
}

export async function peer(options: Options): Promise<string> {
  const executable = buildPeer();
  const rows: string[][] = [];
  for (const { reports, threshold, lead } of RACES) {
    const workload = await headline(options, { threshold }, reports);
    const file = await reportsOf(options, workload);
    const race = await medians(options.runs, async () => {
      const theirs = await timeInMemory(options, executable, workload);
      const { seconds: ours } = await checkedAggregate(options, workload, file);
      return { theirs, ours, lead: theirs / ours };
    });
    rows.push([
      whole(workload.count),
      whole(workload.threshold),
      seconds(race.theirs),
      seconds(race.ours),
      race.lead.toFixed(2),
      verdict(`${lead}`, race.lead >= lead),
    ]);
  }
  return paragraphs(
    "The paper's workload, with local randomness (STARLite) and no aux, in each side's own format. Both reveal the rows of `star tally`. The two take turns, and \"times ahead\" is the median of the pairs.",
    table(["reports", "threshold", "`sta-rs` in memory", "`star aggregate`", "times ahead", "target"], rows),
    "`sta-rs` is a release build on every core, and its times leave out start-up, files and parsing. Those of `star` are whole commands in f129, with start-up, an NDJSON file and the replay check.",
  );
}
