// Makes the reports that an honest client never would, in STARLite rounds, where anyone can derive the keys.

import { hash } from "node:crypto";
import { gcm } from "@noble/ciphers/aes.js";
import { makeShares } from "../kernels/field/kernel.js";
import { coefficientsOf, hardenedDigest } from "../kernels/native/openssl.js";
import { deriveSharing } from "../protocol/adss.js";
import { FIELDS, X_BYTES } from "../protocol/fields.js";
import { DEFAULTS, type Parameters } from "../protocol/parameters.js";
import { formatReport, type ReportBody } from "../protocol/report.js";
import { type Round, roundOf } from "../protocol/round.js";

export function liteRound(parameters: Partial<Parameters> = {}): Round {
  return roundOf({ ...DEFAULTS, collection: "lite", ...parameters }, "lite");
}

export interface Forgery {
  /** Reports with one number have one x. */
  readonly x: number;
  /** By default the measurement, without aux. */
  readonly plaintext?: string | Uint8Array;
  /** A positive number picks a wrong y. The ciphertext then stays that of the right share, and fails. */
  readonly wrongY?: number;
}

/** Returns a maker of reports for one canonical measurement, or for one prefix of a layered round. */
export function forger(round: Round, measurement: string): (forgery: Forgery) => ReportBody {
  const sharing = deriveSharing(round, hardenedDigest(measurement, round));
  const coefficients = coefficientsOf(round, sharing);
  return ({ x, plaintext = `${measurement}\0`, wrongY }) => {
    const share = makeShares(
      FIELDS[round.field],
      coefficients,
      hash("sha256", `x ${x}`, "buffer").subarray(0, X_BYTES),
    );
    const ciphertext = gcm(sharing.key, share.subarray(0, X_BYTES), share).encrypt(Buffer.from(plaintext));
    if (wrongY) share.set(hash("sha256", `y ${x} ${wrongY}`, "buffer").subarray(0, 16), X_BYTES);
    return { tag: sharing.tag, share, ciphertext };
  };
}

export function reportLines(round: Round, bodies: readonly ReportBody[]): string {
  return bodies.map((body) => `${formatReport(round.label, body)}\n`).join("");
}
