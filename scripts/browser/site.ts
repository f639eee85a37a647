// A small web site on a loopback port, and so on an origin of its own.

import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { extname } from "node:path";

type Content = string | Uint8Array;

/** By method and path, as in `GET /page.js`. The path's ending gives the media type. */
export type Routes = Record<string, (request: IncomingMessage) => Content | Promise<Content>>;

export interface Site {
  readonly origin: string;
  stop(): void;
}

const TYPES: Readonly<Record<string, string>> = {
  "": "text/html; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".json": "application/json",
};

/** Port 0 is any free one. */
export async function serveSite(routes: Routes, port = 0): Promise<Site> {
  async function answer(request: IncomingMessage): Promise<[status: number, type: string, body: Content]> {
    const { method, url = "", headers } = request;
    // The user's other tabs can reach loopback too.
    if (`http://${headers.host}` !== origin || (headers.origin ?? origin) !== origin)
      return [403, "text/plain", `open ${origin}`];
    const [path] = url.split("?");
    const route = routes[`${method} ${path}`];
    if (!route) return [404, "text/plain", "not found"];
    try {
      return [200, TYPES[extname(path)] ?? "application/octet-stream", await route(request)];
    } catch (error) {
      return [500, "text/plain", (error as Error).message];
    }
  }
  const server = createServer(async (request, response) => {
    const [status, type, body] = await answer(request);
    response.writeHead(status, { "content-type": type, "cache-control": "no-store" }).end(body);
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const origin = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { origin, stop: () => server.close().closeAllConnections() };
}
