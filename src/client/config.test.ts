import { expect, test } from "vitest";
import { World } from "../testing/world.js";
import { parseConfig } from "./config.js";

const SHIPPED = { threshold: 2, field: "f255", harden: "pbkdf2:2" };

test.each([
  { threshold: 1 },
  { padBytes: 63 },
  { padBytes: 65 },
  { auxBytes: 65 },
  { auxBytes: 0 },
  { harden: "none" },
  { harden: "pbkdf2:1" },
  { harden: "scrypt:3" },
  { field: "f129" },
  { layers: 2 },
  { collection: "other" },
  { testSeed: "known" },
])("a star.json with %j is refused, and the value stays", async (changes) => {
  const world = new World(SHIPPED);
  const client = world.client();
  world.rotate(changes);
  world.asked();
  await client.record("a", "second");
  await expect(client.flush()).rejects.toMatchObject({ code: "POLICY" });
  expect(world.asked()).toEqual(["parameters"]);
  expect(await client.status()).toMatchObject({ names: ["a"], reports: [], sent: 0, dropped: {} });
});

test.each([
  [undefined, {}, "1.star.f255.2.scrypt:2.1.app"],
  [{ q: { about: "Q" } }, { padBytes: 2, auxBytes: 900 }, "4.star.f255.2.scrypt:2.1.app."],
])(
  "stronger parameters are followed, and with questions any lengths (%#)",
  async (questions, lengths, label) => {
    const world = new World({ questions });
    world.rotate({ threshold: 2, field: "f255", harden: "scrypt:2", ...lengths });
    for (const client of [world.client(), world.client()]) await client.record("q", "x").then(client.flush);
    expect(JSON.parse(world.received[0]).round).toContain(label);
    expect(await world.counted()).toEqual(Array(2).fill(questions ? "1 q x" : "1 x"));
  },
);

// Applications ship this, so every later release must read it.
const VERSION_2 =
  '{"version":2,"server":"https://server.invalid/","mailbox":true,"parameters":{"version":1,"collection":"app","threshold":50,"field":"f129","padBytes":64,"auxBytes":64,"harden":"none","epoch":0,"publicKeys":{"0":"4vKuCmq8TnGohKlhxQBRX1jjC2qlgt2NtqZZReCNLXY"}},"gateway":"ACkBACAJAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAEAAEAAQ"}';

test("reads a config of version 2", () => {
  expect(parseConfig(VERSION_2)).toMatchObject({ parameters: { threshold: 50 } });
});

test.each([1, 2])("a relay's config of version %i is refused with the upgrade step", (version) => {
  const config = {
    ...JSON.parse(VERSION_2),
    version,
    mailbox: undefined,
    relay: "https://relay.invalid/",
    spread: 0,
  };
  expect(() => new World().client({ config })).toThrow(
    expect.objectContaining({ hint: expect.stringContaining("star client config") }),
  );
});

test.each([
  [{ version: 9 }, "UNKNOWN_VERSION"],
  [{ server: "ftp://server.invalid" }, "BAD_FILE"],
  [{ server: "https://me:secret@server.invalid" }, "BAD_FILE"],
  [{ server: "http://server.invalid" }, "BAD_FILE"],
  [{ parameters: undefined }, "BAD_FILE"],
  [{ gateway: "AAAA" }, "BAD_FILE"],
])("a config with %j is refused at once", (changes, code) => {
  const config = { ...JSON.parse(VERSION_2), ...changes };
  expect(() => new World().client({ config })).toThrow(expect.objectContaining({ code }));
});
