// What a trend may say of hidden groups, and of epochs that lost reports.

import fc from "fast-check";
import { expect, test } from "vitest";
import { fuzz } from "../testing/fuzz.js";
import { PRIVATE, reportsOf, times, withBadShares, writeEpoch } from "../testing/results.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";
import { readHistory } from "../trend/history.js";
import { trendOf } from "../trend/trend.js";
import { View } from "../trend/view.js";

const ACTIVE = ["", null];
const ALL_OUTPUT = `star trend app --html page; grep -v 'Made on' page
  star trend app --format ndjson; star trend app --format csv`;

/** Each count's value is its name, or with layers the name's letters. */
const counted = (counts, chosen = {}) =>
  reportsOf(
    Object.entries(counts).flatMap(([name, count]) => times(count, chosen.layers ? [...name] : name)),
    chosen,
  );
const junk = (count) => times(count, "{");

async function withEpochs(...epochs) {
  const work = new QuickWorkspace();
  for (const [epoch, reports] of epochs.entries()) await writeEpoch(work.path("app"), epoch, reports);
  return work;
}

function changeSummary(work, epoch, change) {
  const path = `app/${epoch}.summary.json`;
  const summary = JSON.parse(work.read(path));
  work.write(path, JSON.stringify({ ...summary, ...change(summary) }));
}

const rowsOf = async (work, flags = "") =>
  parseLines(await work.ok(`star trend app --format ndjson ${flags}`));

/** The chart on one line, and the changes in the page's rows and lists. */
async function shown(work, flags = "") {
  const chart = (await work.ok(`star trend app --html page ${flags}`)).replaceAll("\n", " ");
  return { chart, changes: work.read("page").match(/[▲▼][^<]*/g) ?? [] };
}

test.each([
  ["flat", {}, { aa: 5, ab: 5 }, { b: 4, c: 1, d: 1 }, { b: 2, c: 2, d: 2 }],
  [
    "layered",
    { layers: 2 },
    { aa: 5, ab: 5, ba: 5 },
    { ab: 4, ac: 1, ba: 3 },
    { ab: 3, ac: 2, ba: 1, ca: 2 },
  ],
])(
  "no output of a %s epoch depends on how its hidden reports are grouped",
  async (_, chosen, first, ...hidden) => {
    const of = (counts) => counted(counts, { threshold: 5, ...chosen });
    const [one, other] = await Promise.all(
      hidden.map((each) => withEpochs(of(first), of({ aa: 5, ...each }))),
    );
    expect(await one.ok(ALL_OUTPUT)).toBe(await other.ok(ALL_OUTPUT));
    expect(
      (await rowsOf(one)).findLast(({ measurement }) => [...measurement].join("") === "ab"),
    ).toMatchObject({
      count: null,
      atMost: 4,
    });
  },
);

test("a limit covers an unrecoverable group, and does not tell its size", async () => {
  const epochs = (broken, hidden) => [
    counted({ a: 9, b: 3 }),
    [...withBadShares(counted({ a: broken })), ...counted({ b: 3, ...hidden })],
  ];
  const work = await withEpochs(...epochs(8, { c: 1 }));
  expect(await rowsOf(work, "--prefix a")).toMatchObject([{ count: 9 }, { count: null, atMost: 9 }]);
  expect(await work.ok(ALL_OUTPUT)).toBe(await (await withEpochs(...epochs(7, { c: 2 }))).ok(ALL_OUTPUT));
  const { chart } = await shown(work);
  expect(chart).toContain("Damaged reports kept a common value hidden: epoch 1.");
  expect(chart).not.toMatch(/Rising|Falling/);
});

test("a limit covers an unrecoverable group in an inner layer, and a threshold above the label's", async () => {
  const of = (counts) => counted(counts, { layers: 2 });
  const work = await withEpochs(of({ ax: 3, bx: 3 }), of({ ax: 2, ay: 2, az: 2, bx: 2, cx: 2 }));
  const limits = async () => (await rowsOf(work, "--depth 2")).filter((row) => row.epoch === 1 && !row.count);
  expect((await limits()).map(({ atMost }) => atMost)).toEqual([2, 2, 2]);
  changeSummary(work, 1, ({ innerLayers: [inner] }) => ({
    innerLayers: [{ ...inner, hidden: 1, unrecoverable: 5 }],
  }));
  expect((await limits()).map(({ atMost }) => atMost)).toEqual([2, 6, 2]);
  changeSummary(work, 1, () => ({ largestHidden: 3 }));
  expect((await limits()).map(({ atMost }) => atMost)).toEqual([4, 6, 4]);
});

test("rejected lines are in the rows, and a change that they could explain is not claimed", async () => {
  const damaged = [...counted({ a: 10, b: 40 }), ...junk(30)];
  const work = await withEpochs(counted({ a: 40, b: 40 }), damaged);
  expect(await work.ok("star trend app --format csv --prefix a")).toBe(
    `epoch,start,attribute1,depth,count,share,atMost,shareAtMost,reports,final,rejected
0,,a,1,40,0.5,40,0.5,80,true,0
1,,a,1,10,0.2,10,0.2,50,true,30
`,
  );
  expect((await rowsOf(work)).map(({ rejected }) => rejected)).toEqual([0, 0, 30, 30]);
  const { chart, changes } = await shown(work);
  expect(chart).not.toMatch(/Rising|Falling/);
  // Only the line of the rejected reports itself has moved.
  expect(changes).toEqual(["▲ 30"]);

  const greater = await shown(await withEpochs(counted({ a: 60, b: 20 }), damaged));
  expect(greater.chart).toContain("b ▲ ≥25.0 points. Falling since epoch 0: a ▼ ≥25.0 points.");
});

