// What servers and clients both do with an HTTP message.

import type { Readable } from "node:stream";

export const JSON_MEDIA_TYPE = "application/json";

/** Firewalls refuse a request without an agent. A version would tell clients apart. */
export const AGENT = { "user-agent": "star" } as const;

export type Headers = Readonly<Record<string, string>>;

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly body: string | Uint8Array | { readonly stream: Readable; readonly size: number };
}

export function reply(status: number, type: string, body: string | Uint8Array, headers: Headers = {}): Reply {
  return { status, headers: { "content-type": type, ...headers }, body };
}

export function jsonReply(status: number, value: object, headers: Headers = {}): Reply {
  return reply(status, JSON_MEDIA_TYPE, `${JSON.stringify(value)}\n`, headers);
}

export function healthReply(healthy: boolean): Reply {
  return healthy ? jsonReply(200, { status: "ok" }) : jsonReply(503, { status: "failing" });
}

/** `message` is a fixed phrase: nothing that a client sent is repeated. */
export function refusal(status: number, message: string, headers: Headers = {}): Reply {
  return jsonReply(status, { message }, headers);
}

export const RETRY_SOON = { "retry-after": "1" } as const;

export const BUSY = refusal(503, "the server is busy", RETRY_SOON);

/**
 * Collects a body while `accepts` agrees to its growing length, and gives `undefined` once it does not.
 * The connection stays open either way, so that a refusal can still be sent. Rejects if it breaks.
 */
export function readBody(
  message: Readable,
  accepts: (length: number) => boolean,
): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const pieces: Buffer[] = [];
    let length = 0;
    function take(piece: Buffer): void {
      length += piece.length;
      pieces.push(piece);
      // A body that comes a byte at a time must not cost an object for each byte.
      if (pieces.length > 256) pieces.push(Buffer.concat(pieces.splice(0)));
      if (accepts(length)) return;
      // Paused, the message would keep an object for each piece that the parser has still to give.
      message.off("data", take).on("data", () => {});
      // The message may outlive its refusal for as long as its connection does.
      pieces.length = 0;
      resolve(undefined);
    }
    message.on("data", take);
    message.on("end", () => resolve(Buffer.concat(pieces)));
    message.on("error", reject);
  });
}
