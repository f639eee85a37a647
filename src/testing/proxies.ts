// Mock proxies on loopback. They take every name for 127.0.0.1, and end with the test that started them.
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import { onTestFinished } from "vitest";

export interface MockProxy {
  /** Host and port. */
  readonly address: string;
  /** What each request or tunnel asked for. */
  readonly asked: string[];
  readonly sockets: Socket[];
}

async function listen(server: Server, asked: string[] = []): Promise<MockProxy> {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => {})));
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, asked, sockets };
}

function join(client: Socket, port: number): void {
  const server = connect(port, "127.0.0.1").on("error", () => client.destroy());
  client
    .on("error", () => server.destroy())
    .pipe(server)
    .pipe(client);
}

interface HttpProxyOptions {
  /** `USER:PASSWORD`. */
  readonly login?: string;
  /** The status with which it answers everything. */
  readonly refuse?: number;
  readonly tls?: { cert: string; key: string };
}

export function httpProxy({ login, refuse, tls }: HttpProxyOptions = {}): Promise<MockProxy> {
  const asked: string[] = [];
  function refusal({ method, url, headers }: IncomingMessage): number | undefined {
    asked.push(`${method} ${url}`);
    return headers["proxy-authorization"] === (login && `Basic ${btoa(login)}`) ? refuse : 407;
  }
  const server: http.Server = tls ? https.createServer(tls) : http.createServer();
  server.on("connect", (request, client: Socket) => {
    const status = refusal(request);
    client.write(`HTTP/1.1 ${status ?? 200} -\r\n\r\n`);
    if (!status) join(client, Number(request.url?.split(":").at(-1)));
  });
  server.on("request", (request, response) => {
    const status = refusal(request);
    if (status) return response.writeHead(status, { "content-type": "text/html" }).end(`<p>${login}`);
    const { method, headers, url: path = "" } = request;
    const onward = { host: "127.0.0.1", port: new URL(path).port, method, headers, path, agent: false };
    request.pipe(
      http.request(onward, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers)),
      ),
    );
  });
  return listen(server, asked);
}

/** RFC 1928 and RFC 1929, for targets that are given by name. */
export function socksProxy(login: string): Promise<MockProxy> {
  const asked: string[] = [];
  const server = createServer(async (client) => {
    const next = (): Promise<Buffer> => new Promise((resolve) => client.once("data", resolve));
    await next();
    client.write(Uint8Array.of(5, 2));
    const given = await next();
    const accepted = `${given.subarray(2, 2 + given[1])}:${given.subarray(3 + given[1])}` === login;
    client.write(Uint8Array.of(1, accepted ? 0 : 1));
    const request = await next();
    const port = request.readUInt16BE(request.length - 2);
    asked.push(`${request.subarray(5, -2)}:${port}`);
    client.write(Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    join(client, port);
  });
  return listen(server, asked);
}

/** Ends TLS in front of a plain server, and notes for each connection whether it resumed a session. */
export async function tlsFront(
  url: string,
  tls: { cert: string; key: string },
): Promise<MockProxy & { resumed: boolean[] }> {
  const resumed: boolean[] = [];
  const server = createTlsServer(tls, (client) => {
    resumed.push(client.isSessionReused());
    join(client, Number(new URL(url).port));
  });
  return { ...(await listen(server)), resumed };
}

/** Takes connections, and never says a word. */
export const silentServer = (): Promise<MockProxy> => listen(createServer((client) => client.resume()));

/** Hangs up at once. */
export const rudeServer = (): Promise<MockProxy> => listen(createServer((client) => client.resume().end()));
