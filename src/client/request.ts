// The client's HTTP requests, which carry nothing that the application did not give.

import { concatBytes } from "@noble/hashes/utils.js";
import type { HttpAnswer } from "../delivery/verdict.js";

/** As much of `fetch` as the client uses. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Post {
  readonly type: string;
  readonly body: string | Uint8Array;
  /** Only the randomness server may know who asks. */
  readonly withToken?: boolean;
}

/** Gives `undefined` if no whole answer came. */
export type Request = (url: URL, post?: Post) => Promise<HttpAnswer | undefined>;

export const TIMEOUT_MS = 30_000;
export const MAX_ANSWER_BYTES = 1 << 20;

/** `base` is where a server's routes start. */
export function under(base: URL, name: string): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${name}`;
  return url;
}

/** Throws past the limit, since the relay is not trusted with the application's memory. */
async function bodyOf(response: Response): Promise<Uint8Array> {
  // An application's own `fetch` may have no web streams.
  if (!response.body?.getReader) return new Uint8Array(await response.arrayBuffer());
  const reader = response.body.getReader();
  const pieces: Uint8Array[] = [];
  for (let length = 0; length <= MAX_ANSWER_BYTES; ) {
    const { done, value } = await reader.read();
    if (done) return concatBytes(...pieces);
    pieces.push(value);
    length += value.length;
  }
  await reader.cancel();
  throw new RangeError("the answer is too long");
}

export function requestWith(fetch: Fetch, token: string | undefined): Request {
  return async (url, post) => {
    try {
      const response = await fetch(url.href, {
        method: post ? "POST" : "GET",
        headers: {
          ...(post && { "content-type": post.type }),
          ...(post?.withToken && token !== undefined && { authorization: `Bearer ${token}` }),
        },
        body: post?.body as BodyInit | undefined,
        credentials: "omit",
        referrerPolicy: "no-referrer",
        // A cached validator would work as a cookie, and a redirect could lead past the relay.
        cache: "no-store",
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      const { status, headers } = response;
      const body = await bodyOf(response);
      return {
        status,
        contentType: headers.get("content-type"),
        retryAfter: headers.get("retry-after"),
        body,
      };
    } catch {
      return undefined;
    }
  };
}
