// What a relay's answer to a sealed report means, however the request was sent.

import { KEY_PROBLEM, RESPONSE_MEDIA_TYPE } from "../ohttp/encapsulation.js";
import { REFUSAL_CAUSES, REFUSAL_HEADER, type RefusalCause } from "../ohttp/report-message.js";
import type { SealedReport } from "../ohttp/sealed-report.js";
import { isObject, parseJson } from "../protocol/json.js";
import type { Fault } from "../protocol/round.js";
import { isPassing, retryAfterMs } from "./retry.js";

export interface HttpAnswer {
  readonly status: number;
  readonly contentType: string | null | undefined;
  readonly retryAfter: string | null | undefined;
  readonly body: Uint8Array;
}

/**
 * - `try-again`: the cause passes.
 * - `refused`: the gateway itself refuses this report for good. Others may still get through.
 * - `stale-key`: the gateway does not hold the key that the report was sealed to.
 * - `blocked`: the URL is wrong, or the relay denies access.
 *
 * The last two are not sealed, so the relay can make them up, and they are no fault of the report.
 */
export interface Unacknowledged extends Fault<"try-again" | "refused" | "stale-key" | "blocked"> {
  /** The gateway's if its sealed answer could be read, and otherwise the relay's. */
  readonly status: number;
  readonly retryAfterMs: number;
  readonly cause?: RefusalCause | undefined;
}

export type Verdict = { readonly kind: "acknowledged" } | Unacknowledged;

function judgePlain({ status, retryAfter, body }: HttpAnswer): Unacknowledged {
  const problem = parseJson(new TextDecoder().decode(body));
  const stale = isObject(problem) && problem.type === KEY_PROBLEM;
  let reason = `the relay answered with status ${status}`;
  if (stale) reason = "the gateway does not hold the key in gateway.pub";
  else if (status < 300) reason += ", but without the gateway's acknowledgement";
  else if (status < 400) reason += ", a redirect, which is not followed";
  const kind = isPassing(status) ? "try-again" : stale ? "stale-key" : "blocked";
  return { kind, reason, status, retryAfterMs: retryAfterMs(retryAfter) };
}

/** No answer makes it throw, and a `reason` holds none of the other side's words. */
export async function judgeAnswer(request: SealedReport, answer: HttpAnswer): Promise<Verdict> {
  const mediaType = answer.contentType?.split(";")[0].trim().toLowerCase();
  if (answer.status !== 200 || mediaType !== RESPONSE_MEDIA_TYPE) return judgePlain(answer);
  // Only the gateway can seal this answer, so a relay cannot acknowledge what it has dropped.
  const response = await request.openResponse(answer.body);
  if (response.kind === "invalid") {
    return {
      kind: "try-again",
      reason: "the acknowledgement is not the gateway's",
      status: 200,
      retryAfterMs: 0,
    };
  }
  const { status, headers } = response;
  if (status < 300) return { kind: "acknowledged" };
  const header = (wanted: string): string | undefined => headers.find(([name]) => name === wanted)?.[1];
  const cause = (Object.keys(REFUSAL_CAUSES) as RefusalCause[]).find(
    (each) => each === header(REFUSAL_HEADER),
  );
  return {
    kind: isPassing(status) ? "try-again" : "refused",
    reason: cause ? `${REFUSAL_CAUSES[cause]} (${cause})` : `the gateway answered with status ${status}`,
    status,
    retryAfterMs: retryAfterMs(header("retry-after")),
    cause,
  };
}
