// Small rounds through the plain functions of `protocol/`, to which the batch paths are held.

import fc from "fast-check";
import { atEpoch, keyPair, publicPart } from "../key-holder/keys.js";
import { evaluate } from "../key-holder/tasks.js";
import { cutAux } from "../protocol/canonical.js";
import { blind, finalize, liteRandomness } from "../protocol/client.js";
import { FIELD_NAMES } from "../protocol/fields.js";
import { type Measurement, toMeasurement } from "../protocol/measurement.js";
import type { Parameters } from "../protocol/parameters.js";
import { type RandomnessRequest, type RandomnessResponse, requestOf } from "../protocol/randomness.js";
import type { Mode } from "../protocol/round.js";
import { liteSetup, type Setup, starSetup } from "../protocol/setup.js";

type Kind = Pick<Parameters, "field" | "layers"> & { readonly mode: Mode };

/** Each mode, in each field and each format. */
export const KINDS: readonly Kind[] = (["star", "lite"] as const).flatMap((mode) =>
  FIELD_NAMES.flatMap((field) => [undefined, 3].map((layers) => ({ mode, field, layers }))),
);

const json = fc.jsonValue({ maxDepth: 1, stringUnit: "binary" });

/** Parameters, and measurements that repeat and share prefixes. */
export function smallRounds(
  { field, layers }: Kind,
  threshold: fc.Arbitrary<number>,
): fc.Arbitrary<[Parameters, Measurement[]]> {
  const parameters = fc.record({
    threshold,
    padBytes: fc.constantFrom(1, 7, 64),
    auxBytes: fc.constantFrom(0, 2, 9, 64),
    harden: fc.constantFrom("none", "pbkdf2:2", "scrypt:1", "scrypt:3"),
    epoch: fc.nat(9),
  });
  const attribute = fc.oneof(fc.constant("é😀"), fc.constant(2n ** 64n), json);
  const value = layers
    ? fc.array(attribute, { minLength: layers, maxLength: layers })
    : attribute.filter((each) => each !== null);
  const values = fc.uniqueArray(value, { minLength: 4, maxLength: 4, selector: fc.stringify });
  const picks = fc.array(fc.tuple(fc.nat(3), fc.option(json)), { minLength: 8, maxLength: 16 });
  return fc.tuple(parameters, values, picks).map(([chosen, pool, picked]) => [
    { ...chosen, collection: "plain", field, layers },
    [...pool.keys()]
      .map((i): [number, unknown] => [i, null])
      .concat(picked)
      .map(([i, extra]) => {
        const { parts, aux } = toMeasurement(pool[i], extra, layers);
        return { parts, aux: aux && cutAux(aux, chosen.auxBytes) };
      }),
  ]);
}

export interface Parties {
  readonly setup: Setup;
  /** The randomness server. */
  ask(request: RandomnessRequest): RandomnessResponse;
  /** The client's randomness phase. It runs once for each distinct measurement, since the curve is slow. */
  randomnessOf(measurement: Measurement): Uint8Array[];
}

export function partiesOf(parameters: Parameters, mode: Mode): Parties {
  const keys = atEpoch({ ...parameters, testSeed: "plain", seeds: {} }, parameters.epoch);
  const { secretKey } = keyPair(keys.seeds[keys.epoch]);
  const ask: Parties["ask"] = (request) => evaluate({ request, secretKey, seed: undefined });
  if (mode === "lite") {
    const setup = liteSetup(parameters);
    return { setup, ask, randomnessOf: (measurement) => liteRandomness(setup, measurement) };
  }
  const setup = starSetup(publicPart(keys));
  const known: Record<string, Uint8Array[]> = {};
  function randomnessOf(measurement: Measurement): Uint8Array[] {
    const key = `[${measurement.parts}]`;
    if (key in known) return known[key];
    const query = blind(setup, measurement);
    known[key] = finalize(setup, query, ask(requestOf(setup.round, query)));
    return known[key];
  }
  return { setup, ask, randomnessOf };
}
