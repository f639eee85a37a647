// A randomness server that is reached over HTTP.

import { setTimeout as sleep } from "node:timers/promises";
import { StarError } from "../errors.js";
import { readToken } from "../platform/http/bearer.js";
import { Endpoint } from "../platform/http/endpoint.js";
import { type Headers, JSON_MEDIA_TYPE } from "../platform/http/message.js";
import { withRetries } from "../platform/http/retries.js";
import { type Failure, failureOf, under } from "../protocol/answer.js";
import { isObject, parseJson } from "../protocol/json.js";
import { type RandomnessRequest, REFUSALS } from "../protocol/randomness.js";

const RETRIES = 4;
const TIMEOUT_MS = 50_000;
const MAX_RESPONSE_BYTES = 1 << 20;

export class RemoteServer {
  private readonly endpoint: Endpoint;
  private readonly headers: Headers;

  /** `base` is where the server's routes start. */
  constructor(
    base: URL,
    private readonly tokenFile: string | undefined,
    proxy: string | undefined,
  ) {
    this.headers = {
      "content-type": JSON_MEDIA_TYPE,
      ...(tokenFile !== undefined && { authorization: `Bearer ${readToken(tokenFile)}` }),
    };
    this.endpoint = new Endpoint(under(base, "eval"), {
      timeoutMs: TIMEOUT_MS,
      maxAnswerBytes: MAX_RESPONSE_BYTES,
      reuseConnections: true,
      proxy,
    });
  }

  /** The response or the protocol's refusal, parsed but not checked. */
  async ask(request: RandomnessRequest): Promise<unknown> {
    let response: unknown;
    const attempt = async (): Promise<Failure | undefined> => {
      const answer = await this.endpoint.post(this.headers, JSON.stringify(request));
      if ("failure" in answer) return answer;
      const parsed = parseJson(answer.body.toString());
      const refused = isObject(parsed) && REFUSALS.some((code) => code === parsed.error);
      if (answer.status !== 200 && !refused) return failureOf(answer);
      response = parsed;
      return undefined;
    };
    const failure = await withRetries(RETRIES, attempt, (ms) => sleep(ms, true));
    if (failure) throw this.errorOf(failure);
    return response;
  }

  close(): void {
    this.endpoint.close();
  }

  private errorOf(answer: Failure): StarError {
    const server = `the randomness server at ${this.endpoint.name}`;
    if (answer.status === undefined) {
      const hint = answer.remedy ?? "check --server and that the server runs";
      return new StarError("IO", `cannot use ${server}: ${answer.failure}`, hint);
    }
    if (answer.status === 403 && this.endpoint.forwarder) {
      const hint = "check that the proxy allows this server, and that the server needs no other token";
      return new StarError("REFUSED", `${server} answered with status 403`, hint);
    }
    if (answer.status === 401 || answer.status === 403) {
      const why = this.tokenFile ? `does not accept the token in ${this.tokenFile}` : "wants a token";
      return new StarError(
        "REFUSED",
        `${server} ${why}`,
        "ask its operator for one, and name it with --token-file",
      );
    }
    const hint = answer.passing
      ? "try again later"
      : "give --server the URL that star serve randomness prints, without /eval; redirects are not followed";
    return new StarError("BAD_RESPONSE", `${server} answered with status ${answer.status}`, hint);
  }
}
