// Each party, as if it wanted to learn more than it may.

import { expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { HOUR, pass, World } from "../testing/world.js";

const DAY = 24 * HOUR;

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
      pass(HOUR);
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
