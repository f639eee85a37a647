import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, test, vi } from "vitest";
import { readGatewayPub } from "../../formats/reports/seal.js";
import { type Decide, receiver, withSharedReports } from "../../testing/receiver.js";
import { RelayClient } from "./relay-client.js";

vi.mock("node:timers/promises", { spy: true });

/** The clock moves only while the client waits. */
let now: number;

beforeEach(() => {
  now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  vi.mocked(sleep).mockImplementation(async (ms = 0) => {
    now += Math.ceil(ms);
  });
  return () => clock.mockRestore();
});

async function clientOf(decide: Decide, retries = 0) {
  const { space } = await withSharedReports(1);
  const { url, arrivals } = await receiver(space, decide);
  const { seal } = await readGatewayPub(space.path("gateway.pub"));
  const client = new RelayClient(new URL(url), { seal, keysPath: "keys", retries, timeoutMs: 3_600_000 });
  onTestFinished(() => client.endpoint.close());
  return { client, arrivals, deliver: () => client.deliver(Buffer.from("report")) };
}

test("resends the same report, sealed anew, until the gateway itself acknowledges it", async () => {
  const forged = { "content-type": "message/ohttp-res" };
  const { deliver, arrivals } = await clientOf((_report, response, count) => {
    if (count === 1) return response.writeHead(429, { "retry-after": "0" }).end();
    if (count === 2) return response.writeHead(522).end();
    if (count === 3) return response.writeHead(200, forged).end(new Uint8Array(96));
    return count === 4 ? 503 : 200;
  }, 6);
  expect(await deliver()).toBeUndefined();
  expect(arrivals.map(({ report }) => report)).toEqual(Array(5).fill("report"));
  expect(new Set(arrivals.map(({ sealed }) => sealed)).size).toBe(5);
});

test("Retry-After holds back the other reports too", async () => {
  const times: number[] = [];
  const { deliver } = await clientOf((_report, response) =>
    times.push(now) === 1 ? response.writeHead(429, { "retry-after": "120" }).end() : 200,
  );
  expect([await deliver(), await deliver()]).toEqual([expect.stringContaining("429"), undefined]);
  expect(times).toEqual([0, 120_000]);
});

test.each<[string, Decide]>([
  ["check that --relay is", (_report, response) => response.writeHead(404).end()],
  ["check that --relay is", (_report, response) => response.writeHead(200).end()],
  ["ask the operator of the relay", (_report, response) => response.writeHead(403).end()],
  ["ask the relay's operator to allow larger", (_report, response) => response.writeHead(413).end()],
  ["check that the URL names the right server", (_report, response) => response.end(Buffer.alloc(70_000))],
  ["the gateway refuses the reports themselves", () => 400],
  ["the gateway does not take reports at all", () => 404],
])("the remedy fits the failure: %s", async (remedy, decide) => {
  const { client, deliver } = await clientOf(decide);
  await deliver();
  expect([...client.remedies]).toEqual([expect.stringContaining(remedy)]);
});
