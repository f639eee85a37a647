// A client and a randomness server inside this process, for steps too short to time as commands.

import { readFileSync } from "node:fs";
import { makeQuery } from "../../dist/encoder/query.js";
import { readPublished, secretPath } from "../../dist/formats/store/key-folder.js";
import { keyPair, parseKeys } from "../../dist/key-holder/keys.js";
import { evaluate } from "../../dist/key-holder/tasks.js";
import {
  type Query,
  type RandomnessAnswer,
  type RandomnessRequest,
  requestOf,
} from "../../dist/protocol/randomness.js";
import { type StarSetup, starSetup } from "../../dist/protocol/setup.js";
import { keysFor, type Round } from "./inputs.js";
import type { Options } from "./options.js";

export interface Parties {
  /** The folder of the key files. */
  readonly keys: string;
  readonly setup: StarSetup;
  ask(measurements: readonly string[]): Query;
  requestOf(query: Query): RandomnessRequest;
  answer(query: Query): RandomnessAnswer;
}

export async function partiesFor(options: Options, parameters: Round): Promise<Parties> {
  const keys = await keysFor(options, parameters);
  const setup = starSetup(readPublished(keys));
  const { round } = setup;
  const { seeds } = parseKeys(readFileSync(secretPath(keys), "utf8"), secretPath(keys));
  const { secretKey } = keyPair(seeds[round.epoch]);
  return {
    keys,
    setup,
    requestOf: (query) => requestOf(round, query),
    ask: (measurements) => makeQuery({ round, measurements, seed: undefined, index: 0 }),
    answer(query) {
      const response = evaluate({ request: requestOf(round, query), secretKey, seed: undefined });
      if ("error" in response) throw new Error(`the server refused a request: ${response.message}`);
      return response;
    },
  };
}
