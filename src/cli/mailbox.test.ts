import { createHash } from "node:crypto";
import { rmSync } from "node:fs";
import { brotliCompressSync, gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { createClient, memoryStore } from "../library/client.js";
import { mock } from "../testing/loopback.js";
import { COLLECTOR, PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { samplesIn, scrape } from "../testing/servers.js";

const from = (address) => ({ "x-forwarded-for": address });
const bytesOf = (line) => Buffer.from(JSON.parse(line).sealed, "base64url");
const lineOf = (bytes) => JSON.stringify({ sealed: bytes.toString("base64url") });

test("one run of a client delivers, and one cron line collects", async () => {
  const office = await PostOffice.withKeys("--threshold 2 --period 1w");
  const { space } = office;
  const { url } = await office.serve();
  const { epoch } = JSON.parse(space.read("star.json"));
  const made = await space.run(`mkdir app; cp gateway.pub app; cd app
    star client config -q --server ${url} --opt-out -o c.json`);
  expect(made.stderr).toContain(JSON.parse(await space.ok("star status")).fingerprint);
  expect(JSON.parse(space.read("app/c.json"))).toMatchObject({ version: 3, optOut: true });
  for (const [store, value] of Object.entries({ a: "firefox", b: "firefox", c: "lynx" })) {
    const at = `--config app/c.json --store ${store}`;
    const flushed = await space.ok(
      `echo '"${value}"' | star client record browser ${at}; star client flush ${at}`,
    );
    expect(JSON.parse(flushed)).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  }
  await space.ok(office.collect(url));
  expect([space.list("results/web"), await office.batch(url, epoch)]).toEqual([[], 404]);

  await office.rotate();
  const piped = await space.ok(
    "star ohttp open | star aggregate",
    `${(await office.batch(url, epoch)).join("\n")}\n`,
  );
  await space.ok(office.collect(url));
  expect([office.counts(epoch), space.read(`results/web/${epoch}.ndjson`)]).toEqual([["firefox 2"], piped]);
  expect(office.summary(epoch)).toMatchObject({
    final: true,
    hidden: 1,
    rounds: [{ start: expect.any(String) }],
  });
  expect((await space.run(office.collect(`${url}/web`, "--quiet"))).stderr).toBe("");
  expect(await space.ok("star trend results --format ndjson")).toContain("firefox");

  await office.rotate();
  await space.ok(office.collect(url, "--purge"));
  expect(office.summary(epoch + 1)).toMatchObject({ final: true, lines: 0 });
  expect([await office.list(url), await office.batch(url, epoch)]).toEqual([[], 410]);
  expect(space.list(`mail/web/${epoch}`)).toEqual([
    "deleted",
    "fetched",
    "final",
    "pin.json",
    "published",
    "purged",
    "released.json",
  ]);
});

test("a post is taken whole or refused with its cause, and is spelled anew", async () => {
  const office = await PostOffice.withKeys();
  const server = await office.serve(
    "--quota 300 --mailbox mail --metrics-listen 127.0.0.1:0 --allow-origin *",
  );
  const { url } = server;
  const [good, other, long] = await office.sealed(["a", "a", "a".repeat(300)], "--no-strict");
  const changed = (at) => lineOf(bytesOf(other).map((byte, index) => (index === at ? byte ^ 1 : byte)));
  for (const [lines, status, error, headers] of [
    [[], 400, "bad-request"],
    [Array(257).fill(good), 400, "bad-request"],
    [[good, "SECRET"], 400, "bad-request"],
    [[good, long], 422, "other-parameters"],
    [[good, "[".repeat(100_000)], 422, "other-parameters"],
    ...range(7).map((at) => [[good, changed(at)], 422, "other-gateway-key"]),
    [[good], 422, "other-gateway-key", { "star-gateway-key": "0".repeat(64) }],
  ]) {
    const answer = await office.post(url, 0, lines, headers);
    expect([answer.status, answer.error, JSON.stringify(answer).includes("SECRET")]).toEqual([
      status,
      error,
      false,
    ]);
  }
  expect(await office.post(url, 1, [good])).toMatchObject({ status: 409, error: "epoch-not-open" });
  expect((await office.post(url, 0, [good], { "content-type": "text/plain" })).status).toBe(415);
  expect((await office.post(url, 0, [`{ "from": "me", ${other.slice(1)}\r`])).status).toBe(202);
  const preflight = { method: "OPTIONS", headers: { "access-control-request-method": "POST" } };
  expect((await fetch(`${url}/web/mail/0`, preflight)).headers.get("access-control-allow-headers")).toContain(
    "star-gateway-key",
  );

  // A new gateway.pub waits for the next epoch.
  const oldKey = {
    "star-gateway-key": createHash("sha256")
      .update(await office.space.ok("base64 gateway.pub"), "base64")
      .digest("hex"),
  };
  await office.space.ok("star ohttp keygen --rotate");
  const [fresh] = await office.sealed(["a"]);
  expect((await office.post(url, 0, [fresh])).error).toBe("other-gateway-key");
  expect([(await office.post(url, 0, [other], oldKey)).status, await office.list(url)]).toEqual([202, []]);

  await office.rotate();
  expect(await office.post(url, 0, [good], oldKey)).toMatchObject({ status: 410, error: "epoch-closed" });
  await office.list(url);
  const waiting = 'star_batch_unfetched_seconds{collection="web"}';
  expect(samplesIn(await scrape(server))[waiting]).toBeGreaterThan(0);
  expect(await office.batch(url, 0)).toEqual([other]);
  await expect.poll(async () => samplesIn(await scrape(server))[waiting], { timeout: 60_000 }).toBe(0);
  expect(samplesIn(await scrape(server))).toMatchObject({
    'star_mail_refused_total{cause="other-parameters"}': 2,
    'star_http_requests_total{route="/web/mail/N",outcome="ok"}': 3,
  });
  expect((await office.post(url, 1, [fresh])).status).toBe(202);
});

test("a client that stuffs a count adds no more than its quota, at two replicas together", async () => {
  const office = await PostOffice.withKeys("--threshold 2 --layers 2");
  const urls = [
    (await office.serve("--quota 11 --mailbox mail")).url,
    (await office.serve("--quota 11 --mailbox mail")).url,
  ];
  const lines = await office.sealed(Array(40).fill(["x", "y"]));
  expect(await office.post(urls[0], 0, lines.slice(0, 6))).toMatchObject({
    status: 429,
    error: "rate-limited",
  });
  const answers = await Promise.all(lines.map((line, index) => office.post(urls[index % 2], 0, [line])));
  const taken = lines.filter((_, index) => answers[index].status === 202);
  expect(taken).toHaveLength(5);

  // A line that is held costs neither quota nor disk, from any address, and elements are counted apart.
  const size = () => office.space.ok("cat mail/web/0/*.ndjson | wc -l");
  for (const headers of [{}, from("192.0.2.1")])
    expect((await office.post(urls[1], 0, taken, headers)).status).toBe(202);
  expect(await size()).toBe("5\n");
  await office.space.ok(`echo '["x","y"]' | star encode --server ${urls[0]}`);
  await office.rotate();
  await office.space.ok(office.collect(urls[1]));
  expect([office.counts(0), office.space.list("star.quota")]).toEqual([["x 5", "x,y 5"], []]);
});

test("mail that races a rotation at two replicas is in the batch if it got a 202, and two collectors write one result", async () => {
  const office = await PostOffice.withKeys();
  const urls = [
    (await office.serve("--quota 999 --mailbox mail")).url,
    (await office.serve("--quota 999 --mailbox mail")).url,
  ];
  const waiting = await office.sealed(Array(400).fill("a"));
  const acknowledged = [];
  async function postAll(url) {
    for (let line = waiting.pop(); line; line = waiting.pop()) {
      const { status } = await office.post(url, 0, [line]);
      if (status !== 202) return expect(status).toBe(410);
      if (acknowledged.push(line) === 50) void office.rotate().then(() => Promise.all(urls.map(office.list)));
    }
  }
  await Promise.all([...urls, ...urls, ...urls].map(postAll));
  const [first, second] = await Promise.all(urls.map((url) => office.batch(url, 0)));
  expect(second).toEqual(first);
  expect(first).toEqual([...new Set(first)].sort());
  expect(first).toEqual(expect.arrayContaining(acknowledged));

  const runs = await Promise.all(
    urls.map((url) => office.space.run(`exec ${office.collect(url, "--purge")}`)),
  );
  expect(runs.map(({ status }) => status)).toEqual([0, 0]);
  expect(
    runs
      .map(({ stderr }) => stderr)
      .join("")
      .match(/revealed/g),
  ).toHaveLength(1);
  expect(office.counts(0)).toEqual([`a ${first.length}`]);
});

test("only a collection's own token lists, fetches or deletes its batches", async () => {
  const office = await PostOffice.withKeys();
  const { space } = office;
  await space.ok(`star keygen --dir app --collection app; star keygen --dir relayed --collection relayed
    cp gateway.pub app; echo app-secret | tee app/collector.token > tokens`);
  const server = await office.serve("--mailbox mail --tokens tokens --dir . --dir app --dir relayed");
  const { url } = server;
  const [line] = await office.sealed(["a"]);
  expect((await office.post(url, 0, [line], COLLECTOR)).status).toBe(401);
  expect((await office.post(url, 0, [line], { authorization: "Bearer app-secret" })).status).toBe(202);
  await space.ok("star rotate; star rotate --dir app");
  for (const [method, path] of [
    ["GET", "web/mail"],
    ["GET", "web/mail/0"],
    ["DELETE", "web/mail/0"],
  ]) {
    for (const headers of [{}, { authorization: "Bearer app-secret" }])
      expect((await fetch(`${url}/${path}`, { method, headers })).status).toBe(401);
  }
  await space.ok(`rm app/collector.token; ${office.collect(url)}`);
  expect(space.list("results")).toEqual(["web"]);
  expect(await space.fails(`echo wrong > t; ${office.collect(url, "--token-file t")}`)).toContain(
    "does not accept the token",
  );
  await server.stop();
  expect(server.printed()).toMatch(/relayed has no mailbox/);
  expect(await space.fails("rm collector.token; star serve randomness --mailbox mail")).toContain(
    "collector.token does not",
  );
});

test("collect counts only what fits the epoch, and purges nothing that it could not verify or open", async () => {
  const office = await PostOffice.withKeys();
  const { space } = office;
  const { url } = await office.serve();
  const good = await office.sealed(["a", "a"]);
  const forged = await office.sealed(["forged"], "--dir none --lite --threshold 1");
  const junk = lineOf(
    Buffer.concat([bytesOf(good[0]).subarray(0, -1), Buffer.from([~bytesOf(good[0]).at(-1)])]),
  );
  expect((await office.post(url, 0, [...good, ...forged, junk])).status).toBe(202);
  await office.rotate();

  const [listing, batch] = [
    await (await fetch(`${url}/mail`, { headers: COLLECTOR })).text(),
    await office.batch(url, 0),
  ];
  const asked = [];
  const tampering = await mock((_, response, request) => {
    asked.push(request.method);
    const whole = { "/mail": listing, "/web/forms": '{"version":1,"forms":[]}' };
    response.end(whole[request.url] ?? `${batch.slice(1).join("\n")}\n`);
  });
  expect(await space.fails(office.collect(tampering, "--purge"))).toContain(
    "not the batch that the mailbox lists",
  );
  expect([asked, space.list("results/web")]).toEqual([["GET", "GET", "GET"], []]);
  const otherKey = `star ohttp keygen --dir other; ${office.collect(url, "--purge --dir other")}`;
  expect(await space.fails(otherKey)).toContain("does not hold the key");

  await space.ok(office.collect(url));
  rmSync(space.path("results/web/0.ndjson"));
  await space.ok(office.collect(url, "--purge"));
  expect(office.counts(0)).toEqual(["a 2"]);
  expect(office.summary(0)).toMatchObject({
    lines: 4,
    rejected: 2,
    reasons: { "other-parameters": 1, unopened: 1 },
  });
});

test.each([
  ["gzip", gzipSync],
  ["br", brotliCompressSync],
])("collect reads a batch that a proxy compresses with %s", async (coding, compress) => {
  const office = await PostOffice.withKeys();
  const { url } = await office.serve();
  await office.post(url, 0, await office.sealed(["a", "a"]));
  await office.rotate();
  const proxy = await mock(async (_, response, request) => {
    const answer = await fetch(url + request.url, { headers: COLLECTOR });
    response.writeHead(200, { "content-encoding": coding }).end(compress(await answer.arrayBuffer()));
  });
  await office.space.ok(office.collect(proxy));
  expect(office.counts(0)).toEqual(["a 2"]);
});

test("a flush takes three requests for a form of 255 places, and waits if the quota is spent", async () => {
  const office = await PostOffice.withKeys("--threshold 1");
  const { space } = office;
  const { url } = await office.serve("--quota 267 --mailbox mail");
  space.write("q.json", JSON.stringify({ version: 1, questions: { tool: { about: "Tools", most: 255 } } }));
  const config = await space.ok(`star client config --server ${url} --questions q.json --opt-out --count-ci`);
  const asked = [];
  async function flushed() {
    const watched = (target, init) => asked.push(new URL(target).pathname) && fetch(target, init);
    const client = createClient({ config, store: memoryStore(), fetch: watched });
    await client.record("tool", "x");
    return client.flush();
  }
  expect(await flushed()).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  expect(asked).toEqual(["/web/star.json", "/eval", "/web/forms/0"]);
  expect(await flushed()).toMatchObject({ encoded: 0, sent: 0, delayed: "rate-limited" });
  await office.rotate();
  await space.ok(office.collect(url));
  expect([office.counts(0).length, office.counts(0).at(-1)]).toEqual([255, "tool,x 1"]);
});

test.each([
  ["client config --server http://keys.invalid", "only on loopback"],
  ["collect --results r --mailbox https://keys.invalid --store s", "cannot be used with"],
  ["serve randomness --mailbox s3://bucket", "is a URL"],
])("star %s is refused", async (command, why) => {
  expect(await new PostOffice().space.fails(`star ${command}`, 2)).toContain(why);
});
