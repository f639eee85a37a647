import { rmSync } from "node:fs";
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { Workspace } from "../testing/workspace.js";
import { metricsOf, openCollections } from "./collections.js";
import { generateKeys, queueChanges, readKeys, rotateKeys } from "./key-store.js";

const DAY = 86_400;
const TODAY = 20_000;
const setDay = (day) => vi.setSystemTime(Math.round(day * DAY * 1000));

beforeEach(() => {
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"] });
  setDay(TODAY + 0.5);
});
afterEach(() => vi.useRealTimers());

async function folder(collection = "web", settings: object = { period: DAY }) {
  const space = new Workspace();
  await generateKeys(space.dir, { collection, ...settings }, false);
  return space;
}

async function open(spaces, rotate = true) {
  const [opened, errors] = [[], []];
  const collections = await openCollections({
    dirs: spaces.map(({ dir }) => dir),
    rotate,
    onRotated: ({ keys }) => opened.push(keys.epoch),
    onError: ({ message, hint }) => errors.push(`${message}; ${hint}`),
  });
  onTestFinished(async () => void (await Promise.all(collections.map((each) => each.close()))));
  const epoch = async (index = 0) => (await collections[index].key.get()).round.epoch;
  return { collections, opened, errors, epoch };
}

async function gauge(collections, name) {
  const { values } = (await metricsOf(collections)).find((each) => each.name === name);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

test("replicas rotate once, before the first answer of the new epoch", async () => {
  const space = await folder();
  const replicas = [await open([space]), await open([space])];
  await queueChanges(space.dir, { threshold: 7 });
  vi.setSystemTime((TODAY + 1) * DAY * 1000 - 1);
  expect(await replicas[0].epoch()).toBe(TODAY);
  setDay(TODAY + 1);
  const keys = await Promise.all([0, 1, 0, 1].map((each) => replicas[each].collections[0].key.get()));
  for (const key of keys) expect(key).toEqual({ ...keys[0], publicText: space.read("star.json") });
  expect(keys[0].round).toMatchObject({ epoch: TODAY + 1, threshold: 7 });
  expect(replicas.flatMap(({ opened, errors }) => [...opened, ...errors])).toEqual([TODAY + 1]);
});

test("catches up at the start and after a suspend, unasked, and with a period too long for a timer", async () => {
  const space = await folder("web", { period: 100 * DAY });
  setDay(TODAY + 100);
  const { opened } = await open([space]);
  setDay(TODAY + 300);
  await vi.advanceTimersByTimeAsync(999);
  expect(opened).toEqual([201]);
  await vi.advanceTimersByTimeAsync(1);
  await vi.waitFor(() => expect(opened).toEqual([201, 203]));
});

test("follows neither a leap of over a year nor a step back, and says each once", async () => {
  const space = await folder();
  const { collections, errors, epoch } = await open([space]);
  setDay(TODAY + 366.5);
  expect(await epoch()).toBe(TODAY);
  await vi.advanceTimersByTimeAsync(3000);
  expect(await collections[0].healthy()).toBe(false);
  expect(errors).toEqual([expect.stringMatching(/more than a year.*star rotate --to now/)]);

  setDay(TODAY + 365.5);
  await vi.advanceTimersByTimeAsync(1000);
  await vi.waitFor(async () => expect(await epoch()).toBe(TODAY + 365));
  setDay(TODAY);
  await vi.advanceTimersByTimeAsync(3000);
  expect(await epoch()).toBe(TODAY + 365);
  expect(errors.slice(1)).toEqual([expect.stringContaining("ahead of this machine's clock")]);
});

test("finishes a killed replica's rotation, and closes no further epoch", async () => {
  const space = await folder();
  const old = space.read("star.json");
  setDay(TODAY + 1);
  await rotateKeys(space.dir, { to: "now", changes: {} });
  const whole = space.read("star.json");
  space.write("star.json", old);
  await open([space]);
  expect(space.read("star.json")).toBe(whole);
});

test("health fails once a key is a whole period overdue", async () => {
  const { collections } = await open([await folder(), await folder("app", {})], false);
  for (const [day, lag, healthy] of [
    [0.5, 0, true],
    [1.75, 0.75 * DAY, true],
    [2, DAY, false],
  ]) {
    setDay(TODAY + day);
    expect(await Promise.all(collections.map((each) => each.healthy()))).toEqual([healthy, true]);
    expect(await gauge(collections, "star_epoch_lag_seconds")).toEqual({ web: lag });
  }
  expect(await gauge(collections, "star_period_seconds")).toEqual({ web: DAY });
  expect(await gauge(collections, "star_epoch")).toEqual({ web: TODAY, app: 0 });
});

test("a broken folder stops no other, and is served once it is mended", async () => {
  const [web, app] = [await folder(), await folder("app")];
  const secret = web.read("star.key");
  web.write("star.key", "{");
  await expect(open([web])).rejects.toThrow("cannot be used");
  const { collections, errors, epoch } = await open([web, app]);
  expect(errors[0]).toContain(web.path("star.key"));
  setDay(TODAY + 1);
  expect(await gauge(collections, "star_epoch")).toEqual({ app: TODAY + 1 });
  web.write("star.key", secret);
  await vi.advanceTimersByTimeAsync(1000);
  await vi.waitFor(async () => expect(await epoch()).toBe(TODAY + 1));
  await generateKeys(web.dir, { collection: "app" }, true);
  await expect(epoch()).rejects.toThrow("is served as the collection web");
});

test("refuses what it cannot serve, before it rotates anything", async () => {
  const [web, twin, plain] = [await folder(), await folder(), await folder("app", {})];
  setDay(TODAY + 1);
  await expect(open([web, twin])).rejects.toThrow("both hold the collection web");
  await expect(open([web, plain])).rejects.toThrow("have no period");
  rmSync(twin.dir, { recursive: true });
  await expect(open([web, twin])).rejects.toThrow(twin.path("star.key"));
  expect(readKeys(web.dir).epoch).toBe(TODAY);
  const { collections } = await open([web, plain, web], false);
  expect(collections.map(({ name }) => name)).toEqual(["app", "web"]);
});

test("counts elements and quota refusals, and nothing else", async () => {
  const { dir } = await folder("web", {});
  const collections = await openCollections({ dirs: [dir], onRotated() {}, onError() {} });
  const [web] = collections;
  const responses = [{ evaluated: ["a", "b"] }, { error: "rate-limited" }, { error: "wrong-round" }];
  vi.spyOn(web.evaluator, "answer").mockImplementation(async () => responses.pop());
  while (responses.length > 0) await web.answer({ blinded: ["a"] }, { kind: "name", value: "a" });
  expect(await gauge(collections, "star_elements_evaluated_total")).toEqual({ web: 2 });
  expect(await gauge(collections, "star_quota_refusals_total")).toEqual({ web: 1 });
});

test("the queue waits for a new epoch, yields to flags, and applies once", async () => {
  const space = await folder("web", { layers: 2 });
  const published = space.read("star.json");
  await queueChanges(space.dir, { threshold: 7, padBytes: 32, layers: undefined });
  expect(space.read("star.json")).toBe(published);
  expect(JSON.parse(space.read("star.key"))).toMatchObject({ version: 2, queued: { layers: null } });
  await rotateKeys(space.dir, { to: 0, rekey: true, changes: {} });
  const { old, keys } = await rotateKeys(space.dir, { changes: { threshold: 9 } });
  expect(keys).toMatchObject({ threshold: 9, padBytes: 32, layers: undefined });
  expect(keys.seeds[1]).not.toBe(old.seeds[1]);
  expect(space.read("star.key")).not.toContain("queued");

  space.write(
    "star.key",
    JSON.stringify({ ...JSON.parse(space.read("star.key")), queued: { threshold: 0 } }),
  );
  expect(() => readKeys(space.dir)).toThrow('in "queued", "threshold" must be');
});

test("a batch that no quota could grant takes no turn, and costs nothing", async () => {
  vi.useRealTimers();
  const { dir } = await folder("web", {});
  const [web] = await openCollections({ dirs: [dir], quota: 100, onRotated() {}, onError() {} });
  vi.spyOn(web.evaluator, "answer").mockResolvedValue({ error: "bad-request" });
  onTestFinished(() => web.close());
  const take = vi.spyOn(web.turns, "take");
  const round = (await web.key.get()).round.label;
  const ask = (elements) =>
    web.answer({ round, blinded: Array(elements).fill("") }, { kind: "name", value: "a" });
  expect(await ask(101)).toMatchObject({
    error: "rate-limited",
    message: "the quota is 100 elements an epoch",
  });
  expect(take).not.toHaveBeenCalled();
  expect(await ask(100)).toMatchObject({ error: "bad-request" });
});
