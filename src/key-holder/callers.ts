// Who is asking: the holder of a token, or else an address.

import type { IncomingMessage } from "node:http";
import { isIP, isIPv4, SocketAddress } from "node:net";
import ipaddr from "ipaddr.js";
import proxyAddress from "proxy-addr";
import { ifPossible, StarError } from "../errors.js";
import { bearerOf, digestOfToken, readTokens } from "../platform/http/bearer.js";
import type { Identity } from "./quota.js";

export interface CallersOptions {
  /** With a file of tokens, only their holders are served. Without one, everyone is, by address. */
  readonly tokens?: string | undefined;
  /** The addresses and ranges of the reverse proxies. Anyone else could write any X-Forwarded-For. */
  readonly trustProxy?: readonly string[] | undefined;
  onError(error: unknown): void;
}

/** A site's own NAT64 (RFC 8215). The IPv4 address can be anywhere in it, but the client chooses no part. */
const LOCAL_NAT64 = ipaddr.IPv6.parseCIDR("64:ff9b:1::/48");

/** The bytes of the IPv4 address that an IPv6 address stands for, if it does. */
function ipv4In(address: ipaddr.IPv6): number[] | undefined {
  const bytes = address.toByteArray();
  switch (address.range()) {
    case "ipv4Mapped":
    case "rfc6052": // NAT64
    case "rfc6145": // SIIT
      return bytes.slice(12);
    case "teredo": // RFC 4380 §4
      return bytes.slice(12).map((byte) => byte ^ 0xff);
    case "6to4": // RFC 3056 §2
      return bytes.slice(2, 6);
    default:
      return undefined;
  }
}

/** An IPv4 address however it came, or the first 64 bits of an IPv6 address, since one subscriber may choose the rest. */
export function networkOf(address: string): string {
  if (isIPv4(address)) return address;
  // Node reads every spelling that `isIP` allows, which the library does not.
  const plain = new SocketAddress({ address, family: "ipv6" }).address.replace(/^::(?=\d+\.)/, "::ffff:");
  const parsed = ipaddr.IPv6.parse(plain);
  if (parsed.match(LOCAL_NAT64)) return plain;
  const groups = parsed.toNormalizedString().split(":");
  return ipv4In(parsed)?.join(".") ?? `${groups.slice(0, 4).join(":")}::/64`;
}

/** Some load balancers write `address:port`, or `[address]:port`. */
const withoutPort = (hop: string): string =>
  isIP(hop) ? hop : hop.replace(/:\d+$/, "").replace(/^\[(.*)\]$/, "$1");

function trusting(ranges: readonly string[]): ReturnType<typeof proxyAddress.compile> {
  const trusts = ifPossible(() => proxyAddress.compile([...ranges]));
  if (trusts) return (hop, i) => trusts(withoutPort(hop), i);
  throw new StarError(
    "USAGE",
    "--trust-proxy is not a list of addresses and ranges",
    "give the proxies' own addresses, as in 127.0.0.1,10.0.0.0/8",
  );
}

export class Callers {
  private digests: ReadonlySet<string> | undefined;
  private readonly trusts: ReturnType<typeof trusting>;

  constructor(private readonly options: CallersOptions) {
    const { tokens, trustProxy = [] } = options;
    this.trusts = trusting(trustProxy);
    this.reload();
    if (this.digests?.size === 0) {
      throw new StarError("BAD_FILE", `${tokens} holds no token`, "write one bearer token on each line");
    }
  }

  /** A file that has been emptied shuts everyone out: the last token must be as easy to revoke as any. */
  reload(): void {
    const { tokens } = this.options;
    if (tokens !== undefined) this.digests = new Set(readTokens(tokens).map(digestOfToken));
  }

  identify(request: IncomingMessage): Identity | undefined {
    if (this.digests === undefined) {
      const address = this.addressOf(request);
      return address === undefined ? undefined : { kind: "address", value: networkOf(address) };
    }
    const token = bearerOf(request.headers.authorization);
    return token !== undefined && this.digests.has(digestOfToken(token))
      ? { kind: "token", value: token }
      : undefined;
  }

  /** `undefined` once the client has hung up. */
  private addressOf(request: IncomingMessage): string | undefined {
    const peer = request.socket.remoteAddress;
    const address = peer && this.options.trustProxy ? withoutPort(proxyAddress(request, this.trusts)) : peer;
    if (address === undefined || isIP(address)) return address;
    this.options.onError(
      new StarError(
        "USAGE",
        "a proxy of --trust-proxy sent an X-Forwarded-For that is no address, so the request drew on the proxy's own quota",
        "have the proxy add the client's IP address to that header",
      ),
    );
    return peer;
  }
}
