import { readFileSync, renameSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { succeeds, until } from "../testing/faults.js";
import { innerStatus, mock, serve, withReports } from "../testing/loopback.js";
import { bytesOf, postSealed } from "../testing/servers.js";
import { QuickWorkspace } from "../testing/workspace.js";

const NOISE = new Uint8Array(100).fill(7);

test("a full round over HTTP, each party in a folder of its own, equals tally", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen --dir keys --threshold 10; star ohttp keygen --dir gateway");
  const [randomness, gateway] = await Promise.all([
    serve(space, "randomness --dir keys --quota 40"),
    serve(space, "gateway --dir gateway -o stored.ndjson"),
  ]);
  const relay = await serve(space, `relay --to ${gateway.url}`);
  const refresh = async (): Promise<void> =>
    space.write("star.json", await (await fetch(`${randomness.url}/star.json`)).text());
  await refresh();
  await space.ok(`cp gateway/gateway.pub .
    star sample --count 300 --support 40 --aux-bytes 8 --seed s | tee m.ndjson | star encode --server ${randomness.url} > reports.ndjson`);
  const submit = `star submit --relay ${relay.url} reports.ndjson`;
  expect(await space.fails(submit)).toContain("epoch 0 as still open (reports.ndjson line 1)");
  expect(space.read("stored.ndjson")).toBe("");
  await space.ok("star rotate --dir keys");
  await refresh();
  await space.ok(submit);

  for (const server of [randomness, relay, gateway]) expect(await server.stop()).toBe(0);
  const results = await space.ok("star aggregate --strict --no-round stored.ndjson");
  expect(results).not.toBe("");
  expect(results).toBe(await space.ok("star tally m.ndjson"));
});

test("the gateway sees no client header, and the client no cookie or redirect", async () => {
  const seen: object[] = [];
  const gateway = await mock((body, response, { url, headers }) => {
    const status = [429, 307][seen.push({ url, headers, body: new Uint8Array(body) }) - 1];
    if (status === undefined) response.destroy();
    else
      response.writeHead(status, { "retry-after": "3", "set-cookie": "id=1", location: "/elsewhere" }).end();
  });
  const relay = await serve(new QuickWorkspace(), `relay --to ${gateway}/in`);
  const names = ["user-agent", "cookie", "authorization", "forwarded", "x-forwarded-for", "via", "x-other"];
  const marks = {
    ...Object.fromEntries(names.map((name) => [name, "alice"])),
    "content-type": "message/ohttp-req; a=alice",
  };

  const limited = await postSealed(`${relay.url}/?alice`, NOISE, marks);
  expect([limited.status, ...["retry-after", "set-cookie"].map((name) => limited.headers.get(name))]).toEqual(
    [429, "3", null],
  );
  const headers = {
    "content-type": "message/ohttp-req",
    "content-length": "100",
    host: new URL(gateway).host,
    connection: "keep-alive",
  };
  expect(seen).toEqual([{ url: "/in", headers, body: NOISE }]);

  expect((await postSealed(relay.url, NOISE)).status).toBe(502);
  expect((await postSealed(relay.url, NOISE)).status).toBe(502);
  expect((await postSealed(relay.url, new Uint8Array())).status).toBe(400);
  expect(seen).toHaveLength(3);
});

test("the gateway stores only valid reports, and reopens its file and keys on SIGHUP", async () => {
  const { space, reports } = await withReports(2);
  const gateway = await serve(space, "gateway -o stored");
  const { url } = gateway;
  const statuses = [];
  for (const content of [reports[0], reports.join("\n"), '{"measurement":"private"}']) {
    statuses.push(await innerStatus(space, url, content));
  }
  expect(statuses).toEqual([200, 400, 400]);
  const unopened = await postSealed(url, NOISE);
  expect([unopened.status, (await unopened.json()).type]).toEqual([
    400,
    expect.stringMatching(/#ohttp-key$/),
  ]);
  expect(await space.fails("star serve gateway --listen :0 -o stored")).toContain("another gateway");
  expect(await space.fails(`star serve gateway --listen ${new URL(url).host} -o other`)).toContain("in use");
  expect(await space.fails("star serve gateway --listen :0 -o gateway.key", 2)).toContain("a key file");

  renameSync(space.path("stored"), space.path("stored.1"));
  await space.ok("star ohttp keygen --rotate");
  await gateway.signal("SIGHUP", "reloaded");
  const keys = await fetch(`${url}/.well-known/ohttp-gateway`);
  expect(keys.headers.get("content-type")).toBe("application/ohttp-keys");
  expect(Buffer.from(await bytesOf(keys))).toEqual(readFileSync(space.path("gateway.pub")));
  expect(await innerStatus(space, url, reports[1])).toBe(200);
  expect([space.read("stored.1"), space.read("stored")]).toEqual(reports.map((report) => `${report}\n`));
  expect(gateway.printed()).toBe(`{"listening":"${url}"}\nstar: reloaded\n`);
});

test.runIf(succeeds("unshare -u hostname elsewhere"))(
  "a gateway keeps its file from one in another container, even while it is stopped",
  async () => {
    const { space, reports } = await withReports(1);
    const gateway = await serve(space, "gateway -o stored");
    const rival = "unshare -u sh -c 'hostname elsewhere; exec star serve gateway --listen :0 -o stored'";
    const lock = space.path(space.list().find((name) => name.startsWith(".stored.lock-")));
    const { mtimeMs } = statSync(lock);
    await until(() => statSync(lock).mtimeMs !== mtimeMs);
    gateway.child.kill("SIGSTOP");
    expect(await space.fails(`exec ${rival}`)).toContain("another gateway");
    gateway.child.kill("SIGCONT");
    expect(await innerStatus(space, gateway.url, reports[0])).toBe(200);
    expect(await gateway.stop()).toBe(0);
    expect(space.list().filter((name) => name.startsWith("."))).toEqual([]);
  },
);
