// The socket of a service: limits, TLS and draining. It keeps no record of any request.

import { once } from "node:events";
import http, { type IncomingMessage, type ServerResponse } from "node:http";
import https from "node:https";
import { type AddressInfo, isIPv6, type Socket } from "node:net";
import { pipeline } from "node:stream";
import { createSecureContext } from "node:tls";
import { StarError } from "../../errors.js";
import { readRequired } from "../files/files.js";
import { errorCode } from "../files/system-error.js";
import { CrossOrigin } from "./cross-origin.js";
import {
  DRAIN_MS,
  KEEP_ALIVE_MS,
  MAX_HEADER_BYTES,
  MAX_HEADER_LINES,
  MAX_PIPELINED,
  STALLED_MS,
} from "./limits.js";
import { BUSY, RETRY_SOON, type Reply, refusal } from "./message.js";
import { Router, type Service } from "./router.js";

export interface TlsFiles {
  readonly cert: string;
  readonly key: string;
}

export interface ServerOptions {
  readonly host: string;
  readonly port: number;
  /** The flag that gave the address, if not `--listen`. */
  readonly flag?: string;
  readonly tls: TlsFiles | undefined;
  readonly maxConnections: number;
  readonly timeoutMs: number;
  /** Those whose web pages may use the server. */
  readonly origins?: readonly string[] | undefined;
  /** Hears of the server's own failures. A client's fault is answered, and goes no further. */
  onError(error: unknown): void;
  /** Hears of each answer but a preflight's. `route` is missing where the request named none of the service's. */
  readonly onAnswer?: ((route: string | undefined, status: number, seconds: number) => void) | undefined;
}

const FAILING = refusal(503, "the server cannot do this now", RETRY_SOON);

function readTls(files: TlsFiles): { cert: string; key: string } {
  const hint = "give --tls-cert a PEM certificate chain, and --tls-key its PEM key without a passphrase";
  const [cert, key] = [files.cert, files.key].map((path) => readRequired(path, hint));
  const unusable = (why: string): StarError =>
    new StarError("BAD_FILE", `${files.cert} and ${files.key} cannot be used for TLS (${why})`, hint);
  // Node takes an empty file for none, and then fails every handshake.
  if (cert.length === 0 || key.length === 0) throw unusable("a file is empty");
  try {
    createSecureContext({ cert, key });
  } catch (error) {
    throw unusable(errorCode(error) ?? "not PEM");
  }
  return { cert, key };
}

const authority = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

/**
 * Node goes on parsing what it has read from a destroyed socket, up to 2,500 requests, and keeps them all until
 * every other socket has had its turn. No option stops that, so the parser is told to let them go.
 */
function hangUp(socket: Socket & { parser?: { onIncoming(): number } }): void {
  if (socket.parser) socket.parser.onIncoming = () => 0;
  socket.destroy();
}

export class Server {
  private readonly server: http.Server | https.Server;
  private readonly router: Router;
  private readonly crossOrigin: CrossOrigin | undefined;
  private readonly sockets = new Set<Socket>();
  private readonly underWay = new Set<Promise<void>>();
  private readonly pipelined = new Set<ServerResponse>();
  private draining = false;

  constructor(
    service: Service,
    private readonly options: ServerOptions,
  ) {
    const { tls, timeoutMs, maxConnections, origins } = options;
    const limits = {
      maxHeaderSize: MAX_HEADER_BYTES,
      requireHostHeader: false,
      headersTimeout: timeoutMs,
      requestTimeout: timeoutMs,
      keepAliveTimeout: KEEP_ALIVE_MS,
      // Node looks for late requests only this often, and by default every 30 seconds.
      connectionsCheckingInterval: 500,
    };
    this.router = new Router(service);
    this.crossOrigin = origins && new CrossOrigin(origins, service.requestHeaders ?? []);
    this.server = tls
      ? https.createServer({ ...limits, ...readTls(tls), handshakeTimeout: timeoutMs })
      : http.createServer(limits);
    this.server.maxConnections = maxConnections;
    this.server.maxHeadersCount = MAX_HEADER_LINES + 1;
    this.server.timeout = Math.max(STALLED_MS, 2 * timeoutMs);
    this.server.on("connection", (socket: Socket) => {
      this.sockets.add(socket.on("close", () => this.forget(socket)));
    });
    const receive = (request: IncomingMessage, response: ServerResponse): void => {
      if (!this.hasRoomFor(response)) return void hangUp(request.socket);
      this.take(request, response);
      // A body that no route reads by now would otherwise pile up until its answer is sent.
      request.resume();
    };
    // Node would answer an unknown Expect by itself, as it would a missing Host, and so past the limits.
    this.server.on("request", receive).on("checkExpectation", receive);
  }

