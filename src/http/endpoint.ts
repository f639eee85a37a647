// POST requests to one URL. Node's plain client is used because it adds no header of its own beyond Host
// and Connection, keeps no cookies, and follows no redirects.

import { once } from "node:events";
import http, { type IncomingHttpHeaders, type IncomingMessage } from "node:http";
import https from "node:https";
import { errorCode } from "../io/system-error.js";
import { KEEP_ALIVE_MS } from "./limits.js";
import { type Headers, readBody } from "./message.js";

export interface Answer {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

/** No whole answer came. The request may still have been carried out. */
export interface NoAnswer {
  /** Holds none of the other side's words. */
  readonly failure: string;
  /** Whether another try could end otherwise. */
  readonly passing: boolean;
}

export interface EndpointOptions {
  /** For a whole exchange, from connecting to the end of the answer. */
  readonly timeoutMs: number;
  readonly maxAnswerBytes: number;
  /** Otherwise each request has a connection and a TLS session of its own. */
  readonly reuseConnections: boolean;
}

const MAX_SOCKETS = 256;
/** Node's codes for a certificate that is not trusted, and for a peer that does not speak TLS. */
const TLS_FAILURE = /CERT|^UNABLE_TO_|^ERR_TLS_|^ERR_SSL_|^EPROTO$/;

export class Endpoint {
  private readonly transport: typeof http | typeof https;
  private readonly agent: http.Agent;

  constructor(
    readonly url: URL,
    private readonly options: EndpointOptions,
  ) {
    this.transport = url.protocol === "https:" ? https : http;
    this.agent = new this.transport.Agent({
      keepAlive: options.reuseConnections,
      maxSockets: MAX_SOCKETS,
      // Taking the connections in turn keeps one sender's requests from staying on one of them.
      scheduling: "fifo",
      // An idle connection is dropped before the server would drop it under a new request.
      timeout: KEEP_ALIVE_MS - 1000,
      ...(!options.reuseConnections && { maxCachedSessions: 0, maxSockets: Number.POSITIVE_INFINITY }),
    });
  }

  async post(headers: Headers, body: string | Uint8Array): Promise<Answer | NoAnswer> {
    const { timeoutMs, maxAnswerBytes } = this.options;
    const request = this.transport.request(this.url, {
      method: "POST",
      agent: this.agent,
      headers: { ...headers, "content-length": Buffer.byteLength(body) },
    });
    let timer: NodeJS.Timeout | undefined;
    const broken = new Promise<NoAnswer>((resolve) => {
      timer = setTimeout(resolve, timeoutMs, { failure: "no answer in time", passing: true });
      request.on("error", (error) => resolve(noAnswer(error)));
    });
    async function exchange(): Promise<Answer | NoAnswer> {
      const [response] = (await once(request.end(body), "response")) as [IncomingMessage];
      const content = await readBody(response, (length) => length <= maxAnswerBytes);
      if (content === undefined) return { failure: "the answer is too long", passing: false };
      return { status: response.statusCode as number, headers: response.headers, body: content };
    }
    const outcome = await Promise.race([exchange().catch(noAnswer), broken]);
    clearTimeout(timer);
    if ("failure" in outcome) request.destroy();
    return outcome;
  }

  close(): void {
    this.agent.destroy();
  }
}

function noAnswer(error: unknown): NoAnswer {
  const code = errorCode(error) ?? "unknown cause";
  return TLS_FAILURE.test(code)
    ? { failure: `TLS failed (${code})`, passing: false }
    : { failure: `the connection failed (${code})`, passing: true };
}
