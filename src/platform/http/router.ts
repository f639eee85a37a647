// From a request to its reply. Whatever can be refused from the headers alone is refused before the body is read.

import type { IncomingMessage } from "node:http";
import { mediaTypeOf } from "../../protocol/answer.js";
import { MAX_HEADER_LINES, MAX_HELD_BYTES, SMALL_BODY_BYTES } from "./limits.js";
import { BUSY, healthReply, type Reply, readBody, refusal } from "./message.js";

export interface Post {
  readonly maxBytes: number;
  /** The one media type that is taken, if it matters. */
  readonly mediaType?: string;
  /** Sees the request before its body, and gives either a refusal or what answers the body. */
  admit(request: IncomingMessage): Reply | ((body: Buffer) => Promise<Reply>);
}

export interface Route {
  readonly get?: (request: IncomingMessage) => Promise<Reply> | Reply;
  readonly delete?: (request: IncomingMessage) => Reply;
  readonly post?: Post;
}

/** One of a party's own metrics. It is a counter if its name ends in `_total`, as in Prometheus, or else a gauge. */
export interface Metric {
  readonly name: string;
  readonly help: string;
  readonly label?: string | undefined;
  /** A series for each value of the label, which no sender may choose. An `undefined` one is left out. */
  readonly values: Iterable<readonly [label: string, value: number | undefined]>;
}

/** One party, apart from its socket. */
export interface Service {
  /** By path, in which a last `/N` stands for any whole number. */
  readonly routes: Readonly<Record<string, Route>>;
  /** What a web page may send it besides `Content-Type`. */
  readonly requestHeaders?: readonly string[];
  /** Whether a good request would be served now. */
  healthy(): Promise<boolean> | boolean;
  /** Called for each scrape. */
  metrics?(): Promise<readonly Metric[]> | readonly Metric[];
  /** Reads its files again. */
  reload?(): Promise<void> | void;
  /** Called once no request is under way. */
  close(): Promise<void> | void;
}

const CLOSE = { connection: "close" } as const;

const closing = (reply: Reply): Reply => ({ ...reply, headers: { ...reply.headers, ...CLOSE } });

/** A server must take the absolute form too, in which proxies are sent requests (RFC 9112 §3.2.2). */
const pathOf = (target: string): string => target.split("?")[0].replace(/^https?:\/\/[^/]+\/?/i, "/");

const LAST_NUMBER = /(?<=.\/)(0|[1-9]\d{0,14})$/;

/** What the `N` of a request's route stands for. */
export const numberIn = ({ url = "" }: IncomingMessage): number => Number(LAST_NUMBER.exec(pathOf(url))?.[0]);

/** A path that itself ends in `/N` names no route. */
const routeNameOf = (target: string): string => pathOf(target).replace(/\/N$/, "/").replace(LAST_NUMBER, "N");

/** Every service has this route, besides its own. */
export const HEALTH_PATH = "/health";

export class Router {
  private readonly health: Route;
  /** The bodies in memory, with their bytes so far, and the sum of those. */
  private readonly held = new Map<IncomingMessage, number>();
  private heldBytes = 0;

  constructor(private readonly service: Service) {
    this.health = { get: async () => healthReply(await service.healthy()) };
  }

  /** The request's path, if it is that of a route. */
  knownPath({ url = "" }: IncomingMessage): string | undefined {
    const path = routeNameOf(url);
    return this.routeAt(path) && path;
  }

  async answer(request: IncomingMessage): Promise<Reply> {
    const { method, url = "", rawHeaders } = request;
    // Node drops the lines beyond its limit, and a proxy's X-Forwarded-For could be among them.
    if (rawHeaders.length > 2 * MAX_HEADER_LINES) return refusal(431, "there are too many headers", CLOSE);
    const { host, expect = "100-continue" } = request.headers;
    if (host === undefined && request.httpVersion === "1.1") return refusal(400, "there is no Host", CLOSE);
    if (expect.toLowerCase() !== "100-continue") return refusal(417, "the expectation cannot be met");
    const route = this.routeAt(routeNameOf(url));
    if (!route) return refusal(404, "there is no such route");
    if (route.get && (method === "GET" || method === "HEAD")) return route.get(request);
    if (route.delete && method === "DELETE") return route.delete(request);
    if (route.post && method === "POST") return this.post(route.post, request);
    const allow = [route.get && "GET, HEAD", route.post && "POST", route.delete && "DELETE"]
      .filter(Boolean)
      .join(", ");
    return refusal(405, `this route takes ${allow}`, { allow });
  }

  private routeAt(path: string): Route | undefined {
    if (path === HEALTH_PATH) return this.health;
    const { routes } = this.service;
    return Object.hasOwn(routes, path) ? routes[path] : undefined;
  }

  private async post(post: Post, request: IncomingMessage): Promise<Reply> {
    const { maxBytes, mediaType } = post;
    const tooLong = (): Reply => refusal(413, `the body is longer than ${maxBytes} bytes`, CLOSE);
    const announced = Number(request.headers["content-length"] ?? maxBytes);
    if (announced > maxBytes) return tooLong();
    if (mediaType !== undefined && mediaTypeOf(request) !== mediaType) {
      return refusal(415, `the content type must be ${mediaType}`);
    }
    const admitted = post.admit(request);
    if (typeof admitted !== "function") return admitted;

    // Bytes count as they come, not as they are announced, so that a promise alone takes no room.
    const fits = (length: number): boolean => {
      this.heldBytes += length - this.bytesOf(request);
      this.held.set(request, length);
      return length <= maxBytes && (length <= SMALL_BODY_BYTES || this.makeRoomFor(announced));
    };
    try {
      const body = await readBody(request, fits).catch(() => null);
      if (body === null) return refusal(400, "the body is cut short", CLOSE);
      if (body === undefined) return this.bytesOf(request) > maxBytes ? tooLong() : closing(BUSY);
      return await admitted(body);
    } finally {
      this.release(request);
    }
  }

  /** The longest unfinished bodies give way to a shorter one, or two slow senders could hold all the room. */
  private makeRoomFor(length: number): boolean {
    while (this.heldBytes > MAX_HELD_BYTES) {
      const longer = [...this.held].filter(([request, bytes]) => bytes > length && !request.complete);
      if (longer.length === 0) return false;
      const [[longest]] = longer.sort(([, a], [, b]) => b - a);
      this.release(longest.destroy(new Error("no room")));
    }
    return true;
  }

  private bytesOf(request: IncomingMessage): number {
    return this.held.get(request) ?? 0;
  }

  private release(request: IncomingMessage): void {
    this.heldBytes -= this.bytesOf(request);
    this.held.delete(request);
  }
}
