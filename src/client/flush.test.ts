import { expect, test } from "vitest";
import { generateGatewayKey } from "../ohttp/key-config.js";
import { range } from "../testing/rounds.js";
import { answerLost, HOUR, offline, pass, World } from "../testing/world.js";

const YEAR = 365 * 24 * HOUR;
const status = (code, retryAfter?) => () =>
  new Response(null, { status: code, headers: retryAfter ? { "retry-after": retryAfter } : {} });

/** A client with reports of an epoch that has closed, which it does not know yet. */
async function holding(count, options = {}) {
  const world = new World(options);
  const client = world.client();
  for (const i of range(count)) await client.record(`n${i}`, i);
  await client.flush();
  world.rotate();
  world.asked();
  return { world, client };
}

test("each report leaves alone at its own time, and no direct request announces it", async () => {
  const { world, client } = await holding(4, { spread: 400, files: true });
  await client.record("n0", "waits for its epoch to close");
  let { nextFlushMs } = await client.flush();
  const times = (await client.status()).reports.flatMap(({ sendInMs }) => sendInMs ?? []);
  expect(Math.max(...times)).toBeLessThanOrEqual(400_000);
  expect(world.asked()).toEqual(["copy", "gateway", "eval"]);
  let now = 0;
  for (const time of new Set(times.sort((a, b) => a - b))) {
    now += nextFlushMs;
    expect(now).toBe(time);
    pass(nextFlushMs - 1);
    await client.flush();
    expect(world.asked()).not.toContain("relay");
    pass(1);
    ({ nextFlushMs } = await client.flush());
    expect(new Set(world.asked())).toEqual(new Set(["relay"]));
  }
  expect(new Set(times).size).toBeGreaterThan(2);
  expect(await world.counted()).toEqual(["0 0", "0 1", "0 2", "0 3"]);
});

test("no direct request announces a report in a spread that outlasts many looks at star.json", async () => {
  const { world, client } = await holding(3, { spread: 6 * 3600 });
  for (let result = await client.flush(); result.waiting > 0; ) {
    world.asked();
    pass(result.nextFlushMs);
    result = await client.flush();
    if (result.sent > 0) expect(world.asked()).not.toContain("parameters");
  }
  expect(world.received).toHaveLength(3);
});

test.each([
  ["parameters", offline, "offline"],
  ["parameters", () => new Response("<h1>Log in</h1>"), "unavailable"],
  ["eval", status(503), "unavailable"],
  ["eval", status(429), "rate-limited"],
  ["relay", offline, "offline"],
  ["relay", status(403), "unavailable"],
  ["relay", status(200), "unavailable"],
])("backs off while %s fails (%#), and then recovers", async (route, hook, delayed) => {
  const { world, client } = await holding(1);
  await client.record("n0", "later");
  world.hooks[route] = hook;
  for (const failures of range(13)) {
    const result = await client.flush();
    const longest = Math.min(1000 * 2 ** failures, HOUR / 4);
    expect(result.delayed).toBe(delayed);
    expect(result.nextFlushMs).toBeGreaterThanOrEqual(route === "relay" ? 1 : longest / 2);
    expect(result.nextFlushMs).toBeLessThanOrEqual(longest);
    expect(world.asked()).toContain(route);
    expect(await client.flush()).toMatchObject({ delayed });
    expect(world.asked()).not.toContain(route);
    pass(longest);
  }
  world.hooks = {};
  expect(await client.flush()).not.toHaveProperty("delayed");
  expect(await client.status()).toEqual({ names: [], reports: [{ epoch: 1 }], sent: 1, dropped: {} });
});

test.each([
  ["parameters", status(503, "7200"), 2 * HOUR],
  ["eval", status(429, "Tue, 01 Jan 2030 03:00:00 GMT"), 3 * HOUR],
  ["eval", () => Response.json({ error: "rate-limited" }, status(429, "60")()), 60_000],
  ["relay", status(429, "7200"), 2 * HOUR],
  ["relay", status(503, "9".repeat(400)), 24 * HOUR],
])("honours the Retry-After of %s (%#), for a day at most", async (route, hook, ms) => {
  const { world, client } = await holding(1);
  if (route === "eval") await client.record("n0", "later");
  world.hooks[route] = hook;
  expect(await client.flush()).toMatchObject({ nextFlushMs: ms });
  world.asked();
  pass(ms - 1);
  await client.flush();
  expect(world.asked()).not.toContain(route);
  pass(1);
  await client.flush();
  expect(world.asked()).toContain(route);
});

