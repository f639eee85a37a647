// A mock relay and gateway in one, and reports to submit to it.

import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { readGatewayKeys } from "../formats/store/gateway-keys.js";
import { nativeHpke } from "../kernels/native/hpke.js";
import { createUnsealer } from "../protocol/ohttp/sealed-report.js";
import { mock, withReports } from "./loopback.js";
import { linesIn } from "./servers.js";
import { Workspace } from "./workspace.js";

interface Arrival {
  readonly report: string;
  readonly sealed: string;
  readonly request: IncomingMessage;
}

/** Gives the status to seal, or answers by itself. */
export type Decide = (report: string, response: ServerResponse, count: number) => number | ServerResponse;

export async function receiver(
  space: Workspace,
  decide: Decide,
): Promise<{ url: string; arrivals: Arrival[] }> {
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
  return { url, arrivals };
}

const MOST_REPORTS = 30;
let shared: [name: string, bytes: Buffer][] | undefined;

/** As `withReports`, but all the tests of a file get the same keys and reports, which are made once. */
export async function withSharedReports(count: number): ReturnType<typeof withReports> {
  if (!shared) {
    const { space } = await withReports(MOST_REPORTS);
    shared = space.list().map((name) => [name, readFileSync(space.path(name))]);
  }
  const space = new Workspace();
  for (const [name, bytes] of shared) space.write(name, bytes);
  const reports = linesIn(space.read("reports.ndjson")).slice(0, count);
  space.write("reports.ndjson", `${reports.join("\n")}\n`);
  return { space, reports };
}
