import { expect, onTestFinished, test, vi } from "vitest";
import { parseQuestions } from "../protocol/questions.js";
import { HOUR, pass, START, textOf, World } from "../testing/world.js";
import { clientFrom } from "./client.js";
import { memoryStore } from "./store.js";

const DAY = 24 * HOUR;
const TODAY = START / DAY;
const QUESTIONS = {
  platform: { about: "Operating system" },
  command: { about: "Subcommands used", values: ["build", "test", "café"], most: 2 },
  seconds: { about: "How long a build took", buckets: [1, 5, 30.5], most: 9 },
};
const daily = (options = {}) => new World({ questions: QUESTIONS, period: 86_400, epoch: TODAY, ...options });

/** What the collector counts, by day, after the epoch has closed. The active report is a blank. */
async function counted(world, client) {
  pass(DAY);
  world.rotate();
  await client.flush();
  return (await world.counted()).map((line) => line.replace(/^\d+/, (epoch) => `${epoch - TODAY}`).trim());
}

test("answers become allowed values and ranges, the first ones count, and the client is active once", async () => {
  const world = daily();
  const client = world.client();
  for (const value of ["cafe\u0301", "café", "deploy", "publish", "build"])
    await client.record("command", value);
  for (const value of [-3, 0.99, 1, 5n, 30.5, 1e9]) await client.record("seconds", value);
  await client.record("platform", "linux").then(client.flush);
  await client.record("platform", "darwin").then(client.flush);
  await client.record("command", "test").then(client.flush);
  expect(await counted(world, client)).toEqual([
    "0",
    "0 command café",
    "0 command other",
    "0 platform linux",
    ...["..1", "1..5", "30.5..", "5..30.5"].map((range) => `0 seconds ${range}`),
  ]);
});

test("a repeat causes no request until the epoch is due to have ended, and then counts again", async () => {
  const world = daily();
  const client = world.client();
  await client.record("platform", "linux").then(client.flush);
  world.asked();
  pass(DAY - 1);
  await client.record("platform", "linux").then(client.flush);
  expect(world.asked()).toEqual([]);

  // The key holder is late, so the repeat is found out by one request, and causes no second.
  pass(1);
  for (const _ of [1, 2]) await client.record("platform", "linux").then(client.flush);
  expect(world.asked()).toEqual(["parameters"]);
  world.rotate();
  pass(HOUR);
  await client.record("platform", "linux").then(client.flush);
  expect(await counted(world, client)).toEqual(["0", "0 platform linux", "1", "1 platform linux"]);
});

test("a run with nothing new to say takes one step of the store to flush, and loads no cryptography", async () => {
  const world = daily();
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("platform", "linux").then(client.flush);
  const load = vi.fn();
  const later = clientFrom({ config: world.config, store }, load);
  await later.record("platform", "linux");
  const update = vi.spyOn(store, "update");
  expect(await later.flush()).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
  expect([update.mock.calls.length, load.mock.calls]).toEqual([1, []]);
});

test("without a period, an epoch that is rotated by hand takes a repeat at once", async () => {
  const world = daily({ period: undefined });
  const client = world.client();
  for (const _ of [1, 2]) await client.record("platform", "linux").then(client.flush);
  world.rotate();
  await client.record("platform", "linux").then(client.flush);
  expect(await counted(world, client)).toEqual(["0", "0 platform linux", "1", "1 platform linux"]);
});

test("two tabs, and a crash at any step, neither count a client twice nor pass a cap", async () => {
  const world = daily();
  const store = memoryStore();
  const client = world.client({ store });
  for (let step = 0, died = true; died; step++) {
    await client.record("command", ["build", "test", "café"][step % 3]);
    const mortal = world.mortal(store, step);
    await Promise.all([mortal.client.flush().catch(() => {}), step > 8 && client.flush()]);
    died = mortal.died();
    pass(60_000);
  }
  await client.flush();
  expect(await counted(world, client)).toEqual(["0", "0 command build", "0 command test"]);
});

