// Servers for tests, real and mock, on loopback ports. Each ends with the test that started it.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { nativeHpke } from "../kernels/native/hpke.js";
import { createSealer } from "../protocol/ohttp/sealed-report.js";
import { bytesOf, linesIn, postSealed, type RunningServer, startServer } from "./servers.js";
import { QuickWorkspace, type Workspace } from "./workspace.js";

export async function serve(space: Workspace, command: string, port?: number): Promise<RunningServer> {
  const server = await startServer(space.dir, command, port);
  onTestFinished(async () => void (await server.stop("SIGKILL")));
  return server;
}

export type MockHandler = (body: Buffer, response: ServerResponse, request: IncomingMessage) => unknown;

/** Gives the mock's URL. */
export async function mock(handle: MockHandler): Promise<string> {
  const server = createServer(async (request, response) => handle(await buffer(request), response, request));
  onTestFinished(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Makes tls.crt and tls.key in the workspace, with openssl, for 127.0.0.1 and star.invalid. */
export const MAKE_CERTIFICATE = `openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test \
  -addext subjectAltName=IP:127.0.0.1,DNS:star.invalid -keyout tls.key -out tls.crt`;

export const hasOpenssl = (): boolean => spawnSync("openssl", ["version"]).status === 0;

/** A workspace with gateway keys, and `count` STARLite reports in reports.ndjson. */
export async function withReports(count: number): Promise<{ space: Workspace; reports: string[] }> {
  const space = new QuickWorkspace();
  await space.ok(`star ohttp keygen
    star sample --count ${count} --support 5 --seed s -o m.ndjson
    star encode --lite --threshold 2 m.ndjson -o reports.ndjson`);
  return { space, reports: linesIn(space.read("reports.ndjson")) };
}

/** Seals any content to the workspace's gateway, posts it, and gives the status inside the answer. */
export async function innerStatus(space: Workspace, url: string, content: string): Promise<number | string> {
  const seal = await createSealer(readFileSync(space.path("gateway.pub")), nativeHpke);
  const { sealed, openResponse } = await seal(Buffer.from(content));
  const answer = await openResponse(await bytesOf(await postSealed(url, sealed)));
  return answer.kind === "response" ? answer.status : answer.reason;
}
