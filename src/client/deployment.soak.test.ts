// A command-line tool's telemetry over eight weeks, through the real client, server, `collect` and `trend`,
// with the default quota. The model of what each form says shares no code with the client.

import { readFileSync } from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { createClient, memoryStore } from "../library/client.js";
import { formOf } from "../protocol/form.js";
import { seedChance } from "../testing/fuzz.js";
import { PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { parseLines } from "../testing/workspace.js";

vi.mock(
  "../protocol/ohttp/portable-hpke.js",
  async () => (await import("../testing/quick-curve.js")).quickHpke,
);
vi.mock("@noble/curves/ed25519.js", async (original) =>
  (await import("../testing/quick-curve.js")).quickCurve(await original()),
);

const [USERS, WEEKS, THRESHOLD, OFFICE] = [2000, 8, 20, 34];
const DAY = 86_400_000;

const questionsWith = (buckets) => ({
  version: { about: "Version of the tool" },
  node: { about: "Version of Node", values: [20, 22, 24] },
  os: { about: "Operating system", values: ["linux", "darwin", "win32"] },
  "build-seconds": { about: "How long a build took, in seconds", buckets, by: "os" },
  crash: { about: "Where it crashed", stack: true, by: "version" },
});

/** By the week in which each ships. */
const RELEASES = {
  0: { version: "1.0", buckets: [5, 30] },
  2: { version: "1.1", buckets: [5, 30], newKey: true },
  4: { version: "2.0", buckets: [5, 15, 30] },
  6: { version: "2.1", buckets: [5, 15, 30], newKey: true },
};

const rangeOf = (buckets, seconds) =>
  `${buckets.findLast((bound) => bound <= seconds) ?? ""}..${buckets.find((bound) => bound > seconds) ?? ""}`;

const CRASH = "TypeError < parse (config.js)";
const crashOf = (user) => `TypeError: bad ${user.id}\n    at parse (/home/user${user.id}/tool/config.js:1:1)`;

/** For each of the release's rounds, the measurements of a form that is made from these runs. */
function formFrom({ version, buckets, rounds }, { node, os }, runs) {
  const seconds = runs.findLast((run) => run.seconds)?.seconds;
  const crashes = runs.filter((run) => run.crashed);
  const place = (answer) => (answer ? [answer] : [null, 1]);
  const build = place(seconds && rangeOf(buckets, seconds));
  const said = {
    version: [[version]],
    node: [[node]],
    os: [[os]],
    "build-seconds": [build],
    "build-seconds by": [
      [...build, os],
      [null, 0, os],
    ],
    crash: [place(crashes.length > 0 && CRASH)],
    "crash by": [
      [...place(crashes.some((run) => run.version === version) && CRASH), version],
      [null, 0, version],
    ],
  };
  return rounds.map(({ id, name, by }) => [
    id,
    said[by ? `${name} by` : name].map((items) => [name, ...items]),
  ]);
}

async function simulate(isPlanted) {
  const { chance, below } = seedChance(Number(process.env.FUZZ_SEED ?? 2109));
  const office = await PostOffice.withKeys(`--threshold ${THRESHOLD} --period 1w`);
  const { space } = office;
  const { url } = await office.serve("--mailbox mail");
  const first = JSON.parse(space.read("star.json")).epoch;
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());

  const users = range(USERS).map((id) => ({
    id,
    store: memoryStore(),
    node: [20, 20, 22, 22, 22, 22, 24, 24, 24][below(9)],
    os: ["linux", "linux", "darwin", "darwin", "win32"][below(5)],
    // Nearly half come once, and a fifth come in most weeks. Two offices each have one address.
    onlyIn: id % 20 < 9 ? below(WEEKS) : undefined,
    weekly: id % 20 < 16 ? 0.2 : 0.85,
    address: id < 2 * OFFICE ? `192.0.2.${id % 2}` : `198.18.${id >> 8}.${id & 255}`,
    waiting: [],
  }));
  const weeks = [];
  let latest = {};

  async function ship({ version, buckets, newKey }) {
    const questions = questionsWith(buckets);
    space.write("q.json", JSON.stringify({ version: 1, questions }));
    if (newKey) await space.ok("star ohttp keygen --rotate");
    const config = await space.ok(`star client config --server ${url} --questions q.json`);
    const { rounds } = formOf(new Map(Object.entries(questions)), readFileSync(space.path("gateway.pub")));
    latest = { version, buckets, config, rounds };
  }

  async function run(user, week) {
    const isNew = !user.release;
    if (isNew || chance(0.5)) user.release = latest;
    const { version, config } = user.release;
    const isSlow = isPlanted && user.os === "win32" && weeks.length > 6;
    const seconds = chance(0.8) && (1 + below(30)) * (isSlow ? 4 : 1);
    const crashed = chance(isPlanted && version === "2.1" ? 0.35 : 0.08);
    const isOffline = chance(0.1);
    user.waiting = user.waiting.filter(({ at }) => Date.now() - at <= 28 * DAY);
    user.waiting.push({ at: Date.now(), version, seconds, crashed });

    async function network(target, init) {
      if (isOffline) throw new TypeError("offline");
      const headers = { ...init.headers, "x-forwarded-for": user.address };
      const response = await fetch(target, { ...init, headers });
      if (response.status === 429) week.turnedAway.add(user);
      if (response.status !== 202) return response;
      expect(week.forms.has(user)).toBe(false);
      week.forms.set(user, formFrom(user.release, user, user.waiting.splice(0)));
      return response;
    }
    const client = createClient({ config, store: user.store, fetch: network });
    if (isNew) await client.optIn();
    for (const [name, value] of Object.entries({ version, node: user.node, os: user.os }))
      await client.record(name, value);
    if (seconds) await client.record("build-seconds", seconds);
    if (crashed) await client.record("crash", crashOf(user));
    await client.flush();
  }

  for (const index of range(WEEKS)) {
    if (RELEASES[index]) await ship(RELEASES[index]);
    const active = users.filter(({ onlyIn, weekly }) =>
      onlyIn === undefined ? chance(weekly) : onlyIn === index,
    );
    const week = { epoch: first + index, active, forms: new Map(), turnedAway: new Set() };
    weeks.push(week);
    for (const day of [1, 4]) {
      vi.setSystemTime((7 * week.epoch + day) * DAY);
      const today = active.filter(({ onlyIn }) => day === 1 || (onlyIn === undefined && chance(0.4)));
      for (const user of today) await run(user, week);
    }
    vi.setSystemTime(7 * (week.epoch + 1) * DAY);
    await office.rotate();
  }
  await space.ok(`${office.collect(url, "--purge")}; star trend results --html index.html`);
  return { office, weeks, rows: await parseLines(await space.ok("star trend results --format ndjson")) };
}

