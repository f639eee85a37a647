import { expect, test, vi } from "vitest";
import { range } from "../testing/rounds.js";
import { answerLost, HOUR, offline, pass, START, textOf, World } from "../testing/world.js";
import { memoryStore } from "./store.js";

const DAY = 24 * HOUR;
const TODAY = START / DAY;
const QUESTIONS = {
  platform: { about: "Operating system" },
  command: { about: "Subcommands used", values: ["build", "test", "café"], most: 2 },
  seconds: { about: "How long a build took", buckets: [1, 5, 30.5], most: 3 },
};
const daily = (options = {}) => new World({ questions: QUESTIONS, period: 86_400, epoch: TODAY, ...options });

function nextDay(world, days = 1) {
  pass(days * DAY);
  world.rotate({ epoch: world.keys.epoch + days });
}

/** What the collector counts, by day. */
const counted = async (world) =>
  (await world.counted()).map((line) => line.replace(/^\d+/, (epoch) => `${epoch - TODAY}`));
const answers = async (world) =>
  (await counted(world)).filter((line) => !line.split(" ")[2].includes("null"));

async function recordAll(client, name, values) {
  for (const value of values) await client.record(name, value);
}

test("answers become allowed values and ranges, the newest count, and empty places are numbered", async () => {
  const world = daily();
  const client = world.client();
  await recordAll(client, "command", ["build", "deploy", "publish", "cafe\u0301", "café"]);
  await recordAll(client, "seconds", [5n, 29, 1]);
  expect(await client.flush()).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  expect(await counted(world)).toEqual([
    "0 command café",
    "0 command other",
    "0 platform null 1",
    "0 seconds 1..5",
    "0 seconds 5..30.5",
    "0 seconds null 3",
  ]);
});

test("a recent repeat leaves the store as it is, and still counts in the next form", async () => {
  const world = daily();
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("platform", "linux").then(client.flush);
  await client.record("platform", "linux");
  await recordAll(client, "command", ["build", "test"]);
  const before = await textOf(store);
  pass(HOUR - 1);
  await client.record("platform", "linux");
  await client.record("command", "test");
  expect(await textOf(store)).toBe(before);
  pass(1);
  await client.record("platform", "linux");
  expect(await textOf(store)).not.toBe(before);
  await recordAll(client, "command", ["café", "test", "build"]);
  nextDay(world);
  await client.flush();
  expect(await answers(world)).toEqual([
    "0 platform linux",
    "1 command build",
    "1 command test",
    "1 platform linux",
  ]);
});

test.each([
  [{ values: [18, 20] }, "20", 20],
  [{ values: ["20", 20] }, 20, 20],
  [{ values: ["20"] }, 20, "20"],
  [{ values: [true] }, "true", true],
  [{ values: [20] }, "20.0", "other"],
  [{}, "x".repeat(62), "x".repeat(62)],
  [{}, "x".repeat(63), "other"],
  [{ bytes: 100 }, "é".repeat(49), "é".repeat(49)],
  [{ buckets: [1] }, 0.99, "..1"],
  [{ buckets: [1] }, 1, "1.."],
])("to the question %j, %j is the answer %j", async (question, value, answer) => {
  const world = daily({ questions: { q: { about: "Q", ...question } } });
  const client = world.client();
  await client.record("q", value).then(client.flush);
  expect([(await client.status()).questions.q.sent, await counted(world)]).toEqual([
    [answer],
    [`0 q ${answer}`],
  ]);
});

test.each([86_400, undefined])(
  "with period %s, no request's method, path, length or number depends on an answer",
  async (period) => {
    async function seen(record) {
      const world = daily({ period });
      const fetch = vi.fn(world.fetch);
      const client = world.client({ fetch });
      for (const run of range(6)) {
        await record(client, run);
        await client.flush();
        if (run % 2 === 1) nextDay(world);
      }
      return fetch.mock.calls.map(([url, { method, headers, body }]) => [method, url, headers, body?.length]);
    }
    const nothing = await seen(async () => {});
    expect(nothing.filter(([method]) => method === "POST")).toHaveLength(6);
    expect(await seen((client, run) => run === 1 && client.record("platform", "x".repeat(500)))).toEqual(
      nothing,
    );
    expect(await seen((client, run) => recordAll(client, "seconds", [0, 2, 9, 99 + run]))).toEqual(nothing);
  },
);

test("later answers wait for the next epoch's form, and until then a run loads no cryptography and asks nobody", async () => {
  const world = daily();
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("platform", "linux").then(client.flush);
  pass(DAY - 1);
  const [load, fetch] = [vi.fn(), vi.fn()];
  vi.doMock("./seal.js", load);
  const later = world.client({ store, fetch });
  await later.record("command", "test");
  const update = vi.spyOn(store, "update");
  expect(await later.flush()).toMatchObject({ encoded: 0, sent: 0, waiting: 1 });
  expect([update.mock.calls.length, load.mock.calls, fetch.mock.calls]).toEqual([1, [], []]);
  vi.doUnmock("./seal.js");

  // The key holder is late, which one request finds out.
  pass(1);
  world.asked();
  for (const _ of [1, 2]) await client.flush();
  expect(world.asked()).toEqual(["parameters"]);
  nextDay(world);
  await client.flush();
  expect(await answers(world)).toEqual(["0 platform linux", "1 command test"]);
});

