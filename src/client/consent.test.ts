import fc from "fast-check";
import { afterEach, expect, test, vi } from "vitest";
import { aggregate } from "../library/aggregate.js";
import { fuzz } from "../testing/fuzz.js";
import { HOUR, mortal, pass, textOf, World } from "../testing/world.js";
import { memoryStore } from "./store.js";

const questions = { q: { about: "Q", most: 2, by: "g" }, g: { about: "G" } };

afterEach(() => {
  vi.unstubAllEnvs();
  vi.unstubAllGlobals();
});

function setUp(options = {}) {
  const world = new World({ questions, optOut: false, ...options });
  const store = memoryStore();
  return { world, store, client: world.client({ store }) };
}

test("a new store keeps and sends nothing until optIn", async () => {
  const { world, store, client } = setUp();
  await client.record("q", "before");
  await client.record("no question", null);
  expect(await client.flush()).toMatchObject({ encoded: 0, sent: 0, waiting: 0 });
  expect([await textOf(store), world.asked()]).toEqual([undefined, []]);
  expect(await client.status()).toMatchObject({
    consent: "unasked",
    shouldAsk: true,
    questions: { q: { about: "Q" } },
  });
  await client.optIn();
  await client.record("q", "after").then(client.flush);
  expect(await client.status()).toMatchObject({ consent: "on", shouldAsk: false, sent: 1 });
  expect((await world.counted()).join()).toMatch(/^(?!.*before).*after/);
});

test.each([{ optOut: true }, { version: 2, mailbox: true }])(
  "under a config with %j, an unasked store collects",
  async (members) => {
    const { world } = setUp();
    const client = world.client({ config: { ...JSON.parse(world.config), ...members } });
    expect(await client.flush()).toMatchObject({ sent: 1 });
    expect(await client.status()).toMatchObject({ consent: "unasked", shouldAsk: false });
  },
);

test("an opt-out leaves no answer, sent or not, outlasts forget, and lets nothing count twice", async () => {
  const { world, store, client } = setUp({ optOut: true });
  for (const name of ["g", "q"]) await client.record(name, "SECRET");
  await client.flush();
  await client.record("q", "SECRET too");
  await client.optOut();
  expect(await textOf(store)).not.toContain("SECRET");
  await client.optIn();
  expect(await client.flush()).toMatchObject({ encoded: 0 });
  await client.optOut().then(client.forget);
  world.asked();
  await client.record("q", 1).then(client.flush);
  expect([await client.status(), world.asked()]).toMatchObject([
    { consent: "off", optedOut: true, names: [] },
    [],
  ]);
});

test.each(["parameters", "eval"])(
  "an opt-out during the request for %s stops the flush, even after an opt-in",
  async (route) => {
    const { world, client } = setUp({ optOut: true });
    await client.record("q", "SECRET");
    world.hooks[route] = (answer) => client.optOut().then(client.optIn).then(answer);
    expect(await client.flush()).toMatchObject({ encoded: 0, waiting: 0 });
    expect(world.received).toEqual([]);
  },
);

test.each([
  "",
  "\0\0",
  '{"version":3,"consent":"on","outboxes":[{}]}',
  '{"version":2}',
  '{"version":3,"consent":"yes","outboxes":[]}',
])("the damaged store %j is unasked, even under --opt-out and after forget", async (text) => {
  const { world, store, client } = setUp({ optOut: true });
  await store.update(() => text);
  for (const _ of [1, 2]) {
    await client.record("q", 1).then(client.flush);
    expect([await client.status(), world.asked()]).toMatchObject([
      { consent: "unasked", shouldAsk: true },
      [],
    ]);
    await client.forget();
  }
  await client.optIn();
  expect(await client.flush()).toMatchObject({ sent: 1 });
});

test.each([
  '{"version":2,"optedOut":true}',
  '{"version":2,"optedOut":true,"kept":"{"}',
  '{"version":3,"consent":"off"}',
])("the stored refusal %s holds", async (text) => {
  const { store, client } = setUp({ optOut: true });
  await store.update(() => text);
  expect(await client.flush().then(client.status)).toMatchObject({ consent: "off", sent: 0 });
});

test("a later release's store is left as it is, but for a refusal", async () => {
  const { store, client } = setUp({ optOut: true });
  await store.update(() => '{"version":4}');
  for (const call of [client.status, client.flush, client.optIn])
    await expect(call()).rejects.toMatchObject({ code: "UNKNOWN_VERSION" });
  await client.optOut();
  expect(await client.status()).toMatchObject({ consent: "off" });
});

