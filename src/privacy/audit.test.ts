// Plays the aggregator against the real coin, reports, dummies and `inspect`: did one more client take part?

import { createCipheriv, createHash } from "node:crypto";
import { expect, test } from "vitest";
import { inspect } from "../aggregator/driver.js";
import { inspectionRows } from "../aggregator/inspect/overview.js";
import { isSent, liteRandomness, makeReport } from "../protocol/client.js";
import { X_BYTES } from "../protocol/fields.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { COIN_BYTES } from "../protocol/privacy.js";
import { liteSetup } from "../protocol/setup.js";
import { drawDummies } from "../reports/dummies.js";
import { range, streamOf } from "../testing/rounds.js";
import { calibrate } from "./accountant.js";

const [EPSILON, DELTA, THRESHOLD] = [0.5, 0.05, 3];
const privacy = calibrate(EPSILON, DELTA, THRESHOLD);
const parameters = {
  ...DEFAULTS,
  collection: "audit",
  threshold: THRESHOLD,
  padBytes: 16,
  auxBytes: 0,
  privacy,
};

/** For each of the two inputs: the rounds from which the guess is learnt, and those on which it is judged. */
const [LEARNT, JUDGED] = [1000, 2000];
/** By Hoeffding's inequality, a measured δ is this far above the true one at most once in 1,000 times. */
const MARGIN = Math.sqrt(((1 + Math.exp(2 * EPSILON)) * Math.log(1000)) / (2 * JUDGED));

function seededBytes(seed) {
  const stream = createCipheriv("aes-256-ctr", createHash("sha256").update(seed).digest(), Buffer.alloc(16));
  return (length) => stream.update(Buffer.alloc(length));
}

/** Each round is an epoch. STARLite saves the PRF's time, and `inspect` sees the same in both modes. */
function play(values) {
  const random = seededBytes(JSON.stringify(values));
  const rounds = range(LEARNT + JUDGED).map((epoch) => {
    const setup = liteSetup(parameters, epoch);
    const real = values
      .filter(() => isSent(setup, random(COIN_BYTES)))
      .map((value) => ({ parts: [JSON.stringify(value)] }))
      .map((each) => makeReport(setup, each, liteRandomness(setup, each), () => random(X_BYTES)));
    return { real, dummies: [...drawDummies(setup, random)] };
  });
  return {
    covered: rounds.flatMap(({ real, dummies }) => [...real, ...dummies]),
    bare: rounds.flatMap(({ real }) => real),
  };
}

/** For each round, all that `inspect` prints but its label. */
async function viewsOf(reports) {
  const source = { name: "reports", bytes: streamOf(Buffer.from(reports.join("\n"))) };
  const { rounds, ledger } = await inspect([source], { jobs: 1, memory: 64 << 20 });
  expect(ledger.rejections.size).toBe(0);
  const views = Array(LEARNT + JUDGED).fill("no reports");
  for (const { round, ...view } of inspectionRows(rounds()))
    views[round.split(".")[5]] = JSON.stringify(view);
  return views;
}

/** Guesses "first" on the views that were over e^ε times as common there, and gives the δ that this shows. */
function measuredDelta(first, second) {
  const scores = new Map();
  for (const i of range(LEARNT)) {
    scores.set(first[i], (scores.get(first[i]) ?? 0) + 1);
    scores.set(second[i], (scores.get(second[i]) ?? 0) - Math.exp(EPSILON));
  }
  const guessed = (views) => views.slice(LEARNT).filter((view) => scores.get(view) > 0).length / JUDGED;
  return guessed(first) - Math.exp(EPSILON) * guessed(second);
}

async function audit(kind, joined, absent) {
  const [first, second] = [await viewsOf(joined[kind]), await viewsOf(absent[kind])];
  return Math.max(measuredDelta(first, second), measuredDelta(second, first));
}

test("a lone client stays within the guarantee, and is caught once the dummies are left out", async () => {
  const [joined, absent] = [play(["lynx"]), play([])];
  expect(await audit("covered", joined, absent)).toBeLessThan(DELTA + MARGIN);
  expect(await audit("bare", joined, absent)).toBeGreaterThan(DELTA + MARGIN);
});

test("a client that can lift its value over the threshold stays within the guarantee", async () => {
  const others = ["lynx", "lynx", "w3m"];
  expect(await audit("covered", play([...others, "lynx"]), play(others))).toBeLessThan(DELTA + MARGIN);
});
