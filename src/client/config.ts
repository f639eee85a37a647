// What an application ships. `policy.ts` has what follows from it.

import { ifPossible, StarError } from "../errors.js";
import { isConfidential } from "../protocol/answer.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { usableKey } from "../protocol/ohttp/key-config.js";
import type { Parameters } from "../protocol/parameters.js";
import { formatParameters, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { placesOf, type Questions, questionsIn } from "../protocol/questions.js";
import { VersionedFile } from "../protocol/versioned-file.js";

export interface Config {
  readonly server: URL;
  /** A store that is unasked counts as on. */
  readonly optOut?: boolean | undefined;
  /** A run with `CI` in its environment counts as a user. */
  readonly countCi?: boolean | undefined;
  /** The most ε to spend in one epoch. */
  readonly budget?: number | undefined;
  /** No fetched `star.json` may be weaker than these. */
  readonly parameters: PublicParameters;
  readonly questions?: Questions | undefined;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
}

export function formatConfig({
  server,
  optOut,
  countCi,
  budget,
  parameters,
  questions,
  gateway,
}: Config): string {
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

/** What `count` reports add up to, without the noise of floating point. */
export const times = (count: number, each: number): number => Number((count * each).toPrecision(12));

/** Why a client could never report within this budget. */
export function findBudgetConflict(
  budget: number,
  { privacy }: Parameters,
  questions?: Questions,
): string | undefined {
  if (!privacy) return "needs a private round, since any other report has no bound on its epsilon";
  const reports = questions ? placesOf(questions) : 1;
  const least = times(reports, privacy.epsilon);
  if (budget >= least) return undefined;
  return `is less than the epsilon of ${questions ? `the form's ${reports} places` : "one report"}, ${least}`;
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
  const parameters = parseParameters(JSON.stringify(members.parameters ?? null), `"parameters" in ${name}`);
  const questions = members.questions === undefined ? undefined : questionsIn(file);
  if (questions && parameters.layers) throw file.damaged('"questions" need a collection without layers');
  const { budget } = members;
  if (budget !== undefined) {
    const conflict = Number.isFinite(budget)
      ? findBudgetConflict(budget as number, parameters, questions)
      : "must be a number";
    if (conflict) throw file.damaged(`"budget" ${conflict}`);
  }
  // Before version 3, a client collected until its user opted out.
  const optOut = members.optOut === true || members.version !== 3;
  const countCi = members.countCi === true;
  return { server, optOut, countCi, budget: budget as number | undefined, parameters, questions, gateway };
}
