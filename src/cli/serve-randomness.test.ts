import { expect, test } from "vitest";
import { generateKeys } from "../key-holder/key-store.js";
import { hasOpenssl, MAKE_CERTIFICATE, mock, serve } from "../testing/loopback.js";
import { linesIn, samplesIn, scrape } from "../testing/servers.js";
import { QuickWorkspace } from "../testing/workspace.js";

async function withRequest(): Promise<{ space: QuickWorkspace; request: string }> {
  const space = new QuickWorkspace();
  return {
    space,
    request: await space.ok("star keygen --collection web; echo 1 | star blind --state state"),
  };
}

async function statusOf(url: string, body: string, headers: Record<string, string> = {}): Promise<number> {
  const response = await fetch(`${url}/eval`, { method: "POST", body, headers });
  await response.text();
  return response.status;
}

test("counts by address, follows a rotation, and logs nothing of its clients", async () => {
  const { space, request } = await withRequest();
  const server = await serve(space, "randomness --quota 2 -q");
  const { url } = server;
  expect(await statusOf(url, "{")).toBe(400);
  expect(await statusOf(url, request.replace(".web", ".app"))).toBe(409);
  const racing = [1, 2, 3, 4].map((each) => statusOf(url, request, { "x-forwarded-for": `192.0.2.${each}` }));
  expect((await Promise.all(racing)).sort()).toEqual([200, 200, 429, 429]);
  expect(await space.fails(`echo 1 | star encode --server ${url}`)).toContain("rate-limited");
  expect(await space.ok("cat star.quota/0/*")).not.toContain("127.0.0.1");

  await space.ok("cp star.json old.json; star rotate");
  expect(await statusOf(url, request)).toBe(410);
  expect(await (await fetch(`${url}/star.json`)).text()).toBe(space.read("star.json"));
  expect(await space.ok(`echo 1 | star encode --server ${url}/`)).toContain(".1.web");
  expect((await fetch(`${url}/health`)).status).toBe(200);
  space.write("star.json", space.read("old.json"));
  for (const path of ["health", "star.json"]) expect((await fetch(`${url}/${path}`)).status).toBe(503);

  expect(await server.stop()).toBe(0);
  expect(server.printed()).toBe(`{"listening":"${url}"}\n`);
});

test("counts by token, reads the tokens again on SIGHUP, and never shows one", async () => {
  const { space, request } = await withRequest();
  space.write("tokens", "# staff\nSECRET-a\r\nSECRET-b\n");
  space.write("token", "SECRET-a\n");
  const server = await serve(space, "randomness --quota 1 --tokens tokens");
  const encode = `echo 1 | star encode --server ${server.url}`;
  const as = (token: string): Promise<number> =>
    statusOf(server.url, request, { authorization: `Bearer ${token}` });
  expect(linesIn(await space.ok(`${encode} --token-file token`))).toHaveLength(1);
  expect([await as("SECRET-a"), await as("SECRET-b"), await as("SECRET-c")]).toEqual([429, 200, 401]);
  expect(await space.fails(encode)).toContain("wants a token");

  space.write("tokens", "SECRET-c\n");
  await server.signal("SIGHUP", "reloaded");
  space.write("tokens", "SECRET d\n");
  await server.signal("SIGHUP", "tokens line 1 is not a bearer token");
  expect(await as("SECRET-c")).toBe(200);
  const revoked = await space.fails(`${encode} --token-file token`);
  expect(revoked).toContain("does not accept the token");
  const inUrl = await space.fails(`star encode --server ${server.url.replace("//", "//a:SECRET@")}`, 2);
  expect(revoked + inUrl + server.printed() + (await space.ok("cat star.quota/0/*"))).not.toContain("SECRET");
});

test("encode trusts only its own star.json, retries what passes, and follows no redirect", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --collection web & star keygen --collection web --dir other; wait $!");
  const { url } = await serve(space, "randomness --dir other");
  expect(await space.fails(`echo 1 | star encode --server ${url}`)).toContain("proof");

  const paths: (string | undefined)[] = [];
  const moved = await mock((_body, response, request) =>
    response.writeHead(paths.push(request.url) === 1 ? 503 : 307, { location: `${url}/eval` }).end(),
  );
  expect(await space.fails(`echo 1 | star encode --dir other --server ${moved}/base`)).toContain(
    "status 307",
  );
  expect(paths).toEqual(["/base/eval", "/base/eval"]);
});

test.skipIf(!hasOpenssl())("serves TLS, and the client checks it", async () => {
  const space = new QuickWorkspace();
  await space.ok(`star keygen; ${MAKE_CERTIFICATE}`);
  const server = await serve(space, "randomness --tls-cert tls.crt --tls-key tls.key");
  const encode = `star encode --server ${server.url} <<< 1`;
  expect(server.url).toMatch(/^https:/);
  expect(await space.fails(encode)).toContain("TLS failed");
  await server.signal("SIGHUP", "reloaded");
  expect(linesIn(await space.ok(`NODE_EXTRA_CA_CERTS=tls.crt ${encode}`))).toHaveLength(1);
  const swapped = "star serve randomness --listen :0 --tls-cert tls.key --tls-key tls.crt";
  expect(await space.fails(swapped)).toContain("cannot be used for TLS");
});

