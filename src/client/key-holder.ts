// A client's requests to the randomness server, and to the static host that may stand in for its files.

import { type Failure, failureOf, jsonIn, type Transport, under } from "../delivery/answer.js";
import { StarError } from "../errors.js";
import { usableKey } from "../ohttp/key-config.js";
import { blind, finalize } from "../protocol/client.js";
import type { Measurement } from "../protocol/measurement.js";
import { type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { requestOf } from "../protocol/randomness.js";
import type { StarSetup } from "../protocol/setup.js";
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
    /** Only the key holder may know who asks. */
    private readonly authorization: Readonly<Record<string, string>>,
  ) {}

  /** The current `star.json`. It alone says which epoch it is, since a device's clock may be far out. */
  async parameters(): Promise<PublicParameters | Failure> {
    const { files, server, parameters } = this.config;
    const first = await this.parametersAt(under(files ?? server, "star.json"));
    const isOthers = "failure" in first ? first.status === 503 : first.collection !== parameters.collection;
    if (files || !isOthers) return first;
    // The server may have gained a collection since the config was made, and that one may be the one that fails.
    const own = await this.parametersAt(under(server, `${parameters.collection}/star.json`));
    return "failure" in own && own.status !== undefined && !own.passing ? first : own;
  }

  /** The key in the static host's `gateway.pub`, if it has a usable one. */
  async gatewayKey(files: URL): Promise<Uint8Array | undefined> {
    const answer = await this.transport(under(files, "gateway.pub"));
    return "body" in answer && answer.status === 200 ? usableKey(answer.body) : undefined;
  }

  /** The verified randomness for each layer of each measurement, from one request. */
  async randomness(
    setup: StarSetup,
    measurements: readonly Measurement[],
    signal: AbortSignal,
  ): Promise<Uint8Array[][] | Unanswered> {
    const { config } = this;
    const queries = await inSteps(measurements, (measurement) => blind(setup, measurement));
    const all = (member: "inputs" | "blinds" | "blinded"): string[] =>
      queries.flatMap((each) => each[member]);
    const query = { ...queries[0], inputs: all("inputs"), blinds: all("blinds"), blinded: all("blinded") };
    const answer = await this.transport(
      under(config.server, "eval"),
      {
        headers: { "content-type": "application/json", ...this.authorization },
        body: JSON.stringify(requestOf(setup.round, query)),
      },
      signal,
    );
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
    const failed = { ...failureOf(answer), server: config.server.origin };
    const error = response?.error;
    // A quota lasts for the epoch, unless the server names a time.
    if (error === "rate-limited" && !failed.retryAfterMs) return { ...failed, kind: "quota-spent" };
    // A rotation came between the two requests, or the static host has yet to get the new star.json.
    const stale = error === "epoch-closed" || error === "epoch-not-open" || error === "wrong-round";
    return stale ? { ...failed, kind: "stale-key" } : failed;
  }

  private async parametersAt(url: URL): Promise<PublicParameters | Failure> {
    const answer = await this.transport(url);
    try {
      if ("body" in answer && answer.status === 200)
        return parseParameters(new TextDecoder().decode(answer.body));
    } catch (error) {
      // A captive portal answers everything with a page of its own, but no waiting mends a later format.
      if (!(error instanceof StarError) || error.code !== "BAD_FILE") throw error;
    }
    return { ...failureOf(answer), server: url.origin };
  }
}
