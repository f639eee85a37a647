// What a flush needs of the way by which its reports reach the collector.

import type { RefusalCause } from "../ohttp/report-message.js";
import type { Failure } from "./answer.js";

/** A report as a client keeps it until it is delivered. */
export interface Packed {
  readonly text: string;
  /** For mail, whose text is a sealed line: the digest of the gateway's key. */
  readonly sealedTo?: string | undefined;
}

/** Reports of one epoch, which leave in one request. */
export interface Parcel extends Pick<Packed, "sealedTo"> {
  readonly epoch: number;
  readonly reports: readonly string[];
  /** The gateway's key, if a static host has given one. */
  readonly gatewayKey?: Uint8Array | undefined;
}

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

export interface Delivery {
  /** How many values may share a request for their randomness, and how many reports a parcel. */
  readonly batch: number;
  pack(report: string): Promise<Packed>;
  /** A parcel may be sent again until it is answered, since the collector counts a report once. */
  send(parcel: Parcel): Promise<Verdict>;
}
