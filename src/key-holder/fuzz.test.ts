import fc from "fast-check";
import { expect, test } from "vitest";
import { packBatch } from "../encoder/batches.js";
import { finishQuery, makeQuery } from "../encoder/query.js";
import { readState, StateWriter } from "../encoder/state-file.js";
import { StarError } from "../errors.js";
import { parseJson } from "../protocol/json.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { formatParameters, parseParameters } from "../protocol/public-parameters.js";
import { checkResponse, REFUSALS } from "../protocol/randomness.js";
import { starSetup } from "../protocol/setup.js";
import { fuzz, mutated, withOtherMember } from "../testing/fuzz.js";
import { Workspace } from "../testing/workspace.js";
import { atEpoch, formatKeys, keyPair, parseKeys, publicPart } from "./keys.js";
import { checkRound, parseRequest } from "./request.js";
import { evaluate } from "./tasks.js";

const keys = atEpoch({ ...DEFAULTS, collection: "test", testSeed: "fuzz", period: 60, seeds: {} }, 3);
const setup = starSetup(publicPart(keys));
const { round } = setup;
const key = { round, secretKey: keyPair(keys.seeds[3]).secretKey, test: true, publicText: "" };
const query = makeQuery({ round, measurements: ['"hush"'], seed: "fuzz", index: 0 });
const request = { round: round.label, blinded: query.blinded, id: query.id };

const damaged = (text) => fc.oneof(mutated(text), withOtherMember(JSON.parse(text)).map(JSON.stringify));

function answer(value) {
  const request = parseRequest(value);
  const checked = "error" in request ? request : (checkRound(request, key) ?? request);
  return "error" in checked
    ? checked
    : evaluate({ request: checked, secretKey: key.secretKey, seed: "fuzz" });
}

/** The result, or `undefined` after a worded error that shows no secret. */
async function unlessRefused(work) {
  try {
    return await work();
  } catch (error) {
    expect(error).toBeInstanceOf(StarError);
    for (const secret of ["hush", keys.seeds[3], query.blinds[0]])
      expect(error.message + error.hint).not.toContain(secret.slice(0, 8));
    return undefined;
  }
}

test("any request gets a refusal, or an answer for the current round", () =>
  fc.assert(
    fc.property(damaged(JSON.stringify(request)), (text) => {
      const response = answer(parseJson(text));
      if ("error" in response) expect(REFUSALS).toContain(response.error);
      else expect([JSON.parse(text).round, response.id]).toEqual([round.label, JSON.parse(text).id]);
    }),
    fuzz(),
  ));

test("a changed response is refused, or gives the true randomness", () => {
  const finish = (response) =>
    finishQuery({ setup, query, answer: checkResponse(response, query, round, "it") });
  const honest = answer(request);
  const randomness = finish(honest);
  return fc.assert(
    fc.asyncProperty(damaged(JSON.stringify(honest)), async (text) => {
      expect((await unlessRefused(() => finish(parseJson(text)))) ?? randomness).toEqual(randomness);
    }),
    fuzz(),
  );
});

test.each([
  ["star.key", formatKeys(keys), parseKeys, formatKeys],
  ["star.json", formatParameters(publicPart(keys)), parseParameters, formatParameters],
])("a changed %s is refused, or survives being written again", (name, original, parse, format) =>
  fc.assert(
    fc.asyncProperty(damaged(original), async (text) => {
      const parsed = await unlessRefused(() => parse(text, name));
      if (parsed === undefined) return;
      expect(parse(format(parsed), name)).toEqual(parsed);
      expect((parsed.seeds ?? parsed.publicKeys)[parsed.epoch]).toMatch(/^[\w-]{43}$/);
    }),
    fuzz(),
  ),
);

test("a changed state file is refused, or gives the same batches", async () => {
  const space = new Workspace();
  const path = space.path("state");
  const blinded = {
    batch: packBatch({ firstSlot: 0, slots: [0], measurements: [{ parts: ['"hush"'] }] }),
    queries: [query],
  };
  const writer = new StateWriter(path, setup, "fuzz", false);
  writer.add(blinded);
  writer.commit();
  const original = space.read("state");
  const cut = fc.nat(original.length).map((length) => original.slice(0, length));
  await fc.assert(
    fc.asyncProperty(fc.oneof(mutated(original), cut), async (text) => {
      space.write("state", text);
      const state = await unlessRefused(() => readState(path));
      if (state === undefined) return;
      const batches = [];
      for await (const batch of state.batches()) batches.push(batch);
      expect([state.setup, state.secret, batches]).toEqual([setup, "fuzz", [blinded]]);
    }),
    fuzz(),
  );
});
