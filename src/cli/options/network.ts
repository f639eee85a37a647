// Flags of the commands that talk to other machines.

import { InvalidArgumentError, Option } from "commander";
import { StarError } from "../../errors.js";
import { isConfidential } from "../../protocol/answer.js";
import { note } from "../terminal/messages.js";
import { nonEmpty } from "./common.js";

function quota(text: string): number | "none" {
  if (text === "none") return text;
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 0 up, or "none".');
}

export const quotaOption = (description: string): Option =>
  new Option("--quota <N|none>", description).argParser(quota);

export const gatewayOption = (): Option =>
  new Option("--gateway <FILE>", "the gateway's public keys (default: gateway.pub in --dir)").argParser(
    nonEmpty,
  );

/** The option has no parser, since commander's errors would repeat a URL that may hold a password. */
export const proxyOption = (peer: string): Option =>
  new Option(
    "--proxy <URL>",
    `reach ${peer} through this http, https or socks5 proxy (default: HTTPS_PROXY, HTTP_PROXY or ALL_PROXY)`,
  );

export const allowOriginOption = (): Option =>
  new Option(
    "--allow-origin <ORIGIN>",
    "let web pages of this origin use the server; repeat it for more, or give '*' for all",
  ).argParser((text, earlier: string[] = []) => [...earlier, text]);

/** Spells an origin as browsers send it. An app's own scheme will do, as in `capacitor://localhost`. */
export function allowedOrigin(text: string): string {
  if (text === "*") return text;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url?.host || /[*,]/.test(url.host)) {
    throw new StarError(
      "USAGE",
      "--allow-origin is not one origin",
      "give a scheme, a host and any port, as in https://app.example; repeat the flag for each, or give '*' in quotes",
    );
  }
  const origin = `${url.protocol}//${url.host}`;
  if (url.href === origin || url.href === `${origin}/`) return origin.toLowerCase();
  throw new StarError(
    "USAGE",
    "--allow-origin has more than a scheme, a host and a port",
    `give ${origin}, which allows all of its pages`,
  );
}

/** Warns of plain HTTP that leaves this machine. */
export function adviseOnTls(url: URL, advice: string): void {
  if (isConfidential(url)) return;
  note(`warning: ${url.origin} is plain HTTP, which anyone on the way can read; ${advice}`);
}

/** This check is no commander parser, since commander's errors would repeat a URL that may hold a password. */
export function serverUrl(text: string, flag: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== "http:" && url?.protocol !== "https:") {
    throw new StarError(
      "USAGE",
      `${flag} is not an http or https URL`,
      "give one such as https://star.example:8443",
    );
  }
  if (url.username !== "" || url.password !== "") {
    throw new StarError("USAGE", `${flag} holds a user name or a password`, "leave them out of the URL");
  }
  adviseOnTls(url, "use https");
  return url;
}
