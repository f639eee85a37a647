import { expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { answerLost, HOUR, offline, pass, World } from "../testing/world.js";

const YEAR = 365 * 24 * HOUR;
const status = (code, retryAfter?) => () =>
  new Response(null, { status: code, headers: retryAfter ? { "retry-after": retryAfter } : {} });

/** A client with a value that waits. */
async function holding(options = {}) {
  const world = new World(options);
  const client = world.client();
  await client.record("a", 0);
  return { world, client };
}

test.each([
  ["parameters", offline, "offline"],
  ["parameters", () => new Response("<h1>Log in</h1>"), "unavailable"],
  ["eval", status(503), "unavailable"],
  ["eval", status(429), "rate-limited"],
  ["mail", offline, "offline"],
  ["mail", status(403), "unavailable"],
  ["mail", status(200), "unavailable"],
])("backs off while %s fails (%#), and then recovers", async (route, hook, delayed) => {
  const { world, client } = await holding();
  world.hooks[route] = hook;
  for (const failures of range(13)) {
    const result = await client.flush();
    const longest = Math.min(1000 * 2 ** failures, HOUR / 4);
    expect(result.delayed).toBe(delayed);
    expect(result.nextFlushMs).toBeGreaterThanOrEqual(longest / 2);
    expect(result.nextFlushMs).toBeLessThanOrEqual(longest);
    expect(world.asked()).toContain(route);
    expect(await client.flush()).toMatchObject({ delayed });
    expect(world.asked()).not.toContain(route);
    pass(longest);
  }
  world.hooks = {};
  expect(await client.flush()).not.toHaveProperty("delayed");
  expect(await client.status()).toMatchObject({ names: [], reports: [], sent: 1, dropped: {} });
});

test.each([
  ["parameters", status(503, "7200"), 2 * HOUR],
  ["eval", status(429, "Tue, 01 Jan 2030 03:00:00 GMT"), 3 * HOUR],
  ["eval", () => Response.json({ error: "rate-limited" }, status(429, "60")()), 60_000],
  ["mail", status(429, "7200"), 2 * HOUR],
  ["mail", status(503, "9".repeat(400)), 24 * HOUR],
])("honours the Retry-After of %s (%#), for a day at most", async (route, hook, ms) => {
  const { world, client } = await holding();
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

test("a spent quota is not tried again in its epoch", async () => {
  const { world, client } = await holding();
  world.quota = 0;
  expect(await client.flush()).toMatchObject({ encoded: 0, delayed: "rate-limited" });
  world.asked();
  expect(await client.flush()).toMatchObject({ encoded: 0, delayed: "rate-limited" });
  expect(world.asked()).toEqual(["parameters"]);
  world.rotate();
  world.quota = 1;
  expect(await client.flush()).toMatchObject({ encoded: 1, sent: 1 });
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
  expect(await world.counted()).toEqual(["1 1"]);
});

test("a lost answer makes it send the same bytes again, which counts once", async () => {
  const { world, client } = await holding();
  world.hooks.mail = answerLost;
  pass((await client.flush()).nextFlushMs);
  world.hooks = {};
  expect(await client.flush()).toMatchObject({ sent: 1, waiting: 0 });
  const [first, second] = world.requests.filter(({ route }) => route === "mail");
  expect(first.init.body).toEqual(second.init.body);
  expect(world.received).toEqual([world.received[0], world.received[0]]);
  expect(await world.counted()).toEqual(["0 0"]);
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
});

test.each([10 * YEAR, -10 * YEAR])("a clock that jumps by %i ms holds no report back", async (jump) => {
  const { world, client } = await holding({ period: 86_400 });
  world.hooks.mail = offline;
  await client.flush();
  world.hooks = {};
  pass(jump);
  await client.flush();
  pass(1000);
  await client.flush();
  expect(await world.counted()).toEqual(["0 0"]);
});

test.each([
  ["all is well", {}],
  ["the server is down", { parameters: offline }],
  ["the mailbox is down", { mail: offline }],
  ["only star.json is to be had", { eval: offline, mail: offline }],
])("an application that follows nextFlushMs neither spins nor stalls when %s", async (_, hooks) => {
  const { world, client } = await holding();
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
  expect(world.received).toHaveLength(1);
});

test("an endless answer is given up, and the report stays", async () => {
  const { world, client } = await holding();
  let sent = 0;
  const endless = new ReadableStream({
    pull(controller) {
      controller.enqueue(new Uint8Array(65_536));
      sent += 65_536;
    },
  });
  world.hooks.mail = () => new Response(endless);
  expect(await client.flush()).toMatchObject({ delayed: "offline", sent: 0, waiting: 1 });
  expect(sent).toBeLessThan(2 << 20);
});

test.each([
  ["parameters", 403, "https://server.invalid"],
  ["eval", 308, "https://server.invalid"],
  ["mail", 404, "https://server.invalid"],
  ["mail", 503, undefined],
])("a %s that answers %i is named as %s, during the back-off too", async (route, code, server) => {
  const { world, client } = await holding();
  world.hooks[route] = status(code);
  for (const result of [await client.flush(), await client.flush()])
    expect([result.delayed, result.server, result.status]).toEqual(["unavailable", server, server && code]);
});

test("a dated Retry-After is read by the answer's own Date", async () => {
  const { world, client } = await holding();
  const headers = { date: "Tue, 01 Jan 2030 06:00:00 GMT", "retry-after": "Tue, 01 Jan 2030 06:00:20 GMT" };
  world.hooks.parameters = () => new Response(null, { status: 429, headers });
  expect(await client.flush()).toMatchObject({ nextFlushMs: 20_000 });
});
