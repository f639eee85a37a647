// Plays the aggregator against the real coin, reports, dummies and `inspect`: did one more client take part?
// Then plays the collector against a real key holder and `star/client`: the same, and which lines are dummies?
// It does so for a client without questions, and for forms.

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
import { decodePost, placeInfo, unpackPlace } from "../../protocol/form.js";
import { formatSealed } from "../../protocol/mail.js";
import { createDecapsulator } from "../../protocol/ohttp/encapsulation.js";
import { decodeReportRequest } from "../../protocol/ohttp/report-message.js";
import { DEFAULTS } from "../../protocol/parameters.js";
import { COIN_BYTES } from "../../protocol/privacy.js";
import { formatParameters } from "../../protocol/public-parameters.js";
import { formatReport } from "../../protocol/report.js";
import { parseRound } from "../../protocol/round.js";
import { liteSetup } from "../../protocol/setup.js";
import { PostOffice } from "../../testing/mailbox.js";
import { range, streamOf } from "../../testing/rounds.js";
import { linesIn } from "../../testing/servers.js";
import { nativeHpke } from "../native/hpke.js";
import { openBase } from "../native/hpke-batch.js";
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

const epochIn = (label) => label.split(".")[5];

/** For each round, all that `inspect` prints but its label. */
async function viewsOf(trial, reports, indexOf = epochIn) {
  const source = { name: "reports", bytes: streamOf(Buffer.from(reports.join("\n"))) };
  const { rounds, ledger } = await inspect([source], { jobs: 1, memory: 64 << 20 });
  expect(ledger.rejections.size).toBe(0);
  const views = Array(trial.rounds).fill("no reports");
  for (const { round, ...view } of inspectionRows(rounds())) views[indexOf(round)] = JSON.stringify(view);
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

const eitherDelta = (trial, first, second) =>
  Math.max(measuredDelta(trial, first, second), measuredDelta(trial, second, first));

async function audit(trial, joined, absent) {
  return eitherDelta(trial, await viewsOf(trial, joined), await viewsOf(trial, absent));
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
// comparison of lines have 1e-6 each. The controls add less than that, so a test's false alarm has a chance below 4e-6.
//
// An epoch for each round would take minutes, so one epoch holds all the rounds of an input. Its keys ask for that
// many times the dummies. A Poisson count that is dealt out at random gives independent Poisson counts, so each
// round gets just the dummies that an epoch of its own would have.
const LIVE = trialOf(200, 1000, 1e-6);
const KEYGEN = `--threshold ${THRESHOLD} --epsilon ${EPSILON} --delta ${DELTA} --pad-bytes ${parameters.padBytes}`;
const CONFIG = "star client config --opt-out --count-ci";

/** Their lengths differ, up to all the room that there is. */
const loneValue = (index) => `${index}`.padEnd(index % 14, "x");

/** A key holder's batches: one of an epoch with a lone value for each round, and one of an epoch without mail. */
async function fetchBatches() {
  const office = await PostOffice.withKeys(KEYGEN);
  const { space } = office;
  const keys = readKeys(space.dir);
  expect(keys.privacy).toEqual(privacy);
  keys.privacy = { ...privacy, dummyWeight: privacy.dummyWeight * LIVE.rounds };
  space.write("star.key", formatKeys(keys));
  space.write("star.json", formatParameters(publicPart(keys)));
  const { url } = await office.serve(`--quota ${LIVE.rounds} --mailbox mail`);
  const config = await space.ok(`${CONFIG} --server ${url}`);

  const posted = new Set();
  function overheard(target, init) {
    if (target.includes("/mail/")) for (const line of linesIn(init.body)) posted.add(line);
    return fetch(target, init);
  }
  for (const device of range(LIVE.rounds)) {
    const client = createClient({ config, store: memoryStore(), fetch: overheard });
    await client.record("name", loneValue(device));
    expect(await client.flush()).toMatchObject({ waiting: 0 });
  }

  const decapsulate = await createDecapsulator(readGatewayKeys(space.dir), nativeHpke);
  async function opened(line, index, { length }) {
    const sealed = Buffer.from(JSON.parse(line).sealed, "base64url");
    const { request } = await decapsulate(sealed);
    const report = Buffer.from(decodeReportRequest(request).report).toString();
    const position = index / length;
    const [header, message] = [sealed.subarray(0, 7), sealed.subarray(7)];
    const envelope = { line, sealed, header, message, request };
    return { isReal: posted.has(line), position, ...envelope, report, ...JSON.parse(report) };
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
    entry.header.toString("hex"),
    blank(Buffer.from(entry.request).toString("latin1")),
    MEMBERS.map((name) => Buffer.from(entry[name], "base64url").toString("base64url") === entry[name]),
  ]);
}

/** The random parts of a line. The first is the sender's one-time key. */
const partsOf = (entry) => ({
  enc: entry.message.subarray(0, 32),
  sealed: entry.message.subarray(32),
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

function expectDummiesUnmarked(joined) {
  expect([...new Set(joined.map(shapeOf))]).toEqual([shapeOf(joined.find(({ isReal }) => isReal))]);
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
}

test("a real key holder's batch keeps the guarantee, and no line tells a dummy from a client's report", async () => {
  const [joined, absent] = await fetchBatches();
  const real = joined.filter(({ isReal }) => isReal);
  expect(await audit(LIVE, dealt(joined), dealt(absent))).toBeLessThan(LIVE.limit);
  expect(await audit(LIVE, dealt(real), [])).toBeGreaterThan(LIVE.limit);
  expectDummiesUnmarked(joined);
});

// Each question is a round with coins and dummies of its own, so a few large forms give all the rounds of an input,
// under keys that nobody has touched.
const QUESTIONS_A_FORM = 240;
const nameOf = (index) => `q${String(index).padStart(4, "0")}`;

/** Has one real client fill in each form, and gives the lines of the places that they post. */
async function postForms(office, url) {
  const { space } = office;
  const posted = new Set();
  for (let first = 0; first < LIVE.rounds; first += QUESTIONS_A_FORM) {
    const indexes = range(QUESTIONS_A_FORM).map((index) => first + index);
    const questions = Object.fromEntries(
      indexes.map((index) => [nameOf(index), { about: "Any", bytes: 16 }]),
    );
    space.write("q.json", JSON.stringify({ version: 1, questions }));
    const config = await space.ok(`${CONFIG} --server ${url} --questions q.json`);
    function overheard(target, init) {
      if (target.includes("/forms/"))
        for (const { sealed, label } of decodePost(office.form(questions), readKeys(space.dir), init.body))
          posted.add(formatSealed(sealed, label));
      return fetch(target, init);
    }
    const client = createClient({ config, store: memoryStore(), fetch: overheard });
    // The places that stay empty are reports like any other.
    for (const index of indexes) if (index % 4 > 0) await client.record(nameOf(index), loneValue(index));
    expect(await client.flush({ timeoutMs: 300_000 })).toMatchObject({ sent: 1, waiting: 0 });
  }
  return posted;
}

/** The places in a batch, opened. A round has few, so a position within it is spread over the line's whole share. */
function placesIn(batch, posted, { privateKey }) {
  const rounds = groupBy(batch, (line) => JSON.parse(line).round);
  rounds.delete(undefined);
  return [...rounds].flatMap(([label, lines]) => {
    const round = parseRound(label);
    const open = openBase(privateKey, placeInfo(round));
    return lines.map((line, index) => {
      const sealed = Buffer.from(JSON.parse(line).sealed, "base64url");
      const report = formatReport(label, unpackPlace(round, open(sealed)));
      const bare = Buffer.alloc(0);
      const envelope = {
        line: blanked(line, round.question.id),
        sealed,
        header: bare,
        message: sealed,
        request: bare,
      };
      const position = (index + Math.random()) / lines.length;
      return { isReal: posted.has(line), position, ...envelope, report, ...JSON.parse(report) };
    });
  });
}

/** For each question: its number of lines, what `inspect` prints, and what the result's summary says. */
async function questionViews(places, questions) {
  const indexes = new Map(questions.map(({ round, name }) => [round, Number(name.slice(1))]));
  const reports = places.map(({ report }) => report);
  const views = await viewsOf(LIVE, reports, (label) => indexes.get(label));
  const lines = groupBy(places, ({ round }) => round);
  for (const { round, name: _, ...told } of questions)
    views[indexes.get(round)] += JSON.stringify([lines.get(round)?.length ?? 0, told]);
  return views;
}

test("so do private forms, with each question's number of lines in view", async () => {
  const office = await PostOffice.withKeys(KEYGEN);
  const { url } = await office.serve(`--quota ${LIVE.rounds} --mailbox mail`);
  const posted = await postForms(office, url);
  const [gatewayKey] = readGatewayKeys(office.space.dir);
  const epochs = [];
  for (const epoch of [0, 1]) {
    await office.rotate();
    const batch = await office.batch(url, epoch);
    expect(batch).toEqual([...new Set(batch)].sort());
    await office.space.ok(office.collect(url));
    const { questions } = office.summary(epoch);
    expect(questions).toHaveLength(LIVE.rounds);
    epochs.push({ places: placesIn(batch, posted, gatewayKey), questions });
  }
  const [joined, absent] = epochs;
  const real = joined.places.filter(({ isReal }) => isReal);
  expect(real).toHaveLength(posted.size);

  const first = await questionViews(joined.places, joined.questions);
  const second = await questionViews(absent.places, absent.questions);
  expect(eitherDelta(LIVE, first, second)).toBeLessThan(LIVE.limit);
  // The control: without dummies, the number of lines alone gives the client away.
  const sampled = groupBy(real, ({ round }) => round);
  const bareLines = joined.questions.map(({ round }) => sampled.get(round)?.length ?? 0);
  expect(eitherDelta(LIVE, bareLines, Array(LIVE.rounds).fill(0))).toBeGreaterThan(LIVE.limit);
  expectDummiesUnmarked(joined.places);
});
