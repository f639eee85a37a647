import { once } from "node:events";
import { createServer, type RequestOptions, request } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { postSealed, samplesIn, scrape, startServer } from "../testing/servers.js";
import { QuickWorkspace } from "../testing/workspace.js";

const MARK = "canary";
const ODD_REQUESTS: RequestOptions[] = [
  ...[`/${MARK}`, `/${MARK}/eval`, `/${MARK}",a="`, "/__proto__", "*", "/metrics"].map((path) => ({ path })),
  { path: `/health?${MARK}` },
  { path: `http://${MARK}.example/health` },
  { path: "/health", method: "PURGE" },
  { path: "/eval", method: "POST", headers: { authorization: `Bearer ${MARK}` } },
  { path: "/", method: "POST", headers: { "content-type": MARK, "user-agent": MARK, origin: MARK } },
];

async function start(work: QuickWorkspace, command: string) {
  const server = await startServer(work.dir, `${command} --metrics-listen 127.0.0.1:0`);
  onTestFinished(async () => void (await server.stop()));
  return server;
}

/** A gateway that answers with each of these statuses in turn. */
async function fakeGateway(statuses: number[] = []) {
  const server = createServer((_, response) => response.writeHead(statuses.shift() ?? 200).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const requestsIn = (scraped: string) =>
  Object.entries(samplesIn(scraped)).filter(([series]) => series.startsWith("star_http_requests_total"));

test.each([
  ["randomness", "star keygen --threshold 2; echo known > tokens", "--tokens tokens --jobs 1"],
  ["gateway", "star ohttp keygen", "-o reports.ndjson"],
  ["relay", "true", "--to http://GATEWAY"],
])("odd requests are counted at the %s server, and leave no trace", async (party, setUp, flags) => {
  const work = new QuickWorkspace();
  await work.ok(setUp);
  const server = await start(work, `${party} ${flags.replace("GATEWAY", await fakeGateway())}`);
  const before = await scrape(server);
  for (const options of ODD_REQUESTS) {
    const [response] = await once(request(server.url, { ...options, agent: false }).end(), "response");
    await once(response.resume(), "end");
  }

  const after = await scrape(server);
  expect(after).not.toMatch(/canary|proto|PURGE|127\.0\.0\.1/);
  expect(requestsIn(after).map(([series]) => series)).toEqual(requestsIn(before).map(([series]) => series));
  expect(requestsIn(after).reduce((sum, [, count]) => sum + count, 0)).toBe(ODD_REQUESTS.length);
  expect(samplesIn(after)).toMatchObject({
    star_healthy: 1,
    'star_http_requests_total{route="other",outcome="refused"}': 7,
    'star_http_requests_total{route="/health",outcome="ok"}': 2,
    'star_http_request_duration_seconds_count{route="/health"}': 3,
  });
  expect(samplesIn(after).process_resident_memory_bytes).toBeGreaterThan(2 ** 20);
  expect(await server.stop()).toBe(0);
});

test("a gateway's statuses fall under the relay's few outcomes", async () => {
  const statuses = [200, 401, 429, 418, 499, 302, 503, 599];
  const relay = await start(new QuickWorkspace(), `relay --to http://${await fakeGateway([...statuses])}`);
  for (const _ of statuses) await postSealed(relay.url, new Uint8Array(100));
  const counts = { ok: 1, unauthorized: 1, "rate-limited": 1, refused: 2, failed: 3 };
  expect(requestsIn(await scrape(relay)).filter(([, count]) => count > 0)).toEqual(
    Object.entries(counts).map(([outcome, n]) => [
      `star_http_requests_total{route="/",outcome="${outcome}"}`,
      n,
    ]),
  );
  expect((await postSealed(`${relay.metrics}/`, new Uint8Array(100))).status).toBe(404);
});

test("without the flag, the ready line has one member", async () => {
  const relay = await startServer(new QuickWorkspace().dir, `relay --to http://${await fakeGateway()}`);
  await relay.stop();
  expect(relay.printed().split("\n")[0]).toBe(`{"listening":"${relay.url}"}`);
});

test.each([
  ["--metrics-listen", "--listen"],
  ["--listen", "--metrics-listen"],
])("a taken port for %s ends the server, and the hint names the flag", async (flag, other) => {
  const taken = await fakeGateway();
  const command = `exec star serve relay --to http://${taken} ${flag} ${taken} ${other} 127.0.0.1:0`;
  expect(await new QuickWorkspace().fails(command)).toContain(`give ${flag} an address`);
});
