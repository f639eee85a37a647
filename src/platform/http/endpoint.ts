// Requests to one URL, through Node's plain client. Unlike `fetch`, that adds no header of its own beyond
// Host, Connection and Content-Length, keeps no cookies, and follows no redirects.
// undici would compile its parser at every start, which doubles a short command's memory.

import { once } from "node:events";
import { Agent, type IncomingMessage, type RequestOptions, request } from "node:http";
import type { Socket } from "node:net";
import { type Duplex, pipeline, type Readable } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import pLimit from "p-limit";
import type { Answer, Failure } from "../../protocol/answer.js";
import { connectTo, LATE, noAnswer, Unreachable } from "./connect.js";
import { KEEP_ALIVE_MS } from "./limits.js";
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

type Outcome = (Answer & { readonly body: Buffer }) | Failure;
type Read<T> = (response: IncomingMessage) => Promise<T>;

const TOO_LONG: Failure = {
  failure: "the answer is too long",
  passing: false,
  remedy: "check that the URL names the right server",
};

/** A request without Accept-Encoding allows any coding (RFC 9110 §12.5.3), and object stores use that. */
function bodyOf(response: IncomingMessage): Readable {
  const { "content-encoding": coding = "", "content-length": length } = response.headers;
  if (length === "0") return response;
  if (/^br$/i.test(coding)) return pipeline(response, createBrotliDecompress(), () => {});
  return /^(gzip|x-gzip|deflate)$/i.test(coding) ? pipeline(response, createUnzip(), () => {}) : response;
}

/** Fails if the server pauses for `ms`. The time that the reader takes over a piece does not count. */
async function* unlessSilent(response: IncomingMessage, ms: number): AsyncGenerator<Buffer> {
  const watch = (): NodeJS.Timeout => setTimeout(() => response.destroy(new Unreachable(LATE)), ms);
  let timer = watch();
  try {
    for await (const piece of bodyOf(response)) {
      clearTimeout(timer);
      yield piece;
      timer = watch();
    }
  } finally {
    clearTimeout(timer);
  }
}

interface Opening extends RequestOptions {
  open(): Promise<Socket>;
}

/** Keeps idle connections. A request that finds none opens its own, so its deadline covers a silent proxy too. */
class IdleConnections extends Agent {
  override createConnection(
    { open }: Opening,
    done: (error: Error | null, socket: Duplex) => void,
  ): undefined {
    open().then((socket) => done(null, socket), done as (error: Error) => void);
  }
}

export class Endpoint {
  /** For messages: the origin, and any proxy on the way to it. */
  readonly name: string;
  /** The proxy, if it reads the requests. An answer may then be its own, not the server's. */
  readonly forwarder: ProxyServer | undefined;
  private readonly proxy: ProxyServer | undefined;
  private readonly inTurn = pLimit(MAX_REQUESTS);
  private readonly agent: Agent;
  private readonly attempts = new Set<AbortController>();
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
    this.agent = new IdleConnections({
      keepAlive: options.reuseConnections === true,
      // Taking the connections in turn keeps one sender's requests from staying on one of them.
      scheduling: "fifo",
      // An idle connection is dropped before the server would drop it under a new request.
      timeout: KEEP_ALIVE_MS - 1000,
    });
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
    return this.send(message, async (response) => {
      if (response.statusCode !== 200) return this.readWhole(response);
      return { stream: unlessSilent(response, this.options.timeoutMs) };
    });
  }

  /** Fails the requests under way, and any later one. */
  close(): void {
    this.closed = true;
    for (const attempt of this.attempts) attempt.abort();
    this.agent.destroy();
  }

  private readonly readWhole: Read<Outcome> = async (response) => {
    const stream = bodyOf(response);
    const body = await readBody(stream, (length) => length <= this.options.maxAnswerBytes);
    if (body) return { status: response.statusCode as number, headers: response.headers, body };
    // What has arrived could go on expanding for minutes.
    stream.destroy();
    return TOO_LONG;
  };

  private async send<T extends object>(message: Message, read: Read<T>): Promise<T | Failure> {
    const attempt = new AbortController();
    this.attempts.add(attempt);
    if (this.closed) attempt.abort();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Failure>((resolve) => {
      timer = setTimeout(resolve, this.options.timeoutMs, LATE);
    });
    const exchange = this.inTurn(() => this.exchange(message, read, attempt.signal));
    const outcome = await Promise.race([late, exchange.catch(noAnswer)]);
    clearTimeout(timer);
    this.attempts.delete(attempt);
    if ("failure" in outcome) attempt.abort();
    return outcome;
  }

  /** `signal` drops the request's connection, at whatever stage it is. */
  private async exchange<T>(message: Message, read: Read<T>, signal: AbortSignal): Promise<T | Failure> {
    signal.throwIfAborted();
    const { url, proxy, forwarder } = this;
    const { method, headers, body } = message;
    const options: Opening = {
      agent: this.agent,
      open: () =>
        proxy ? connectThrough(proxy, url, signal, this.options.timeoutMs) : connectTo(url, signal),
      signal,
      method,
      path: (forwarder ? url.origin : "") + url.pathname + url.search,
      headers: {
        ...headers,
        ...(body !== undefined && { "content-length": Buffer.byteLength(body) }),
        Host: url.host,
        ...(forwarder && proxyAuthorization(forwarder)),
      },
    };
    const sending = request(options);
    const broken = new Promise<never>((_, reject) => sending.on("error", reject));
    // After an answer that switches protocols, Node emits neither a response nor an error.
    const answered = once(sending.end(body), "response", { signal });
    const [response] = (await Promise.race([answered, broken])) as [IncomingMessage];
    if (forwarder && response.statusCode === 407) return loginRefused(forwarder);
    return Promise.race([read(response), broken]);
  }
}
