// `star/client` against a real key holder, and a real collector.

import { expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../library/client.js";
import { seedChance } from "../testing/fuzz.js";
import { PostOffice } from "../testing/mailbox.js";
import { useQuickCurves } from "../testing/quick-curve.js";
import { range } from "../testing/rounds.js";
import { HOUR, mortal, pass, textOf } from "../testing/world.js";
import { memoryStore } from "./store.js";

useQuickCurves();

const QUESTIONS = { who: { about: "Who" }, again: { about: "Who, again", most: 2 } };

async function deployed(questions) {
  const office = await PostOffice.withKeys("--threshold 1");
  const { url } = await office.serve();
  office.space.write("q.json", JSON.stringify({ version: 1, questions }));
  const flag = questions ? "--questions q.json" : "";
  const config = await office.space.ok(`star client config --server ${url} --opt-out ${flag}`);
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  return { office, url, config };
}

test("through crashes, lost answers, two tabs and rotations, a form counts once and whole, or had no 202", async () => {
  const { office, url, config } = await deployed(QUESTIONS);
  const { chance, below } = seedChance(Number(process.env.FUZZ_SEED ?? 2109));
  const [EPOCHS, TICKS] = [5, 3];
  const troubles = { crashes: 0, lostAnswers: 0, offline: 0, rivals: 0 };
  const devices = range(200).map((id) => ({ id, store: memoryStore(), only: below(EPOCHS * TICKS) }));
  let [epoch, rotateAt] = [0, undefined];
  /** For each epoch, the devices whose form got a 202, whether or not they heard it. */
  const taken = range(EPOCHS + 1).map(() => new Set());

  async function run({ id, store }) {
    async function network(target, init) {
      if (chance(0.05)) throw new TypeError(`offline ${++troubles.offline}`);
      if (rotateAt?.test(target)) {
        rotateAt = undefined;
        await office.rotate();
        epoch++;
      }
      const headers = { ...init.headers, "x-forwarded-for": `192.0.2.${id}` };
      const response = await fetch(target, { ...init, headers });
      if (response.status === 202) taken[target.split("/").at(-1)].add(id);
      if (chance(0.1)) throw new TypeError(`lost answer ${++troubles.lostAnswers}`);
      return response;
    }
    for (const name in QUESTIONS) await createClient({ config, store }).record(name, id);
    const tabs = range(chance(0.2) ? 2 : 1).map(() =>
      mortal({ config, store, fetch: network }, chance(0.2) ? below(20) : Number.POSITIVE_INFINITY),
    );
    await Promise.all(
      tabs.map(({ client }) => client.flush().catch((error) => expect(error.message).toBe("crash"))),
    );
    troubles.crashes += tabs.filter(({ died }) => died()).length;
    troubles.rivals += tabs.length - 1;
  }

  for (const tick of range(EPOCHS * TICKS)) {
    // An epoch ends in the middle of some client's flush.
    if (tick % TICKS === TICKS - 1) rotateAt = epoch % 2 ? /eval$/ : /forms/;
    for (const device of devices)
      if (device.id < 100 ? tick === device.only : chance(device.id < 180 ? 0.1 : 0.6)) await run(device);
    expect([(await office.list(url)).map((each) => each.epoch), await office.batch(url, epoch)]).toEqual([
      range(epoch),
      404,
    ]);
    pass(HOUR);
  }
  await office.rotate();
  await office.space.ok(office.collect(url));

  for (const [each, ids] of taken.entries()) {
    const rows = [...ids].flatMap((id) => [`who,${id} 1`, `again,${id} 1`]);
    expect(office.counts(each)).toEqual([...rows, `again,,2 ${ids.size}`].sort());
  }
  // A run without these would show little.
  expect(
    Math.min(...Object.values(troubles), ...taken.slice(0, EPOCHS).map(({ size }) => size)),
  ).toBeGreaterThan(20);
});

test("a client retries with the same bytes, and gives the value to the next epoch if it hears no 202", async () => {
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
  const { body } = JSON.parse(await textOf(store)).outboxes[0].form.sealed;
  expect(posts).toEqual([body, body]);
  await office.rotate();
  expect(await client.flush()).toMatchObject({ encoded: 1, sent: 0, dropped: { "too-late": 1 }, waiting: 1 });
  expect(await office.batch(url, 0)).toEqual([body.trim()]);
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
    `star ohttp keygen --dir other; star client config --server ${url} --opt-out --gateway other/gateway.pub`,
  );
  const client = createClient({ config, store: memoryStore() });
  await client.record("a", 1);
  expect(await client.flush()).toMatchObject({ sent: 0, dropped: { "other-gateway-key": 1 }, waiting: 1 });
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
  const after = await createClient({ config, store }).flush();
  expect(after).toMatchObject({ encoded: 0, sent: 0, waiting: 1, dropped: { "too-late": 1 } });
  await office.rotate();
  expect(await office.batch(url, 0)).toEqual([]);
});
