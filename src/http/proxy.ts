// Which proxy a URL is reached through, and the way through it. The variables are read as curl reads them,
// which `proxy-from-env` does not do: there a name in NO_PROXY leaves out its subdomains, and a proxy without
// a scheme can mean TLS. NO_PROXY also takes the forms that Node's `http` module documents. The target's name
// is always the proxy's to look up.
//
// The `*-proxy-agent` packages do not fit: they cannot drop a connection to a proxy that stays silent, they
// hold the certificate of a target that is an IP address against another name, and DEBUG makes them print
// passwords.

import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { BlockList, isIP, type Socket } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import { type Failure, isPassing } from "../delivery/answer.js";
import { StarError } from "../errors.js";
import { connectTo, hostOf, noAnswer, portOf, secure, Unreachable } from "./connect.js";
import type { Headers } from "./message.js";

export interface ProxyServer {
  /** Holds no user name or password, so it can be shown. */
  readonly url: URL;
  /** The flag or variable that named it. */
  readonly source: string;
  readonly login?: { readonly user: string; readonly password: string };
}

const SCHEMES = ["http:", "https:", "socks5:", "socks5h:"];

/** A server that listens on every address prints the unspecified one, which leads to this machine too. */
const LOOPBACK = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", "::"];

function parseProxy(text: string, source: string): ProxyServer {
  const whole = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  // A bare / ? or # in a password ends the host early, and the start of the password would pass for a port.
  if (!url?.hostname || !SCHEMES.includes(url.protocol) || url.pathname.slice(1) || /[?#]/.test(whole)) {
    throw new StarError(
      "USAGE",
      `${source} is not the URL of an http, https, socks5 or socks5h proxy`,
      "give one such as http://proxy.example:3128, with no path, and percent-encode any user name and password",
    );
  }
  const login = { user: percentDecoded(url.username), password: percentDecoded(url.password) };
  const bare = new URL(`${url.protocol}//${url.host}`);
  return { url: bare, source, ...((login.user || login.password) && { login }) };
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");

/** A domain holds itself and its subdomains. After `*.` it holds only the subdomains. */
function isInDomain(name: string, pattern: string): boolean {
  const domain = pattern.toLowerCase().replace(/^\*?\.|\.$/g, "");
  const bare = name.replace(/\.$/, "");
  return bare.endsWith(`.${domain}`) || (bare === domain && !pattern.startsWith("*"));
}

/** The pattern is ADDRESS, ADDRESS/BITS or FIRST-LAST. Any other holds no address. */
function isInRange(address: string, pattern: string): boolean {
  const [, first = "", bits, last = first] = /^\[?([^\]/-]+)\]?(?:\/(\d+)|-(.+))?$/.exec(pattern) ?? [];
  const range = new BlockList();
  try {
    if (bits) range.addSubnet(first, Number(bits), familyOf(first));
    else range.addRange(first, last, familyOf(first));
  } catch {
    return false;
  }
  return range.check(address, familyOf(address));
}

/** Whether one entry of NO_PROXY covers the target. An IPv6 address needs brackets to take a port. */
function matches(target: URL, entry: string): boolean {
  const [, pattern = entry, port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  const host = hostOf(target);
  return pattern === "*" || (isIP(host) ? isInRange(host, pattern) : isInDomain(host, pattern));
}

/** A proxy that is `given` serves every target. The environment's never serves loopback. */
export function proxyFor(
  target: URL,
  given: string | undefined,
  env: NodeJS.ProcessEnv = process.env,
): ProxyServer | undefined {
  if (given !== undefined) return parseProxy(given, "--proxy");
  const exempt = (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/);
  if ([...LOOPBACK, ...exempt].some((entry) => matches(target, entry))) return undefined;
  const variable = [target.protocol.replace(":", "_proxy"), "all_proxy"]
    .flatMap((name) => [name, name.toUpperCase()])
    .find((name) => env[name]);
  return variable === undefined ? undefined : parseProxy(env[variable] as string, variable);
}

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
