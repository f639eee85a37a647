// Plays the aggregator against the real coin, reports, dummies and `inspect`: did one more client take part?
// Then plays the collector against a real key holder and `star/client`: the same, and which lines are dummies?

import { createCipheriv, createHash, randomInt } from "node:crypto";
import { expect, test } from "vitest";
import { inspect } from "../../aggregator/driver.js";
import { inspectionRows } from "../../aggregator/inspect/overview.js";
import { drawDummies } from "../../formats/reports/dummies.js";
import { readGatewayKeys } from "../../formats/store/gateway-keys.js";
import { groupBy } from "../../group-by.js";
import { readKeys } from "../../key-holder/key-store.js";
import { formatKeys, publicPart } from "../../key-holder/keys.js";
import { createClient, memoryStore } from "../../library/client.js";
import { isSent, liteRandomness, makeReport } from "../../protocol/client.js";
import { X_BYTES } from "../../protocol/fields.js";
import { createDecapsulator } from "../../protocol/ohttp/encapsulation.js";
import { decodeReportRequest } from "../../protocol/ohttp/report-message.js";
import { DEFAULTS } from "../../protocol/parameters.js";
import { COIN_BYTES } from "../../protocol/privacy.js";
import { formatParameters } from "../../protocol/public-parameters.js";
import { liteSetup } from "../../protocol/setup.js";
import { PostOffice } from "../../testing/mailbox.js";
import { range, streamOf } from "../../testing/rounds.js";
import { linesIn } from "../../testing/servers.js";
import { nativeHpke } from "../native/hpke.js";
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

/**
 * For each of the two inputs: the rounds from which the guess is learnt, and those on which it is judged.
 * By Hoeffding's inequality, a measured δ is above `limit` with at most this `chance` if the guarantee holds.
 */
function trialOf(learnt, judged, chance) {
  const margin = Math.sqrt(((1 + Math.exp(2 * EPSILON)) * -Math.log(chance)) / (2 * judged));
  return { learnt, judged, rounds: learnt + judged, limit: DELTA + margin };
}
const SEEDED = trialOf(1000, 2000, 1e-3);

function seededBytes(seed) {
  const stream = createCipheriv("aes-256-ctr", createHash("sha256").update(seed).digest(), Buffer.alloc(16));
  return (length) => stream.update(Buffer.alloc(length));
}

