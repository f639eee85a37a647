// Requests to one URL, through undici's `Client`. Unlike `fetch`, that adds no header of its own beyond
// Host, Connection and Content-Length, keeps no cookies, and follows no redirects.

import type { Socket } from "node:net";
import { pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import pLimit from "p-limit";
import type { Answer, Failure } from "../../protocol/answer.js";
import { connectTo, LATE, noAnswer } from "./connect.js";
import type { Connection } from "./connection.js";
import { type Headers, readBody } from "./message.js";
import { type ProxyServer, proxyFor } from "./proxy.js";
import { connectThrough, forwards, loginRefused, proxyAuthorization } from "./tunnel.js";

export { LATE };

export const MAX_REQUESTS = 256;

export interface EndpointOptions {
  /** For a whole exchange, from connecting to the end of the answer. */
  readonly timeoutMs: number;
  readonly maxAnswerBytes: number;
  /** By default, each request has a connection and a TLS session of its own. */
  readonly reuseConnections?: boolean | undefined;
  /** A proxy's URL. Without one, the environment decides. */
  readonly proxy?: string | undefined;
}

interface Message {
  readonly method: "GET" | "POST" | "DELETE";
  readonly headers: Headers;
  readonly body?: string | Uint8Array;
}

type AnswerWith<Body> = Omit<Answer, "body"> & { readonly body: Body };
type Outcome = AnswerWith<Buffer> | Failure;
type Read<T> = (answer: AnswerWith<Readable>) => Promise<T>;

const TOO_LONG: Failure = {
  failure: "the answer is too long",
  passing: false,
  remedy: "check that the URL names the right server",
};

/** A request without Accept-Encoding allows any coding (RFC 9110 §12.5.3), and object stores use that. */
function decompressed(body: Readable, coding = ""): Readable {
  if (/^br$/i.test(coding)) return pipeline(body, createBrotliDecompress(), () => {});
  return /^(gzip|x-gzip|deflate)$/i.test(coding) ? pipeline(body, createUnzip(), () => {}) : body;
}

export class Endpoint {
  /** For messages: the origin, and any proxy on the way to it. */
  readonly name: string;
  /** The proxy, if it reads the requests. An answer may then be its own, not the server's. */
  readonly forwarder: ProxyServer | undefined;
  private readonly proxy: ProxyServer | undefined;
  private readonly inTurn = pLimit(MAX_REQUESTS);
  private readonly connections = new Set<Connection>();
  /** Taken in turn, which keeps one sender's requests from staying on one of them. */
  private readonly idle = new Set<Connection>();
  private closed = false;

  /** Throws if the proxy's URL cannot be used. */
  constructor(
    private readonly url: URL,
    private readonly options: EndpointOptions,
  ) {
    const proxy = proxyFor(url, options.proxy);
    const via = proxy ? ` via the proxy ${proxy.url.protocol}//${proxy.url.host} (${proxy.source})` : "";
    this.name = url.origin + via;
    this.proxy = proxy;
    this.forwarder = proxy && forwards(proxy, url) ? proxy : undefined;
  }

  get(headers: Headers = {}): Promise<Outcome> {
    return this.send({ method: "GET", headers }, this.readWhole);
  }

  post(headers: Headers, body: string | Uint8Array): Promise<Outcome> {
    return this.send({ method: "POST", headers, body }, this.readWhole);
  }

  delete(headers: Headers): Promise<Outcome> {
    return this.send({ method: "DELETE", headers }, this.readWhole);
  }

  /** Streams the body of a 200, of any length. Once the headers have come, the timeout applies to each pause. */
  stream(headers: Headers): Promise<{ stream: AsyncIterable<Buffer> } | Outcome> {
    const message = { method: "GET", headers: { ...headers, "accept-encoding": "identity" } } as const;
    return this.send(message, async (answer) =>
      answer.status === 200 ? { stream: answer.body } : this.readWhole(answer),
    );
  }

  /** Fails the requests under way, and any later one. */
  close(): void {
    this.closed = true;
    for (const connection of this.connections) this.drop(connection);
  }

  private readonly readWhole: Read<Outcome> = async (answer) => {
    const body = await readBody(answer.body, (length) => length <= this.options.maxAnswerBytes);
    if (body) return { ...answer, body };
    // What has arrived could go on expanding for minutes.
    answer.body.destroy();
    return TOO_LONG;
  };

  private send<T extends object>(message: Message, read: Read<T>): Promise<T | Failure> {
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Failure>((resolve) => {
      timer = setTimeout(resolve, this.options.timeoutMs, LATE);
    });
    // A turn comes before its deadline, since the requests ahead have earlier ones.
    return this.inTurn(async () => {
      const connection = await this.takeConnection();
      const outcome = await Promise.race([late, this.exchange(connection, message, read).catch(noAnswer)]);
      if ("failure" in outcome) this.drop(connection);
      else if ("body" in outcome) this.idle.add(connection);
      return outcome;
    }).finally(() => clearTimeout(timer));
  }

  private async exchange<T>({ client }: Connection, message: Message, read: Read<T>): Promise<T | Failure> {
    const { url, forwarder } = this;
    const response = await client.request({
      ...message,
      path: (forwarder ? url.origin : "") + url.pathname + url.search,
      headers: { ...message.headers, ...(forwarder && proxyAuthorization(forwarder)) },
    });
    if (forwarder && response.statusCode === 407) return loginRefused(forwarder);
    // undici makes a list of a header that is repeated.
    const headers = Object.fromEntries(
      Object.entries(response.headers).map(([name, value]) => [name, [value].flat()[0]]),
    );
    const coding = headers["content-length"] === "0" ? undefined : headers["content-encoding"];
    return read({ status: response.statusCode, headers, body: decompressed(response.body, coding) });
  }

  private async takeConnection(): Promise<Connection> {
    const [idle] = this.idle;
    if (this.idle.delete(idle)) return idle;
    // undici is slow to load, and many runs make no request.
    const { Connection } = await import("./connection.js");
    const { url, proxy } = this;
    const { reuseConnections = false, timeoutMs } = this.options;
    const open = (signal: AbortSignal): Promise<Socket> =>
      proxy ? connectThrough(proxy, url, signal, timeoutMs) : connectTo(url, signal);
    const connection = new Connection(url, open, reuseConnections, timeoutMs);
    connection.client.on("disconnect", () => this.idle.has(connection) && this.drop(connection));
    this.connections.add(connection);
    if (this.closed) this.drop(connection);
    return connection;
  }

  private drop(connection: Connection): void {
    this.connections.delete(connection);
    this.idle.delete(connection);
    connection.destroy();
  }
}