const idIn = (label) => label.split(".")[7];
const countsOf = (keys) =>
  keys.reduce((counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1), new Map());

async function expectExact(office, { epoch, forms }) {
  const rounds = [...forms.values()].flat();
  const tally = countsOf(
    rounds.flatMap(([id, places]) => places.map((each) => `${id} ${JSON.stringify(each)}`)),
  );
  const revealed = await parseLines(office.space.read(`results/web/${epoch}.ndjson`));
  expect(
    new Map(revealed.map((row) => [`${idIn(row.round)} ${JSON.stringify(row.measurement)}`, row.count])),
  ).toEqual(new Map([...tally].filter(([, count]) => count >= THRESHOLD)));
  const clients = countsOf(rounds.map(([id]) => id));
  const asked = office.summary(epoch).questions.filter(({ round }) => clients.has(idIn(round)));
  expect(new Map(asked.map((each) => [idIn(each.round), each.missing ?? each.clients]))).toEqual(
    new Map(Array.from(clients, ([id, count]) => [id, count < THRESHOLD ? "withheld" : count])),
  );
}

/** How far each week's share of Node 20 is from that among all the users who ran the tool, and why. */
function distances(weeks, rows) {
  return weeks.map(({ epoch, active, forms, turnedAway }) => {
    const truth = active.filter(({ node }) => node === 20).length / active.length;
    const row = rows.find((each) => each.epoch === epoch && each.question === "node" && each.answer === 20);
    const overQuota = [...turnedAway].filter((user) => !forms.has(user)).length;
    const offline = active.length - forms.size - overQuota;
    return { active: active.length, forms: forms.size, offline, overQuota, truth, ...row };
  });
}

test.each([
  ["no regression", false, []],
  [
    "a regression in one release, and on one system",
    true,
    ["build-seconds is higher where os is win32", "crash is more common where version is &#34;2.1&#34;"],
  ],
])("2,000 users over 8 weeks are counted exactly, with %s", async (_, isPlanted, findings) => {
  const { office, weeks, rows } = await simulate(isPlanted);
  for (const week of weeks) await expectExact(office, week);

  const page = office.space.read("index.html");
  const found = Array.from(page.matchAll(/<p class="finding">(.*?)\. In /g), ([, finding]) => finding);
  // The slow system also makes the builds slower than in an earlier week.
  expect(found.filter((each) => !(isPlanted && each.includes("is higher than in")))).toEqual(findings);
  expect(page).toContain("turned away for the quota");

  const chart = (await office.space.ok("star trend results")).replaceAll("\n", " ");
  const moved = new Set(Array.from(chart.matchAll(/\(([^()]+)\) [▲▼]/g), ([, about]) => about));
  expect(moved).toContain("Version of the tool");
  for (const about of isPlanted ? ["Version of Node", "Operating system"] : [])
    expect(moved).not.toContain(about);
  if (!isPlanted) expect(moved.size).toBe(1);

  const figures = distances(weeks, rows);
  for (const { truth, share, shareAtMost } of figures)
    expect(Math.max(share - truth, truth - shareAtMost)).toBeLessThan(0.03);
  console.table(figures, [
    "active",
    "forms",
    "offline",
    "overQuota",
    "clients",
    "truth",
    "share",
    "shareAtMost",
  ]);
});