  /** Gives the URL, with the port that was picked. */
  async listen(): Promise<string> {
    const { host, port, flag = "--listen", tls, onError } = this.options;
    await once(this.server.listen(port, host), "listening").catch((error) => {
      const taken = errorCode(error) === "EADDRINUSE";
      throw new StarError(
        "IO",
        `cannot listen on ${authority(host, port)}${taken ? ": the port is in use" : ""} (${errorCode(error)})`,
        `give ${flag} an address of this machine and a free port; port 0 picks one`,
      );
    });
    this.server.on("error", onError);
    const bound = this.server.address() as AddressInfo;
    return `${tls ? "https" : "http"}://${authority(bound.address, bound.port)}`;
  }

  /** Takes up a renewed certificate. */
  reload(): void {
    const { tls } = this.options;
    if (tls) (this.server as https.Server).setSecureContext(readTls(tls));
  }

  /** Takes no more connections, and resolves when the requests that had begun are answered. */
  async drain(): Promise<void> {
    this.draining = true;
    const closed = new Promise((resolve) => this.server.close(resolve));
    // `close` ends the connections that are between requests, but not those that await their first.
    for (const socket of this.sockets) if (socket.bytesRead === 0) socket.destroy();
    const deadline = setTimeout(() => {
      for (const socket of this.sockets) socket.destroy();
    }, DRAIN_MS);
    await closed;
    clearTimeout(deadline);
    await Promise.all(this.underWay);
  }

  private forget(socket: Socket): void {
    this.sockets.delete(socket);
    for (const response of this.pipelined) if (response.req.socket.destroyed) this.pipelined.delete(response);
  }

  /** An answer has no socket while an earlier one on its connection is unsent, or unread by the client. */
  private hasRoomFor(response: ServerResponse): boolean {
    if (response.socket) return true;
    if (this.pipelined.size >= MAX_PIPELINED) return false;
    this.pipelined.add(response.once("socket", () => this.pipelined.delete(response)));
    return true;
  }

  private take(request: IncomingMessage, response: ServerResponse): void {
    const began = performance.now();
    const answer = (reply: Reply): void => {
      this.send(response, reply);
      this.options.onAnswer?.(
        this.router.knownPath(request),
        reply.status,
        (performance.now() - began) / 1000,
      );
    };
    // Even a busy server answers a preflight, or the page would never get to read the 503.
    const preflight = this.crossOrigin?.preflight(request);
    if (preflight) return void this.send(response, preflight);
    // Pipelining, or hanging up early, would otherwise put any number of requests on few connections.
    if (this.underWay.size >= this.options.maxConnections) return void answer(BUSY);
    const work: Promise<void> = this.router
      .answer(request)
      .catch((error) => {
        this.options.onError(error);
        return FAILING;
      })
      .then(answer)
      .finally(() => this.underWay.delete(work));
    this.underWay.add(work);
  }

  private send(response: ServerResponse, { status, headers, body }: Reply): void {
    const isStream = typeof body === "object" && "stream" in body;
    response.writeHead(status, {
      ...headers,
      ...this.crossOrigin?.headersFor(response.req),
      "content-length": isStream ? body.size : Buffer.byteLength(body),
      "cache-control": "no-store",
      ...(this.draining && { connection: "close" }),
    });
    if (!isStream) response.end(body);
    else if (response.req.method === "HEAD") response.end(() => body.stream.destroy());
    // A client that hangs up is no failure of the server's, and one whose answer is cut short can tell.
    else pipeline(body.stream, response, () => {});
  }
}
