// Which proxy a URL is reached through. The variables are read as curl reads them, with ALL_PROXY and with ranges.
// NO_PROXY also takes the forms that Node's `http` documents.

import { BlockList, isIP } from "node:net";
import { unescape as percentDecoded } from "node:querystring";
import { StarError } from "../../errors.js";
import { hostOf, portOf } from "./connect.js";

export interface ProxyServer {
  /** Holds no user name or password, so it can be shown. */
  readonly url: URL;
  /** The flag or variable that named it. */
  readonly source: string;
  readonly login?: { readonly user: string; readonly password: string };
}

const SCHEMES = ["http:", "https:", "socks5:", "socks5h:"];

/** A server that listens on every address prints the unspecified one, which leads to this machine too. */
const LOOPBACK = ["localhost", "127.0.0.0/8", "::1", "0.0.0.0", "::"];

function parseProxy(text: string, source: string): ProxyServer {
  const whole = text.includes("://") ? text : `http://${text}`;
  const url = URL.canParse(whole) ? new URL(whole) : undefined;
  // A bare / ? or # in a password ends the host early, and the start of the password would pass for a port.
  if (!url?.hostname || !SCHEMES.includes(url.protocol) || url.pathname.slice(1) || /[?#]/.test(whole)) {
    throw new StarError(
      "USAGE",
      `${source} is not the URL of an http, https, socks5 or socks5h proxy`,
      "give one such as http://proxy.example:3128, with no path, and percent-encode any user name and password",
    );
  }
  const login = { user: percentDecoded(url.username), password: percentDecoded(url.password) };
  const bare = new URL(`${url.protocol}//${url.host}`);
  return { url: bare, source, ...((login.user || login.password) && { login }) };
}

const familyOf = (address: string): "ipv4" | "ipv6" => (isIP(address) === 4 ? "ipv4" : "ipv6");

/** A domain holds itself and its subdomains. After `*.` it holds only the subdomains. */
function isInDomain(name: string, pattern: string): boolean {
  const domain = pattern.toLowerCase().replace(/^\*?\.|\.$/g, "");
  const bare = name.replace(/\.$/, "");
  return bare.endsWith(`.${domain}`) || (bare === domain && !pattern.startsWith("*"));
}

/** The pattern is ADDRESS, ADDRESS/BITS or FIRST-LAST. Any other holds no address. */
function isInRange(address: string, pattern: string): boolean {
  const [, first = "", bits, last = first] = /^\[?([^\]/-]+)\]?(?:\/(\d+)|-(.+))?$/.exec(pattern) ?? [];
  const range = new BlockList();
  try {
    if (bits) range.addSubnet(first, Number(bits), familyOf(first));
    else range.addRange(first, last, familyOf(first));
  } catch {
    return false;
  }
  return range.check(address, familyOf(address));
}

/** Whether one entry of NO_PROXY covers the target. An IPv6 address needs brackets to take a port. */
function matches(target: URL, entry: string): boolean {
  const [, pattern = entry, port] = /^([^:]+|\[.+\]):(\d+)$/.exec(entry) ?? [];
  if (port && Number(port) !== portOf(target)) return false;
  const host = hostOf(target);
  return pattern === "*" || (isIP(host) ? isInRange(host, pattern) : isInDomain(host, pattern));
}

/** A proxy that is `given` serves every target. The environment's never serves loopback. */
export function proxyFor(
  target: URL,
  given: string | undefined,
  env: NodeJS.ProcessEnv = process.env,
): ProxyServer | undefined {
  if (given !== undefined) return parseProxy(given, "--proxy");
  const exempt = (env.no_proxy || env.NO_PROXY || "").split(/[\s,]+/);
  if ([...LOOPBACK, ...exempt].some((entry) => matches(target, entry))) return undefined;
  const variable = [target.protocol.replace(":", "_proxy"), "all_proxy"]
    .flatMap((name) => [name, name.toUpperCase()])
    .find((name) => env[name]);
  return variable === undefined ? undefined : parseProxy(env[variable] as string, variable);
}
