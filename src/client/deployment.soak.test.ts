// A command-line tool's telemetry over eight weeks, through the real client, server, `collect` and `trend`,
// with the default quota. `npm run bench -- choosing` relies on the model that these results are checked against.

import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient, memoryStore } from "../library/client.js";
import { formOf } from "../protocol/form.js";
import { expectedEpochs, tallyOf } from "../testing/expected-forms.js";
import { seedChance } from "../testing/fuzz.js";
import { PostOffice } from "../testing/mailbox.js";
import { GRAVE, questionsOf } from "../testing/users.js";
import { parseLines } from "../testing/workspace.js";

vi.mock(
  "../protocol/ohttp/portable-hpke.js",
  async () => (await import("../testing/quick-curve.js")).quickHpke,
);
vi.mock("@noble/curves/ed25519.js", async (original) =>
  (await import("../testing/quick-curve.js")).quickCurve(await original()),
);

const [WEEKLY_USERS, THRESHOLD] = [600, 20];
const DAY = 86_400_000;

const RELEASES = [
  { week: 0, version: "1.0", buckets: [5, 30] },
  { week: 2, version: "1.1", buckets: [5, 30], newKey: true },
  { week: 4, version: "2.0", buckets: [5, 15, 30] },
  { week: 6, version: "2.1", buckets: [5, 15, 30], newKey: true },
];

const addressOf = ({ id, office }) =>
  office === undefined ? `198.18.${id >> 8}.${id & 255}` : `192.0.2.${office}`;
const stackOf = ({ id }, crash) => `TypeError: bad ${id}\n    at ${crash} (/home/user${id}/tool.js:1:1)`;

async function simulate(regression) {
  const seed = Number(process.env.FUZZ_SEED ?? 2109);
  seedChance(seed);
  const office = await PostOffice.withKeys(`--threshold ${THRESHOLD} --period 1w`);
  const { space } = office;
  const { url } = await office.serve("--mailbox mail");
  const first = JSON.parse(space.read("star.json")).epoch;
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const [shipped, stores] = [new Map(), new Map()];

  async function ship(release) {
    const questions = questionsOf(release);
    space.write("q.json", JSON.stringify({ version: 1, questions }));
    if (release.newKey) await space.ok("star ohttp keygen --rotate");
    const config = await space.ok(`star client config --server ${url} --questions q.json`);
    const { rounds } = formOf(new Map(Object.entries(questions)), readFileSync(space.path("gateway.pub")));
    shipped.set(release, { config, rounds });
  }

  async function play({ user, day, release, seconds, crash, isOffline }) {
    async function network(target, init) {
      if (isOffline) throw new TypeError("offline");
      return fetch(target, { ...init, headers: { ...init.headers, "x-forwarded-for": addressOf(user) } });
    }
    vi.setSystemTime((7 * first + day + 0.5) * DAY);
    const isNew = !stores.has(user);
    if (isNew) stores.set(user, memoryStore());
    const { config } = shipped.get(release);
    const client = createClient({ config, store: stores.get(user), fetch: network });
    if (isNew) await client.optIn();
    for (const [name, value] of Object.entries({ version: release.version, node: user.node, os: user.os }))
      await client.record(name, value);
    if (seconds) await client.record("build-seconds", seconds);
    if (crash) await client.record("crash", stackOf(user, crash));
    await client.flush();
  }

  const product = { weeklyUsers: WEEKLY_USERS, releases: RELEASES, regression, seed };
  const weeks = [];
  for (const week of expectedEpochs(product, { threshold: THRESHOLD, days: 7 })) {
    const epoch = first + weeks.length;
    const release = RELEASES.find((each) => each.week === weeks.length);
    if (release) await ship(release);
    for (const run of week.runs) await play(run);
    vi.setSystemTime(7 * (epoch + 1) * DAY);
    await office.rotate();
    weeks.push({ ...week, epoch, tally: tallyOf(week, (each) => shipped.get(each).rounds) });
  }
  await space.ok(`${office.collect(url, "--purge")}; star trend results --html index.html`);
  return { office, weeks, rows: await parseLines(await space.ok("star trend results --format ndjson")) };
}

const idIn = (label) => label.split(".")[7];
const sum = (counts) => [...counts].reduce((total, count) => total + count, 0);

async function expectExact(office, { epoch, tally }) {
  const counted = [...tally].flatMap(([id, counts]) =>
    Array.from(counts, ([text, count]) => [`${id} ${text}`, count]),
  );
  const revealed = await parseLines(office.space.read(`results/web/${epoch}.ndjson`));
  expect(
    new Map(revealed.map((row) => [`${idIn(row.round)} ${JSON.stringify(row.measurement)}`, row.count])),
  ).toEqual(new Map(counted.filter(([, count]) => count >= THRESHOLD)));

  const asked = office.summary(epoch).questions.filter(({ round }) => tally.has(idIn(round)));
  expect(asked).toHaveLength(tally.size);
  for (const { round, places, missing, clients } of asked) {
    const senders = sum(tally.get(idIn(round)).values()) / places;
    expect(missing ?? clients).toBe(senders < THRESHOLD ? "withheld" : senders);
  }
}

/** How far each week's share of Node 20 is from that among all the users who ran the tool. */
function distances(weeks, rows) {
  return weeks.map(({ epoch, active, forms, turnedAway }) => {
    const truth = active.filter(({ node }) => node === 20).length / active.length;
    const row = rows.find((each) => each.epoch === epoch && each.question === "node" && each.answer === 20);
    return { active: active.length, forms: sum(forms.map(({ count }) => count)), turnedAway, truth, ...row };
  });
}

test.each([
  ["no regression", undefined, []],
  [
    "a regression in one release, and on one system",
    GRAVE,
    ["build-seconds is higher where os is win32", "crash is more common where version is &#34;2.1&#34;"],
  ],
])("600 users a week over 8 weeks are counted exactly, with %s", async (_, regression, findings) => {
  const { office, weeks, rows } = await simulate(regression);
  for (const week of weeks) await expectExact(office, week);

  const page = office.space.read("index.html");
  const found = Array.from(page.matchAll(/<p class="finding">(.*?)\. In /g), ([, finding]) => finding);
  // The slow system also makes the builds slower than in an earlier week.
  expect(found.filter((each) => !(regression && each.includes("is higher than in")))).toEqual(findings);
  expect(page).toContain("turned away for the quota");

  const chart = (await office.space.ok("star trend results")).replaceAll("\n", " ");
  const moved = new Set(Array.from(chart.matchAll(/\(([^()]+)\) [▲▼]/g), ([, about]) => about));
  expect(moved).toContain("Version of the tool");
  for (const about of regression ? ["Version of Node", "Operating system"] : [])
    expect(moved).not.toContain(about);
  if (!regression) expect(moved.size).toBe(1);

  const figures = distances(weeks, rows);
  for (const { truth, share, shareAtMost } of figures)
    expect(Math.max(share - truth, truth - shareAtMost)).toBeLessThan(0.03);
  console.table(figures, ["active", "forms", "turnedAway", "clients", "truth", "share", "shareAtMost"]);
});
