import { randomBytes } from "node:crypto";
import type { Command } from "commander";
import { drawDummies, parametersToCover } from "../../formats/reports/dummies.js";
import { publicPath, readPublished } from "../../formats/store/key-folder.js";
import { wipeKernels } from "../../kernels/native/wasm.js";
import { writeText } from "../../platform/files/output.js";
import { Shuffle } from "../../platform/spill/shuffle.js";
import { secondsOverdue } from "../../protocol/public-parameters.js";
import { roundOf } from "../../protocol/round.js";
import { type CommonFlags, define, dirOption, outputOption, parameter } from "../options/common.js";
import { Outputs } from "../streams.js";
import { warnOfShortfall } from "../terminal/advice.js";
import { note, warn } from "../terminal/messages.js";

interface Flags extends CommonFlags {
  readonly epoch?: number;
  readonly lite?: boolean;
}

const SHUFFLE_BYTES = 128 << 20;

/** Whoever learns how many dummies there are can subtract them, so there is no count and no progress. */
async function run({ dir, epoch, lite, output: path }: Flags): Promise<void> {
  const published = readPublished(dir);
  const setups = parametersToCover(published, epoch).map((parameters) => ({
    parameters,
    round: roundOf(parameters, lite ? "lite" : "star"),
  }));
  const { period } = published;
  if (epoch === undefined && period !== undefined && secondsOverdue(published.epoch, period) >= 0)
    warn(
      `epoch ${published.epoch} is over by this machine's clock, but open in star.json, so it gets no dummies; rotate, or get a fresh copy, and run this again`,
    );
  for (const { parameters } of setups)
    warnOfShortfall(`epoch ${parameters.epoch} in ${publicPath(dir)}`, parameters);
  const output = new Outputs(dir, []).open(path);
  const shuffled = new Shuffle(SHUFFLE_BYTES);
  try {
    for (const setup of setups)
      for (const report of drawDummies(setup, randomBytes)) shuffled.add(`${report}\n`);
    await writeText(output, shuffled);
  } finally {
    shuffled.close();
    wipeKernels();
  }
  output.commit();
  for (const { round } of setups)
    note(`wrote the dummies for round ${round.label}; keep their number secret`);
}

export function command(): Command {
  return define(
    "dummies",
    "print the dummy reports of a closed private epoch",
    "Prints dummy reports for a closed private epoch, in random order. Dummies blur the sizes of hidden groups, but only if star ohttp relay shuffles them with the real reports. Through star submit they arrive as a burst, and blur nothing. The command needs only star.json, and is safe to repeat. The collector must not run it.",
    "star dummies | star ohttp seal > for-the-relay.ndjson\nstar dummies | star submit --relay https://relay.example",
  )
    .addOption(dirOption())
    .addOption(outputOption())
    .option("--epoch <N>", "the closed epoch (default: the one that closed last)", parameter("epoch"))
    .option("--lite", "make dummies for the reports of star encode --lite")
    .action(run);
}
