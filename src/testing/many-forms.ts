// Many clients' forms at once, without the randomness phase: equal measurements get an equal r from a plain hash.
// No later party can tell, so these forms are counted as a real client's are.

import { createHash } from "node:crypto";
import { makeReports } from "../formats/reports/make-reports.js";
import { sealBase } from "../kernels/native/hpke-batch.js";
import { type Form, type FormRound, inputOf, placeInfo, setupOf } from "../protocol/form.js";
import { decodeKeyConfigs } from "../protocol/ohttp/key-config.js";
import type { Parameters } from "../protocol/parameters.js";
import { measurementsOf, textOf } from "../protocol/questions.js";
import type { Setup } from "../protocol/setup.js";
import { linesIn } from "./servers.js";

/** One client's answers, by the name of their question. */
export type Answers = Readonly<Record<string, readonly unknown[]>>;

/** The tag, share and ciphertext of a report for each measurement. */
function packedPlaces(setup: Setup, round: FormRound, measurements: readonly string[]): Buffer[] {
  const parts = [...new Set(measurements)];
  const choices = Uint32Array.from(measurements, (each) => parts.indexOf(each));
  const randomness = parts.map((each) => createHash("sha512").update(inputOf(round, each)).digest("binary"));
  const inputs = { setup, count: choices.length, parts, choices, randomness };
  const { bytes } = makeReports({ ...inputs, aux: [], seed: undefined, firstIndex: 0 }, new Map());
  return linesIn(Buffer.from(bytes).toString()).map((line) => {
    const { tag, share, ciphertext } = JSON.parse(line);
    return Buffer.concat([tag, share, ciphertext].map((part) => Buffer.from(part, "base64url")));
  });
}

/** For each client, all the sealed places of its form, as `encodePost` takes them. */
export function sealedPlaces(
  form: Form,
  parameters: Parameters,
  clients: readonly Answers[],
): Uint8Array[][] {
  const [{ publicKey }] = decodeKeyConfigs(form.gateway);
  const byRound = form.rounds.map((round) => {
    const setup = setupOf(round, parameters);
    const measurements = clients.flatMap((answers) =>
      measurementsOf(round, answers[round.name]?.map(textOf) ?? []),
    );
    const seal = sealBase(publicKey, placeInfo(setup.round));
    return packedPlaces(setup, round, measurements).map((place) => seal(place));
  });
  return clients.map((_, client) =>
    form.rounds.flatMap(({ places }, index) => byRound[index].slice(client * places, (client + 1) * places)),
  );
}
