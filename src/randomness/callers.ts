// Who is asking, over HTTP.

import { hash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { isIPv4 } from "node:net";
import { StarError } from "../errors.js";
import { bearerOf, readTokens } from "../http/bearer.js";
import type { Identity } from "./quota.js";

/** An IPv4 address, or the first 64 bits of an IPv6 address, since one subscriber may choose the rest. */
export function networkOf(address: string): string {
  const plain = address.replace(/^::ffff:(?=\d+\.)/i, "");
  if (isIPv4(plain)) return plain;
  const [head, tail = []] = plain.split("::").map((part) => (part === "" ? [] : part.split(":")));
  const groups = [...head, ...Array(8 - head.length - tail.length).fill("0"), ...tail];
  return `${groups.slice(0, 4).join(":")}::/64`;
}

/** Tokens are looked up by their hash, so the time that it takes says nothing about any of them. */
const digestOf = (token: string): string => hash("sha256", token);

export class Callers {
  private digests: ReadonlySet<string> | undefined;

  /** With a file of tokens, only their holders are served. Without one, everyone is, by address. */
  constructor(private readonly tokensPath: string | undefined) {
    this.reload();
    if (this.digests?.size === 0) {
      throw new StarError("BAD_FILE", `${tokensPath} holds no token`, "write one bearer token on each line");
    }
  }

  /** A file that has been emptied shuts everyone out: the last token must be as easy to revoke as any. */
  reload(): void {
    if (this.tokensPath !== undefined) this.digests = new Set(readTokens(this.tokensPath).map(digestOf));
  }

  /** Forwarding headers are not believed: any client can write them. */
  identify({ headers, socket }: IncomingMessage): Identity | undefined {
    if (this.digests === undefined) {
      const address = socket.remoteAddress;
      return address === undefined ? undefined : { kind: "address", value: networkOf(address) };
    }
    const token = bearerOf(headers.authorization);
    return token !== undefined && this.digests.has(digestOf(token))
      ? { kind: "token", value: token }
      : undefined;
  }
}
