import type { Command } from "commander";
import { writeNdjson } from "../../platform/files/ndjson.js";
import { readLines } from "../../platform/text/lines.js";
import { textOf } from "../../platform/text/repairs.js";
import type { Source } from "../../platform/text/source.js";
import { mapOrdered } from "../../platform/threads/ordered.js";
import { parseJson } from "../../protocol/json.js";
import type { RandomnessResponse } from "../../protocol/randomness.js";
import { plural } from "../../words.js";
import {
  addStreams,
  type CommonFlags,
  define,
  jobsOption,
  nonEmpty,
  requireAllOrNone,
  seedOption,
} from "../options/common.js";
import { quotaOption } from "../options/network.js";
import { Outputs, openInputs, orStandardInput, writesToScreen } from "../streams.js";
import { EXIT, note, thenTell } from "../terminal/messages.js";
import { Meter, type Status, withProgress } from "../terminal/progress.js";

interface Flags extends CommonFlags {
  readonly strict?: boolean;
  readonly quota?: number | "none";
  readonly identity?: string;
}

async function* requestsIn(sources: readonly Source[]): AsyncGenerator<unknown> {
  for (const source of sources) {
    for await (const { bytes } of readLines(await textOf(source))) yield parseJson(bytes.toString());
  }
}

async function run(files: string[], flags: Flags): Promise<void> {
  const { identity: name } = flags;
  const quota = flags.quota === "none" ? undefined : flags.quota;
  if (flags.quota !== "none")
    requireAllOrNone(
      { "--quota": quota, "--identity": name },
      "give both, as in --quota 10 --identity alice",
    );
  const identity = name === undefined ? undefined : ({ kind: "name", value: name } as const);
  const { Evaluator } = await import("../../key-holder/evaluator.js");
  const paths = orStandardInput(files);
  const meter = new Meter(openInputs(paths, "requests"));
  const evaluator = await Evaluator.open({ ...flags, quota });
  const output = new Outputs(flags.dir, paths).open(flags.output);
  let elements = 0;
  let refused = 0;

  async function* responses(): AsyncGenerator<RandomnessResponse> {
    for await (const response of mapOrdered(requestsIn(meter.sources), evaluator.depth, (request) =>
      evaluator.answer(request, identity),
    )) {
      if ("error" in response) refused++;
      else elements += response.evaluated.length;
      yield response;
    }
  }

  const done = (): string => `evaluated ${plural(elements, "element")}`;
  // On a pipe, the stages at either end know more about how far the run has come.
  const status = (): Status | undefined =>
    meter.fraction ? { text: done(), fraction: meter.fraction } : undefined;
  const writing = withProgress(writesToScreen(flags.output) ? undefined : status, () =>
    writeNdjson(output, responses()),
  );
  await thenTell(writing.then(output.commit), () => {
    note(refused > 0 ? `${done()}, and refused ${plural(refused, "request")}` : done());
    if (flags.strict && refused > 0) process.exitCode = EXIT.refusedSomething;
  });
}

export function command(): Command {
  const evaluate = define(
    "eval",
    "answer randomness requests",
    "Answers each request line as it arrives, for the current round only. It answers a bad request with an error line, and goes on.",
    "star blind --state client.state < measurements.ndjson | star eval > responses.ndjson",
  );
  return addStreams(evaluate, "requests from star blind")
    .option("--strict", "exit 3 if any request was refused")
    .addOption(
      quotaOption("evaluate at most N values an epoch for --identity, over all runs (default: none)"),
    )
    .option("--identity <NAME>", "the client whose quota this run uses", nonEmpty)
    .addOption(seedOption("make the proofs repeat, for fixtures; needs test keys"))
    .addOption(jobsOption())
    .action(run);
}
