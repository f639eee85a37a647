import fc from "fast-check";
import { expect, test } from "vitest";
import { writeForms } from "../testing/form-results.js";
import { fuzz } from "../testing/fuzz.js";
import { PRIVATE, times } from "../testing/results.js";
import { range } from "../testing/rounds.js";
import { Workspace } from "../testing/workspace.js";
import { fisher } from "./chance.js";
import { drawTrend } from "./chart.js";
import { readHistory } from "./history.js";
import { notesOf } from "./notes.js";
import { trendPage } from "./page.js";
import { surveyOf } from "./survey.js";
import { View } from "./view.js";

const questions = {
  version: { about: "Version" },
  os: { about: "System", values: ["linux", "darwin", "win32"] },
  "build-seconds": { about: "Build time", buckets: [1, 5, 30, 120], most: 2, by: "os" },
  crash: { about: "Crashes", most: 2, by: "version" },
};

/** Lehmer's generator, with the multiplier of C++'s `minstd_rand`. */
function seeded(seed) {
  let state = 7919 * (seed + 1);
  return () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
}

/** Release 2.1 comes in epoch 2, and 2.2 in epoch 4. */
function usersOf(count, epoch, random, isPlanted) {
  return range(count).map(() => {
    const os = random() < 0.5 ? "linux" : random() < 0.6 ? "darwin" : "win32";
    const version = ["2.0", "2.1", "2.2"][Math.max(0, Math.min(2, Math.floor(epoch / 2 - random() + 0.4)))];
    const factor = isPlanted && os === "win32" ? 3 : 1;
    const build = () => factor * 8 * Math.exp(2 * (random() + random() + random() - 1.5));
    const crash = [
      random() < 0.06 ? "RangeError" : [],
      isPlanted && version === "2.1" && random() < 0.15 ? "TypeError" : [],
    ];
    return { os, version, crash: crash.flat(), "build-seconds": range(Math.floor(3 * random())).map(build) };
  });
}

/** Each epoch is a list of users. */
async function surveyed(epochs, options = {}) {
  const folder = new Workspace().path("app");
  for (const [epoch, users] of epochs.entries()) writeForms(folder, epoch, [{ questions, users }], options);
  return surveyOf("app", (await readHistory(folder)).results, {});
}

/** The findings and the answers that rose or fell. */
async function claimsOf(epochs, options = {}) {
  const view = new View(await surveyed(epochs, options), "epoch");
  const movers = view.bases.flatMap((base) => view.movers(base).flat());
  return { findings: notesOf(view).findings, movers: movers.filter(({ about }) => about !== "Version") };
}

function simulated(seed, isPlanted, { clients = 2000, epochs = 7, ...options } = {}) {
  const random = seeded(seed);
  const all = range(epochs).map((epoch) => usersOf(clients, epoch, random, isPlanted));
  return claimsOf(all, { threshold: 20, random, ...options });
}

test("Fisher's test gives the tail of the hypergeometric distribution", () => {
  const choose = (n, k) => range(k).reduce((ways, i) => (ways * BigInt(n - i)) / BigInt(i + 1), 1n);
  const cell = fc.nat(60);
  const property = fc.property(cell, cell, cell, cell, (a, b, c, d) => {
    const ways = range(Math.min(b, c) + 1).map(
      (moved) => choose(a + b, a + moved) * choose(c + d, c - moved),
    );
    const tail = Number(ways.reduce((sum, each) => sum + each)) / Number(choose(a + b + c + d, a + c));
    expect(fisher(a, b, c, d) / (a * d > b * c ? tail : 1)).toBeCloseTo(1, 8);
  });
  fc.assert(property, fuzz(300));
  expect(fisher(4, 0, 0, 4)).toBeCloseTo(1 / 70, 12);
});

test("a regression in one release and one on one system are both named, though the release has gone", async () => {
  expect((await simulated(1, true)).findings).toEqual([
    expect.stringMatching(
      /^build-seconds is higher where os is win32\. In epoch 6, .* were (5|30) or more, against/,
    ),
    expect.stringMatching(
      /^crash › TypeError is more common where version is "2\.1"\. In epoch 5, .* against 0% of the others\.$/,
    ),
  ]);
});

test.each([1, 2, 3])("nothing is claimed without them (seed %i)", async (seed) => {
  expect(await simulated(seed, false, { clients: 1000 })).toEqual({ findings: [], movers: [] });
});

