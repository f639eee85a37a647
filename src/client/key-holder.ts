// A client's requests to the randomness server and its mailbox.

import { StarError } from "../errors.js";
import { type Answer, type Failure, failureOf, jsonIn, type Transport, under } from "../protocol/answer.js";
import { fromBase64url } from "../protocol/base64url.js";
import { collectionUrl, FORM_MEDIA_TYPE, GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../protocol/mail.js";
import { type PublicParameters, parseOpenParameters } from "../protocol/public-parameters.js";
import type { RandomnessRequest } from "../protocol/randomness.js";
import type { Undelivered, Verdict } from "../protocol/verdict.js";
import type { Config } from "./config.js";
import type { Sealed } from "./state.js";

/** A rotation came between the client's requests, so its `star.json` is not the server's. */
const STALE: readonly unknown[] = ["epoch-closed", "epoch-not-open", "wrong-round"];

/** Why a request may be made again, and when. */
function deferral(answer: Answer | Failure): Undelivered {
  const failed = failureOf(answer);
  const error = jsonIn(answer)?.error;
  // A quota lasts for the epoch, unless the server names a time.
  if (error === "rate-limited" && !failed.retryAfterMs) return { ...failed, kind: "quota-spent" };
  return { ...failed, kind: STALE.includes(error) ? "stale-key" : "try-again" };
}

export class KeyHolder {
  constructor(
    private readonly config: Config,
    private readonly transport: Transport,
    private readonly token: string | undefined,
  ) {}

  /** The current `star.json`. It alone says which epoch it is, since a device's clock may be far out. */
  async parameters(): Promise<PublicParameters | Failure> {
    const answer = await this.transport(this.urlOf("star.json"));
    try {
      if ("body" in answer && answer.status === 200)
        return parseOpenParameters(new TextDecoder().decode(answer.body));
    } catch (error) {
      // A captive portal answers everything with a page of its own, but no waiting mends a later format.
      if (!(error instanceof StarError) || error.code !== "BAD_FILE") throw error;
    }
    return failureOf(answer);
  }

  /** Gives the response, parsed but not checked. */
  async evaluate(request: RandomnessRequest): Promise<{ response: unknown } | Undelivered> {
    const { server } = this.config;
    const answer = await this.send(under(server, "eval"), "application/json", JSON.stringify(request));
    const response = jsonIn(answer);
    if (answer.status === 200 && response) return { response };
    if (answer.status !== 401) return deferral(answer);
    throw new StarError(
      "REFUSED",
      `the randomness server at ${server.origin} wants a token that it knows`,
      "ask its operator for one, and give it as token or --token-file",
    );
  }

  /** Only the mailbox's own words refuse mail for good. A status alone may be a proxy's. */
  async post(epoch: number, { body, sealedTo }: Sealed): Promise<Verdict> {
    const answer = await (sealedTo
      ? this.send(this.urlOf(`mail/${epoch}`), MAIL_MEDIA_TYPE, body, { [GATEWAY_KEY_HEADER]: sealedTo })
      : this.send(this.urlOf(`forms/${epoch}`), FORM_MEDIA_TYPE, fromBase64url(body) ?? ""));
    if ("body" in answer && answer.status === 202) return { kind: "acknowledged" };
    const error = jsonIn(answer)?.error;
    if (error !== "epoch-closed" && error !== "other-gateway-key" && error !== "other-parameters")
      return deferral(answer);
    return { ...failureOf(answer), kind: "refused", cause: error === "epoch-closed" ? "too-late" : error };
  }

  private send(url: URL, type: string, body: string | Uint8Array, more = {}): ReturnType<Transport> {
    const authorization = this.token && { authorization: `Bearer ${this.token}` };
    return this.transport(url, { headers: { "content-type": type, ...more, ...authorization }, body });
  }

  private urlOf(route: string): URL {
    return collectionUrl(this.config.server, this.config.parameters.collection, route);
  }
}
