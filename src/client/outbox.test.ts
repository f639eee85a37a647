import { expect, test } from "vitest";
import { HOUR, pass, textOf, World } from "../testing/world.js";
import { memoryStore } from "./store.js";

async function storeWith(text) {
  const store = memoryStore();
  await store.update(() => text);
  return store;
}

/** A store that has reported in the closed epoch 0, and has a value for the open epoch 1. */
async function midway() {
  const world = new World();
  const store = memoryStore();
  const client = world.client({ store });
  await client.record("a", "old").then(client.flush);
  await client.record("a", "new");
  world.rotate();
  world.asked();
  return { world, store, client };
}

/** Lets every claim run out, and every report leave. */
async function finish(world, client) {
  pass(HOUR);
  await client.flush();
  world.rotate();
  expect(await client.flush()).toMatchObject({ waiting: 0 });
  return world.counted();
}

/** Runs `action` while the next request to `route` is under way. */
function during(world, route, action) {
  world.hooks[route] = async (answer) => {
    world.hooks = {};
    const response = await answer();
    await action();
    return response;
  };
}

test("calls that are not awaited take effect in order, whichever the store would serve first", async () => {
  const world = new World();
  const store = memoryStore();
  let turns = 100;
  async function update(change) {
    turns -= 10;
    for (let left = turns; left > 0; left--) await null;
    await store.update(change);
  }
  const client = world.client({ store: { update } });
  await Promise.all([client.record("a", "private"), client.forget()]);
  expect(await textOf(store)).toBeUndefined();
  await Promise.all(["first", "second", "third"].map((value) => client.record("a", value)));
  expect(await finish(world, client)).toEqual(["0 third"]);
});

test("a crash before or after any step or request loses nothing and counts nothing twice", async () => {
  const { world, store: original } = await midway();
  const [text, keys] = [await textOf(original), world.keys];
  let step = 0;
  for (let crashed = true; crashed; step++) {
    world.rotate(keys);
    world.received.length = 1;
    const store = await storeWith(text);
    const { client, died } = world.mortal(store, step);
    await client.flush().catch((error) => expect(error.message).toBe("crash"));
    crashed = died();
    const next = world.client({ store });
    expect(await finish(world, next), `step ${step}`).toEqual(["0 old", "1 new"]);
    expect(await next.status()).toMatchObject({ sent: 2 });
  }
  expect(step).toBeGreaterThan(12);
});

test("a second client may run a whole flush between any two steps of the first", async () => {
  const { world, store: original } = await midway();
  const [text, keys] = [await textOf(original), world.keys];
  for (let at = 0, steps = 1; at < steps; at++) {
    for (const pause of [0, HOUR]) {
      world.rotate(keys);
      world.received.length = 1;
      const store = await storeWith(text);
      const rival = world.client({ store });
      const results = [];
      let step = 0;
      async function update(change) {
        if (step++ === at) {
          pass(pause);
          results.push(await rival.flush());
        }
        return store.update(change);
      }
      results.push(await world.client({ store: { update } }).flush());
      steps = Math.max(steps, step);
      for (const count of ["encoded", "sent"])
        expect(results.reduce((sum, result) => sum + result[count], 0)).toBe(1);
      expect(await finish(world, rival)).toEqual(["0 old", "1 new"]);
    }
  }
});

test("a value that is recorded while another is being encoded waits for the next epoch", async () => {
  const { world, client } = await midway();
  during(world, "eval", () => client.record("a", "newer"));
  await client.flush();
  expect(await finish(world, client)).toEqual(["0 old", "1 new", "2 newer"]);
});

test("a store that runs each change twice gets true counts", async () => {
  const { world, store } = await midway();
  const update = (change) => store.update((text) => [change(text), change(text)][1]);
  expect(await world.client({ store: { update } }).flush()).toMatchObject({ encoded: 1, sent: 1 });
});

test.each(["parameters", "eval", "mail"])("forget during a request to %s leaves nothing", async (route) => {
  const { world, store, client } = await midway();
  during(world, route, client.forget);
  expect(await client.flush()).toMatchObject({ waiting: 0 });
  expect(world.asked().at(-1)).toBe(route);
  expect(await textOf(store)).toBeUndefined();
});

test("a forgotten value does not come back when its name does", async () => {
  const { world, client } = await midway();
  during(world, "eval", () => client.forget().then(() => client.record("a", "fresh")));
  await client.flush();
  expect(await finish(world, client)).toEqual(["0 old", "1 fresh"]);
});

// Devices hold this, so every later release must open it.
const VERSION_1 = String.raw`{"version":1,"collection":"app","values":[{"name":"a","measurement":{"parts":["\"new\""],"aux":"7"},"claim":{"until":1893456040000,"ms":40000,"id":"0.5"}}],"reports":[{"epoch":20,"text":"{\"round\":\"1.star.f129.1.none.20.app\",\"tag\":\"R-HUOtIz3UbUzP8QTahJ4bNOYJN0JUYSywpi0NJqK2PDX4kUrDg54JTDmtLLPszk\",\"share\":\"yhHF1Z3rA-fp7AxwRwVknGTl01l6qs7Z7xrYVgA\",\"ciphertext\":\"-x2zRJ3rX8OQm7vGW1TSwtLOQyowbMrpGRhPGOYwfNWzFAT3zUsjksS7ZI566UaVDIOsUFdB_Ags1x_V13mu8Hy9v7VpSjKSGAfJluhjmoYKPIPK_uGCsqv7aVzLdIa8yi4LXZiLKqRRFtiKFx12PSBh-_6fi6gzRxoujamduMCdu5PvGeYvu4l4YKeEmghJ\"}","send":{"until":1893456001000,"ms":1000}}],"history":{"recent":[{"epoch":20,"names":["a"]}],"past":[{"from":0,"to":3}]},"look":{"until":1893456002000,"ms":2000},"gateway":"ACkBACAJAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAEAAQ","spent":20,"backOffs":{"relay":{"until":1893456003000,"ms":3000,"failures":2,"cause":"offline"}},"sent":4,"dropped":{"too-old":1}}`;
const changed = (changes) => JSON.stringify({ ...JSON.parse(VERSION_1), ...changes });

test.each([
  [20, {}, ["20 old", "21 new 7"]],
  [21, { "too-late": 1 }, ["21 new 7"]],
])("opens a relay's store of version 1 in epoch %i", async (epoch, dropped, counted) => {
  const world = new World({ epoch });
  const client = world.client({ store: await storeWith(VERSION_1) });
  expect(await client.status()).toMatchObject({
    names: ["a"],
    reports: [{ epoch: 20 }],
    sent: 4,
    dropped: { "too-old": 1 },
  });
  expect(await finish(world, client)).toEqual(counted);
  expect((await client.status()).dropped).toEqual({ "too-old": 1, ...dropped });
});

test("a stored report that was sampled out is never sent", async () => {
  const world = new World({ epoch: 20 });
  const reports = [{ ...JSON.parse(VERSION_1).reports[0], sampled: false }];
  await world.client({ store: await storeWith(changed({ reports, values: [] })) }).flush();
  expect(world.asked()).toEqual([]);
});
