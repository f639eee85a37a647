// What comes of an HTTP request, however it was sent, and when to try it again.

import { ifPossible } from "../errors.js";

export interface Answer {
  readonly status: number;
  readonly headers: {
    readonly "content-type"?: string | undefined;
    readonly "retry-after"?: string | undefined;
    readonly date?: string | undefined;
  };
  readonly body: Uint8Array;
}

/** A request that came to nothing, though it may have been carried out. */
export interface Failure {
  /** Holds none of the other side's words. */
  readonly failure: string;
  /** Whether another try could end otherwise. */
  readonly passing: boolean;
  /** What to put right, where waiting is unlikely to be enough. */
  readonly remedy?: string | undefined;
  /** Absent if no whole answer came. */
  readonly status?: number;
  /** The wait that the server asked for. */
  readonly retryAfterMs?: number;
}

export interface Post {
  readonly headers: Readonly<Record<string, string>>;
  readonly body: string | Uint8Array;
}

/** Makes one request, which is a GET unless there is something to post. It never rejects. */
export type Transport = (url: URL, post?: Post, signal?: AbortSignal) => Promise<Answer | Failure>;

/** `base` is where a server's routes start. */
export function under(base: URL, name: string): URL {
  const url = new URL(base);
  url.pathname = `${url.pathname.replace(/\/+$/, "")}/${name}`;
  return url;
}

/** Whether a request goes by TLS, or stays on this machine. */
export const isConfidential = ({ protocol, hostname }: URL): boolean =>
  protocol === "https:" || /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);

/** In lower case and without parameters. */
export function mediaTypeOf({ headers }: Pick<Answer, "headers">): string {
  return (headers["content-type"] ?? "").split(";")[0].trim().toLowerCase();
}

/** The answer's body, if it is a JSON object. */
export function jsonIn(answer: Answer | Failure): Record<string, unknown> | undefined {
  const value = "body" in answer && ifPossible(() => JSON.parse(new TextDecoder().decode(answer.body)));
  return value?.constructor === Object ? value : undefined;
}

/** The faults of a server's set-up. Cloudflare's 525 and 526 are failures of TLS, which last as a client's own do. */
const LASTING_5XX = [501, 505, 506, 508, 510, 525, 526];

/**
 * Whether the status tells of a state that passes. A full disk (507) and a captive portal (511) do. So do the codes that
 * proxies make up for a server that is down, such as 520 to 524, since an unknown 5xx counts as 500 (RFC 9110 §15).
 */
export function isPassing(status: number): boolean {
  return status >= 500 ? !LASTING_5XX.includes(status) : [408, 425, 429].includes(status);
}

/** Every HTTP date starts with the day's name and is in GMT, which one of the old forms leaves unsaid. */
const timeOf = (date = ""): number =>
  /^[A-Z][a-z]{2}/.test(date) ? Date.parse(date.replace(/( GMT)?$/, " GMT")) : Number.NaN;

/**
 * Reads `Retry-After`, which is seconds or a date (RFC 9110 §10.2.3). Anything else asks for no wait.
 * `now` is by the server's clock, since a device's may be far out.
 */
export function retryAfterMs(value: string | undefined, now: number): number {
  if (value && /^\d+$/.test(value)) return Number(value) * 1000;
  return Math.max(0, timeOf(value) - now || 0);
}

/** The failure in an answer that is of no use. */
export function failureOf(answer: Answer | Failure, who = "the server"): Failure {
  if ("failure" in answer) return answer;
  const { status, headers } = answer;
  return {
    failure: `${who} answered with status ${status}`,
    // A 413 that names a time is temporary (RFC 9110 §15.5.14).
    passing: isPassing(status) || (status === 413 && headers["retry-after"] !== undefined),
    status,
    retryAfterMs: retryAfterMs(headers["retry-after"], timeOf(headers.date) || Date.now()),
  };
}

/** The wait after failure number `failures`, from 1. Half of it is random, so that clients spread out. */
export function backOffMs(failures: number, firstMs = 250, longestMs = 30_000): number {
  return (Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 + Math.random())) / 2;
}
