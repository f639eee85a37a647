// The way through a proxy, which always looks up the target's name itself.

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { Socket } from "node:net";
import { type Failure, isPassing } from "../../protocol/answer.js";
import { connectTo, hostOf, noAnswer, portOf, secure, Unreachable } from "./connect.js";
import type { Headers } from "./message.js";
import type { ProxyServer } from "./proxy.js";

const isSocks = ({ url }: ProxyServer): boolean => url.protocol.startsWith("socks");

/** Plain HTTP is handed to an HTTP proxy whole, since most of them open tunnels to port 443 alone. */
export const forwards = (proxy: ProxyServer, target: URL): boolean =>
  target.protocol === "http:" && !isSocks(proxy);

export function proxyAuthorization({ login }: ProxyServer): Headers {
  if (!login) return {};
  const encoded = Buffer.from(`${login.user}:${login.password}`).toString("base64");
  return { "proxy-authorization": `Basic ${encoded}` };
}

export function loginRefused({ login, source }: ProxyServer, detail = "status 407"): Failure {
  return {
    failure: `the proxy ${login ? "does not accept the" : "wants a"} user name and password (${detail})`,
    passing: false,
    remedy: `write them into ${source} as USER:PASSWORD@ before the host, percent-encoded`,
  };
}

function noTunnel({ source }: ProxyServer, detail: string, passing: boolean): Failure {
  return {
    failure: `the proxy opened no tunnel (${detail})`,
    passing,
    remedy: `check ${source}, and that the proxy may and can reach this host and port`,
  };
}

async function throughHttp(proxy: ProxyServer, target: URL, signal: AbortSignal): Promise<Socket> {
  const socket = await connectTo(proxy.url, signal);
  if (forwards(proxy, target)) return socket;
  const authority = `${target.hostname}:${portOf(target)}`;
  const asking = request({
    method: "CONNECT",
    path: authority,
    headers: { host: authority, connection: "keep-alive", ...proxyAuthorization(proxy) },
    createConnection: () => socket,
  });
  const [response] = (await once(asking.end(), "connect")) as [IncomingMessage];
  const status = response.statusCode as number;
  if (status === 407) throw new Unreachable(loginRefused(proxy));
  if (status >= 300) throw new Unreachable(noTunnel(proxy, `status ${status}`, isPassing(status)));
  return socket;
}

async function throughSocks(
  proxy: ProxyServer,
  target: URL,
  signal: AbortSignal,
  timeoutMs: number,
): Promise<Socket> {
  const { SocksClient } = await import("socks");
  const { url, login } = proxy;
  const socket = await connectTo(url, signal);
  await SocksClient.createConnection({
    command: "connect",
    existing_socket: socket,
    proxy: {
      type: 5,
      host: hostOf(url),
      port: portOf(url),
      ...(login && { userId: login.user, password: login.password }),
    },
    destination: { host: hostOf(target), port: portOf(target) },
    // The library's own deadline, 30 s by default, must not come before the caller's.
    timeout: timeoutMs,
  }).catch(({ message }: Error) => {
    // The library's failures have no codes, but their messages are fixed phrases.
    if (/authentication/i.test(message)) throw new Unreachable(loginRefused(proxy, "SOCKS"));
    throw new Unreachable(noTunnel(proxy, message, !/NotAllowed|NotSupported|invalid/i.test(message)));
  });
  return socket;
}

/** A socket for requests to `target`. It ends at the proxy if that `forwards` them. */
export async function connectThrough(
  proxy: ProxyServer,
  target: URL,
  signal: AbortSignal,
  timeoutMs: number,
): Promise<Socket> {
  const opening = isSocks(proxy)
    ? throughSocks(proxy, target, signal, timeoutMs)
    : throughHttp(proxy, target, signal);
  const socket = await opening.catch((error) => {
    throw new Unreachable(noAnswer(error, "proxy"));
  });
  return secure(socket, target, signal);
}