/** Each round is an epoch. STARLite saves the PRF's time, and `inspect` sees the same in both modes. */
function play(values) {
  const random = seededBytes(JSON.stringify(values));
  const rounds = range(SEEDED.rounds).map((epoch) => {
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
async function viewsOf(trial, reports) {
  const source = { name: "reports", bytes: streamOf(Buffer.from(reports.join("\n"))) };
  const { rounds, ledger } = await inspect([source], { jobs: 1, memory: 64 << 20 });
  expect(ledger.rejections.size).toBe(0);
  const views = Array(trial.rounds).fill("no reports");
  for (const { round, ...view } of inspectionRows(rounds()))
    views[round.split(".")[5]] = JSON.stringify(view);
  return views;
}

/** Guesses "first" on the views that were over e^ε times as common there, and gives the δ that this shows. */
function measuredDelta({ learnt, judged }, first, second) {
  const scores = new Map();
  for (const i of range(learnt)) {
    scores.set(first[i], (scores.get(first[i]) ?? 0) + 1);
    scores.set(second[i], (scores.get(second[i]) ?? 0) - Math.exp(EPSILON));
  }
  const guessed = (views) => views.slice(learnt).filter((view) => scores.get(view) > 0).length / judged;
  return guessed(first) - Math.exp(EPSILON) * guessed(second);
}

async function audit(trial, joined, absent) {
  const [first, second] = [await viewsOf(trial, joined), await viewsOf(trial, absent)];
  return Math.max(measuredDelta(trial, first, second), measuredDelta(trial, second, first));
}

test("a lone client stays within the guarantee, and is caught once the dummies are left out", async () => {
  const [joined, absent] = [play(["lynx"]), play([])];
  expect(await audit(SEEDED, joined.covered, absent.covered)).toBeLessThan(SEEDED.limit);
  expect(await audit(SEEDED, joined.bare, absent.bare)).toBeGreaterThan(SEEDED.limit);
});

test("a client that can lift its value over the threshold stays within the guarantee", async () => {
  const others = ["lynx", "lynx", "w3m"];
  const [joined, absent] = [play([...others, "lynx"]), play(others)];
  expect(await audit(SEEDED, joined.covered, absent.covered)).toBeLessThan(SEEDED.limit);
});

// A real key holder takes no seed, so each bound below can fail by chance. The guesser's two directions and the
// comparison of lines have 1e-6 each. The controls add less than that, so a false alarm has a chance below 4e-6.
//
// An epoch for each round would take minutes, so one epoch holds all the rounds of an input. Its keys ask for that
// many times the dummies. A Poisson count that is dealt out at random gives independent Poisson counts, so each
// round gets just the dummies that an epoch of its own would have.
const LIVE = trialOf(200, 1000, 1e-6);
const VALUES_A_FLUSH = 50;

/** A key holder's batches: one of an epoch with a lone value for each round, and one of an epoch without mail. */
async function fetchBatches() {
  const office = await PostOffice.withKeys(
    `--threshold ${THRESHOLD} --epsilon ${EPSILON} --delta ${DELTA} --pad-bytes ${parameters.padBytes}`,
  );
  const { space } = office;
  const keys = readKeys(space.dir);
  expect(keys.privacy).toEqual(privacy);
  keys.privacy = { ...privacy, dummyWeight: privacy.dummyWeight * LIVE.rounds };
  space.write("star.key", formatKeys(keys));
  space.write("star.json", formatParameters(publicPart(keys)));
  const { url } = await office.serve(`--quota ${LIVE.rounds} --mailbox mail`);
  const config = await space.ok(`star client config --server ${url} --mailbox`);

  const posted = new Set();
  function overheard(target, init) {
    if (target.includes("/mail/")) for (const line of linesIn(init.body)) posted.add(line);
    return fetch(target, init);
  }
  for (const device of range(LIVE.rounds / VALUES_A_FLUSH)) {
    const client = createClient({ config, store: memoryStore(), fetch: overheard });
    // Their lengths differ, up to all the room that there is.
    for (const i of range(VALUES_A_FLUSH)) await client.record(`${i}`, `${device}.${i}`.padEnd(i % 14, "x"));
    expect(await client.flush()).toMatchObject({ sent: VALUES_A_FLUSH, waiting: 0 });
  }

  const decapsulate = await createDecapsulator(readGatewayKeys(space.dir), nativeHpke);
  async function opened(line, index, { length }) {
    const sealed = Buffer.from(JSON.parse(line).sealed, "base64url");
    const { request } = await decapsulate(sealed);
    const report = Buffer.from(decodeReportRequest(request).report).toString();
    const position = index / length;
    return { isReal: posted.has(line), position, line, sealed, request, report, ...JSON.parse(report) };
  }
  const batches = [];
  for (const epoch of [0, 1]) {
    await office.rotate();
    const lines = await office.batch(url, epoch);
    expect(lines).toEqual([...new Set(lines)].sort());
    batches.push(await Promise.all(lines.map(opened)));
  }
  expect(batches[0].filter(({ isReal }) => isReal)).toHaveLength(posted.size);
  return batches;
}

const groupsIn = (batch) => [...groupBy(batch, ({ tag }) => tag).values()];

/** The batch's reports, under the labels of the rounds. No round gets two clients. */
function dealt(batch) {
  const withoutClient = range(LIVE.rounds);
  return groupsIn(batch).flatMap((group) => {
    const [to] = group[0].isReal
      ? withoutClient.splice(randomInt(withoutClient.length), 1)
      : [randomInt(LIVE.rounds)];
    return group.map(({ report, round }) => report.replace(round, round.split(".").with(5, to).join(".")));
  });
}

const MEMBERS = ["tag", "share", "ciphertext"];
const blanked = (text, value) => text.replace(value, "-".repeat(value.length));

/** All of a line that is not random: its lengths, its spelling, the header, and the message around the report. */
function shapeOf(entry) {
  const blank = (text) => MEMBERS.reduce((rest, name) => blanked(rest, entry[name]), text);
  return JSON.stringify([
    blanked(entry.line, entry.sealed.toString("base64url")),
    entry.sealed.toString("hex", 0, 7),
    blank(Buffer.from(entry.request).toString("latin1")),
    MEMBERS.map((name) => Buffer.from(entry[name], "base64url").toString("base64url") === entry[name]),
  ]);
}

/** The random parts of a line. The first is the sender's one-time key. */
const partsOf = (entry) => ({
  enc: entry.sealed.subarray(7, 39),
  sealed: entry.sealed.subarray(39),
  ...Object.fromEntries(MEMBERS.map((name) => [name, Buffer.from(entry[name], "base64url")])),
});

/** For each subject, questions that a line answers with 0 or 1. */
function answersOf(entry) {
  const exceeds = (value, most) => Uint8Array.from({ length: most }, (_, bound) => value > bound);
  const answers = { position: exceeds(100 * entry.position, 100) };
  for (const [name, bytes] of Object.entries(partsOf(entry))) {
    const bits = new Uint8Array(8 * bytes.length).map((_, at) => (bytes[at >> 3] >> (at & 7)) & 1);
    const ones = bits.reduce((sum, bit) => sum + bit);
    answers[`bits of ${name}`] = bits;
    answers[`ones in ${name}`] = exceeds(Math.floor((256 * ones) / bits.length), 256);
    answers[`distinct bytes in ${name}`] = exceeds(new Set(bytes).size, 256);
  }
  return answers;
}

/**
 * The subjects on which the real lines answer some question otherwise than all lines do. If nothing marks them, they
 * are a random sample of the lines, and Hoeffding's inequality bounds the gap over all the questions at once.
 */
function telltales(entries) {
  const all = entries.map(answersOf);
  const real = all.filter((_, i) => entries[i].isReal);
  const questions = Object.values(all[0]).reduce((sum, { length }) => sum + length, 0);
  const limit = Math.sqrt(Math.log((2 * questions) / 1e-6) / (2 * real.length));
  function shares(lines, subject) {
    const sums = new Float64Array(all[0][subject].length);
    for (const { [subject]: answers } of lines)
      for (let at = 0; at < sums.length; at++) sums[at] += answers[at];
    return sums.map((sum) => sum / lines.length);
  }
  return Object.keys(all[0]).filter((subject) => {
    const usual = shares(all, subject);
    return shares(real, subject).some((share, at) => Math.abs(share - usual[at]) > limit);
  });
}

test("a real key holder's batch keeps the guarantee, and no line tells a dummy from a client's report", async () => {
  const [joined, absent] = await fetchBatches();
  const real = joined.filter(({ isReal }) => isReal);
  expect(await audit(LIVE, dealt(joined), dealt(absent))).toBeLessThan(LIVE.limit);
  expect(await audit(LIVE, dealt(real), [])).toBeGreaterThan(LIVE.limit);

  expect([...new Set(joined.map(shapeOf))]).toEqual([shapeOf(real[0])]);
  // Two lines have nothing in common but a group's tag: no one-time key, no x, and no key stream.
  const starts = joined
    .map(partsOf)
    .flatMap(({ enc, share, ciphertext }) =>
      [enc, share, ciphertext].map((part) => part.toString("hex", 0, 12)),
    );
  expect(new Set(starts).size).toBe(starts.length);

  // The lines of a group share their tag, so one stands for all.
  const lines = groupsIn(joined).map((group) => group[randomInt(group.length)]);
  expect(telltales(lines)).toEqual([]);

  // The controls: dummies that come last, and dummies with one stuck bit in their x.
  function marked(entry) {
    const share = Buffer.from(entry.share, "base64url");
    share[5] |= 1;
    return { ...entry, position: (1 + entry.position) / 2, share: share.toString("base64url") };
  }
  expect(telltales(lines.map((entry) => (entry.isReal ? entry : marked(entry))))).toEqual(
    expect.arrayContaining(["position", "bits of share"]),
  );
});
