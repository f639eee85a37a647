// A client's requests to the randomness server, and to the static host that may stand in for its files.

import { type Answer, type Failure, failureOf, type Transport, under } from "../delivery/answer.js";
import { StarError } from "../errors.js";
import { blind, finalize } from "../protocol/client.js";
import { isObject, parseJson } from "../protocol/json.js";
import type { Measurement } from "../protocol/measurement.js";
import { type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { requestOf } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import { type Config, usableKey } from "./config.js";

/** `quota-spent` lasts for the epoch. `stale-key` means that the client's `star.json` is not the server's. */
export interface Unanswered extends Failure {
  readonly kind?: "quota-spent" | "stale-key";
}

const textOf = (answer: Answer | Failure): string =>
  "failure" in answer ? "" : new TextDecoder().decode(answer.body);

export class KeyHolder {
  constructor(
    private readonly config: Config,
    private readonly transport: Transport,
    /** Only the randomness server may know who asks. */
    private readonly token: string | undefined,
  ) {}

  /** The current `star.json`. It alone says which epoch it is, since a device's clock may be far out. */
  async parameters(): Promise<PublicParameters | Failure> {
    const { files, server, parameters } = this.config;
    const first = await this.parametersAt(under(files ?? server, "star.json"));
    if ("failure" in first || files || first.collection === parameters.collection) return first;
    // The server may have gained a collection since the config was made.
    const own = await this.parametersAt(under(server, `${parameters.collection}/star.json`));
    return "failure" in own && own.status !== undefined && !own.passing ? first : own;
  }

  /** The key in the static host's `gateway.pub`, if it has a usable one. */
  async gatewayKey(files: URL): Promise<Uint8Array | undefined> {
    const answer = await this.transport(under(files, "gateway.pub"));
    return "body" in answer && answer.status === 200 ? usableKey(answer.body) : undefined;
  }

  /** The verified randomness for each layer of the measurement. */
  async randomness(setup: StarSetup, measurement: Measurement): Promise<Uint8Array[] | Unanswered> {
    const { config, token } = this;
    const query = blind(setup, measurement);
    const answer = await this.transport(under(config.server, "eval"), {
      headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }) },
      body: JSON.stringify(requestOf(setup.round, query)),
    });
    const response = parseJson(textOf(answer));
    if (answer.status === 200 && isObject(response)) return finalize(setup, query, response);
    if (answer.status === 401) {
      const message = `the randomness server at ${config.server.origin} wants a token that it knows`;
      throw new StarError(
        "REFUSED",
        message,
        "ask its operator for one, and give it as token or --token-file",
      );
    }
    const failed = { ...failureOf(answer), server: config.server.origin };
    const error = isObject(response) ? response.error : undefined;
    // A quota lasts for the epoch, unless the server names a time.
    if (error === "rate-limited" && !failed.retryAfterMs) return { ...failed, kind: "quota-spent" };
    // A rotation came between the two requests, or the static host has yet to get the new star.json.
    const stale = error === "epoch-closed" || error === "epoch-not-open" || error === "wrong-round";
    return stale ? { ...failed, kind: "stale-key" } : failed;
  }

  private async parametersAt(url: URL): Promise<PublicParameters | Failure> {
    const answer = await this.transport(url);
    try {
      if (answer.status === 200) return parseParameters(textOf(answer));
    } catch (error) {
      // A captive portal answers everything with a page of its own, but no waiting mends a later format.
      if (!(error instanceof StarError) || error.code !== "BAD_FILE") throw error;
    }
    return { ...failureOf(answer), server: url.origin };
  }
}
