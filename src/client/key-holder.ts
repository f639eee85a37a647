// A client's requests to the randomness server and its mailbox.

import { StarError } from "../errors.js";
import { type Failure, failureOf, jsonIn, type Transport, under } from "../protocol/answer.js";
import { fromBase64url } from "../protocol/base64url.js";
import { collectionUrl, FORM_MEDIA_TYPE, GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../protocol/mail.js";
import { type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import type { RandomnessRequest } from "../protocol/randomness.js";
import type { Verdict } from "../protocol/verdict.js";
import type { Config } from "./config.js";
import type { Sealed } from "./store.js";

/** `quota-spent` lasts for the epoch. `stale-key` means that the client's `star.json` is not the server's. */
export interface Unanswered extends Failure {
  readonly kind?: "quota-spent" | "stale-key";
}

export class KeyHolder {
  constructor(
    private readonly config: Config,
    private readonly transport: Transport,
    private readonly authorization: Readonly<Record<string, string>>,
  ) {}

  /** The current `star.json`. It alone says which epoch it is, since a device's clock may be far out. */
  async parameters(): Promise<PublicParameters | Failure> {
    const answer = await this.transport(this.urlOf("star.json"));
    try {
      if ("body" in answer && answer.status === 200)
        return parseParameters(new TextDecoder().decode(answer.body));
    } catch (error) {
      // A captive portal answers everything with a page of its own, but no waiting mends a later format.
      if (!(error instanceof StarError) || error.code !== "BAD_FILE") throw error;
    }
    return failureOf(answer);
  }

  /** Gives the response, parsed but not checked. */
  async evaluate(request: RandomnessRequest): Promise<{ response: unknown } | Unanswered> {
    const { config } = this;
    const answer = await this.transport(under(config.server, "eval"), {
      headers: { "content-type": "application/json", ...this.authorization },
      body: JSON.stringify(request),
    });
    const response = jsonIn(answer);
    if (answer.status === 200 && response) return { response };
    if (answer.status === 401) {
      const message = `the randomness server at ${config.server.origin} wants a token that it knows`;
      throw new StarError(
        "REFUSED",
        message,
        "ask its operator for one, and give it as token or --token-file",
      );
    }
    const failed = failureOf(answer);
    const error = response?.error;
    // A quota lasts for the epoch, unless the server names a time.
    if (error === "rate-limited" && !failed.retryAfterMs) return { ...failed, kind: "quota-spent" };
    // A rotation came between the two requests.
    const stale = error === "epoch-closed" || error === "epoch-not-open" || error === "wrong-round";
    return stale ? { ...failed, kind: "stale-key" } : failed;
  }

  /** Only the mailbox's own words refuse mail for good. A status alone may be a proxy's. */
  async post(epoch: number, { body, sealedTo }: Sealed): Promise<Verdict> {
    const answer = await (sealedTo
      ? this.transport(this.urlOf(`mail/${epoch}`), {
          headers: { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: sealedTo, ...this.authorization },
          body,
        })
      : this.transport(this.urlOf(`forms/${epoch}`), {
          headers: { "content-type": FORM_MEDIA_TYPE, ...this.authorization },
          body: fromBase64url(body) ?? "",
        }));
    if ("body" in answer && answer.status === 202) return { kind: "acknowledged" };
    const failed = failureOf(answer, "the mailbox");
    const error = jsonIn(answer)?.error;
    if (error === "epoch-closed") return { ...failed, kind: "refused", cause: "too-late" };
    if (error === "other-gateway-key" || error === "other-parameters")
      return { ...failed, kind: "refused", cause: error };
    if (error === "rate-limited" && !failed.retryAfterMs) return { ...failed, kind: "quota-spent" };
    return { ...failed, kind: error === "epoch-not-open" ? "stale-key" : "try-again" };
  }

  private urlOf(route: string): URL {
    return collectionUrl(this.config.server, this.config.parameters.collection, route);
  }
}
