import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { countsOf, splitLines } from "../../brave/counts.js";
import { buildPeer } from "../../brave/peer.js";
import { star, timeProcess } from "../command.js";
import { ATTRIBUTES, cachedLines, headline, nestedMeasurements, tallyOf, type Workload } from "../inputs.js";
import { mebibytes, memoryCells, paragraphs, seconds, table, verdict, whole } from "../markdown.js";
import { medians } from "../measure.js";
import { FLAT, type Format, messagesOf, NESTED, roundOf } from "../messages.js";
import { type Options, scaled } from "../options.js";

const MESSAGES = 100_000;
const FLAT_THRESHOLDS = [20, 50, 1000];
const NESTED_THRESHOLD = 50;
const NESTED_LEAD = 5;
const LIMIT_MIB = 1024;

interface Race {
  readonly theirs: number;
  readonly ours: number;
  readonly lead: number;
  readonly peak: number;
}

/** The two commands take turns, so that a change in the machine's speed reaches both. */
async function race(options: Options, peer: string, format: Format, workload: Workload): Promise<Race> {
  const { threshold, layers } = workload;
  const round = roundOf(format, workload);
  const messages = await messagesOf(options, peer, format, workload);
  const theirCommand = [peer, "aggregate", ...round, ...(layers === undefined ? [] : [layers]), messages];
  const ourCommand = ["aggregate", ...format.flags, "--threshold", threshold, "--no-round"];
  const tally = readFileSync(await tallyOf(options, workload), "utf8");
  const output = join(options.dir, "rows.ndjson");
  const rows = (): string => readFileSync(output, "utf8");

  return medians(options.runs, async () => {
    const theirs = await timeProcess(theirCommand, { output });
    assert.deepEqual(countsOf(rows()), countsOf(tally), "the crate's counts differ from the tally");
    const { seconds: ours, peak } = await star(options, [...ourCommand, messages], { output });
    assert.deepEqual(
      splitLines(rows()).sort(),
      splitLines(tally).sort(),
      "star's rows differ from the tally",
    );
    return { theirs, ours, lead: theirs / ours, peak };
  });
}

function raceCells(input: string, threshold: number, { theirs, ours, lead }: Race): string[] {
  return [input, whole(threshold), seconds(theirs), seconds(ours), lead.toFixed(2)];
}

export async function brave(options: Options): Promise<string> {
  const peer = buildPeer();
  const count = scaled(options, MESSAGES);
  const measurements = await cachedLines(options, `p3a-${count}`, () => nestedMeasurements(count, "|"));
  const layers = ATTRIBUTES.length;
  const nested = await race(options, peer, NESTED, {
    measurements,
    count,
    threshold: NESTED_THRESHOLD,
    layers,
  });
  const rows = [
    [
      ...raceCells(`${layers} layers`, NESTED_THRESHOLD, nested),
      verdict(`${NESTED_LEAD}`, nested.lead >= NESTED_LEAD),
      ...memoryCells(nested.peak, LIMIT_MIB),
    ],
  ];
  for (const threshold of FLAT_THRESHOLDS) {
    const workload = await headline(options, { threshold }, MESSAGES);
    const flat = await race(options, peer, FLAT, workload);
    rows.push([
      ...raceCells("flat", workload.threshold, flat),
      verdict("over 1", flat.lead > 1),
      mebibytes(flat.peak),
      "",
    ]);
  }
  return paragraphs(
    `${whole(count)} messages, made by the crates with local randomness and no aux. The flat ones are the paper's workload, as text. The nested ones are in bincode, with independent Zipf attributes of ${ATTRIBUTES.map(([, values]) => values).join(", ")} values.`,
    table(
      [
        "messages",
        "threshold",
        "the crate",
        "`star aggregate`",
        "times ahead",
        "target",
        "peak memory of `star`",
        "target",
      ],
      rows,
    ),
    `Both sides are whole commands on the same file, with every core theirs to use, and take turns; "times ahead" is the median of the pairs. The crates are a release build. \`sta-rs\` parses and opens groups on all of them, while \`star-constellation\`'s \`server::aggregate\` uses one. Only \`star\` checks for replays.`,
  );
}
