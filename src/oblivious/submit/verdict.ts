// What the answer to a report that went through a relay means.

import { type Answer, type Failure, failureOf, jsonIn, mediaTypeOf } from "../../protocol/answer.js";
import { KEY_PROBLEM, RESPONSE_MEDIA_TYPE } from "../../protocol/ohttp/encapsulation.js";
import { REFUSAL_CAUSES, REFUSAL_HEADER, type RefusalCause } from "../../protocol/ohttp/report-message.js";
import type { SealedReport } from "../../protocol/ohttp/sealed-report.js";
import type { Undelivered, Verdict } from "../../protocol/verdict.js";

/** An answer that is not sealed can be the relay's invention, so it never refuses a report for good. */
function judgePlain(answer: Answer): Undelivered {
  const failed = failureOf(answer, "the relay");
  const stale = jsonIn(answer)?.type === KEY_PROBLEM;
  let { failure } = failed;
  if (stale) failure = "the gateway does not hold the key in gateway.pub";
  else if (answer.status < 300) failure += ", but without the gateway's acknowledgement";
  else if (answer.status < 400) failure += ", a redirect, which is not followed";
  return { ...failed, failure, kind: failed.passing ? "try-again" : stale ? "stale-key" : "blocked" };
}

/** No answer makes it throw. The status is the gateway's if its sealed answer could be read. */
export async function judgeAnswer(request: SealedReport, answer: Answer | Failure): Promise<Verdict> {
  if ("failure" in answer) return { ...answer, kind: answer.passing ? "try-again" : "blocked" };
  if (answer.status !== 200 || mediaTypeOf(answer) !== RESPONSE_MEDIA_TYPE) return judgePlain(answer);
  // Only the gateway can seal this answer, so a relay cannot acknowledge what it has dropped.
  const response = await request.openResponse(answer.body);
  if (response.kind === "invalid") {
    const failure = "the acknowledgement is not the gateway's";
    return { kind: "try-again", failure, passing: true, status: 200, retryAfterMs: 0 };
  }
  if (response.status < 300) return { kind: "acknowledged" };
  const headers: Record<string, string | undefined> = {
    date: answer.headers.date,
    ...Object.fromEntries(response.headers),
  };
  const failed = failureOf({ ...answer, status: response.status, headers }, "the gateway");
  const cause = (Object.keys(REFUSAL_CAUSES) as RefusalCause[]).find(
    (each) => each === headers[REFUSAL_HEADER],
  );
  return {
    ...failed,
    kind: failed.passing ? "try-again" : "refused",
    ...(cause && { cause, failure: `${REFUSAL_CAUSES[cause]} (${cause})` }),
  };
}
