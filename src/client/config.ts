// What an application ships. `policy.ts` has what follows from it.

import { isConfidential } from "../delivery/answer.js";
import { ifPossible } from "../errors.js";
import { usableKey } from "../ohttp/key-config.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { isInteger } from "../protocol/json.js";
import type { Parameters } from "../protocol/parameters.js";
import { formatParameters, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { mostReports, type Questions, questionsIn } from "../protocol/questions.js";
import { VersionedFile } from "../protocol/versioned-file.js";

export interface Config {
  readonly server: URL;
  /** Without one, the server's mailbox takes the reports. */
  readonly relay?: URL | undefined;
  /** A static host with fresh copies of `star.json` and `gateway.pub`. */
  readonly files?: URL | undefined;
  /** The seconds over which a closed epoch's reports are sent. */
  readonly spread: number;
  /** The most ε to spend in one epoch, over all names. */
  readonly budget?: number | undefined;
  /** No fetched `star.json` may be weaker than these. */
  readonly parameters: PublicParameters;
  readonly questions?: Questions | undefined;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
}

/** A release that knows no mailbox, or no questions, must refuse such a config and the store that goes with it. */
export const versionOf = ({ relay, questions }: Config): number => (relay && !questions ? 1 : 2);

export function formatConfig(config: Config): string {
  const { server, relay, files, spread, budget, parameters, questions, gateway } = config;
  return JSON.stringify({
    version: versionOf(config),
    server,
    ...(relay ? { relay, files, spread } : { mailbox: true }),
    budget,
    parameters: JSON.parse(formatParameters(parameters)),
    questions: questions && Object.fromEntries(questions),
    gateway: toBase64url(gateway),
  });
}

/** What `count` reports add up to, without the noise of floating point. */
export const times = (count: number, each: number): number => Number((count * each).toPrecision(12));

/** Why a client could never report within this budget, or never answer its later questions. */
export function findBudgetConflict(
  budget: number,
  { privacy }: Parameters,
  questions?: Questions,
): string | undefined {
  if (!privacy) return "needs a private round, since any other report has no bound on its epsilon";
  const reports = questions ? mostReports(questions) : 1;
  const least = times(reports, privacy.epsilon);
  if (budget >= least) return undefined;
  return `is less than the epsilon of ${questions ? `the questions' ${reports} reports` : "one report"}, ${least}`;
}

export function parseConfig(text: string, name = "the config"): Config {
  const file = new VersionedFile(text, name, "make it again with star client config", [1, 2]);
  const { members } = file;
  function url(member: string): URL {
    const value = members[member];
    const parsed = typeof value === "string" ? ifPossible(() => new URL(value)) : undefined;
    if (parsed && /^https?:$/.test(parsed.protocol) && parsed.username + parsed.password === "")
      return parsed;
    throw file.damaged(`"${member}" must be an http or https URL without a user name or a password`);
  }
  if (members.publicKeys && !members.gateway) throw file.damaged("it looks like star.json");
  const gateway = fromBase64url(members.gateway);
  if (!gateway || !usableKey(gateway)) throw file.damaged('"gateway" must be gateway.pub in base64url');
  const mailbox = members.version === 2 && members.mailbox === true;
  // Whoever could read the mail on its way would hold it while the epoch's key lives.
  if (mailbox && !isConfidential(url("server")))
    throw file.damaged('a mailbox needs an https "server", unless that is on loopback');
  if (mailbox && (members.relay ?? members.files) !== undefined)
    throw file.damaged('a mailbox goes with neither "relay" nor "files"');
  const spread = mailbox ? 0 : members.spread;
  if (!isInteger(spread, 0, 2 ** 32)) throw file.damaged('"spread" must be a whole number of seconds');
  const parameters = parseParameters(JSON.stringify(members.parameters ?? null), `"parameters" in ${name}`);
  const questions = members.version === 2 && members.questions !== undefined ? questionsIn(file) : undefined;
  if (questions && parameters.layers) throw file.damaged('"questions" need a collection without layers');
  const { budget } = members;
  if (budget !== undefined) {
    const conflict = Number.isFinite(budget)
      ? findBudgetConflict(budget as number, parameters, questions)
      : "must be a number";
    if (conflict) throw file.damaged(`"budget" ${conflict}`);
  }
  return {
    server: url("server"),
    relay: mailbox ? undefined : url("relay"),
    files: members.files === undefined ? undefined : url("files"),
    spread,
    budget: budget as number | undefined,
    parameters,
    questions,
    gateway,
  };
}
