// The portable client's `fetch` for commands. Node's own ignores proxies, adds headers that name the
// runtime, and sends every report over one connection.

import { type Fetch, MAX_ANSWER_BYTES, TIMEOUT_MS } from "../client/request.js";
import type { NoAnswer } from "./connect.js";
import { Endpoint } from "./endpoint.js";
import type { Headers } from "./message.js";

/** The client takes every failure for being offline, so `onFailure` is told the cause. */
export function fetchThrough(
  proxy: string | undefined,
  onFailure: (endpoint: string, why: NoAnswer) => void,
): Fetch {
  const options = { timeoutMs: TIMEOUT_MS, maxAnswerBytes: MAX_ANSWER_BYTES, reuseConnections: false, proxy };
  return async (url, init) => {
    const endpoint = new Endpoint(new URL(url), options);
    const answer = await (init.method === "POST"
      ? endpoint.post(init.headers as Headers, init.body as string | Uint8Array)
      : endpoint.get());
    endpoint.close();
    if ("failure" in answer) {
      onFailure(endpoint.name, answer);
      throw new TypeError(answer.failure);
    }
    const { status, body } = answer;
    if (status === 404 || status === 405) {
      const remedy = "check the URLs in the config";
      onFailure(endpoint.name, { failure: `it answered with status ${status}`, passing: false, remedy });
    }
    const headers = Object.entries(answer.headers).map(([name, value]): [string, string] => [
      name,
      `${value}`,
    ]);
    // A status such as 204 cannot have a body, not even an empty one.
    return new Response(body.length > 0 ? new Uint8Array(body) : null, { status, headers });
  };
}
