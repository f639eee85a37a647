// The transport over `fetch`. Its requests carry nothing that the application did not give.

import { concatBytes } from "@noble/hashes/utils.js";
import { bounded } from "../bounded.js";
import type { Answer, Failure, Post, Transport } from "../protocol/answer.js";

/** As much of `fetch` as the client uses. */
export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

/** For each of a client's requests, over any transport. No server is trusted with the application's memory. */
export const CLIENT_LIMITS = { timeoutMs: 30_000, maxAnswerBytes: 1 << 20 } as const;

const NO_ANSWER: Failure = { failure: "no whole answer came", passing: true };

async function bodyOf(response: Response): Promise<Uint8Array> {
  if (!response.body) return new Uint8Array();
  const reader = response.body.getReader();
  const pieces: Uint8Array[] = [];
  for (let length = 0; length <= CLIENT_LIMITS.maxAnswerBytes; ) {
    const { done, value } = await reader.read();
    if (done) return concatBytes(...pieces);
    pieces.push(value);
    length += value.length;
  }
  await reader.cancel();
  throw new RangeError("the answer is too long");
}

export function transportOver(fetch: Fetch): Transport {
  async function exchange(
    url: URL,
    post: Post | undefined,
    signal: AbortSignal | undefined,
  ): Promise<Answer> {
    const response = await fetch(url.href, {
      method: post ? "POST" : "GET",
      headers: { ...post?.headers },
      body: post?.body as BodyInit | undefined,
      credentials: "omit",
      referrerPolicy: "no-referrer",
      // A cached validator would work as a cookie, and a redirect could lead anywhere.
      cache: "no-store",
      redirect: "manual",
      signal,
    });
    const header = (name: string): string | undefined => response.headers.get(name) ?? undefined;
    const headers = {
      "content-type": header("content-type"),
      "retry-after": header("retry-after"),
      date: header("date"),
    };
    return { status: response.status, headers, body: await bodyOf(response) };
  }
  return (url, post, signal) => exchange(url, post, signal).catch(() => NO_ANSWER);
}

/** Ends each request at the limit, or at the `deadline`, whatever `transport` does. */
export function boundedTransport(transport: Transport, deadline: AbortSignal): Transport {
  const { timeoutMs } = CLIENT_LIMITS;
  return async (url, post) =>
    deadline.aborted
      ? NO_ANSWER
      : bounded(
          { timeoutMs, signal: deadline },
          (own) => transport(url, post, own),
          () => NO_ANSWER,
        );
}
