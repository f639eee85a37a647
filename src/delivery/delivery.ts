// What a flush needs of the way by which its reports reach the collector.

import type { RefusalCause } from "../ohttp/report-message.js";
import type { Failure } from "./answer.js";

/** Reports of one epoch, which leave in one request. */
export interface Parcel {
  readonly epoch: number;
  readonly reports: readonly string[];
  /** The gateway's key, if a static host has given one. */
  readonly gatewayKey?: Uint8Array | undefined;
}

/**
 * - `try-again`: the cause passes.
 * - `refused`: these reports are refused for good. Others may still get through.
 * - `stale-key`: the receiver does not hold the key that the reports were sealed to.
 * - `blocked`: the URL is wrong, or access is denied. That is no fault of the reports.
 */
export interface Undelivered extends Failure {
  readonly kind: "try-again" | "refused" | "stale-key" | "blocked";
  readonly cause?: RefusalCause | undefined;
}

export type Verdict = { readonly kind: "acknowledged" } | Undelivered;

export interface Delivery {
  /** A parcel may be sent again until it is answered, since the collector counts a report once. */
  send(parcel: Parcel): Promise<Verdict>;
}
