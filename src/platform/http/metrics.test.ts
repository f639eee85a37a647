import { expect, onTestFinished, test } from "vitest";
import { samplesIn, scrape } from "../../testing/servers.js";
import { jsonReply } from "./message.js";
import { Monitor } from "./metrics.js";
import type { Metric, Route, Service } from "./router.js";
import { Server } from "./server.js";

const LOOPBACK = { host: "127.0.0.1", port: 0 };

async function monitored(parts: Partial<Service>) {
  const service = { routes: {}, healthy: () => true, close() {}, ...parts };
  const errors: unknown[] = [];
  const onError = (error: unknown) => errors.push(error);
  const monitor = new Monitor(service, LOOPBACK, onError);
  const limits = { tls: undefined, maxConnections: 8, timeoutMs: 60_000 };
  const server = new Server(service, { ...LOOPBACK, ...limits, onError, onAnswer: monitor.count });
  const [url, metrics] = [await server.listen(), await monitor.server.listen()];
  onTestFinished(async () => void (await Promise.all([server.drain(), monitor.server.drain()])));
  return { url, errors, samples: async () => samplesIn(await scrape({ metrics })) };
}

test("a route is served and counted for as long as the service has it", async () => {
  const routes: Record<string, Route> = {};
  const { url, samples } = await monitored({ routes });
  const status = async () => (await fetch(`${url}/web/star.json`)).status;
  expect(await status()).toBe(404);
  routes["/web/star.json"] = { get: () => jsonReply(200, {}) };
  expect(await status()).toBe(200);
  delete routes["/web/star.json"];
  expect(await status()).toBe(404);
  expect(await samples()).toMatchObject({
    'star_http_requests_total{route="/web/star.json",outcome="ok"}': 1,
    'star_http_requests_total{route="other",outcome="refused"}': 2,
    'star_http_request_duration_seconds_count{route="other"}': 2,
  });
});

test("each scrape shows just what the service gives at that time", async () => {
  let series: Pick<Metric, "label" | "values"> = { values: [] };
  const { samples } = await monitored({
    metrics: () => [
      { name: "own_total", help: "A counter.", ...series },
      { name: "own", help: "A gauge.", ...series },
    ],
  });
  const own = async () => Object.entries(await samples()).filter(([series]) => series.startsWith("own"));
  expect(await own()).toEqual([]);
  series = { label: "collection", values: [['a"b', 3]] };
  expect(await own()).toEqual([
    ['own_total{collection="a\\"b"}', 3],
    ['own{collection="a\\"b"}', 3],
  ]);
  series = { values: [["", 0]] };
  expect(await own()).toEqual([
    ["own_total", 0],
    ["own", 0],
  ]);
});

test("a service that throws is scraped as unhealthy, with its failed requests", async () => {
  const fault = new Error("the disk is gone");
  const fail = () => Promise.reject(fault);
  const { url, errors, samples } = await monitored({
    routes: { "/": { get: fail } },
    healthy: fail,
    metrics: fail,
  });
  await fetch(url);
  expect(await samples()).toMatchObject({
    star_healthy: 0,
    'star_http_requests_total{route="/",outcome="failed"}': 1,
  });
  expect(errors).toEqual([fault, fault, fault]);
});
