import { existsSync } from "node:fs";
import type { Command } from "commander";
import { ifPossible } from "../../errors.js";
import { publicPath, readPublished, secretPath } from "../../formats/store/key-folder.js";
import { changesToJson } from "../../key-holder/changes.js";
import { fingerprint } from "../../protocol/fingerprint.js";
import type { JsonObject } from "../../protocol/json.js";
import { formatVersion, parametersOf } from "../../protocol/parameters.js";
import { roundOf } from "../../protocol/round.js";
import { type CommonFlags, define, dirOption, outputOption } from "../options/common.js";
import { Outputs } from "../streams.js";
import { adviseOnGuarantee, warnOfShortfall } from "../terminal/advice.js";

/** Anyone may ask for the status, so a `star.key` that cannot be read is no error. */
async function findQueue(dir: string): Promise<JsonObject | undefined> {
  const { readKeys } = await import("../../key-holder/key-store.js");
  return changesToJson(ifPossible(() => readKeys(dir).queued));
}

async function run({ dir, output: path }: CommonFlags): Promise<void> {
  const published = readPublished(dir);
  const secretKey = existsSync(secretPath(dir));
  const status = {
    round: roundOf(published, "star").label,
    version: formatVersion(published),
    ...parametersOf(published),
    period: published.period,
    test: published.test === true,
    epochs: Object.keys(published.publicKeys)
      .map(Number)
      .sort((a, b) => a - b),
    closed: published.closed,
    secretKey,
    fingerprint: fingerprint(published),
    queued: secretKey ? await findQueue(dir) : undefined,
  };
  const output = new Outputs(dir, []).open(path);
  await output.write(`${JSON.stringify(status)}\n`);
  output.commit();
  warnOfShortfall(publicPath(dir), published);
  adviseOnGuarantee(published.privacy);
}

export function command(): Command {
  return define(
    "status",
    "print the current round as one JSON line",
    "Prints the round's label and parameters, the published epochs, any queued parameters, and whether star.key is here. It also prints a fingerprint, for comparing copies of star.json.",
    "star status --dir keys",
  )
    .addOption(dirOption())
    .addOption(outputOption())
    .action(run);
}
