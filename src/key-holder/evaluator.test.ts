import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { finishQuery, makeQuery } from "../encoder/query.js";
import { requestOf } from "../protocol/randomness.js";
import { starSetup } from "../protocol/setup.js";
import { Evaluator } from "./evaluator.js";
import { generateKeys, rotateKeys } from "./key-store.js";

const ALICE = { kind: "name", value: "alice" };

async function server(quota) {
  const dir = mkdtempSync(join(tmpdir(), "star-evaluator-"));
  const setup = starSetup((await generateKeys(dir, {}, false)).published);
  const evaluator = await Evaluator.open({ dir, quota, jobs: 1 });
  onTestFinished(() => evaluator.close().then(() => rmSync(dir, { recursive: true })));
  function ask(elements) {
    const measurements = Array.from({ length: elements }, (_, index) => `${index}`);
    const query = makeQuery({ round: setup.round, measurements, seed: undefined, index: 0 });
    return {
      request: requestOf(setup.round, query),
      verify: (answer) => finishQuery({ setup, query, answer }),
    };
  }
  return { dir, evaluator, ask };
}

test("requests that come together are charged in order, and each gets its own answer", async () => {
  const { evaluator, ask } = await server(25);
  const charge = vi.spyOn(evaluator.quota, "charge");
  const asked = [1, 20, 1, 1, 4, 3, 1].map(ask);
  asked[2].request.blinded = ["A".repeat(43)];
  const answers = await Promise.all(asked.map(({ request }) => evaluator.answer(request, ALICE)));
  expect(answers.map(({ error }) => error ?? "ok").join()).toBe(
    "ok,ok,bad-request,ok,rate-limited,ok,rate-limited",
  );
  for (const index of [0, 1, 3, 5]) asked[index].verify(answers[index]);
  // The first request waits for nobody, and the others form one group.
  expect(charge).toHaveBeenCalledTimes(2);
});

test("no two proofs of a group share a nonce", async () => {
  const { evaluator, ask } = await server(undefined);
  const { request } = ask(1);
  const answers = await Promise.all(Array.from({ length: 10 }, () => evaluator.answer(request)));
  expect(new Set(answers.map(({ proof }) => proof)).size).toBe(10);
});

test("a rotation during a group's charge closes the epoch for all of the group", async () => {
  const { dir, evaluator, ask } = await server(10);
  const charge = evaluator.quota.charge.bind(evaluator.quota);
  vi.spyOn(evaluator.quota, "charge")
    .mockImplementationOnce(charge)
    .mockImplementationOnce(async (...args) => {
      await rotateKeys(dir, { changes: {} });
      return charge(...args);
    });
  const answers = await Promise.all([1, 1, 1].map((each) => evaluator.answer(ask(each).request, ALICE)));
  expect(answers.map(({ error }) => error)).toEqual([undefined, "epoch-closed", "epoch-closed"]);
});
