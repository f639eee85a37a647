// `star/client` against a real key holder, and a real collector.

import { expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../library/client.js";
import { seedChance } from "../testing/fuzz.js";
import { PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { HOUR, mortal, pass, textOf } from "../testing/world.js";
import { memoryStore } from "./store.js";

// The curve in JavaScript would take most of the time, and the other tests seal with it.
vi.mock("../protocol/ohttp/portable-hpke.js", async () => ({
  portableHpke: (await import("../kernels/native/hpke.js")).nativeHpke,
}));

async function deployed(keygen = "--threshold 1", flags = "--quota 20") {
  const office = await PostOffice.withKeys(keygen);
  const { url } = await office.serve(`${flags} --mailbox mail`);
  const config = await office.space.ok(`star client config --server ${url} --mailbox`);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  return { office, url, config };
}

test("200 clients, brief and rare, have each value counted once or dropped as such, and none early", async () => {
  const { office, url, config } = await deployed();
  const { chance, below } = seedChance(Number(process.env.FUZZ_SEED ?? 2109));
  const [EPOCHS, TICKS] = [5, 3];
  const troubles = { crashes: 0, lostAnswers: 0, offline: 0, rotations: 0 };
  const devices = range(200).map((id) => ({
    id,
    store: memoryStore(),
    only: below(EPOCHS * TICKS),
    recorded: [],
  }));
  let [epoch, rotateAtPost] = [0, false];
  /** The lines that got a 202, whether or not their sender heard it. */
  const taken = new Set();

  async function rotate() {
    await office.rotate();
    epoch++;
  }
  async function run({ id, store, recorded }, calm) {
    async function network(target, init) {
      const isPost = target.includes("/mail/");
      if (!calm && chance(0.05)) throw new TypeError(`offline ${++troubles.offline}`);
      if (isPost && rotateAtPost) {
        rotateAtPost = false;
        troubles.rotations++;
        await rotate();
      }
      const response = await fetch(target, {
        ...init,
        headers: { ...init.headers, "x-forwarded-for": `192.0.2.${id}` },
      });
      if (isPost && response.status === 202) for (const line of init.body.trim().split("\n")) taken.add(line);
      if (!calm && chance(0.1)) throw new TypeError(`lost answer ${++troubles.lostAnswers}`);
      return response;
    }
    // Each value has a name of its own, so none replaces another.
    if (!calm) {
      const value = `${id}.${recorded.length}`;
      await createClient({ config, store }).record(value, value);
      recorded.push(value);
    }
    const { client, died } = mortal(
      { config, store, fetch: network },
      !calm && chance(0.2) ? below(26) : Number.POSITIVE_INFINITY,
    );
    await client.flush().catch((error) => expect(error.message).toBe("crash"));
    troubles.crashes += Number(died());
  }

  for (const tick of range(EPOCHS * TICKS)) {
    // An epoch ends in the middle of some client's flush.
    rotateAtPost = tick % TICKS === TICKS - 1;
    for (const device of devices) {
      const runs = device.id < 100 ? tick === device.only : chance(device.id < 180 ? 0.1 : 0.6);
      if (runs) await run(device, false);
    }
    expect((await office.list(url)).map((each) => each.epoch)).toEqual(range(epoch));
    expect(await office.batch(url, epoch)).toBe(404);
    pass(HOUR);
  }
  // Those who ran once do not come back. The others' last, calm run settles what they hold.
  for (const device of devices.slice(100)) await run(device, true);
  await rotate();
  await office.space.ok(office.collect(url));

  const counted = range(epoch).flatMap((each) => office.counts(each));
  expect(counted.filter((row) => !row.endsWith(" 1"))).toEqual([]);
  expect([new Set(counted).size, counted.length]).toEqual([taken.size, taken.size]);
  let [onceCounted, allDropped] = [0, 0];
  for (const { id, store, recorded } of devices) {
    const { names, reports, sent, dropped } = await createClient({ config, store }).status();
    const own = counted.filter((row) => row.startsWith(`${id}.`)).length;
    const lost = dropped["too-late"] ?? 0;
    expect(names.length + reports.length + sent + lost).toBe(recorded.length);
    // A report whose answer was lost may be counted, and yet be dropped or still held.
    expect(own).toBeGreaterThanOrEqual(sent);
    expect(own).toBeLessThanOrEqual(sent + lost + reports.length);
    if (id >= 100) expect([names, reports]).toEqual([[], []]);
    else onceCounted += own;
    allDropped += lost;
  }
  // A run without these would show little.
  expect([onceCounted > 40, allDropped > 4, troubles.rotations]).toEqual([true, true, EPOCHS]);
  expect(Math.min(troubles.crashes, troubles.lostAnswers, troubles.offline)).toBeGreaterThan(20);
});

test("a client keeps only the sealed line, retries with those bytes, and never makes the report again", async () => {
  const { office, url, config } = await deployed();
  const [store, posts] = [memoryStore(), []];
  async function losingAnswers(target, init) {
    const response = await fetch(target, init);
    if (!target.includes("/mail/")) return response;
    posts.push(init.body);
    throw new TypeError("lost");
  }
  const client = createClient({ config, store, fetch: losingAnswers });
  await client.record("a", "secret-value");
  for (const _ of [1, 2]) pass((await client.flush()).nextFlushMs);
  const stored = JSON.parse(await textOf(store));
  expect([stored.version, stored.values, posts]).toEqual([
    3,
    [],
    Array(2).fill(`${stored.reports[0].text}\n`),
  ]);
  await office.rotate();
  expect(await client.flush()).toMatchObject({ encoded: 0, sent: 0, dropped: { "too-late": 1 }, waiting: 0 });
  expect(await office.batch(url, 0)).toEqual([stored.reports[0].text]);
});

test("mail whose flush died in mid-post is sent by the very next one", async () => {
  const { config } = await deployed();
  const store = memoryStore();
  await new Promise((posting) => {
    const dying = (target, init) =>
      target.includes("/mail/") ? new Promise(() => posting()) : fetch(target, init);
    const client = createClient({ config, store, fetch: dying });
    void client.record("a", 1).then(() => client.flush());
  });
  expect(await createClient({ config, store }).flush()).toMatchObject({ sent: 1, waiting: 0 });
});

test("a config with another gateway key has its reports refused, and counted as such", async () => {
  const { office, url } = await deployed();
  const config = await office.space.ok(
    `star ohttp keygen --dir other; star client config --server ${url} --mailbox --gateway other/gateway.pub`,
  );
  const client = createClient({ config, store: memoryStore() });
  await client.record("a", 1);
  expect(await client.flush()).toMatchObject({ sent: 0, dropped: { "other-gateway-key": 1 }, waiting: 0 });
  const plain = { ...JSON.parse(config), server: "http://keys.invalid/" };
  expect(() => createClient({ config: plain, store: memoryStore() })).toThrow("needs an https");
});

test("a report that waits when its key is stolen is never posted", async () => {
  const { office, url, config } = await deployed();
  const store = memoryStore();
  const noPosts = (target, init) =>
    target.includes("/mail/") ? Promise.reject(new TypeError()) : fetch(target, init);
  const client = createClient({ config, store, fetch: noPosts });
  await client.record("q", "a");
  expect(await client.flush()).toMatchObject({ encoded: 1, waiting: 1 });
  await office.space.ok("star rotate --rekey --to 0");
  pass(HOUR);
  expect(await createClient({ config, store }).flush()).toMatchObject({
    sent: 0,
    waiting: 0,
    dropped: { "too-late": 1 },
  });
  await office.rotate();
  expect(await office.batch(url, 0)).toEqual([]);
});
