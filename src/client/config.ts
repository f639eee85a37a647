// What an application ships. `policy.ts` has what follows from it.

import { ifPossible } from "../errors.js";
import { decodeKeyConfigs, encodeKeyConfigs } from "../ohttp/key-config.js";
import { MalformedError } from "../ohttp/wire.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { isInteger } from "../protocol/json.js";
import type { Parameters } from "../protocol/parameters.js";
import { formatParameters, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { VersionedFile } from "../protocol/versioned-file.js";

const VERSION = 1;

export interface Config {
  readonly server: URL;
  readonly relay: URL;
  /** A static host with fresh copies of `star.json` and `gateway.pub`. */
  readonly files?: URL | undefined;
  /** The seconds over which a closed epoch's reports are sent. */
  readonly spread: number;
  /** The most ε to spend in one epoch, over all names. */
  readonly budget?: number | undefined;
  /** The floor: no fetched `star.json` may be weaker. */
  readonly parameters: PublicParameters;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
}

export function formatConfig({ server, relay, files, spread, budget, parameters, gateway }: Config): string {
  return JSON.stringify({
    version: VERSION,
    server,
    relay,
    files,
    spread,
    budget,
    parameters: JSON.parse(formatParameters(parameters)),
    gateway: toBase64url(gateway),
  });
}

/** The key in `gateway.pub` that reports are sealed to, as a list of one. */
export function usableKey(published: Uint8Array): Uint8Array | undefined {
  try {
    const [first] = decodeKeyConfigs(published);
    return first && encodeKeyConfigs([first]);
  } catch (error) {
    if (error instanceof MalformedError) return undefined;
    throw error;
  }
}

/** Why a client could never report within this budget. */
export function findBudgetConflict(budget: number, { privacy }: Parameters): string | undefined {
  if (!privacy) return "needs a private round, since any other report has no bound on its epsilon";
  return budget < privacy.epsilon ? `is less than the epsilon of one report, ${privacy.epsilon}` : undefined;
}

export function parseConfig(text: string, name = "the config"): Config {
  const file = new VersionedFile(text, name, "make it again with star client config", [VERSION]);
  const { members } = file;
  function url(member: string): URL {
    const value = members[member];
    const parsed = typeof value === "string" ? ifPossible(() => new URL(value)) : undefined;
    if (parsed && /^https?:$/.test(parsed.protocol) && parsed.username + parsed.password === "")
      return parsed;
    throw file.damaged(`"${member}" must be an http or https URL without a user name or a password`);
  }
  const gateway = fromBase64url(members.gateway);
  if (!gateway || !usableKey(gateway)) throw file.damaged('"gateway" must be gateway.pub in base64url');
  if (!isInteger(members.spread, 0, 2 ** 32))
    throw file.damaged('"spread" must be a whole number of seconds');
  const parameters = parseParameters(JSON.stringify(members.parameters ?? null), `"parameters" in ${name}`);
  const { budget } = members;
  if (budget !== undefined) {
    const conflict = Number.isFinite(budget)
      ? findBudgetConflict(budget as number, parameters)
      : "must be a number";
    if (conflict) throw file.damaged(`"budget" ${conflict}`);
  }
  return {
    server: url("server"),
    relay: url("relay"),
    files: members.files === undefined ? undefined : url("files"),
    spread: members.spread,
    budget: budget as number | undefined,
    parameters,
    gateway,
  };
}
