// The Oblivious Relay Resource (RFC 9458 §6.2). It builds each request anew from the body alone.

import { StarError } from "../../errors.js";
import { Endpoint } from "../../platform/http/endpoint.js";
import { RETRY_SOON, type Reply, refusal } from "../../platform/http/message.js";
import type { Service } from "../../platform/http/router.js";
import { mediaTypeOf } from "../../protocol/answer.js";
import { REQUEST_MEDIA_TYPE, REQUEST_OVERHEAD } from "../../protocol/ohttp/encapsulation.js";
import { MAX_ANSWER_BYTES, MAX_SEALED_BYTES } from "../../protocol/ohttp/report-message.js";

/** Shorter than a client's patience, so that the client hears why. */
const GATEWAY_TIMEOUT_MS = 20_000;

/** All that a client gets of the gateway's headers. A cookie or a redirect could lead it to show itself. */
const PASSED_BACK = ["content-type", "retry-after"] as const;

export function relayService(
  gatewayUrl: URL,
  proxy: string | undefined,
  onError: (error: unknown) => void,
): Service {
  // All clients share these connections, so a connection tells the gateway nothing.
  const gateway = new Endpoint(gatewayUrl, {
    timeoutMs: GATEWAY_TIMEOUT_MS,
    maxAnswerBytes: MAX_ANSWER_BYTES,
    reuseConnections: true,
    proxy,
  });

  function warnOfGateway(why: string, remedy = "check it, and --to"): void {
    onError(new StarError("IO", `cannot use the gateway at ${gateway.name}: ${why}`, remedy));
  }

  function badGateway(why: string, remedy?: string): Reply {
    warnOfGateway(why, remedy);
    return refusal(502, "the gateway gave no usable answer", RETRY_SOON);
  }

  /** Sends once: a relay must not retry a request that may have arrived (§6.5). */
  async function forward(sealed: Buffer): Promise<Reply> {
    if (sealed.length < REQUEST_OVERHEAD)
      return refusal(400, "the body is too short for an encapsulated request");
    const answer = await gateway.post({ "content-type": REQUEST_MEDIA_TYPE }, sealed);
    if ("failure" in answer) return badGateway(answer.failure, answer.remedy);
    const { status, body } = answer;
    if (status !== 200 && (status < 400 || status > 599))
      return badGateway(`it answered with status ${status}`);
    // A gateway refuses in JSON. A proxy's error page is for this operator, and may quote the proxy's login.
    if (gateway.forwarder && status !== 200 && !mediaTypeOf(answer).endsWith("json"))
      return badGateway(`the proxy answered with status ${status}`, "check the proxy, the gateway, and --to");
    // A gateway never says this of a report, so no client can mend it. It is passed on, as any refusal is.
    if (status === 404 || status === 405) warnOfGateway(`it answered with status ${status}`);
    const headers = PASSED_BACK.map((name) => [name, answer.headers[name]]).filter(([, value]) => value);
    return { status, headers: Object.fromEntries(headers), body };
  }

  return {
    routes: {
      "/": { post: { maxBytes: MAX_SEALED_BYTES, mediaType: REQUEST_MEDIA_TYPE, admit: () => forward } },
    },
    healthy: () => true,
    close: () => gateway.close(),
  };
}
