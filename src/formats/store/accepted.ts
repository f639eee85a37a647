// The star.json of a collection that the aggregator takes, from a file or over HTTP.

import { StarError } from "../../errors.js";
import { readRequired } from "../../platform/files/files.js";
import { AGENT } from "../../platform/http/message.js";
import { failureOf } from "../../protocol/answer.js";
import { parseAs } from "../../protocol/own-files.js";
import { type PublicParameters, parseParameters } from "../../protocol/public-parameters.js";

const TIMEOUT_MS = 10_000;
const HINT =
  "give --accept a collection's star.json, as a file or as a URL such as https://keys.example/star.json";

async function fetchText(url: URL, hint: string): Promise<string> {
  const { Endpoint } = await import("../../platform/http/endpoint.js");
  const endpoint = new Endpoint(url, { timeoutMs: TIMEOUT_MS, maxAnswerBytes: 1 << 16 });
  const answer = await endpoint.get(AGENT).finally(() => endpoint.close());
  if ("body" in answer && answer.status === 200) return answer.body.toString();
  const { failure, remedy = hint } = failureOf(answer);
  throw new StarError("IO", `cannot fetch ${nameOf(url)}: ${failure}`, remedy);
}

/** A URL's query may hold a secret. */
export const nameOf = (source: string | URL): string =>
  typeof source === "string" ? source : source.origin + source.pathname;

export async function acceptedText(source: string | URL, hint = HINT): Promise<string> {
  return typeof source === "string" ? readRequired(source, hint) : fetchText(source, hint);
}

export async function readAccepted(source: string | URL, hint?: string): Promise<PublicParameters> {
  return parseAs("star.json", parseParameters, await acceptedText(source, hint), nameOf(source));
}

export function twoForOneCollection(collection: string): StarError {
  return new StarError(
    "USAGE",
    `two of --accept are for collection ${collection}`,
    "name each collection once",
  );
}