test("a spent quota is not tried again in its epoch, and the longest waiting value goes first", async () => {
  const world = new World();
  const client = world.client();
  world.quota = 1;
  for (const name of ["a", "b"]) await client.record(name, name);
  expect(await client.flush()).toMatchObject({ encoded: 1, delayed: "rate-limited" });
  await client.record("a", "again");
  world.asked();
  expect(await client.flush()).toMatchObject({ encoded: 0, delayed: "rate-limited" });
  expect(world.asked()).toEqual(["parameters"]);
  world.rotate();
  world.quota = 1;
  await client.flush();
  expect((await client.status()).names).toEqual(["a"]);
});

test.each([
  ["eval", status(401), "REFUSED"],
  ["parameters", () => new Response(new World().starJson), "BAD_PROOF"],
  ["parameters", () => Response.json({ version: 9 }), "UNKNOWN_VERSION"],
])("what waiting cannot mend at %s (%#) is an error, and the value stays", async (route, hook, code) => {
  const world = new World();
  const client = world.client();
  await client.record("a", 1);
  world.hooks[route] = hook;
  await expect(client.flush()).rejects.toMatchObject({ code });
  world.hooks = {};
  expect(await client.flush()).toMatchObject({ encoded: 1 });
});

test("a rotation between the two requests only delays the value", async () => {
  const world = new World();
  const client = world.client();
  await client.record("a", 1);
  world.hooks.eval = (answer) => {
    world.hooks = {};
    world.rotate();
    return answer();
  };
  const { delayed, nextFlushMs } = await client.flush();
  expect(delayed).toBe("stale-keys");
  pass(nextFlushMs);
  await client.flush();
  expect((await client.status()).reports).toEqual([{ epoch: 1 }]);
});

test("a lost answer makes it send the same report in a new seal, which counts once", async () => {
  const { world, client } = await holding(1);
  world.hooks.relay = answerLost;
  pass((await client.flush()).nextFlushMs);
  world.hooks = {};
  expect(await client.flush()).toMatchObject({ sent: 1, waiting: 0 });
  const [first, second] = world.requests.filter(({ route }) => route === "relay");
  expect(first.init.body).not.toEqual(second.init.body);
  expect(world.received).toEqual([world.received[0], world.received[0]]);
  expect(await world.counted()).toEqual(["0 0"]);
});

test.each([
  [400, { dropped: { refused: 2 }, waiting: 0 }],
  [503, { delayed: "unavailable", waiting: 2 }],
])("the gateway's %i gives %j", async (code, result) => {
  const { world, client } = await holding(2);
  world.gatewayAnswer = [code];
  expect(await client.flush()).toMatchObject({ sent: 0, ...result });
  expect((await client.status()).dropped).toEqual(result.dropped ?? {});
});

test.each([
  [true, { sent: 1, waiting: 0 }],
  [false, { sent: 0, waiting: 1, delayed: "stale-keys" }],
])("a gateway key that changes during the spread, with files %s, gives %j", async (files, result) => {
  const { world, client } = await holding(1, { files, spread: 60 });
  const { nextFlushMs } = await client.flush();
  world.gatewayKey = generateGatewayKey(2);
  pass(nextFlushMs);
  expect(await client.flush()).toMatchObject({ delayed: "stale-keys" });
  pass(61_000);
  expect(await client.flush()).toMatchObject(result);
  expect(world.asked().includes("gateway")).toBe(files);
});

test.each([offline, () => new Response("<h1>Moved</h1>")])(
  "the shipped key stands in for a bad copy (%#)",
  async (hook) => {
    const { world, client } = await holding(1, { files: true });
    world.hooks.gateway = hook;
    expect(await client.flush()).toMatchObject({ sent: 1 });
  },
);

test.each([
  [7, {}, ["0 0", "7 back"]],
  [8, { "too-old": 1 }, ["8 back"]],
  [30, { "too-old": 1 }, ["30 back"]],
])("after %i epochs away it drops %j and goes on", async (epoch, dropped, counted) => {
  const { world, client } = await holding(1, { spread: 60 });
  await client.flush();
  pass(epoch * 24 * HOUR);
  world.rotate({ epoch });
  await client.record("n0", "back");
  expect((await client.flush()).dropped).toEqual(dropped);
  world.rotate();
  pass((await client.flush()).nextFlushMs);
  await client.flush();
  expect(await world.counted()).toEqual(counted);
});

test.each([
  ["out of order", [1, 0, 1, 0, 2, 1, 3], [1, 1, 0, 0, 1, 0, 1]],
  ["from ten years ahead", [0, ...range(18, 3650), 1, 2], range(21).map(() => 1)],
])("epochs that come %s have one report each", async (_, epochs, expected) => {
  const world = new World();
  const client = world.client();
  const encoded = [];
  for (const epoch of epochs) {
    world.rotate({ epoch });
    await client.record("a", "x");
    encoded.push((await client.flush()).encoded);
  }
  expect(encoded).toEqual(expected);
  expect((await client.status()).reports).toEqual([{ epoch: epochs.at(-1) }]);
  for (const { text, during } of world.received)
    expect(Number(JSON.parse(text).round.split(".")[5])).toBeLessThan(during);
});

