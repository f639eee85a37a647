// What comes of sending reports, to a mailbox or through a relay.

import type { Failure } from "./answer.js";
import type { RefusalCause } from "./ohttp/report-message.js";

/**
 * - `try-again`: the cause passes.
 * - `refused`: these reports are refused for good. Others may still get through.
 * - `stale-key`: the receiver does not hold the key that the reports were sealed to.
 * - `quota-spent`: the sender may not deliver so many in this epoch.
 * - `blocked`: the URL is wrong, or access is denied. That is no fault of the reports.
 */
export interface Undelivered extends Failure {
  readonly kind: "try-again" | "refused" | "stale-key" | "quota-spent" | "blocked";
  readonly cause?: RefusalCause | "other-gateway-key" | undefined;
}

export type Verdict = { readonly kind: "acknowledged" } | Undelivered;
