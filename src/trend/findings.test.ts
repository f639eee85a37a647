import fc from "fast-check";
import { expect, test } from "vitest";
import { writeForms } from "../testing/form-results.js";
import { fuzz } from "../testing/fuzz.js";
import { PRIVATE, times } from "../testing/results.js";
import { range } from "../testing/rounds.js";
import { Workspace } from "../testing/workspace.js";
import { fisher } from "./chance.js";
import { readHistory } from "./history.js";
import { notesOf } from "./notes.js";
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

/** The findings and the answers that rose or fell. Each epoch is a list of users. */
async function claimsOf(epochs, options = {}) {
  const folder = new Workspace().path("app");
  for (const [epoch, users] of epochs.entries()) writeForms(folder, epoch, [{ questions, users }], options);
  const view = new View(surveyOf("app", (await readHistory(folder)).results, {}), "epoch");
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
      /^crash is more common where version is "2\.1"\. In epoch 5, .* stands out most is TypeError, at/,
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

test("a release that everyone takes at once is compared with the one before", async () => {
  expect((await claimsOf([crashing("2.0", 10, 200), crashing("2.1", 60, 200)])).findings).toEqual([
    'crash is more common where version is "2.1". In epoch 1, 30.0% of those clients reported it, against 5.0% of the others in epoch 0. The answer that stands out most is E, at 30.0% against 5.0%.',
  ]);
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

test("buckets have not shifted where clients only give more answers each", async () => {
  const first = [...times(900, { "build-seconds": 10 }), ...times(100, { "build-seconds": 40 })];
  const later = [...times(500, { "build-seconds": 10 }), ...times(500, { "build-seconds": [10, 40] })];
  expect((await claimsOf([first, later])).findings).toEqual([]);
});