test("two tabs, and a crash at any step, send one whole form", async () => {
  for (let step = 0, died = true; died; step++) {
    const world = daily({ questions: { a: { about: "A" }, b: { about: "B" } } });
    const store = memoryStore();
    const client = world.client({ store });
    await client.record("a", 1);
    const mortal = world.mortal(store, step);
    await Promise.all([mortal.client.flush().catch(() => {}), step % 2 === 1 && client.flush()]);
    died = mortal.died();
    pass(60_000);
    await client.flush();
    expect([await counted(world), new Set(world.received).size], `step ${step}`).toEqual([
      ["0 a 1", "0 b null 1"],
      2,
    ]);
  }
});

test.each([offline, answerLost])(
  "a form that misses its epoch gives its answers to the next (%#)",
  async (hook) => {
    const world = daily();
    const client = world.client();
    world.hooks.mail = hook;
    await client.record("platform", "linux").then(client.flush);
    world.hooks = {};
    nextDay(world);
    expect(await client.flush()).toMatchObject({
      encoded: 1,
      sent: 1,
      dropped: { "too-late": 1 },
      waiting: 0,
    });
    expect(await answers(world)).toContain("1 platform linux");
  },
);

test("an answer that is recorded during a flush waits for the next form", async () => {
  const world = daily();
  const client = world.client();
  await client.record("platform", "linux");
  world.hooks.eval = (answer) => client.record("platform", "darwin").then(answer);
  await client.flush();
  world.hooks = {};
  nextDay(world);
  await client.flush();
  expect(await answers(world)).toEqual(["0 platform linux", "1 platform darwin"]);
});

test.each([
  [86_400, 28, 1],
  [86_400, 29, 0],
  [30 * 86_400, 60, 1],
  [30 * 86_400, 61, 0],
])("with a period of %i s, after %i days %i answer is left", async (period, days, left) => {
  const world = daily({ period });
  const client = world.client();
  await client.record("platform", "linux");
  pass(days * DAY);
  expect((await client.flush()).dropped).toEqual(left ? {} : { "too-old": 1 });
  expect(await answers(world)).toHaveLength(left);
});

test("the release that flushes applies its own questions, and leaves the others' answers", async () => {
  const world = daily();
  const store = memoryStore();
  const questions = { command: { about: "C", values: ["deploy"] }, seconds: { about: "S", buckets: [10] } };
  const [older, newer] = [
    world.client({ store }),
    world.client({ store, config: world.configWith({ questions }) }),
  ];
  for (const [name, value] of Object.entries({ platform: "linux", command: "deploy", seconds: 7 }))
    await older.record(name, value);
  await newer.flush().then(() => older.flush());
  nextDay(world);
  await older.flush();
  expect(await answers(world)).toEqual(["0 command deploy", "0 seconds ..10", "1 platform linux"]);
});

test("thousands of values take bounded room, and push no rare answer out", async () => {
  const world = daily();
  const client = world.client();
  await recordAll(client, "seconds", [99, ...range(300).map((each) => 2 + each / 1000)]);
  expect(await client.flush()).toMatchObject({ waiting: 0 });
  expect(await answers(world)).toEqual(["0 seconds 1..5", "0 seconds 30.5.."]);
});

test("a breakdown has the latest group, which is remembered, and no answer of another group", async () => {
  const world = daily({
    questions: { version: { about: "V" }, crash: { about: "C", most: 2, by: "version" } },
  });
  const client = world.client();
  for (const [name, value] of [
    ["version", "2.0"],
    ["crash", "old"],
    ["version", "2.1"],
    ["crash", "new"],
  ])
    await client.record(name, value);
  await client.flush();
  nextDay(world);
  await client.flush();
  expect((await counted(world)).filter((line) => line.includes("crash"))).toEqual([
    "0 crash new",
    "0 crash new 2.1",
    "0 crash null 0 2.1",
    "0 crash null 2 2.1",
    "0 crash old",
    "1 crash null 0 2.1",
    "1 crash null 1",
    "1 crash null 1 2.1",
    "1 crash null 2",
    "1 crash null 2 2.1",
  ]);
});

test("an answer that comes before any group gets the form's", async () => {
  const world = daily({
    questions: { os: { about: "O", values: ["bsd"] }, crash: { about: "C", by: "os" } },
  });
  const client = world.client();
  await client.record("crash", "x");
  await client.record("os", "beos").then(client.flush);
  expect(await counted(world)).toContain("0 crash x other");
});

test("a form that the key holder does not know is kept, and named as a lasting fault", async () => {
  const world = daily();
  const client = world.client();
  const form = world.forms.pop();
  expect(await client.flush()).toMatchObject({ sent: 0, waiting: 1, delayed: "unavailable", status: 422 });
  world.forms.push(form);
  pass(HOUR);
  expect(await client.flush()).toMatchObject({ encoded: 0, sent: 1 });
});

