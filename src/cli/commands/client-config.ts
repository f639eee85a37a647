// `star client config`, which the application's maker runs. `client.ts` has the commands that run on a device.

import { type Command, Option } from "commander";
import { costOf, findBudgetConflict } from "../../client/budget.js";
import { formatConfig } from "../../client/config.js";
import { StarError } from "../../errors.js";
import { nameOf, readAccepted } from "../../formats/store/accepted.js";
import {
  collectorTokenPath,
  findPublished,
  gatewayPubPath,
  publicPath,
} from "../../formats/store/key-folder.js";
import { deltaWithForged, findShortfall } from "../../kernels/privacy/accountant.js";
import type { Allowance } from "../../key-holder/mailbox/registration.js";
import { readRequired } from "../../platform/files/files.js";
import { isConfidential, under } from "../../protocol/answer.js";
import { fingerprint } from "../../protocol/fingerprint.js";
import { type Form, formOf, mostFromOneSender } from "../../protocol/form.js";
import { usableKey } from "../../protocol/ohttp/key-config.js";
import type { Parameters } from "../../protocol/parameters.js";
import { composedDelta } from "../../protocol/privacy.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import type { Questions } from "../../protocol/questions.js";
import { parseQuestions } from "../../protocol/questions-file.js";
import { roundOf } from "../../protocol/round.js";
import { plural } from "../../words.js";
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
  readonly optOut?: boolean;
  readonly countCi?: boolean;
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

function readQuestions(path: string, { layers }: Parameters): Questions {
  const questions = parseQuestions(
    readRequired(path, "name the JSON file of the application's questions"),
    path,
  );
  if (!layers) return questions;
  const hint = 'have the key holder rotate with --no-layers; for a coarse and a fine view, use "by"';
  throw new StarError("USAGE", "questions need a collection without layers", hint);
}

function tellCost(form: Form, allowance: Allowance, parameters: PublicParameters): void {
  const { id, places, questions } = form;
  const { privacy, period, threshold } = parameters;
  // Without a quota, one address can add any number.
  const { forms, reports = threshold } = allowance;
  note(
    `registered the form ${id}, with ${plural(places, "place")}; one address may send ${forms === undefined ? "any number" : plural(forms, "form")} an epoch`,
  );
  if (forms === 0)
    warn(
      `the key holder's quota takes no form of ${plural(places, "place")}; ask for a --quota of ${2 * places} or more`,
    );
  if (reports >= threshold || reports > mostFromOneSender(threshold)) {
    const reach =
      reports < threshold
        ? `add ${reports} to a count, which is over half the threshold`
        : "bring an answer to the threshold";
    // No quota that takes the form at all allows less than one.
    note(
      `warning: one address alone can ${reach}; raise the threshold, or lower ${forms === 1 ? 'the largest "most"' : "the quota"}`,
    );
  }
  if (privacy) {
    const delta = (each: number): string => composedDelta({ ...privacy, delta: each }, places).toPrecision(2);
    const epsilon = costOf({ parameters, questions });
    const forged = delta(deltaWithForged(privacy, threshold, reports));
    note(
      `a form costs epsilon ${epsilon} and delta ${delta(privacy.delta)} an epoch; against one address that spends its quota, delta is ${forged}`,
    );
    adviseOnGuarantee({ epsilon, delta: Number(delta(privacy.delta)) });
  }
  if (period === undefined)
    note("warning: the keys have no period, so every flush asks the key holder whether the epoch has ended");
}

/** The key holder takes only the forms that it knows, so a config is of no use before this. */
async function register(form: Form, server: URL, dir: string, parameters: PublicParameters): Promise<void> {
  const { RemoteMailbox } = await import("../../collector/remote-mailbox.js");
  const mailbox = new RemoteMailbox({ mailbox: server, tokenFile: collectorTokenPath(dir) });
  tellCost(form, await mailbox.register(parameters.collection, form), parameters);
}

async function runConfig(flags: ConfigFlags): Promise<void> {
  const { readGatewayPub } = await import("../../formats/reports/seal.js");
  const { dir, budget, optOut, countCi, gateway: gatewayPath = gatewayPubPath(dir) } = flags;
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
  const conflict = findBudgetConflict({ budget, parameters, questions });
  if (conflict) {
    const remedy = parameters.privacy ? "raise it" : "have the key holder rotate with --epsilon and --delta";
    throw new StarError("USAGE", `--budget ${budget} ${conflict}`, `${remedy}, or leave the flag out`);
  }
  const gateway = usableKey((await readGatewayPub(gatewayPath)).keys) as Uint8Array;
  const form = questions && formOf(questions, gateway);

  const output = new Outputs(dir, [gatewayPath, flags.questions ?? []].flat()).open(flags.output);
  if (form) await register(form, server, dir, parameters);
  await output.write(
    `${formatConfig({ server, optOut, countCi, budget, parameters, questions, gateway })}\n`,
  );
  output.commit();
  if (parameters.test)
    note("warning: star.json has test keys, which protect nothing; do not ship this config");
  adviseOnThreshold(parameters.threshold);
  adviseOnGuarantee(parameters.privacy);
}

export function config(): Command {
  return (
    define(
      "config",
      "print the config that an application ships",
      "Prints one JSON object with the URL, star.json and gateway.pub. It fetches star.json from the server if --dir has none. Clients refuse a later star.json that is weaker than this one.",
      "star client config --server https://keys.example -o star-client.json",
    )
      .requiredOption("--server <URL>", "the randomness server, whose mailbox takes the reports")
      // A mailbox is the only way to deliver, but scripts that follow the manual of version 1 name it.
      .addOption(new Option("--mailbox").hideHelp())
      .option(
        "--questions <FILE>",
        "ship these questions as a form, and register it with the key holder, using collector.token in --dir",
        nonEmpty,
      )
      .option("--opt-out", "collect from users who were never asked, until they opt out")
      .option("--count-ci", "count runs with CI in their environment as users")
      .addOption(budgetOption())
      .addOption(dirOption())
      .addOption(gatewayOption())
      .addOption(outputOption())
      .action(runConfig)
  );
}
