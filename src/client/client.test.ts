import { expect, test } from "vitest";
import { HOUR, pass, World } from "../testing/world.js";

test("the latest value wins until it is encoded, and a later one waits for the next epoch", async () => {
  const world = new World();
  const client = world.client();
  await client.record("a", "first");
  await client.record("a", "second", "aux");
  expect(world.asked()).toEqual([]);
  expect(await client.flush()).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  await client.record("a", "third");
  expect(await client.flush()).toMatchObject({ encoded: 0, sent: 0, waiting: 1 });
  expect(await client.status()).toMatchObject({ names: ["a"], reports: [], sent: 1, dropped: {} });
  world.rotate();
  expect(await client.flush()).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  world.rotate();
  await client.flush();
  expect(await world.counted()).toEqual(["0 second aux", "1 third"]);
  world.asked();
  await client.flush();
  expect(world.asked()).toEqual([]);
});

test("what does not fit is refused, and what just fits looks like any other report", async () => {
  const world = new World({ padBytes: 8, auxBytes: 4 });
  const client = world.client();
  await client.record("a", "12345", "12");
  const other = world.client();
  await other.record("b", 1).then(other.flush);
  for (const [value, aux] of [["123456"], ["ééé"], [1, "123"], [null]])
    await expect(client.record("a", value, aux)).rejects.toMatchObject({ code: "BAD_INPUT" });
  for (const name of ["", "n".repeat(129), 1])
    await expect(client.record(name, 1)).rejects.toMatchObject({ code: "USAGE" });
  await client.flush();
  world.rotate();
  await client.flush();
  expect(await world.counted()).toEqual(["0 1", "0 12345 12"]);
  expect(world.received[0].length).toBe(world.received[1].length);
});

test.each([
  [{ layers: 2 }, ["x", "y"], "0 x y"],
  [{ layers: 3, field: "f255", harden: "pbkdf2:3" }, ["x", "y", "z"], "0 x y z"],
  [{ harden: "scrypt:2" }, "x", "0 x"],
])("two clients open a value under %j", async (parameters, value, line) => {
  const world = new World({ threshold: 2, ...parameters });
  const clients = [world.client(), world.client()];
  for (const client of clients) await client.record("a", value).then(client.flush);
  world.rotate();
  for (const client of clients) await client.flush();
  expect(await world.counted()).toEqual([line, line]);
});

test("no request holds a name, a value, a cookie or a referrer, and star.json is fetched without the token", async () => {
  const world = new World();
  const client = world.client({ token: "t0ken" });
  await client.record("secret-name", "secret-value");
  await client.flush();
  world.rotate();
  await client.flush();
  expect(world.requests.map(({ route, init }) => [route, init.headers])).toEqual([
    ["parameters", {}],
    ["eval", { "content-type": "application/json", authorization: "Bearer t0ken" }],
    [
      "mail",
      {
        "content-type": "application/x-ndjson",
        "star-gateway-key": expect.any(String),
        authorization: "Bearer t0ken",
      },
    ],
  ]);
  for (const { init } of world.requests) {
    expect(init).toMatchObject({
      credentials: "omit",
      referrerPolicy: "no-referrer",
      cache: "no-store",
      redirect: "manual",
    });
    expect(Buffer.from(init.body ?? "").toString()).not.toMatch(/secret-|t0ken/);
  }
  expect(await world.counted()).toEqual(["0 secret-value"]);
  expect(world.received[0]).not.toMatch(/secret-|t0ken/);
});

test.each([{ token: null }, { token: "a b" }, { store: undefined }])("refuses the option %o", (options) => {
  expect(() => new World().client(options)).toThrow(expect.objectContaining({ code: "USAGE" }));
});

test("a second name is refused, with the way out, until the first has long been out of use", async () => {
  const client = new World().client();
  await client.record("a", 1).then(client.flush);
  await expect(client.record("b", 1)).rejects.toMatchObject({
    code: "USAGE",
    hint: expect.stringContaining("--questions"),
  });
  pass(29 * 24 * HOUR);
  await client.record("b", 1);
  expect((await client.status()).names).toEqual(["b"]);
});

test("a config may come as bytes", async () => {
  const world = new World();
  const bytes = new TextEncoder().encode(`\uFEFF${world.config}`);
  for (const config of [Buffer.from(bytes), bytes, bytes.buffer])
    expect(await world.client({ config }).status()).toMatchObject({ names: [] });
});
