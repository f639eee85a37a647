// Opens sockets, and says why one failed. Each is destroyed if the signal that it was opened with aborts.

import dns from "node:dns";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import tls from "node:tls";
import { promisify } from "node:util";
import type { Failure } from "../../protocol/answer.js";
import { errorCode } from "../files/system-error.js";

/** How long an address has to itself before the next one is tried as well (RFC 8305 §5). */
const HEAD_START_MS = 250;

const DEFAULT_PORTS: Readonly<Record<string, number>> = { "http:": 80, "https:": 443 };
const SOCKS_PORT = 1080;

/** Without the brackets of an IPv6 address. */
export const hostOf = (url: URL): string => url.hostname.replace(/^\[|\]$/g, "");

export const portOf = (url: URL): number => Number(url.port || (DEFAULT_PORTS[url.protocol] ?? SOCKS_PORT));

/** The families take turns, so that a broken one costs a single head start (§4). */
async function addressesOf(host: string): Promise<string[]> {
  const all = await promisify(dns.lookup)(host, { all: true, hints: dns.ADDRCONFIG });
  const preferred = all.filter(({ family }) => family === all[0].family);
  const others = all.filter(({ family }) => family !== all[0].family);
  return all.flatMap((_, turn) => [preferred[turn]?.address ?? [], others[turn]?.address ?? []].flat());
}

/**
 * Gives the first of the addresses to answer. Node's own `autoSelectFamily` ends an attempt when it begins
 * the next, so no one setting of it serves both a slow address and one that never answers.
 */
function race(addresses: readonly string[], port: number, signal: AbortSignal): Promise<Socket> {
  return new Promise((resolve, reject) => {
    const attempts: Socket[] = [];
    const errors: Error[] = [];
    let timer: NodeJS.Timeout | undefined;
    function end(winner?: Socket): void {
      clearTimeout(timer);
      for (const socket of attempts) if (socket !== winner) socket.destroy();
      if (winner) resolve(winner);
      else reject(signal.reason ?? errors.at(-1));
    }
    function tryNext(): void {
      clearTimeout(timer);
      if (attempts.length === addresses.length) return;
      const socket = connect({ host: addresses[attempts.length], port, noDelay: true });
      const failed = (error: Error): void => (errors.push(error) < addresses.length ? tryNext() : end());
      attempts.push(socket.once("error", failed));
      socket.once("connect", () => end(socket.off("error", failed)));
      timer = setTimeout(tryNext, HEAD_START_MS);
    }
    signal.throwIfAborted();
    signal.addEventListener("abort", () => end());
    tryNext();
  });
}

/** Adds a new TLS session if `url` is https. The certificate must be for its host, wherever the socket leads. */
export async function secure(socket: Socket, url: URL, signal: AbortSignal): Promise<Socket> {
  if (url.protocol !== "https:") return socket;
  const host = hostOf(url);
  const secured = tls.connect({ socket, host, ...(!isIP(host) && { servername: host }) });
  signal.addEventListener("abort", () => secured.destroy());
  await once(secured, "secureConnect", { signal });
  return secured;
}

export async function connectTo(url: URL, signal: AbortSignal): Promise<Socket> {
  return secure(await race(await addressesOf(hostOf(url)), portOf(url), signal), url, signal);
}

/** Carries a failure that is worded already out of the making of a connection. */
export class Unreachable extends Error {
  constructor(readonly why: Failure) {
    super(why.failure);
  }
}

export const LATE: Failure = { failure: "no answer in time", passing: true };

/** zlib's and Brotli's codes. */
const NOT_DECOMPRESSED = /^Z_|^ERR__?(BROTLI|ERROR)_/;
/** Node's codes for a certificate that is not trusted, and for a peer that does not speak TLS. */
const TLS_FAILURE = /CERT|^UNABLE_TO_|^ERR_TLS_|^ERR_SSL_|^EPROTO$/;

export function noAnswer(error: unknown, peer: "server" | "proxy" = "server"): Failure {
  if (error instanceof Unreachable) return error.why;
  const code = String(errorCode(error) ?? "unknown cause");
  if (NOT_DECOMPRESSED.test(code)) {
    const remedy = "have the server's operator mend the file or that header";
    return { failure: "the answer is not compressed as its Content-Encoding says", passing: false, remedy };
  }
  const toPeer = peer === "proxy" ? " to the proxy" : "";
  if (TLS_FAILURE.test(code)) {
    const remedy = `check that the ${peer} speaks TLS, with a valid certificate for its name; NODE_EXTRA_CA_CERTS names a private authority`;
    return { failure: `TLS${toPeer} failed (${code})`, passing: false, remedy };
  }
  const broken = { failure: `the connection${toPeer} failed (${code})`, passing: true };
  if (peer === "proxy") return { ...broken, remedy: "check the proxy's host and port, and that it runs" };
  if (code === "ENOTFOUND") return { ...broken, remedy: "check the host name in the URL, and the network" };
  if (!code.startsWith("HPE_")) return broken;
  return {
    failure: "the answer is not HTTP",
    passing: true,
    remedy: "check that the URL names an HTTP server",
  };
}