test("a private epoch's sample makes no finding, and does not hide a large difference", async () => {
  const options = { ...PRIVATE, clients: 20_000, epochs: 1 };
  expect((await simulated(1, false, options)).findings).toEqual([]);
  expect((await simulated(1, true, options)).findings).toEqual([
    expect.stringContaining("where os is win32"),
  ]);
});

const crashing = (version, crashed, all) => [
  ...times(crashed, { version, crash: "E" }),
  ...times(all - crashed, { version }),
];

/** The users of a release, with so many for each crash. */
function release(version, all, crashes) {
  const crashed = Object.entries(crashes).flatMap(([crash, count]) => times(count, { version, crash }));
  return [...crashed, ...times(all - crashed.length, { version })];
}

const findingsIn = async (...epochs) => (await claimsOf(epochs)).findings;

test("a release that everyone takes at once is compared with the one before", async () => {
  const before = crashing("2.0", 10, 200);
  expect(await findingsIn(before, before, crashing("2.1", 60, 200))).toEqual([
    'crash is more common where version is "2.1". In epoch 2, 30.0% of those clients reported it, against 5.0% of the others in epoch 1. The answer that stands out most is E, at 30.0% against 5.0%. Those clients may just be more active.',
  ]);
});

test("epochs without clients do not make the search reach further back", async () => {
  const before = crashing("2.0", 10, 200);
  const epochs = [before, before, crashing("2.1", 60, 200)];
  expect(await findingsIn(...epochs, ...times(10, []))).toHaveLength(1);
  expect(await findingsIn(...epochs, ...times(12, []))).toEqual([]);
});

test("an epoch without reports is no change of the rules", async () => {
  const some = crashing("2.0", 10, 200);
  const survey = await surveyed([some, some, some], {});
  survey.epochs[1].rounds = [];
  expect(notesOf(new View(survey, "epoch")).method.join()).not.toContain("The rules changed");
});

const [ONE_RUN, MANY_RUNS] = [
  { A: 20, B: 20 },
  { A: 300, B: 300 },
];

test("against the first epoch, whose clients were all new, only a new crash is named", async () => {
  const first = release("2.0", 1000, ONE_RUN);
  expect(await findingsIn(first, release("2.1", 1000, MANY_RUNS))).toEqual([]);
  expect(await findingsIn(first, release("2.1", 1000, { ...ONE_RUN, C: 100 }))).toEqual([
    expect.stringMatching(/^crash › C is more common where version is "2.1"/),
  ]);
});

test.each([
  ["shrinks", release("2.0", 3000, ONE_RUN)],
  ["still grows", [...release("1.9", 2700, ONE_RUN), ...release("2.0", 300, {})]],
])("an overtaken release that %s is named for a new crash, and not for longer use", async (_, first) => {
  const after = (old, next) =>
    findingsIn(first, [...release("2.0", 1000, old), ...release("2.1", 1000, next)]);
  expect(await after(MANY_RUNS, ONE_RUN)).toEqual([]);
  expect(await after({ ...MANY_RUNS, C: 300 }, { A: 100, B: 100 })).toEqual([
    expect.stringMatching(/^crash › C is more common where version is "2.0"/),
  ]);
  // The successor's crash makes the old ones rarer among its answers.
  expect(await after({ A: 60, B: 60 }, { ...ONE_RUN, C: 500 })).toEqual([
    expect.stringMatching(/where version is "2.1".* most is C, at 50.0% against 0%\.$/),
  ]);
});

test("a new release that has more of every crash is named, with a doubt", async () => {
  const old = release("2.0", 1000, ONE_RUN);
  expect(await findingsIn(old, [...old, ...release("2.1", 1000, { A: 60, B: 60 })])).toEqual([
    expect.stringMatching(/"2.1"\. In epoch 1, 12.0% .* against 4.0% .* may just be more active\.$/),
  ]);
});

test("a finding quotes the other group's own figure, without the crashes from before an upgrade", async () => {
  const users = [...release("2.0", 1000, { A: 100 }), ...release("2.1", 1000, { B: 300, A: 20 })];
  const forge = ({ by }, all) => (by ? all.map((each) => each.replace('"A","2.1"', 'null,1,"2.1"')) : all);
  const chart = drawTrend(await surveyed([users], { forge }), 400);
  expect(chart).toContain("30.0% of those clients reported it, against 10.0% of the others.");
  expect(chart).toMatch(/^"2.0" .* 100 +10.0%$/m);
});

