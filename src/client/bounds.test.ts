// The application comes first: no network, `fetch` or store holds it past its bound.

import { getEventListeners } from "node:events";
import { expect, test, vi } from "vitest";
import { HOUR, pass, World } from "../testing/world.js";
import { memoryStore } from "./store.js";

const never = () => new Promise(() => {});
const endlessBody = () => new Response(new ReadableStream({ pull: never }));

/** A value waits. Timers stand still, so that only the test moves them. */
async function midway(store = memoryStore()) {
  const world = new World();
  const client = world.client({ store });
  await client.record("a", "old").then(client.flush);
  await client.record("a", "new");
  world.rotate();
  world.asked();
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], now: Date.now() });
  return { world, client };
}

/** Resolves once `route` has been asked, which then does as `hook` says. */
const asking = (world, route, hook) =>
  new Promise((asked) => {
    world.hooks[route] = () => {
      asked(route);
      return hook();
    };
  });

test.each(
  ["parameters", "eval", "mail"].flatMap((route) => [never, endlessBody].map((hook) => [route, hook])),
)(
  "timeoutMs ends a flush whose fetch ignores its signal at %s (%#), and nothing is lost",
  async (route, hook) => {
    const { world, client } = await midway();
    const asked = asking(world, route, hook);
    const flushing = client.flush({ timeoutMs: 2000 });
    await asked;
    await vi.advanceTimersByTimeAsync(2000);
    expect(await flushing).toMatchObject({ delayed: "offline", sent: 0, waiting: 1 });
    expect(world.requests.find((each) => each.route === route).init.signal.aborted).toBe(true);
    expect(vi.getTimerCount()).toBe(0);

    world.hooks = {};
    pass(1000);
    await client.flush();
    world.rotate();
    await client.flush();
    expect(await world.counted()).toEqual(["0 old", "1 new"]);
  },
);

test("without a timeout, a request that never ends is given up after 30 seconds", async () => {
  const { world, client } = await midway();
  const asked = asking(world, "parameters", never);
  const flushing = client.flush();
  await asked;
  await vi.advanceTimersByTimeAsync(30_000);
  expect(await flushing).toMatchObject({ delayed: "offline" });
});

test("a signal ends a flush, also one that waits for an earlier flush", async () => {
  const { world, client } = await midway();
  const [first, second] = [new AbortController(), new AbortController()];
  const asked = asking(world, "eval", never);
  const [one, two] = [client.flush(first), client.flush(second)];
  await asked;
  second.abort();
  expect(await two).toMatchObject({ encoded: 0, waiting: 1, delayed: "offline" });
  first.abort();
  expect(await one).toMatchObject({ encoded: 0, waiting: 1, delayed: "offline" });
  expect(await client.flush(first)).toMatchObject({ waiting: 1 });
  expect(world.asked()).toEqual(["parameters", "eval"]);
  expect([getEventListeners(first.signal, "abort"), vi.getTimerCount()]).toEqual([[], 0]);
});

test("a flush that ends early leaves no timer, and takes any long timeout", async () => {
  const { client } = await midway();
  expect(await client.flush({ timeoutMs: 1000 * HOUR })).toMatchObject({ encoded: 1, sent: 1 });
  expect(await client.flush({ timeoutMs: HOUR })).not.toHaveProperty("delayed");
  expect(vi.getTimerCount()).toBe(0);
  for (const options of [{ timeoutMs: -1 }, { timeoutMs: Number.NaN }, { timeoutMs: "1" }, { signal: true }])
    await expect(client.flush(options)).rejects.toMatchObject({ code: "USAGE" });
});

test("a store that hangs is told to give up, and fails the flush a second after its bound", async () => {
  const store = memoryStore();
  const { client } = await midway(store);
  const update = vi.spyOn(store, "update").mockImplementation(never);
  const flushing = expect(client.flush({ timeoutMs: 2000 })).rejects.toMatchObject({ code: "LOCKED" });
  await vi.advanceTimersByTimeAsync(3000);
  await flushing;
  expect(update.mock.calls[0][1].aborted).toBe(true);
});
