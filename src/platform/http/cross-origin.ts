// Which web pages may read a server's answers (the Fetch standard's CORS protocol). It is no access control:
// any other program can send what it likes. Credentials are never allowed, so no page can add a cookie.

import type { IncomingMessage } from "node:http";
import { type Headers, type Reply, refusal } from "./message.js";

/** Browsers lower this to limits of their own. */
const PREFLIGHT_SECONDS = 86_400;

export class CrossOrigin {
  /** `origins` are spelled as browsers send them, or `*`. */
  constructor(
    private readonly origins: readonly string[],
    private readonly requestHeaders: readonly string[],
  ) {}

  /** The reply if the request is a preflight. Any path passes, so that a page can read a 404 too. */
  preflight(request: IncomingMessage): Reply | undefined {
    if (request.method !== "OPTIONS" || !request.headers["access-control-request-method"]) return undefined;
    if (!this.allowed(request)) return refusal(403, "--allow-origin does not name this origin");
    const headers = {
      "access-control-allow-methods": "GET, POST",
      "access-control-allow-headers": [...this.requestHeaders, "content-type"].sort().join(", "),
      "access-control-max-age": String(PREFLIGHT_SECONDS),
    };
    return { status: 200, headers, body: "" };
  }

  /** For every answer, since a page cannot tell one without them from being offline. */
  headersFor(request: IncomingMessage): Headers {
    const origin = this.allowed(request);
    return {
      ...(origin !== "*" && { vary: "origin" }),
      ...(origin && {
        "access-control-allow-origin": origin,
        // A `Retry-After` that is a date is read by the server's clock.
        "access-control-expose-headers": "date, retry-after",
      }),
    };
  }

  private allowed({ headers }: IncomingMessage): string | undefined {
    return this.origins.includes("*") ? "*" : this.origins.find((origin) => origin === headers.origin);
  }
}