test("a difference is no finding if it is small, or if hidden or lost reports could explain it", async () => {
  const users = [...crashing("2.0", 19, 300), ...crashing("2.1", 0, 300)];
  expect((await claimsOf([users])).findings).toHaveLength(1);
  expect((await claimsOf([users], { threshold: 20, summary: { loss: "damaged" } })).findings).toEqual([]);
  const lost = (round, all) =>
    round.name === "crash" && !round.by
      ? all.map((each, i) => (i % 30 === 0 && i >= 600 ? `"${i}"` : each))
      : all;
  expect((await claimsOf([users], { forge: lost, summary: { rejected: 20 } })).findings).toEqual([]);
  expect(
    (await claimsOf([[...crashing("2.0", 2400, 5000), ...crashing("2.1", 2000, 5000)]])).findings,
  ).toEqual([]);
});

test("a release does not look worse because its successor's users left their crashes behind", async () => {
  const users = [...crashing("2.0", 100, 500), ...crashing("2.1", 100, 500)];
  // A crash from before the upgrade goes only into the first round.
  const forge = ({ by }, all) => (by ? all.map((each) => each.replace('"E","2.1"', 'null,1,"2.1"')) : all);
  expect((await claimsOf([users], { forge })).findings).toEqual([]);
});

test("buckets do not differ where clients only give more answers each", async () => {
  const first = [...times(900, { "build-seconds": 10 }), ...times(100, { "build-seconds": 40 })];
  const later = [...times(500, { "build-seconds": 10 }), ...times(500, { "build-seconds": [10, 40] })];
  expect(await findingsIn(first, later)).toEqual([]);
  const on = (os, users) => users.map((user) => ({ ...user, os }));
  const overtaken = [...on("linux", first), ...on("win32", [...later, ...later])];
  expect(await findingsIn(on("win32", first), overtaken)).toEqual([]);
});

const building = (os, ...pairs) =>
  pairs.flatMap(([count, seconds]) => times(count, { os, "build-seconds": seconds }));

test("a group's line counts its high answers, from the finding's bound or else the middle one", async () => {
  const linux = building("linux", [70, 2], [20, 10], [10, [10, 40]], [20, undefined]);
  const chartOf = async (win32) => drawTrend(await surveyed([[...linux, ...win32]]), 400);
  const slow = await chartOf(building("win32", [10, 2], [80, 10], [10, 40], [10, undefined]));
  expect(slow).toContain("90.0% of the answers were 5 or more, against 36.4% elsewhere.");
  expect(slow).toMatch(/^linux › 5 or more .* 40 36.4%$.*^win32 › 5 or more .* 90 90.0%$/ms);
  expect(await chartOf(building("win32", [70, 2], [20, 10], [10, 40]))).toMatch(
    /^win32 › 30 or more .* 10 10.0%$/m,
  );
});

test("the median has moved only if the buckets have shifted", async () => {
  const split = (slow) => building("linux", [10_000 - slow, 2], [slow, 10]);
  const chartOf = async (slow) => drawTrend(await surveyed([split(5100), split(slow)]), 400);
  expect(await chartOf(4700)).toContain("The median answer is 1 to under 5. ");
  expect(await chartOf(3000)).toContain(
    "The median answer is 1 to under 5, and was 5 to under 30 in epoch 0.",
  );
});

test("a question with a finding comes first", async () => {
  const survey = await surveyed([[...crashing("2.0", 10, 200), ...crashing("2.1", 60, 200)]]);
  const order = ["crash", "build-seconds", "os", "version"];
  expect(drawTrend(survey).match(/(?<= \()[a-z-]+(?=\)$)/gm)).toEqual(order);
  expect(trendPage(survey).match(/(?<=<code>)[a-z-]+(?=<\/code><\/h2>)/g)).toEqual(order);
});

test.each([70, 80])("a private chart of %i columns cuts no label", async (columns) => {
  const random = seeded(1);
  const survey = await surveyed([usersOf(5000, 0, random, false)], { ...PRIVATE, random });
  const chart = drawTrend(survey, columns);
  for (const label of ["\n30 to under 120", "├─ 30 to under 120", "\nno answer"])
    expect(chart).toContain(label);
  expect(chart).not.toContain("…");
  expect(Math.max(...chart.split("\n").map(({ length }) => length))).toBeLessThanOrEqual(columns);
});
