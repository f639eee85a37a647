// `star client config`, which the application's maker runs. `client.ts` has the commands that run on a device.

import { type Command, Option } from "commander";
import { findBudgetConflict, formatConfig, times } from "../../client/config.js";
import { StarError } from "../../errors.js";
import { nameOf, readAccepted } from "../../formats/store/accepted.js";
import { findPublished, gatewayPubPath, publicPath } from "../../formats/store/key-folder.js";
import { findShortfall } from "../../kernels/privacy/accountant.js";
import { defaultReports } from "../../key-holder/quota.js";
import { readRequired } from "../../platform/files/files.js";
import { isConfidential, under } from "../../protocol/answer.js";
import { fingerprint } from "../../protocol/fingerprint.js";
import { excessOf } from "../../protocol/measurement.js";
import type { Parameters } from "../../protocol/parameters.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import {
  answerTo,
  listedAnswers,
  mostReports,
  parseQuestions,
  type Questions,
} from "../../protocol/questions.js";
import { roundOf } from "../../protocol/round.js";
import { type CommonFlags, define, dirOption, nonEmpty, outputOption } from "../options/common.js";
import { gatewayOption, serverUrl } from "../options/network.js";
import { budgetOption } from "../options/privacy.js";
import { Outputs } from "../streams.js";
import { adviseOnGuarantee, SHORTFALL_HINT } from "../terminal/advice.js";
import { adviseOnThreshold, note, say, warn } from "../terminal/messages.js";

interface ConfigFlags extends CommonFlags {
  readonly server: string;
  readonly questions?: string;
  readonly budget?: number;
  readonly gateway?: string;
}

/** Whoever answers decides what every client will accept, so the fingerprint shows even under `--quiet`. */
async function fetchPublished(server: URL): Promise<PublicParameters> {
  const url = under(server, "star.json");
  const published = await readAccepted(url, "check --server, or put the key holder's star.json in --dir");
  say(
    `fetched ${nameOf(url)} for round ${roundOf(published, "star").label}; check that its fingerprint ${fingerprint(published)} is the one that star status prints for the key holder`,
  );
  return published;
}

/** Fails unless every answer that the file lists could be reported. */
function readQuestions(path: string, parameters: Parameters): Questions {
  const questions = parseQuestions(
    readRequired(path, "name the JSON file of the application's questions"),
    path,
  );
  if (parameters.layers) {
    const hint =
      "have the key holder rotate with --no-layers; for a coarse and a fine view, ask two questions";
    throw new StarError("USAGE", "questions need a collection without layers", hint);
  }
  for (const [name, question] of questions) {
    const member = question.values ? '"values"' : question.buckets ? '"buckets"' : "the name";
    for (const answer of listedAnswers(name, question) ?? [answerTo(name, question, "")]) {
      const { part } = excessOf({ parts: [answer] }, parameters);
      if (part === undefined) continue;
      throw new StarError(
        "BAD_FILE",
        `${path} cannot be used: in the question ${JSON.stringify(name)}, ${member} makes an answer of ${part} bytes as JSON, and the collection allows ${parameters.padBytes - 1}`,
        "shorten the name or the answer, or have the key holder raise --pad-bytes",
      );
    }
  }
  return questions;
}

function tellCost(questions: Questions, { privacy, period, threshold }: PublicParameters): void {
  const reports = mostReports(questions);
  const allowed = defaultReports(threshold);
  if (reports <= allowed)
    note(`a client sends at most ${reports} reports an epoch, which the default quota covers`);
  else
    warn(
      `a client sends up to ${reports} reports an epoch, and the default quota takes ${allowed} from one address; have the key holder raise the threshold to ${2 * reports}, or ask less`,
    );
  if (privacy)
    note(
      `for a reader of the results, they add up to epsilon ${times(reports, privacy.epsilon)} and delta ${times(reports, privacy.delta)} an epoch`,
    );
  if (period === undefined)
    note(
      "warning: the keys have no period, so a client contacts the key holder even when it only repeats an answer",
    );
}

async function runConfig(flags: ConfigFlags): Promise<void> {
  const { readGatewayPub } = await import("../../formats/reports/seal.js");
  const { dir, budget, gateway: gatewayPath = gatewayPubPath(dir) } = flags;
  const server = serverUrl(flags.server, "--server");
  if (!isConfidential(server)) {
    const hint = "give --server an https URL; mail that is read on its way is not private";
    throw new StarError("USAGE", "a mailbox takes plain HTTP only on loopback", hint);
  }
  const local = findPublished(dir);
  const parameters = local ?? (await fetchPublished(server));
  const shortfall = findShortfall(parameters);
  const name = local ? publicPath(dir) : "the server's star.json";
  if (shortfall) throw new StarError("BAD_FILE", `${name} ${shortfall}`, SHORTFALL_HINT);
  const questions = flags.questions === undefined ? undefined : readQuestions(flags.questions, parameters);
  const conflict = budget !== undefined && findBudgetConflict(budget, parameters, questions);
  if (conflict) {
    const remedy = parameters.privacy ? "raise it" : "have the key holder rotate with --epsilon and --delta";
    throw new StarError("USAGE", `--budget ${budget} ${conflict}`, `${remedy}, or leave the flag out`);
  }
  const { keys: gateway } = await readGatewayPub(gatewayPath);

  const output = new Outputs(dir, [gatewayPath, flags.questions ?? []].flat()).open(flags.output);
  await output.write(`${formatConfig({ server, budget, parameters, questions, gateway })}\n`);
  output.commit();
  if (parameters.test)
    note("warning: star.json has test keys, which protect nothing; do not ship this config");
  if (questions) tellCost(questions, parameters);
  adviseOnThreshold(parameters.threshold);
  adviseOnGuarantee(parameters.privacy);
}

export function config(): Command {
  return define(
    "config",
    "print the config that an application ships",
    "Prints one JSON object with the URL, star.json and gateway.pub. It fetches star.json from the server if --dir has none. Clients refuse a later star.json that is weaker than this one.",
    "star client config --server https://keys.example -o star-client.json",
  )
    .requiredOption("--server <URL>", "the randomness server, whose mailbox takes the reports")
    .addOption(new Option("--mailbox").hideHelp())
    .option(
      "--questions <FILE>",
      "ship these questions; star client record then accepts only their answers",
      nonEmpty,
    )
    .addOption(budgetOption())
    .addOption(dirOption())
    .addOption(gatewayOption())
    .addOption(outputOption())
    .action(runConfig);
}
