import type { IncomingMessage, ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { readGatewayKeys } from "../gateway/key-files.js";
import { nativeHpke } from "../native/hpke.js";
import { createUnsealer } from "../ohttp/sealed-report.js";
import { mock, serve, withReports } from "../testing/loopback.js";
import { linesIn } from "../testing/servers.js";
import { finished, type Workspace } from "../testing/workspace.js";

interface Arrival {
  readonly report: string;
  readonly sealed: string;
  readonly request: IncomingMessage;
}

/** Gives the status to seal, or answers by itself. */
type Decide = (report: string, response: ServerResponse, count: number) => number | ServerResponse;

/** A relay and a gateway in one, and the start of a command that submits to it. */
async function receiver(space: Workspace, decide: Decide): Promise<{ submit: string; arrivals: Arrival[] }> {
  const open = await createUnsealer(readGatewayKeys(space.dir), nativeHpke);
  const arrivals: Arrival[] = [];
  const url = await mock(async (body, response, request) => {
    const opened = await open(body);
    if (opened.kind !== "report") throw new Error(opened.reason);
    const report = Buffer.from(opened.report).toString();
    const status = decide(report, response, arrivals.push({ report, sealed: body.toString("hex"), request }));
    if (typeof status !== "number") return;
    response.writeHead(200, { "content-type": "message/ohttp-res" }).end(await opened.sealResponse(status));
  });
  return { submit: `star submit --relay ${url}`, arrivals };
}

test("sends each report on a connection of its own, in random order, with no header to spare", async () => {
  const { space, reports } = await withReports(30);
  const { submit, arrivals } = await receiver(space, () => 200);
  await space.ok(`${submit} --concurrency 1 reports.ndjson`);
  const order = arrivals.map(({ report }) => report);
  expect(order).not.toEqual(reports);
  expect(order.sort()).toEqual(reports.toSorted());
  expect(new Set(arrivals.map(({ request }) => request.socket)).size).toBe(30);
  expect(Object.keys(arrivals[0].request.headers).sort()).toEqual([
    "connection",
    "content-length",
    "content-type",
    "host",
  ]);
});

test("sends nothing if a line is bad, or an epoch is not shown as closed", async () => {
  const { space } = await withReports(2);
  const { submit, arrivals } = await receiver(space, () => 200);
  await space.ok("star keygen --dir keys; echo 1 | star encode --dir keys -o open.ndjson");
  expect(await space.fails(`${submit} reports.ndjson m.ndjson`)).toContain("m.ndjson line 1: not a report");
  expect(
    await space.fails(`${submit} --dir keys --gateway gateway.pub reports.ndjson open.ndjson`),
  ).toContain("still open");
  expect(await space.fails(`${submit} open.ndjson`)).toContain("star.json does not exist");
  expect(arrivals).toEqual([]);
  await space.ok(`${submit} --allow-open-epoch --skip-invalid open.ndjson m.ndjson`);
  expect(arrivals.map(({ report }) => report)).toEqual(linesIn(space.read("open.ndjson")));
});

test("resends the same report, sealed anew, until the gateway itself acknowledges it", async () => {
  const { space, reports } = await withReports(1);
  const forged = { "content-type": "message/ohttp-res" };
  const { submit, arrivals } = await receiver(space, (_report, response, count) => {
    if (count === 1) return response.writeHead(429, { "retry-after": "0" }).end();
    if (count === 2) return response.writeHead(522).end();
    if (count === 3) return response.writeHead(200, forged).end(new Uint8Array(96));
    return count === 4 ? 503 : 200;
  });
  await space.ok(`${submit} reports.ndjson`);
  expect(arrivals.map(({ report }) => report)).toEqual(Array(5).fill(reports[0]));
  expect(new Set(arrivals.map(({ sealed }) => sealed)).size).toBe(5);
});

test("names each undelivered line, and keeps those reports for another run", async () => {
  const { space, reports } = await withReports(6);
  const { submit, arrivals } = await receiver(space, (report, response) => {
    if (report === reports[4]) return response.writeHead(307, { location: "/elsewhere" }).end();
    return reports.slice(1, 3).includes(report) ? 400 : 200;
  });
  expect(linesIn(await space.fails(`${submit} --undelivered left reports.ndjson`)).slice(0, 3)).toEqual([
    "star: not delivered: reports.ndjson lines 2-3: the gateway answered with status 400",
    "star: not delivered: reports.ndjson line 5: the relay answered with status 307, a redirect, which is not followed",
    expect.stringContaining("3 of 6 reports not delivered"),
  ]);
  expect(linesIn(space.read("left"))).toEqual([reports[1], reports[2], reports[4]]);
  expect(arrivals).toHaveLength(6);
});

test.each<[string, number, Decide]>([
  ["8 reports in a row had failed", 8, (_report, response) => response.destroy()],
  [
    "a long wait was asked for",
    1,
    (_report, response) => response.writeHead(503, { "retry-after": "3600" }).end(),
  ],
])("stops sending once %s", async (why, requests, decide) => {
  const { space } = await withReports(20);
  const { submit, arrivals } = await receiver(space, decide);
  const errors = await space.fails(`${submit} --retries 0 --concurrency 1 --undelivered left reports.ndjson`);
  expect(errors).toContain(`not sent, since ${why}`);
  expect(arrivals).toHaveLength(requests);
  expect(space.read("left")).toBe(space.read("reports.ndjson"));
});

test("Retry-After holds back the other reports too", async () => {
  const { space } = await withReports(2);
  const times = [];
  const { submit } = await receiver(space, (_report, response) =>
    times.push(performance.now()) === 1 ? response.writeHead(429, { "retry-after": "2" }).end() : 200,
  );
  expect(await space.fails(`${submit} --retries 0 --concurrency 1 reports.ndjson`)).toContain(
    "1 of 2 reports",
  );
  // A slow machine only widens the gap.
  expect(times[1] - times[0]).toBeGreaterThanOrEqual(2000);
});

test("an interrupt accounts for the reports that Retry-After holds back", async () => {
  const { space, reports } = await withReports(5);
  const { submit, arrivals } = await receiver(space, (_report, response, count) => {
    if (count === 1) return 200;
    // The client closes the connection once it has read the answer.
    response.socket?.once("close", () => child.kill("SIGINT"));
    return response.writeHead(429, { "retry-after": "170" }).end();
  });
  const child = space.start(`exec ${submit} --retries 0 --concurrency 1 --undelivered left reports.ndjson`);
  const { status, stderr } = await finished(child);
  expect([status, arrivals.length]).toEqual([1, 2]);
  expect(stderr).toContain("not sent, since the run was interrupted");
  expect(linesIn(space.read("left"))).toEqual(reports.filter((report) => report !== arrivals[0].report));
});

test("a stale gateway.pub is named as what to put right", async () => {
  const { space } = await withReports(2);
  await space.ok("star ohttp keygen --dir new");
  const { url } = await serve(space, "gateway --dir new -o stored");
  const errors = await space.fails(`star submit --relay ${url} --undelivered left reports.ndjson`);
  expect(linesIn(errors).at(-1)).toBe(
    "star: hint: replace gateway.pub with the gateway's current gateway.pub, from a source that you trust; left keeps the reports that are left",
  );
  await space.ok(`star submit --relay ${url} --gateway new/gateway.pub left`);
});

test.each<[string, Decide]>([
  ["check that --relay is", (_report, response) => response.writeHead(404).end()],
  ["check that --relay is", (_report, response) => response.writeHead(200).end()],
  ["ask the operator of the relay", (_report, response) => response.writeHead(403).end()],
  ["ask the relay's operator to allow larger", (_report, response) => response.writeHead(413).end()],
  ["check that the URL names the right server", (_report, response) => response.end(Buffer.alloc(70_000))],
  ["the gateway refuses the reports themselves", () => 400],
  ["the gateway does not take reports at all", () => 404],
  ["submit the same reports again", () => 503],
])("the hint fits the failure: %s", async (hint, decide) => {
  const { space } = await withReports(1);
  const { submit } = await receiver(space, decide);
  expect(await space.fails(`${submit} --retries 0 reports.ndjson`)).toContain(`star: hint: ${hint}`);
});
