import type { Command } from "commander";
import { Encoder } from "../../encoder/encoder.js";
import { StateWriter } from "../../encoder/state-file.js";
import { readPublished } from "../../formats/store/key-folder.js";
import { writeNdjson } from "../../platform/files/ndjson.js";
import { type RandomnessRequest, requestOf } from "../../protocol/randomness.js";
import { plural } from "../../words.js";
import { addClientOptions, type ClientFlags, checkedSetup } from "../options/client.js";
import { addStreams, define, nonEmpty } from "../options/common.js";
import { MeasurementInput } from "../options/measurements.js";
import { Outputs, orStandardInput, writesToScreen } from "../streams.js";
import { note, thenTell } from "../terminal/messages.js";
import { withProgress } from "../terminal/progress.js";

interface Flags extends ClientFlags {
  readonly state: string;
  readonly force?: boolean;
}

async function run(files: string[], flags: Flags): Promise<void> {
  const paths = orStandardInput(files);
  const setup = checkedSetup(readPublished(flags.dir), flags);
  const input = new MeasurementInput(paths, flags, setup.parameters);
  const outputs = new Outputs(flags.dir, paths);
  outputs.claim(flags.state, "--state");
  const output = outputs.open(flags.output);
  const state = new StateWriter(flags.state, setup, flags.seed, flags.force === true);
  const encoder = new Encoder(flags);
  let done = 0;

  async function* requests(): AsyncGenerator<RandomnessRequest> {
    for await (const blinded of encoder.blind(setup, input)) {
      state.add(blinded);
      done += blinded.batch.count;
      yield* blinded.queries.map((query) => requestOf(setup.round, query));
    }
  }

  const writing = withProgress(
    writesToScreen(flags.output) ? undefined : () => input.status("blinded", done),
    () => writeNdjson(output, requests()),
  );
  await thenTell(writing, () => input.warnOfLosses());
  // A pipe stays open until the process ends, so the next stage finds the state in place.
  state.commit(() => output.commit());
  note(
    `blinded ${plural(done, "measurement")} as ${plural(encoder.evaluations, "element")}; ${flags.state} holds the secrets`,
  );
  const { sampling } = setup.round;
  if (sampling) {
    note(
      `the round is private, so star encode --state will sample at rate ${sampling.rate}; retry from this state, since a new one draws a second sample`,
    );
  }
}

export function command(): Command {
  const blind = define(
    "blind",
    "turn measurements into randomness requests",
    "Writes randomness requests for star eval. It keeps the measurements in a secret state file, from which star encode --state makes the reports.",
    "star blind --state client.state < measurements.ndjson | star eval | star encode --state client.state > reports.ndjson",
  );
  addStreams(blind, "measurements")
    .requiredOption("--state <FILE>", "where to write the state file", nonEmpty)
    .option("--force", "replace a finished state file");
  return addClientOptions(blind).action(run);
}
