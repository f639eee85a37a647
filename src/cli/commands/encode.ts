import { existsSync, rmSync } from "node:fs";
import { type Command, Option } from "commander";
import { Encoder } from "../../encoder/encoder.js";
import { EvalProcess } from "../../encoder/eval-process.js";
import { askEach, converse } from "../../encoder/exchange.js";
import { collectResponses, readState, resume } from "../../encoder/state-file.js";
import { StarError } from "../../errors.js";
import type { Reports } from "../../formats/reports/make-reports.js";
import { findPublished, readPublished, secretPath } from "../../formats/store/key-folder.js";
import { destinationOf } from "../../platform/files/files.js";
import { requireReplaceable } from "../../platform/files/replacement.js";
import { attempt } from "../../platform/files/system-error.js";
import { free } from "../../platform/spill/free.js";
import { requireTestKeys } from "../../protocol/public-parameters.js";
import { liteSetup, type Setup, type StarSetup } from "../../protocol/setup.js";
import { plural } from "../../words.js";
import { addClientOptions, type ClientFlags, checkedSetup, checkParameterFlags } from "../options/client.js";
import { addStreams, chooseParameters, define, nonEmpty } from "../options/common.js";
import { MeasurementInput, measurementOptions } from "../options/measurements.js";
import { proxyOption, serverUrl } from "../options/network.js";
import { Outputs, openInputs, orStandardInput, writesToScreen } from "../streams.js";
import { adviseOnTestKeys, adviseOnThreshold, note, thenTell } from "../terminal/messages.js";
import { type Status, withProgress } from "../terminal/progress.js";

interface Flags extends ClientFlags {
  readonly state?: string;
  readonly keepState?: boolean;
  readonly evalCommand?: string;
  readonly server?: string;
  readonly tokenFile?: string;
  readonly proxy?: string;
  readonly lite?: boolean;
}

/** A run, with one of the five sources of randomness behind it. */
interface Encoding {
  readonly setup: Setup;
  /** Absent if the measurements come from a state file. */
  readonly input?: MeasurementInput;
  readonly reports: AsyncIterable<Reports>;
  status(done: number): Status | undefined;
  /** Called once every report is written. `durable` says that they are synced to a regular file. */
  finish?(durable: boolean): void;
}

function fromMeasurements(
  paths: readonly string[],
  flags: Flags,
  setup: Setup,
  encode: (encoder: Encoder, input: MeasurementInput) => AsyncIterable<Reports>,
): Encoding {
  const input = new MeasurementInput(paths, flags, setup.parameters);
  const reports = encode(new Encoder(flags), input);
  return { setup, input, reports, status: (done) => input.status("encoded", done) };
}

function lite(paths: readonly string[], flags: Flags): Encoding {
  const published = findPublished(flags.dir);
  if (published) checkParameterFlags(flags, published, "star.json");
  const setup = liteSetup(chooseParameters(flags, published), flags.epoch);
  note("warning: STARLite exposes every measurement that can be guessed, whatever the threshold");
  if (setup.parameters.layers !== undefined)
    note(
      "warning: layers let a guesser find one attribute at a time, so each must be too hard to guess by itself",
    );
  if (setup.parameters.privacy) {
    note(
      "warning: STARLite does not protect the sizes of hidden groups, since a guess finds a value's group among the dummies",
    );
    if (flags.seed !== undefined)
      note("warning: whoever knows or guesses --seed knows the sample, which voids the privacy");
  }
  return fromMeasurements(paths, flags, setup, (encoder, input) => encoder.lite(setup, input));
}

const localSetup = (flags: Flags): StarSetup =>
  checkedSetup(readPublished(flags.dir, "; --lite needs no keys"), flags);

function fromOwnKey(paths: readonly string[], flags: Flags): Encoding {
  const { dir } = flags;
  const setup = localSetup(flags);
  if (!existsSync(secretPath(dir))) {
    throw new StarError(
      "MISSING",
      `there is no source of randomness: ${secretPath(dir)} is not here`,
      "name the key holder with --eval-command or --server, use star blind and --state, or choose --lite if the measurements cannot be guessed",
    );
  }
  return fromMeasurements(paths, flags, setup, async function* (encoder, input) {
    // No other run loads the code that reads secret keys.
    const { ownKey } = await import("../../key-holder/own-key.js");
    yield* encoder.unblinded(setup, input, ownKey(dir, setup));
  });
}

function fromProcess(paths: readonly string[], flags: Flags, command: string): Encoding {
  const setup = localSetup(flags);
  const server = new EvalProcess(command);
  return fromMeasurements(paths, flags, setup, async function* (encoder, input) {
    yield* encoder.finish(setup, converse(setup, encoder.blind(setup, input), server));
    await server.finish();
  });
}

