// What an application ships. `policy.ts` and `budget.ts` have what follows from it.

import { ifPossible, StarError } from "../errors.js";
import { isConfidential } from "../protocol/answer.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { usableKey } from "../protocol/ohttp/key-config.js";
import {
  formatParameters,
  type PublicParameters,
  parseOpenParameters,
} from "../protocol/public-parameters.js";
import { questionsIn } from "../protocol/questions-file.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import { findBudgetConflict, type Spender } from "./budget.js";

export interface Config extends Spender {
  readonly server: URL;
  /** A store that is unasked counts as on. */
  readonly optOut?: boolean | undefined;
  /** A run with `CI` in its environment counts as a user. */
  readonly countCi?: boolean | undefined;
  /** No fetched `star.json` may be weaker than these. */
  readonly parameters: PublicParameters;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
}

export function formatConfig(config: Config): string {
  const { server, optOut, countCi, budget, parameters, questions, gateway } = config;
  return JSON.stringify({
    version: 3,
    server,
    optOut,
    countCi,
    budget,
    parameters: JSON.parse(formatParameters(parameters)),
    questions: questions && Object.fromEntries(questions),
    gateway: toBase64url(gateway),
  });
}

export function parseConfig(text: string, name = "the config"): Config {
  const file = new VersionedFile(text, name, "make it again with star client config", [1, 2, 3]);
  const { members } = file;
  if (members.relay !== undefined) {
    throw new StarError(
      "BAD_FILE",
      `${name} is for a relay, and this client delivers only to a mailbox`,
      "have the key holder serve with --mailbox, make a new config with star client config --server URL, and fetch the results with star collect --mailbox; the store keeps its waiting values",
    );
  }
  const server = ifPossible(() => new URL(members.server as string));
  if (!server || !/^https?:$/.test(server.protocol) || server.username + server.password !== "")
    throw file.damaged('"server" must be an http or https URL without a user name or a password');
  // Whoever could read the mail on its way would hold it while the epoch's key lives.
  if (!isConfidential(server))
    throw file.damaged('a mailbox needs an https "server", unless that is on loopback');
  const gateway = fromBase64url(members.gateway);
  if (!gateway || !usableKey(gateway)) throw file.damaged('"gateway" must be gateway.pub in base64url');
  const parameters = parseOpenParameters(
    JSON.stringify(members.parameters ?? null),
    `"parameters" in ${name}`,
  );
  const questions = members.questions === undefined ? undefined : questionsIn(file);
  if (questions && parameters.layers) throw file.damaged('"questions" need a collection without layers');
  const budget = members.budget as number | undefined;
  const conflict = findBudgetConflict({ budget, parameters, questions });
  if (conflict) throw file.damaged(`"budget" ${conflict}`);
  // Before version 3, a client collected until its user opted out.
  const optOut = members.optOut === true || members.version !== 3;
  const countCi = members.countCi === true;
  return { server, optOut, countCi, budget, parameters, questions, gateway };
}