test("a private form is posted even if no place is in the sample", async () => {
  const privacy = { epsilon: 0.1, delta: 1e-8, rate: 0.001, dummySizes: 0, dummyWeight: 0 };
  const world = daily({ auxBytes: 0, privacy, questions: { q: { about: "Q" } } });
  const real = crypto.getRandomValues.bind(crypto);
  const spy = vi
    .spyOn(crypto, "getRandomValues")
    .mockImplementation((array) => (array.length === 6 ? array.fill(255) : real(array)));
  expect(await world.client().flush()).toMatchObject({ sent: 1 });
  spy.mockRestore();
  expect([world.asked(), world.received]).toEqual([["parameters", "eval", "mail"], []]);
});

test("status shows each question with all that it can send, with no server", async () => {
  const world = daily();
  const client = world.client();
  await client.record("command", "build");
  expect(await client.status()).toMatchObject({
    names: ["command"],
    questions: {
      platform: { about: "Operating system", most: 1, waiting: [], sent: [] },
      command: { answers: ["build", "test", "café", "other"], most: 2, waiting: ["build"], sent: [] },
    },
  });
  expect(world.asked()).toEqual([]);
  await client.flush();
  expect((await client.status()).questions.command).toMatchObject({ waiting: [], sent: ["build"] });
  pass(DAY);
  expect((await client.status()).questions.command.sent).toEqual([]);
});

test.each([
  ["SECRET", 1, undefined, "USAGE"],
  ["platform", "a", "SECRET", "BAD_INPUT"],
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

test("a value of a config without questions is never sent as an answer", async () => {
  const world = daily();
  const store = memoryStore();
  await world.client({ store, config: world.configWith({}) }).record("platform", "raw");
  await world.client({ store }).flush();
  expect(await answers(world)).toEqual([]);
});

// Devices hold this, so every later release must open it.
const storeOfVersion2 = (reportedIn) => {
  const values = ['["",null]', '["command","other"]', '["seconds","5..30.5"]', '["seconds","2..40"]'].map(
    (name) => ({ name, measurement: { parts: [name] } }),
  );
  const history = { recent: [{ epoch: reportedIn, names: ['["",null]'] }], past: [] };
  return JSON.stringify({
    version: 2,
    collection: "app",
    values,
    reports: [],
    history,
    sent: 1,
    dropped: {},
    leaving: [],
    backOffs: {},
  });
};

test.each([
  [TODAY - 1, 0],
  [TODAY, 1],
])(
  "a store of version 2 that reported in epoch %i gives its answers to the form of day %i",
  async (epoch, day) => {
    const world = daily({ optOut: false });
    const store = memoryStore();
    await store.update(() => storeOfVersion2(epoch));
    const client = world.client({ store });
    expect((await client.flush()).sent).toBe(1 - day);
    nextDay(world);
    await client.flush();
    expect(await answers(world)).toEqual([`${day} command other`, `${day} seconds 5..30.5`]);
  },
);

test("a flush that stalls over a rotation leaves a rival's later form alone", async () => {
  const world = new World({ questions: QUESTIONS });
  const store = memoryStore();
  const [slow, quick] = [world.client({ store }), world.client({ store })];
  await slow.record("platform", "linux");
  let [stalled, rival] = [undefined, undefined];
  world.hooks.parameters = async (answer) => {
    const stale = await answer();
    world.hooks = {};
    world.rotate();
    await new Promise((resume) => {
      world.hooks.mail = async (post) => {
        world.hooks = {};
        const acknowledgement = await post();
        resume();
        await stalled;
        return acknowledgement;
      };
      rival = quick.flush();
    });
    return stale;
  };
  stalled = slow.flush();
  await stalled;
  await rival;
  expect(await slow.status()).toMatchObject({ names: [], sent: 1 });
  expect((await slow.status()).dropped).toEqual({});
});

test("status shows a form that has yet to arrive, and the group that goes with an answer", async () => {
  const world = new World({ questions: { os: { about: "OS" }, used: { about: "Used", by: "os" } } });
  const client = world.client();
  await client.record("os", "linux");
  await client.record("used", "first");
  world.hooks.mail = offline;
  await client.flush();
  await client.record("used", "second");
  expect((await client.status()).questions.used).toMatchObject({
    group: "linux",
    waiting: ["first", "second"],
    sent: [],
  });
});

test("no value is no crash, and text of any length is an answer", async () => {
  const client = new World({
    questions: { crash: { about: "C", stack: true }, open: { about: "O" } },
  }).client();
  for (const none of [undefined, null])
    await expect(client.record("crash", none)).rejects.toMatchObject({ code: "BAD_INPUT" });
  await client.record("open", "x".repeat(20_000));
  expect((await client.status()).questions).toMatchObject({
    crash: { waiting: [] },
    open: { waiting: ["other"] },
  });
});
