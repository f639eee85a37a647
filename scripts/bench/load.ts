// Clients of a server on loopback, each from an address of its own, as a reverse proxy would pass them on.

import assert from "node:assert/strict";
import { Endpoint } from "../../src/platform/http/endpoint.js";
import type { Headers } from "../../src/platform/http/message.js";
import { eachAtOnce } from "../../src/platform/threads/ordered.js";
import type { RunningServer } from "../../src/testing/servers.js";

/** The flags under which a server believes those addresses, and holds each to a quota. */
export const WITH_QUOTA = "--quota 10 --trust-proxy 127.0.0.1";

export const CONNECTIONS = 64;

export interface Call {
  readonly path: string;
  readonly headers?: Headers;
  /** Without one, the request is a GET. */
  readonly body?: string | Uint8Array;
}

let clients = 0;

/** Each client makes its calls in order, and `connections` clients are under way at a time. Gives the last answer. */
export async function runClients(
  { url }: RunningServer,
  callsOfEach: readonly (readonly Call[])[],
  connections = CONNECTIONS,
): Promise<Buffer> {
  const limits = { timeoutMs: 30_000, maxAnswerBytes: 1 << 16, reuseConnections: true };
  const paths = new Set(callsOfEach.flat().map(({ path }) => path));
  const endpoints = new Map(Array.from(paths, (path) => [path, new Endpoint(new URL(path, url), limits)]));
  let last: Buffer = Buffer.alloc(0);
  try {
    await eachAtOnce(callsOfEach, connections, async (calls) => {
      const address = [10, ...Uint8Array.of(++clients >> 16, clients >> 8, clients)].join(".");
      for (const { path, headers, body } of calls) {
        const endpoint = endpoints.get(path) as Endpoint;
        const all = { ...headers, "x-forwarded-for": address };
        const answer = await (body === undefined ? endpoint.get(all) : endpoint.post(all, body));
        assert.ok("body" in answer && answer.status < 300, `${path} refused a client`);
        last = answer.body;
      }
    });
    return last;
  } finally {
    for (const endpoint of endpoints.values()) endpoint.close();
  }
}
