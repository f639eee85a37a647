// Each party, as if it wanted to learn more than it may.

import { expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { HOUR, pass, START, World } from "../testing/world.js";

const DAY = 24 * HOUR;

test("a gateway that gives each client its own Retry-After cannot regroup their reports", async () => {
  const world = new World({ spread: 3600 });
  const clients = range(30).map(() => world.client());
  for (const client of clients) {
    for (const name of "abc") await client.record(name, 1);
    await client.flush();
  }
  world.rotate();
  pass(DAY);
  const arrivals = [];
  for (const [index, client] of clients.entries()) {
    const seconds = 60 * (index + 1);
    world.gatewayAnswer = [503, [["retry-after", `${seconds}`]]];
    expect(await client.flush()).toMatchObject({ delayed: "unavailable", sent: 0 });
    for (const { sendInMs } of (await client.status()).reports) {
      expect(sendInMs).toBeGreaterThanOrEqual(1000 * seconds);
      arrivals.push({ index, sendInMs });
    }
  }
  // The gateway takes reports that arrive next to each other to have one sender.
  const order = arrivals.sort((a, b) => a.sendInMs - b.sendInMs).map(({ index }) => index);
  const regrouped = order.filter((index, at) => index === order[at + 1] && index === order[at + 2]);
  expect(regrouped.length).toBeLessThan(5);
  expect(new Set(arrivals.map(({ sendInMs }) => sendInMs)).size).toBeGreaterThan(85);
});

test.each([
  {},
  {
    threshold: 3,
    auxBytes: 0,
    privacy: { epsilon: 9, delta: 0.1, rate: 0.999, dummySizes: 0, dummyWeight: 0 },
  },
])(
  "after a failure, no two reports share a time, nor do those that fall due during the wait (%#)",
  async (parameters) => {
    const world = new World({ spread: 600, ...parameters });
    const client = world.client();
    for (const name of "abcd") await client.record(name, 1);
    await client.flush();
    world.rotate();
    pass(DAY);
    for (const name of "abcd") await client.record(name, 2);
    world.gatewayAnswer = [503, [["retry-after", "80000"]]];
    await client.flush();
    world.rotate();
    pass(HOUR);
    await client.flush();
    const times = (await client.status()).reports.map(({ sendInMs }) => sendInMs);
    expect(new Set(times).size).toBeGreaterThanOrEqual(6);
    expect(Math.min(...times)).toBeGreaterThanOrEqual(80_000_000 - HOUR);
  },
);

test("a key holder that shrinks auxBytes sees the same requests, whatever the aux's length", async () => {
  async function seenWith(aux) {
    const world = new World({ threshold: 2 });
    const client = world.client();
    const seen = [];
    for (const auxBytes of [32, 16, 8, 0]) {
      world.rotate({ auxBytes });
      await client.record("a", "x", aux);
      for (const _ of [1, 2]) await client.flush();
      seen.push(...world.requests.splice(0).map(({ route, init }) => [route, init.body?.length]));
    }
    return { seen, status: await client.status() };
  }
  const [none, short, long] = [
    await seenWith(undefined),
    await seenWith("12345678"),
    await seenWith("x".repeat(40)),
  ];
  expect([short.seen, long.seen]).toEqual([none.seen, none.seen]);
  expect(none.status).toMatchObject({ sent: 3, dropped: {} });
  expect(short.status).toEqual({ names: [], reports: [], sent: 2, dropped: { "does-not-fit": 2 } });
  expect(long.status).toEqual({ names: [], reports: [], sent: 0, dropped: { "does-not-fit": 4 } });
});

test("the reports that stand in for dropped values open nothing, even at threshold 1", async () => {
  const world = new World({ layers: 2 });
  const client = world.client();
  await client.record("a", ["x", "y"], "aux");
  world.rotate({ auxBytes: 0 });
  await client.flush();
  world.rotate();
  expect(await client.flush()).toMatchObject({ sent: 0, waiting: 0 });
  expect([world.received.length, await world.counted()]).toEqual([1, []]);
});

test("forced rotations draw no more than the budget in one of the shipped periods", async () => {
  const privacy = { epsilon: 0.5, delta: 1e-8, rate: 0.25, dummySizes: 2, dummyWeight: 1 };
  const world = new World({ threshold: 3, auxBytes: 0, privacy, period: 86_400, budget: 1 });
  const client = world.client();
  async function drawn() {
    let encoded = 0;
    for (const _ of range(6)) {
      await client.record("a", 1);
      encoded += (await client.flush()).encoded;
      world.rotate();
      pass(2000);
    }
    return encoded;
  }
  expect(await drawn()).toBe(2);
  pass(DAY);
  expect(await drawn()).toBe(2);
});

test.each([
  ["none", "scrypt:20"],
  ["none", "pbkdf2:100001"],
  ["scrypt:16", "scrypt:19"],
  ["pbkdf2:600000", "pbkdf2:2400001"],
])("a config with %s refuses %s before it hardens anything", async (shipped, harden) => {
  const world = new World({ harden: shipped });
  const client = world.client();
  await client.record("a", 1);
  world.rotate({ harden });
  await expect(client.flush()).rejects.toMatchObject({
    code: "POLICY",
    message: expect.stringContaining("far more"),
  });
  expect(world.asked()).toEqual(["parameters"]);
});

/** A daily collection whose epochs follow the clock, and a client with reports from noon of the first day. */
async function fromNoon(count, skewMs = 0) {
  const world = new World({ period: 86_400, spread: 3600, epoch: START / DAY });
  const client = world.client();
  pass(DAY / 2 + skewMs);
  for (const name of range(count)) await client.record(`n${name}`, 1);
  await client.flush();
  return { world, client };
}

test.each([
  [DAY / 2 + HOUR, 1],
  [2 * DAY, 2],
  [3 * DAY, 3],
])("one run, %i ms later and past the spread, delivers everything", async (ms, rotations) => {
  const { world, client } = await fromNoon(5);
  pass(ms);
  for (const _ of range(rotations)) world.rotate();
  expect(await client.flush()).toMatchObject({ sent: 5, waiting: 0 });
});

test("a run within the spread sends those reports whose time has passed", async () => {
  const { world, client } = await fromNoon(40);
  pass(DAY / 2 + HOUR / 2);
  world.rotate();
  const { sent } = await client.flush();
  expect(Math.abs(sent - 20)).toBeLessThan(16);
  for (const { sendInMs } of (await client.status()).reports) expect(sendInMs).toBeLessThanOrEqual(HOUR / 2);
});

test.each([0, HOUR / 15, -HOUR / 15, 7 * HOUR])(
  "a client that keeps running, with its clock %i ms out, keeps its spread",
  async (skewMs) => {
    const { world, client } = await fromNoon(30, skewMs);
    for (let elapsed = 0; elapsed < DAY / 2; ) {
      const { nextFlushMs } = await client.flush();
      pass(nextFlushMs);
      elapsed += nextFlushMs;
    }
    world.rotate();
    expect((await client.flush()).sent).toBeLessThan(12);
  },
);