test.each([
  ["DO_NOT_TRACK", () => vi.stubEnv("DO_NOT_TRACK", "1")],
  ["CI", () => vi.stubEnv("CI", "true")],
  ["Global Privacy Control", () => vi.stubGlobal("navigator", { globalPrivacyControl: true })],
])("%s stops record and flush, erases nothing, and is no reason to ask", async (veto, set) => {
  const { world, store, client } = setUp();
  await client.optIn().then(() => client.record("g", "linux"));
  set();
  await client.record("q", 1).then(client.flush);
  expect([world.asked(), await client.status()]).toMatchObject([[], { names: ["g"], doNotTrack: true }]);
  expect(await world.client().status()).toMatchObject({ consent: "unasked", shouldAsk: false });
  const counting = world.client({ store, config: { ...JSON.parse(world.config), countCi: true } });
  expect((await counting.flush()).sent).toBe(Number(veto === "CI"));
});

test("a new collection keeps the choice and the waiting answers, and the old one its record", async () => {
  const { world, store, client } = setUp();
  await client.optIn().then(client.flush);
  await client.record("g", "linux");
  const next = new World({ collection: "next", questions, optOut: false });
  expect(await next.client({ store }).flush()).toMatchObject({ sent: 1 });
  expect(await next.counted()).toContain("0 g linux");
  expect([(await client.flush()).encoded, world.received.length]).toEqual([0, 6]);
});

test("nothing is sent that was recorded without consent, or after a refusal", async () => {
  const trouble = fc.oneof({ weight: 3, arbitrary: fc.constant("none") }, fc.constant("full"), fc.nat(12));
  const verb = fc.constantFrom(
    "record",
    "record",
    "record",
    "flush",
    "flush",
    "optIn",
    "optOut",
    "forget",
    "upgrade",
    "rotate",
  );
  let [sent, withheld] = [0, 0];
  const property = fc.asyncProperty(
    fc.boolean(),
    fc.array(fc.tuple(verb, trouble), { maxLength: 30, size: "max" }),
    async (optOut, steps) => {
      const world = new World({ questions: { q: { about: "Q" } }, optOut });
      const configs = [world.config, world.configWith({ optOut, questions: { q: { about: "Q", most: 2 } } })];
      const disk = memoryStore();
      // The model knows only what the user has said. A call that died before it reached the store said nothing.
      let mayCollect = optOut;
      const allowed = new Set();
      for (const [index, [verb, trouble]] of steps.entries()) {
        pass(HOUR);
        if (verb === "upgrade") configs.reverse();
        if (verb === "rotate") world.rotate();
        if (verb === "upgrade" || verb === "rotate") continue;
        const refuseGrowth = (change) => (text) => {
          const next = change(text);
          if (next && next !== text) throw new Error("ENOSPC");
          return next;
        };
        const store = trouble === "full" ? { update: (change) => disk.update(refuseGrowth(change)) } : disk;
        const { client } = mortal(
          { config: configs[0], store, fetch: world.fetch },
          Number.isInteger(trouble) ? trouble : Infinity,
        );
        const before = world.received.length;
        await (verb === "record" ? client.record("q", index) : client[verb]()).catch(() => {});
        if (trouble === 0) continue;
        if (verb === "record" && mayCollect) allowed.add(`${index}`);
        if (verb === "record" && !mayCollect) withheld++;
        if (verb === "optIn" && trouble !== "full") mayCollect = true;
        if (verb === "optOut") mayCollect = false;
        if (verb === "optOut" || (verb === "forget" && trouble !== "full")) allowed.clear();
        const { results } = await aggregate(world.received.slice(before));
        if (!mayCollect) expect(results).toEqual([]);
        for (const [, answer] of results
          .map(({ measurement }) => measurement)
          .filter(([, each]) => each !== null)) {
          expect(allowed).toContain(`${answer}`);
          sent++;
        }
      }
    },
  );
  await fc.assert(property, fuzz(60));
  expect(Math.min(sent, withheld)).toBeGreaterThan(10);
});

test("a refusal is stored as every release knows one, and an earlier release's loses its sent answers", async () => {
  const { store, client } = setUp();
  const history = { recent: [{ epoch: 0, names: ['["g","secret"]'] }], past: [] };
  const kept = JSON.stringify({
    version: 2,
    collection: "app",
    values: [],
    reports: [],
    history,
    sent: 1,
    dropped: {},
  });
  await store.update(() => JSON.stringify({ version: 2, optedOut: true, kept }));
  await client.flush();
  expect(await textOf(store)).not.toContain("secret");
  expect(JSON.parse(await textOf(store))).toMatchObject({ version: 3, optedOut: true });
  await client.optIn();
  expect(JSON.parse(await textOf(store))).not.toHaveProperty("optedOut");
});

test("a new collection takes the answers of a form that never arrived", async () => {
  const { world, store, client } = setUp();
  await client.optIn();
  await client.record("g", "linux");
  world.hooks.mail = () => Promise.reject(new TypeError("offline"));
  await client.flush();
  const next = new World({ collection: "next", questions, optOut: false });
  await next.client({ store }).flush();
  expect([await next.counted(), (await client.status()).reports]).toEqual([
    expect.arrayContaining(["0 g linux"]),
    [],
  ]);
});