test("a client stays active although the flush that was to say so was killed", async () => {
  const world = daily();
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("platform", "linux");
  let killed = false;
  const dying = { update: (change) => (killed ? Promise.reject(new Error("crash")) : store.update(change)) };
  world.hooks.eval = (answer) => {
    killed = true;
    return answer();
  };
  await expect(world.client({ store: dying }).flush()).rejects.toThrow("crash");
  await client.flush();
  pass(HOUR);
  await client.flush();
  expect(await counted(world, client)).toEqual(["0", "0 platform linux"]);
});

test("an answer that is recorded during a flush keeps to its question's cap", async () => {
  const world = daily({ period: undefined });
  const client = world.client();
  await client.record("platform", "linux").then(client.flush);
  world.hooks.eval = (answer) => client.record("platform", "darwin").then(answer);
  await client.record("command", "build").then(client.flush);
  expect(await counted(world, client)).toEqual(["0", "0 command build", "0 platform linux"]);
});

test("status shows each question with its answers, with no server", async () => {
  const world = daily();
  const client = world.client();
  await client.record("command", "build");
  await client.record("seconds", 7);
  const shown = (command, seconds) => ({
    platform: { about: "Operating system", waiting: [], sent: [] },
    command: { about: "Subcommands used", ...command },
    seconds: { about: "How long a build took", ...seconds },
  });
  const waiting = shown({ waiting: ["build"], sent: [] }, { waiting: ["5..30.5"], sent: [] });
  expect(await client.status()).toMatchObject({ names: ["command", "seconds"], questions: waiting });
  expect(world.asked()).toEqual([]);
  expect(await client.flush()).toMatchObject({ encoded: 3, waiting: 0 });
  expect((await client.status()).questions).toEqual(
    shown({ waiting: [], sent: ["build"] }, { waiting: [], sent: ["5..30.5"] }),
  );
});

test.each([
  ["SECRET", 1, undefined, "USAGE"],
  ["platform", "a", "SECRET", "BAD_INPUT"],
  ["platform", "SECRET".repeat(10), undefined, "BAD_INPUT"],
  ["platform", null, undefined, "BAD_INPUT"],
  ["seconds", "7", undefined, "BAD_INPUT"],
  ["seconds", Number.NaN, undefined, "BAD_INPUT"],
])("record(%j, %j, %j) is refused with %s", async (name, value, aux, code) => {
  const error = await daily()
    .client()
    .record(name, value, aux)
    .catch((thrown) => thrown);
  expect([error.code, `${error.message} ${error.hint}`.includes("SECRET")]).toEqual([code, false]);
});

test("a config with questions sends no raw value of an earlier one", async () => {
  const world = daily();
  const store = memoryStore();
  const { questions: _, ...earlier } = JSON.parse(world.config);
  await world.client({ store, config: earlier }).record("platform", "raw");
  const client = world.client({ store });
  expect(await client.flush()).toMatchObject({ encoded: 0, dropped: { "does-not-fit": 1 } });
});

test.each([
  [{}, '"questions" must'],
  [{ "": { about: "a" } }, 'question "", the name'],
  [{ q: "a" }, 'question "q", there must be an object'],
  [{ q: {} }, 'question "q", "about"'],
  [{ q: { about: "a", bucket: [1] } }, 'question "q", "bucket" is none'],
  [{ q: { about: "a", most: 0 } }, 'question "q", "most"'],
  [{ q: { about: "a", values: [] } }, 'question "q", "values" must'],
  [{ q: { about: "a", values: ["other"] } }, 'question "q", "values" cannot list "other"'],
  [{ q: { about: "a", values: ["é", "e\u0301"] } }, 'question "q", "values" lists one value twice'],
  [{ q: { about: "a", buckets: [1, 1] } }, 'question "q", "buckets" must'],
  [{ q: { about: "a", buckets: [1], values: [1] } }, 'question "q", "values" and "buckets"'],
  [{ q: { about: "a", most: 255 }, r: { about: "a" } }, "257 reports"],
])("the questions %j are refused: %s", (questions, why) => {
  expect(() => parseQuestions(JSON.stringify({ version: 1, questions }), "q.json")).toThrow(why);
});