test("whichever reports are lost in either epoch, a claimed change is no greater than the true one", async () => {
  const kept = fc.record({ a: fc.integer({ min: 3, max: 12 }), b: fc.nat(12), c: fc.nat(4) });
  const epoch = fc.record({ kept, lost: fc.record({ a: fc.nat(3), b: fc.nat(3), junk: fc.nat(1) }) });
  const total = (counts) => Object.values(counts).reduce((sum, count) => sum + count);
  const trueShare = ({ kept, lost }, name) =>
    (kept[name] + (lost[name] ?? 0)) / (total(kept) + lost.a + lost.b);
  let claims = 0;
  const property = fc.asyncProperty(epoch, epoch, async (...epochs) => {
    const work = await withEpochs(
      ...epochs.map(({ kept, lost }) => [...counted(kept), ...junk(total(lost))]),
    );
    const view = new View(trendOf("app", (await readHistory(work.path("app"))).results), "epoch");
    for (const { line, size } of view.movers(view.bases[0]).flat()) {
      const truth = trueShare(epochs[1], line.names[0]) - trueShare(epochs[0], line.names[0]);
      expect(truth / size).toBeGreaterThan(1 - 1e-9);
      claims++;
    }
  });
  await fc.assert(property, fuzz(60));
  expect(claims).toBeGreaterThan(0);
});

test("a broken inner layer is a loss for the values of that layer, and not for their prefixes", async () => {
  const of = (counts) => counted(counts, { layers: 2 });
  const work = await withEpochs(of({ ax: 10, ay: 10, bx: 20 }), of({ ax: 10, ay: 10, bx: 10, bz: 2, bw: 2 }));
  changeSummary(work, 1, ({ innerLayers: [inner] }) => ({
    innerLayers: [{ ...inner, hidden: 0, rejected: 4 }],
  }));
  expect((await rowsOf(work, "--prefix b")).slice(2)).toMatchObject([
    { measurement: ["b"], rejected: 0 },
    { measurement: ["b", "x"], rejected: 4 },
  ]);
  const { chart } = await shown(work, "--prefix b");
  expect(chart).toContain("b › x ▼ ≥8.8 points");
  expect(chart).toContain("b ▼ 8.8 points");
  expect(chart).toContain("Reports rejected as unusable: 4 for epoch 1.");
});

test.each([
  ["answers", 40, 10, []],
  ["active reports", 20, 20, []],
  ["neither", 40, 4, ["▼ ≥5.0 points"]],
])("with questions, the rejected lines could be %s", async (_, active, answers, falls) => {
  const of = (clients, linux) => reportsOf([...times(clients, ACTIVE), ...times(linux, ["os", "linux"])], {});
  const work = await withEpochs(of(40, 20), [...of(active, answers), ...junk(active === 20 ? 20 : 14)]);
  work.write("q.json", JSON.stringify({ version: 1, questions: { os: { about: "System" } } }));
  const { changes } = await shown(work, "--questions q.json");
  expect([...new Set(changes.filter((change) => change.includes("points")))]).toEqual(falls);
});

test("a private epoch tells only whether it lost as many reports as would show a value", async () => {
  const of = (counts) => counted(counts, PRIVATE);
  const [before, after] = [of({ a: 120, b: 20 }), of({ a: 20 })];
  const whole = await withEpochs(before, after);
  expect((await shown(whole)).chart).toContain("Falling since epoch 0: a ▼ ~402.");
  expect((await rowsOf(whole)).at(-1)).toMatchObject({ atMost: 113, rejected: null, lossy: false });
  expect(await (await withEpochs(before, [...after, ...junk(19)])).ok(ALL_OUTPUT)).toBe(
    await whole.ok(ALL_OUTPUT),
  );

  const lossy = await withEpochs(before, [...after, ...junk(20)]);
  const { chart, changes } = await shown(lossy);
  expect([chart.match(/Rising|Falling/), changes]).toEqual([null, []]);
  expect(chart).toContain("Reports were lost or unusable, so figures may be too low: epoch 1.");
  expect((await rowsOf(lossy)).slice(2)).toMatchObject([{ measurement: "a", rejected: null, lossy: true }]);
  for (const lost of [junk(100), withBadShares(of({ b: 30 }))])
    expect(await (await withEpochs(before, [...after, ...lost])).ok(ALL_OUTPUT)).toBe(
      await lossy.ok(ALL_OUTPUT),
    );
});

test("a private fall is not claimed if fewer rejected reports than the threshold could explain it", async () => {
  const work = await withEpochs(counted({ a: 55 }, PRIVATE), counted({ a: 20 }, PRIVATE));
  const [before, after] = await rowsOf(work);
  expect(after.high).toBeLessThan(before.low);
  expect((await shown(work)).changes).toEqual([]);
});

test("a private epoch stays private though none of its reports is valid", async () => {
  const work = await withEpochs(counted({ a: 20 }, PRIVATE), junk(37));
  changeSummary(work, 1, () => ({ epsilon: 1, delta: 1e-8 }));
  expect((await shown(work)).chart).toContain("The reports were lost or unusable: epoch 1.");
  expect(await rowsOf(work)).toMatchObject([{ epoch: 0 }]);
});

test("no change is claimed of an epoch whose quota may have cut version 1 clients short", async () => {
  const epoch = (deploys) => reportsOf([...times(60, ACTIVE), ...times(deploys, ["command", "deploy"])], {});
  const work = await withEpochs(epoch(60), epoch(25));
  work.write("q.json", JSON.stringify({ version: 1, questions: { command: { about: "Command" } } }));
  expect((await shown(work, "--questions q.json")).chart).toContain("Falling");
  changeSummary(work, 1, () => ({ turnedAway: { quota: 30 } }));
  expect((await shown(work, "--questions q.json")).changes).toEqual([]);
});