async function fromServer(paths: readonly string[], flags: Flags, server: string): Promise<Encoding> {
  const url = serverUrl(server, "--server");
  const { RemoteServer } = await import("../../encoder/remote-server.js");
  // The server's own /star.json is never fetched: a key made for one client would mark its reports.
  const setup = checkedSetup(readPublished(flags.dir), flags);
  const remote = new RemoteServer(url, flags.tokenFile, flags.proxy);
  return fromMeasurements(paths, flags, setup, async function* (encoder, input) {
    const answered = askEach(setup, encoder.blind(setup, input), (request) => remote.ask(request));
    yield* encoder.finish(setup, answered);
    remote.close();
  });
}

async function fromState(paths: readonly string[], flags: Flags, path: string): Promise<Encoding> {
  const responses = await collectResponses(openInputs(paths, "responses"));
  const state = await readState(path);
  if (!flags.keepState && flags.output !== undefined) requireReplaceable(path);
  const { setup } = state;
  checkParameterFlags(flags, setup.parameters, path);
  requireTestKeys(flags.seed, setup.test);
  adviseOnTestKeys(setup.test);
  const encoder = new Encoder({ jobs: flags.jobs, seed: flags.seed ?? state.secret });
  return {
    setup,
    reports: encoder.finish(setup, resume(state, responses)),
    status: (done) => ({ text: `encoded ${plural(done, "measurement")}` }),
    finish(durable) {
      if (flags.keepState) return;
      if (durable) attempt(`remove ${path}`, () => rmSync(destinationOf(path)));
      else
        note(
          `kept ${path}, since the reports did not go to a regular file; it holds the measurements, so remove it once they are safe`,
        );
    },
  };
}

function needs(flag: string, other: string, what: string): StarError {
  return new StarError("USAGE", `${flag} needs ${other}`, `name the ${what}, or leave the flag out`);
}

async function startEncoding(paths: readonly string[], flags: Flags): Promise<Encoding> {
  if (flags.server === undefined) {
    if (flags.tokenFile !== undefined) throw needs("--token-file", "--server", "server");
    if (flags.proxy !== undefined) throw needs("--proxy", "--server", "server");
  }
  if (flags.state !== undefined) return fromState(paths, flags, flags.state);
  if (flags.keepState) throw needs("--keep-state", "--state", "state file");
  if (flags.server !== undefined) return fromServer(paths, flags, flags.server);
  if (flags.evalCommand !== undefined) return fromProcess(paths, flags, flags.evalCommand);
  return flags.lite ? lite(paths, flags) : fromOwnKey(paths, flags);
}

async function run(files: string[], flags: Flags): Promise<void> {
  const paths = orStandardInput(files);
  const others = [flags.state, flags.tokenFile].filter((path) => path !== undefined);
  const output = new Outputs(flags.dir, [...paths, ...others]).open(flags.output);
  const encoding = await startEncoding(paths, flags);
  let count = 0;
  let done = 0;
  const writing = withProgress(
    writesToScreen(flags.output) ? undefined : () => encoding.status(done),
    async () => {
      for await (const reports of encoding.reports) {
        await output.write(reports.bytes);
        free(reports.bytes.buffer as ArrayBuffer);
        count += reports.count;
        done += reports.count + reports.sampledOut;
      }
    },
  );
  await thenTell(writing.then(output.commit), () => encoding.input?.warnOfLosses());
  encoding.finish?.(output.durable);
  const { threshold, label, sampling } = encoding.setup.round;
  adviseOnThreshold(threshold);
  note(`encoded ${plural(count, "report")} for round ${label}`);
  if (sampling) {
    note(
      `sampled ${plural(done, "measurement")} at rate ${sampling.rate}: a private round is meant to give fewer reports, so do not encode the same input anew`,
    );
  }
}

export function command(): Command {
  const encode = define(
    "encode",
    "turn measurements into reports",
    "Writes one report for each measurement, in order. In a private round, it writes only a random sample. It gets randomness through --state, --eval-command or --server. Without those, it computes the randomness itself, from star.key in --dir.",
    'star encode < measurements.ndjson > reports.ndjson\nstar encode --eval-command "ssh keys star eval" --measurement os visits.csv\nstar encode --server https://keys.example --token-file token.txt measurements.ndjson',
  );
  // A state file holds its measurements and its epoch already.
  const settled = ["epoch", "perClient", ...measurementOptions().map((option) => option.attributeName())];
  addStreams(encode, "measurements, or responses with --state")
    .addOption(
      new Option("--state <FILE>", "finish the run that star blind began")
        .argParser(nonEmpty)
        .conflicts(settled),
    )
    .option("--keep-state", "keep the state file, even once the reports are on disk")
    .addOption(
      new Option("--eval-command <CMD>", "ask this shell command, which must behave like star eval")
        .argParser(nonEmpty)
        .conflicts("state"),
    )
    .addOption(
      new Option(
        "--server <URL>",
        "ask this randomness server, and check its proofs against the local star.json",
      ).conflicts(["state", "evalCommand", "lite"]),
    )
    .option("--token-file <FILE>", "the file that holds the bearer token for --server", nonEmpty)
    .addOption(proxyOption("--server"))
    .addOption(
      new Option("--lite", "STARLite: no server, and no protection for guessable values").conflicts([
        "state",
        "evalCommand",
      ]),
    );
  return addClientOptions(encode).action(run);
}
