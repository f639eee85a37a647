// Requests to one URL. Node's plain client is used because it adds no header of its own beyond Host
// and Connection, keeps no cookies, and follows no redirects.

import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, type RequestOptions, request } from "node:http";
import { pipeline } from "node:stream";
import { brotliDecompressSync, createBrotliDecompress, createUnzip, unzipSync } from "node:zlib";
import type { Answer, Failure } from "../delivery/answer.js";
import { errorCode } from "../files/system-error.js";
import { connectTo, noAnswer, Unreachable } from "./connect.js";
import { ConnectionPool } from "./connection-pool.js";
import { type Headers, readBody } from "./message.js";
import {
  connectThrough,
  forwards,
  loginRefused,
  type ProxyServer,
  proxyAuthorization,
  proxyFor,
} from "./proxy.js";

interface NodeAnswer extends Answer {
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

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

type Read<T> = (response: IncomingMessage) => Promise<T>;

export const LATE: Failure = { failure: "no answer in time", passing: true };
const TOO_LONG: Failure = {
  failure: "the answer is too long",
  passing: false,
  remedy: "check that the URL names the right server",
};

const UNZIP = { whole: unzipSync, stream: createUnzip };
/** A request without Accept-Encoding allows any coding (RFC 9110 §12.5.3), and object stores use that. */
const DECOMPRESSORS = new Map([
  ...["gzip", "x-gzip", "deflate"].map((coding) => [coding, UNZIP] as const),
  ["br", { whole: brotliDecompressSync, stream: createBrotliDecompress }],
]);

const codingOf = (headers: IncomingHttpHeaders): string => headers["content-encoding"]?.toLowerCase() ?? "";

function decompressed(answer: NodeAnswer, maxOutputLength: number): NodeAnswer | Failure {
  const coding = codingOf(answer.headers);
  const decompress = DECOMPRESSORS.get(coding)?.whole;
  if (!decompress || answer.body.length === 0) return answer;
  try {
    return { ...answer, body: decompress(answer.body, { maxOutputLength }) };
  } catch (error) {
    if (errorCode(error) === "ERR_BUFFER_TOO_LARGE") return TOO_LONG;
    const failure = `the answer is not valid ${coding}, as its Content-Encoding says`;
    return { failure, passing: false, remedy: "have the server's operator mend the file or that header" };
  }
}

export class Endpoint {
  /** For messages: the origin, and any proxy on the way to it. */
  readonly name: string;
  /** The proxy, if it reads the requests. An answer may then be its own, not the server's. */
  readonly forwarder: ProxyServer | undefined;
  private readonly pool: ConnectionPool;

  /** Throws if the proxy's URL cannot be used. */
  constructor(
    private readonly url: URL,
    private readonly options: EndpointOptions,
  ) {
    const proxy = proxyFor(url, options.proxy);
    const via = proxy ? ` via the proxy ${proxy.url.protocol}//${proxy.url.host} (${proxy.source})` : "";
    this.name = url.origin + via;
    this.forwarder = proxy && forwards(proxy, url) ? proxy : undefined;
    this.pool = new ConnectionPool(options.reuseConnections === true, (signal) =>
      proxy ? connectThrough(proxy, url, signal, options.timeoutMs) : connectTo(url, signal),
    );
  }

  get(headers: Headers = {}): Promise<NodeAnswer | Failure> {
    return this.send({ method: "GET", headers }, this.readWhole);
  }

  post(headers: Headers, body: string | Uint8Array): Promise<NodeAnswer | Failure> {
    return this.send({ method: "POST", headers, body }, this.readWhole);
  }

  delete(headers: Headers): Promise<NodeAnswer | Failure> {
    return this.send({ method: "DELETE", headers }, this.readWhole);
  }

  /** Streams the body of a 200, of any length. Once the headers have come, the timeout applies to each pause. */
  stream(headers: Headers): Promise<{ stream: AsyncIterable<Buffer> } | NodeAnswer | Failure> {
    const message = { method: "GET", headers: { ...headers, "accept-encoding": "identity" } } as const;
    return this.send(message, async (response) => {
      if (response.statusCode !== 200) return this.readWhole(response);
      response.setTimeout(this.options.timeoutMs, () => response.destroy(new Unreachable(LATE)));
      const decompress = DECOMPRESSORS.get(codingOf(response.headers))?.stream;
      return { stream: decompress ? pipeline(response, decompress(), () => {}) : response };
    });
  }

  close(): void {
    this.pool.close();
  }

  private readonly readWhole = async (response: IncomingMessage): Promise<NodeAnswer | Failure> => {
    const { maxAnswerBytes } = this.options;
    const body = await readBody(response, (length) => length <= maxAnswerBytes);
    if (body === undefined) return TOO_LONG;
    return decompressed(
      { status: response.statusCode as number, headers: response.headers, body },
      maxAnswerBytes,
    );
  };

  private async send<T extends object>(message: Message, read: Read<T>): Promise<T | Failure> {
    const attempt = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<Failure>((resolve) => {
      timer = setTimeout(resolve, this.options.timeoutMs, LATE);
    });
    const exchange = this.pool.lend(attempt, (connection) => this.exchange(connection, message, read));
    const outcome = await Promise.race([exchange.catch(noAnswer), late]);
    clearTimeout(timer);
    if ("failure" in outcome) attempt.abort();
    return outcome;
  }

  private async exchange<T>(
    connection: RequestOptions,
    message: Message,
    read: Read<T>,
  ): Promise<T | Failure> {
    const { url, forwarder } = this;
    const { method, headers, body } = message;
    const sending = request({
      ...connection,
      method,
      path: (forwarder ? url.origin : "") + url.pathname + url.search,
      headers: {
        ...headers,
        ...(body !== undefined && { "content-length": Buffer.byteLength(body) }),
        Host: url.host,
        ...(forwarder && proxyAuthorization(forwarder)),
      },
    });
    const broken = new Promise<never>((_, reject) => sending.on("error", reject));
    // After an answer that switches protocols, Node emits neither a response nor an error.
    const answered = once(sending.end(body), "response", { signal: connection.signal });
    const [response] = (await Promise.race([answered, broken])) as [IncomingMessage];
    if (forwarder && response.statusCode === 407) return loginRefused(forwarder);
    return Promise.race([read(response), broken]);
  }
}
