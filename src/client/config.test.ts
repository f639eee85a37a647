import { expect, test } from "vitest";
import { HOUR, offline, pass, World } from "../testing/world.js";
import { formatConfig, parseConfig } from "./config.js";

const SHIPPED = { threshold: 2, field: "f255", harden: "pbkdf2:2" };

test.each([
  { threshold: 1 },
  { padBytes: 63 },
  { auxBytes: 65 },
  { harden: "none" },
  { harden: "pbkdf2:1" },
  { harden: "scrypt:3" },
  { field: "f129" },
  { layers: 2 },
  { collection: "other" },
  { testSeed: "known" },
])("a star.json with %j is refused, while closed reports still leave", async (changes) => {
  const world = new World(SHIPPED);
  const client = world.client();
  await client.record("a", "first");
  await client.flush();
  world.rotate();
  world.hooks.relay = offline;
  await client.flush();
  world.hooks = {};
  world.rotate(changes);
  world.asked();
  pass(HOUR);
  await client.record("a", "second");
  await expect(client.flush()).rejects.toMatchObject({ code: "POLICY" });
  expect(world.asked()).toEqual(["parameters", "relay"]);
  expect(await client.status()).toEqual({ names: ["a"], reports: [], sent: 1, dropped: {} });
});

test.each([
  [{ threshold: 1 }, 1],
  [{ collection: "other" }, 0],
  [{ testSeed: "known" }, 0],
])("a star.json with %j closes the epoch of %i reports", async (changes, sent) => {
  const world = new World(SHIPPED);
  const client = world.client();
  await client.record("a", 1);
  await client.flush();
  world.rotate(changes);
  await expect(client.flush()).rejects.toMatchObject({ code: "POLICY" });
  expect(world.received).toHaveLength(sent);
});

test("stronger parameters are followed, and what they have no room for is dropped and counted", async () => {
  const world = new World();
  const client = world.client();
  await client.record("a", "x");
  await client.record("b", "x");
  await client.record("c", "x", "some aux");
  world.rotate({ threshold: 2, padBytes: 128, auxBytes: 0, field: "f255", harden: "scrypt:2" });
  expect(await client.flush()).toMatchObject({ encoded: 2, dropped: { "does-not-fit": 1 } });
  world.rotate();
  await client.flush();
  expect(JSON.parse(world.received[0].text).round).toBe("1.star.f255.2.scrypt:2.1.app");
  expect(await world.counted()).toEqual(["1 x", "1 x"]);
});

// Applications ship this, so every later release must read it.
const VERSION_1 =
  '{"version":1,"server":"https://server.invalid/","relay":"https://relay.invalid/","files":"https://files.invalid/star/","spread":3600,"parameters":{"version":1,"collection":"app","threshold":50,"field":"f129","padBytes":64,"auxBytes":64,"harden":"none","epoch":0,"publicKeys":{"0":"4vKuCmq8TnGohKlhxQBRX1jjC2qlgt2NtqZZReCNLXY"}},"gateway":"ACkBACAJAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAEAAQ"}';

test("reads and writes a config of version 1", () => {
  expect(parseConfig(VERSION_1)).toMatchObject({ spread: 3600, parameters: { threshold: 50 } });
  expect(formatConfig(parseConfig(VERSION_1))).toBe(VERSION_1);
});

test.each([
  [{ version: 3 }, "UNKNOWN_VERSION"],
  [{ server: "ftp://server.invalid" }, "BAD_FILE"],
  [{ relay: "https://me:secret@relay.invalid" }, "BAD_FILE"],
  [{ spread: -1 }, "BAD_FILE"],
  [{ parameters: undefined }, "BAD_FILE"],
  [{ gateway: "AAAA" }, "BAD_FILE"],
])("a config with %j is refused at once", (changes, code) => {
  const config = { ...JSON.parse(VERSION_1), ...changes };
  expect(() => new World().client({ config })).toThrow(expect.objectContaining({ code }));
});
