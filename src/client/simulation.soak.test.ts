import { expect, test, vi } from "vitest";
import { seedChance } from "../testing/fuzz.js";
import { range } from "../testing/rounds.js";
import { HOUR, START, World } from "../testing/world.js";
import { memoryStore } from "./store.js";

// The curve in JavaScript would take most of the time, and the other tests seal with it.
vi.mock("../protocol/ohttp/portable-hpke.js", async () => ({
  portableHpke: (await import("../kernels/native/hpke.js")).nativeHpke,
}));

const [CLIENTS, EPOCHS, TICKS, THRESHOLD] = [200, 14, 4, 3];
const TICK_MS = (24 * HOUR) / TICKS;

test("200 clients over 14 troubled epochs have every report counted once, or dropped as too late", async () => {
  const { chance, below } = seedChance(Number(process.env.FUZZ_SEED ?? 2109));
  const world = new World({ threshold: THRESHOLD, period: 86_400, testSeed: "simulation" });
  const troubles = { crashes: 0, lostAnswers: 0, offline: 0, clockJumps: 0, rivals: 0 };
  // The model knows what was recorded, and reads nothing of a client but the names in its status.
  const devices = range(CLIENTS).map(() => ({
    store: memoryStore(),
    skew: 0,
    onlineAt: 0,
    latest: new Map(),
    reported: new Set(),
  }));
  const due = [];
  let serial = 0;

  async function record(device) {
    const [name, value, aux] = [`name${below(2)}`, `value${below(2)}`, ++serial];
    // Only a crash at step 0 comes before the update.
    const step = chance(0.1) ? below(2) : 2;
    const { client } = world.mortal(device.store, step);
    await client.record(name, value, aux).catch((error) => expect(error.message).toBe("crash"));
    if (step > 0) device.latest.set(name, { value, aux });
  }

  async function flush(device, tick, calm) {
    async function fetch(url, init) {
      if (tick < device.onlineAt || (!calm && chance(0.1)))
        throw new TypeError(`offline ${++troubles.offline}`);
      const response = await world.fetch(url, init);
      if (!calm && chance(0.1)) throw new TypeError(`lost answer ${++troubles.lostAnswers}`);
      return response;
    }
    const tabs = range(chance(0.15) ? 2 : 1).map(() =>
      world.mortal(device.store, !calm && chance(0.25) ? below(36) : Number.POSITIVE_INFINITY, fetch),
    );
    await Promise.all(
      tabs.map(({ client }) => client.flush().catch((error) => expect(error.message).toBe("crash"))),
    );
    troubles.crashes += tabs.filter(({ died }) => died()).length;
    troubles.rivals += tabs.length - 1;
  }

  /** A value that has stopped waiting is due in the open epoch, where it must be its name's first. */
  async function observe(device) {
    const status = await world.client({ store: device.store }).status();
    const { epoch } = world.keys;
    for (const [name, { value, aux }] of device.latest) {
      if (status.names.includes(name)) continue;
      expect(device.reported).not.toContain(`${epoch} ${name}`);
      device.reported.add(`${epoch} ${name}`);
      device.latest.delete(name);
      due.push({ group: `${epoch} ${value}`, aux });
    }
    return status;
  }

  // Calm epochs follow, in which all that is left must go out.
  for (const tick of range((EPOCHS + 5) * TICKS)) {
    if (tick > 0 && tick % TICKS === 0) world.rotate();
    const calm = tick >= EPOCHS * TICKS;
    for (const device of devices) {
      if (!calm && chance(0.03)) {
        device.skew = (below(2001) - 1000) * [60_000, HOUR, 100 * HOUR][below(3)];
        troubles.clockJumps++;
      }
      if (!calm && tick > device.onlineAt + 2 * TICKS && chance(0.03))
        device.onlineAt = tick + below(3 * TICKS);
      vi.setSystemTime(START + tick * TICK_MS + device.skew);
      // Those who have just recorded are likely to do so again, which tries the rules for one name.
      if (!calm && chance(device.latest.size > 0 ? 0.3 : 0.04)) await record(device);
      if (calm || chance(0.7)) await flush(device, tick, calm);
      if (device.latest.size > 0) await observe(device);
    }
    world.asked();
  }

  let late = 0;
  for (const device of devices) {
    const { names, reports, sent, dropped } = await observe(device);
    late += dropped["too-late"] ?? 0;
    expect([names, reports, sent + (dropped["too-late"] ?? 0)]).toEqual([[], [], device.reported.size]);
  }
  const taken = new Set(world.received).size;
  expect(taken).toBeLessThanOrEqual(due.length);
  expect(taken).toBeGreaterThanOrEqual(due.length - late);
  const opened = await world.counted();
  expect(new Set(opened).size).toBe(opened.length);
  expect(due.map(({ group, aux }) => `${group} ${aux}`)).toEqual(expect.arrayContaining(opened));

  // A run without these would show little.
  expect(opened.length).toBeGreaterThan(2 * CLIENTS);
  expect(world.received.length - taken).toBeGreaterThan(20);
  expect(Math.min(...Object.values(troubles))).toBeGreaterThan(100);
});