test.each([10 * YEAR, -10 * YEAR])(
  "a clock that jumps by %i ms neither opens nor holds a report",
  async (jump) => {
    const world = new World({ period: 86_400, spread: 60 });
    const client = world.client();
    await client.record("a", 1).then(client.flush);
    pass(jump);
    expect(await client.flush()).toMatchObject({ sent: 0, waiting: 1 });
    world.rotate();
    await client.flush();
    pass(jump);
    await client.flush();
    pass(60_000);
    await client.flush();
    expect(await world.counted()).toEqual(["0 1"]);
  },
);

test.each([
  ["all is well", {}, {}],
  ["the server is down", { parameters: offline }, {}],
  ["the relay is down", { relay: offline }, {}],
  ["only star.json is to be had", { eval: offline, relay: offline }, {}],
  ["the spread is too long for a timer", {}, { spread: 2 ** 32 }],
])("an application that follows nextFlushMs neither spins nor stalls when %s", async (_, hooks, options) => {
  const { world, client } = await holding(2, { spread: 3600, ...options });
  if (hooks.eval) await client.record("n0", "later");
  world.hooks = hooks;
  let calls = 0;
  for (let elapsed = 0; elapsed < 6 * HOUR; ) {
    const { nextFlushMs } = await client.flush();
    expect(++calls).toBeLessThan(150);
    expect(nextFlushMs).toBeGreaterThan(0);
    expect(nextFlushMs).toBeLessThanOrEqual(24 * HOUR);
    pass(nextFlushMs);
    elapsed += nextFlushMs;
    if (elapsed > 3 * HOUR) world.hooks = {};
  }
  expect(world.received).toHaveLength(options.spread ? 0 : 2);
});

test.each([
  [offline, { delayed: "offline" }],
  [status(503, "7200"), { delayed: "unavailable", nextFlushMs: 2 * HOUR }],
  [(answer) => answer(), { encoded: 1 }],
])(
  "on a server of several collections, a fault of the second request passes too (%#)",
  async (hook, result) => {
    const other = new World({ collection: "other" }).starJson;
    const world = new World();
    world.hooks.parameters = () => new Response(other);
    const own = async () => new Response(world.starJson);
    const client = world.client({
      fetch: async (url, init) => (url.endsWith("/app/star.json") ? hook(own) : world.fetch(url, init)),
    });
    await client.record("n", 1);
    expect(await client.flush()).toMatchObject(result);
  },
);

test("another collection's fault at the server's root holds up no client of this one", async () => {
  const world = new World();
  world.hooks.parameters = status(503);
  const client = world.client({
    fetch: async (url, init) =>
      url.endsWith("/app/star.json") ? new Response(world.starJson) : world.fetch(url, init),
  });
  await client.record("n", 1);
  expect(await client.flush()).toMatchObject({ encoded: 1 });
});

test("an endless answer is given up, and the report stays", async () => {
  const { world, client } = await holding(1);
  let sent = 0;
  const endless = new ReadableStream({
    pull(controller) {
      controller.enqueue(new Uint8Array(65_536));
      sent += 65_536;
    },
  });
  world.hooks.relay = () => new Response(endless);
  expect(await client.flush()).toMatchObject({ delayed: "offline", sent: 0, waiting: 1 });
  expect(sent).toBeLessThan(2 << 20);
});

test("a fetch whose answers have no streams will do", async () => {
  const world = new World();
  const client = world.client({
    async fetch(url, init) {
      const response = await world.fetch(url, init);
      return {
        status: response.status,
        headers: response.headers,
        arrayBuffer: () => response.arrayBuffer(),
      };
    },
  });
  await client.record("n", 1);
  expect(await client.flush()).toMatchObject({ encoded: 1 });
});

test.each([
  ["parameters", 403, "https://server.invalid"],
  ["eval", 308, "https://server.invalid"],
  ["relay", 404, "https://relay.invalid"],
  ["relay", 503, undefined],
])("a %s that answers %i is named as %s, during the back-off too", async (route, code, server) => {
  const { world, client } = await holding(1);
  await client.record("n0", "later");
  world.hooks[route] = status(code);
  for (const result of [await client.flush(), await client.flush()])
    expect([result.delayed, result.server, result.status]).toEqual(["unavailable", server, server && code]);
});

test("a dated Retry-After is read by the answer's own Date", async () => {
  const { world, client } = await holding(1);
  const headers = { date: "Tue, 01 Jan 2030 06:00:00 GMT", "retry-after": "Tue, 01 Jan 2030 06:00:20 GMT" };
  world.hooks.parameters = () => new Response(null, { status: 429, headers });
  expect(await client.flush()).toMatchObject({ nextFlushMs: 20_000 });
});
