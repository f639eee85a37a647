// A client's requests to the randomness server and its mailbox.

import { StarError } from "../errors.js";
import { type Failure, failureOf, jsonIn, type Transport, under } from "../protocol/answer.js";
import { blind, finalize } from "../protocol/client.js";
import { collectionUrl, GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../protocol/mail.js";
import type { Measurement } from "../protocol/measurement.js";
import { type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { requestOf } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
import type { Verdict } from "../protocol/verdict.js";
import type { Config } from "./config.js";

/** `quota-spent` lasts for the epoch. `stale-key` means that the client's `star.json` is not the server's. */
export interface Unanswered extends Failure {
  readonly kind?: "quota-spent" | "stale-key";
}

/** Maps the items, and lets the application have its thread after every few. */
export async function inSteps<T, U>(
  items: readonly T[],
  map: (item: T, index: number) => U,
): Promise<Awaited<U>[]> {
  const mapped: Awaited<U>[] = [];
  for (const [index, item] of items.entries()) {
    if (index % 8 === 7) await new Promise((resolve) => setTimeout(resolve));
    mapped.push(await map(item, index));
  }
  return mapped;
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

  /** The verified randomness for each layer of each measurement, from one request. */
  async randomness(
    setup: StarSetup,
    measurements: readonly Measurement[],
  ): Promise<Uint8Array[][] | Unanswered> {
    const { config } = this;
    const queries = await inSteps(measurements, (measurement) => blind(setup, measurement));
    const all = (member: "inputs" | "blinds" | "blinded"): string[] =>
      queries.flatMap((each) => each[member]);
    const query = { ...queries[0], inputs: all("inputs"), blinds: all("blinds"), blinded: all("blinded") };
    const answer = await this.transport(under(config.server, "eval"), {
      headers: { "content-type": "application/json", ...this.authorization },
      body: JSON.stringify(requestOf(setup.round, query)),
    });
    const response = jsonIn(answer);
    if (answer.status === 200 && response) {
      const randomness = finalize(setup, query, response);
      return queries.map(({ inputs }) => randomness.splice(0, inputs.length));
    }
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
  async post(epoch: number, sealedTo: string, lines: readonly string[]): Promise<Verdict> {
    const answer = await this.transport(this.urlOf(`mail/${epoch}`), {
      headers: { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: sealedTo, ...this.authorization },
      body: lines.map((line) => `${line}\n`).join(""),
    });
    if ("body" in answer && answer.status === 202) return { kind: "acknowledged" };
    const failed = failureOf(answer, "the mailbox");
    const error = jsonIn(answer)?.error;
    if (error === "epoch-closed") return { ...failed, kind: "refused", cause: "too-late" };
    if (error === "other-gateway-key" || error === "other-parameters")
      return { ...failed, kind: "refused", cause: error };
    if (error === "rate-limited") return { ...failed, kind: "quota-spent" };
    return { ...failed, kind: error === "epoch-not-open" ? "stale-key" : "try-again" };
  }

  private urlOf(route: string): URL {
    return collectionUrl(this.config.server, this.config.parameters.collection, route);
  }
}
