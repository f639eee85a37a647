import { expect, test } from "vitest";
import { serve } from "../testing/loopback.js";
import { type Decide, receiver, withSharedReports } from "../testing/receiver.js";
import { linesIn } from "../testing/servers.js";
import { finished, type Workspace } from "../testing/workspace.js";

/** The start of a command that submits to a mock, and what the mock has received. */
async function submitting(space: Workspace, decide: Decide) {
  const { url, arrivals } = await receiver(space, decide);
  return { submit: `star submit --relay ${url}`, arrivals };
}

test("sends each report on a connection of its own, in random order, with no header to spare", async () => {
  const { space, reports } = await withSharedReports(30);
  const { submit, arrivals } = await submitting(space, () => 200);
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
  const { space } = await withSharedReports(2);
  const { submit, arrivals } = await submitting(space, () => 200);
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

test("names each undelivered line, and keeps those reports for another run", async () => {
  const { space, reports } = await withSharedReports(6);
  const { submit, arrivals } = await submitting(space, (report, response) => {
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
  const { space } = await withSharedReports(20);
  const { submit, arrivals } = await submitting(space, decide);
  const errors = await space.fails(`${submit} --retries 0 --concurrency 1 --undelivered left reports.ndjson`);
  expect(errors).toContain(`not sent, since ${why}`);
  expect(arrivals).toHaveLength(requests);
  expect(space.read("left")).toBe(space.read("reports.ndjson"));
});

test("an interrupt accounts for the reports that Retry-After holds back", async () => {
  const { space, reports } = await withSharedReports(5);
  const { submit, arrivals } = await submitting(space, (_report, response, count) => {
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
  const { space } = await withSharedReports(2);
  await space.ok("star ohttp keygen --dir new");
  const { url } = await serve(space, "gateway --dir new -o stored");
  const errors = await space.fails(`star submit --relay ${url} --undelivered left reports.ndjson`);
  expect(linesIn(errors).at(-1)).toBe(
    "star: hint: replace gateway.pub with the gateway's current gateway.pub, from a source that you trust; left keeps the reports that are left",
  );
  await space.ok(`star submit --relay ${url} --gateway new/gateway.pub left`);
});

test("a failure that may pass is retried, and its hint is to submit again", async () => {
  const { space } = await withSharedReports(1);
  const { submit, arrivals } = await submitting(space, (_report, response) => response.writeHead(502).end());
  expect(await space.fails(`${submit} --retries 1 reports.ndjson`)).toContain(
    "hint: submit the same reports again",
  );
  expect(arrivals).toHaveLength(2);
});

test.runIf(process.platform === "linux")("it works under a limit on addresses", async () => {
  const { space } = await withSharedReports(1);
  const { submit, arrivals } = await submitting(space, () => 200);
  await space.ok(`ulimit -v 8000000; ${submit} reports.ndjson`);
  expect(arrivals).toHaveLength(1);
});