test.each([
  ['"q": {"about": "a"},\n"\\u0071": {"about": "b"}', '"q" is given a second time at line 3'],
  [
    '"q": {"about": "a", "most": 2,\n\n"most" : 3}',
    'in the question "q", "most" is given a second time at line 4',
  ],
])("a name that one object of the file has twice is refused (%#)", (members, why) => {
  expect(() => parseQuestions(`{"version": 1, "questions": {\n${members}}}`, "q.json")).toThrow(why);
});

test("a name may come again in another object, or within a text", () => {
  const questions = { about: { about: '}"about": {' }, version: { about: "about", values: ["a\\", "{"] } };
  expect(parseQuestions(JSON.stringify({ version: 1, questions }), "q.json").size).toBe(2);
});

test("a file of questions that is not JSON is refused with its line, and is not quoted", () => {
  const text = '{\n"version": 1,\n"questions": {"secret": {"about": "a"},\n}}';
  expect(() => parseQuestions(text, "q.json")).toThrow(
    /^q.json cannot be used: it is not valid JSON at line 4$/,
  );
});

test.each([{}, { questions: undefined }])(
  "an opt-out erases what waits, outlasts forget, and ends only with optIn (%#)",
  async (options) => {
    const world = daily(options);
    const store = memoryStore();
    const client = world.client({ store });
    await client.record("platform", "SECRET").then(client.flush);
    await client.record("command", "build");
    await client.optOut();
    expect(await textOf(store)).not.toMatch(/build|sealed/);
    world.asked();
    const later = new World({ collection: "other" }).client({ store });
    for (const each of [client, later]) {
      await each.record("platform", "a");
      await each.record("", null);
      expect(await each.flush()).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
      expect(await each.status()).toMatchObject({ names: [], reports: [], optedOut: true });
      await each.forget();
    }
    expect(world.asked()).toEqual([]);
    await client.optIn();
    await client.record("platform", "back").then(client.flush);
    expect(await client.status()).not.toHaveProperty("optedOut");
    expect((await counted(world, client)).join()).toMatch(/back$/);
  },
);

test("an opt-out stops a flush that is under way, takes a damaged store, and lets nothing count twice", async () => {
  const world = daily({ questions: undefined });
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("a", 1).then(client.flush);
  await client.record("b", 2);
  world.hooks.eval = (answer) => client.optOut().then(answer);
  expect(await client.flush()).toMatchObject({ encoded: 0, waiting: 0 });
  world.hooks = {};
  await client.optIn();
  await client.record("a", 1);
  expect(await client.flush()).toMatchObject({ encoded: 0 });

  await store.update(() => "damaged");
  await client.optOut();
  expect(await client.status()).toMatchObject({ optedOut: true });
  await client.optIn();
  expect(await textOf(store)).toBeUndefined();
});

test("DO_NOT_TRACK stops record and flush, and erases nothing", async () => {
  const world = daily();
  const client = world.client();
  await client.record("platform", "linux");
  onTestFinished(() => delete process.env.DO_NOT_TRACK);
  process.env.DO_NOT_TRACK = "1";
  await client.record("command", "build");
  expect(await client.flush()).toMatchObject({ encoded: 0, sent: 0 });
  expect([world.asked(), await client.status()]).toMatchObject([
    [],
    { names: ["platform"], doNotTrack: true },
  ]);
  process.env.DO_NOT_TRACK = "0";
  expect(await client.flush()).toMatchObject({ encoded: 2 });
});