test("serves several collections, each with its quota, and opens their epochs", async () => {
  const space = new QuickWorkspace();
  const period = 52 * 604_800;
  const epoch = Math.floor(Date.now() / 1000 / period);
  for (const collection of ["web", "app"])
    await generateKeys(space.path(collection), { collection, period, epoch: epoch - 1 }, false);
  const queued = await space.ok("star rotate --dir web --queue --threshold 7; star status --dir web");
  expect(linesIn(queued).map((line) => JSON.parse(line))).toMatchObject([
    { epoch: epoch - 1 },
    { threshold: 1000, queued: { threshold: 7 } },
  ]);
  const server = await serve(space, "randomness --dir web --dir app --rotate --quota 1 -j 1");
  const { url } = server;
  const get = async (path) => (await fetch(`${url}/${path}`)).text();
  expect(await get("star.json")).toBe(space.read("app/star.json"));
  expect(JSON.parse(await get("web/star.json"))).toMatchObject({ collection: "web", epoch, threshold: 7 });

  const report = await space.ok(`echo 1 | star encode --dir web --server ${url}/web --epoch now`);
  expect(report).toContain(`.7.none.${epoch}.web`);
  const [element] = Object.values(JSON.parse(space.read("web/star.json")).publicKeys);
  const [web, app, other] = [`7.none.${epoch}.web`, `1000.none.${epoch}.app`, "7.none.0.other"].map((round) =>
    JSON.stringify({ round: `1.star.f129.${round}`, blinded: [element] }),
  );
  expect([await statusOf(url, web), await statusOf(url, other)]).toEqual([429, 409]);
  expect(await statusOf(`${url}/web`, app)).toBe(409);

  space.write("web/star.key", "{");
  expect([await statusOf(url, web), await statusOf(url, app)]).toEqual([503, 200]);
  for (const [path, status] of Object.entries({ health: 503, "web/health": 503, "app/health": 200 }))
    expect((await fetch(`${url}/${path}`)).status).toBe(status);
  expect(await server.stop()).toBe(0);
});

test("believes X-Forwarded-For from the trusted proxies alone", async () => {
  const { space, request } = await withRequest();
  const from = (server, forwarded) => statusOf(server.url, request, { "x-forwarded-for": forwarded });
  const trusting = await serve(space, "randomness --quota 1 --trust-proxy 127.0.0.1,192.0.2.0/28 -q");
  const statuses = [];
  // A client writes what stands first, and each proxy adds its peer.
  for (const chain of [
    "198.51.100.1",
    "203.0.113.9, 198.51.100.1",
    "198.51.100.1, 192.0.2.7",
    "198.51.100.2",
  ])
    statuses.push(await from(trusting, chain));
  expect(statuses).toEqual([200, 429, 429, 200]);
  expect([await from(trusting, "2001:db8::1"), await from(trusting, "2001:0DB8::2")]).toEqual([200, 429]);
  expect([await from(trusting, "SECRET"), await from(trusting, "SECRET:80")]).toEqual([200, 429]);
  await trusting.stop();
  expect(trusting.printed()).toMatch(/warning: a proxy .* no address/);
  expect(trusting.printed()).not.toContain("SECRET");

  const other = await serve(space, "randomness --quota 1 --trust-proxy 127.0.0.2");
  expect(await from(other, "198.51.100.4")).toBe(429);
  expect(await space.fails("star serve randomness --trust-proxy proxy.example", 2)).toContain(
    "not a list of",
  );
});

test("batches whose client has hung up are not evaluated, and hold up no small request", async () => {
  const { space, request } = await withRequest();
  const server = await serve(
    space,
    "randomness -j 1 --quota none --trust-proxy 127.0.0.1 --metrics-listen 127.0.0.1:0",
  );
  const { round, blinded } = JSON.parse(request);
  const body = JSON.stringify({ round, blinded: Array(1024).fill(blinded[0]) });
  const hangUp = new AbortController();
  const post = () => fetch(`${server.url}/eval`, { method: "POST", body, signal: hangUp.signal });
  const batches = Array.from({ length: 40 }, post);
  // One is refused once the queue is full.
  await Promise.any(batches.map(async (batch) => expect((await batch).status).toBe(503)));
  expect(await statusOf(server.url, request, { "x-forwarded-for": "192.0.2.1" })).toBe(200);
  hangUp.abort();
  expect(await statusOf(server.url, request)).toBe(200);
  const [[, evaluated]] = Object.entries(samplesIn(await scrape(server))).filter(([name]) =>
    name.includes("evaluated"),
  );
  expect(evaluated).toBeLessThan(16 * 1024);
});
