// The symmetric steps of `protocol/client.ts` on OpenSSL, for making many reports.

import { createCipheriv, hash, pbkdf2Sync, scryptSync } from "node:crypto";
import type { Sharing } from "../../protocol/adss.js";
import { FIELDS } from "../../protocol/fields.js";
import { scryptCost } from "../../protocol/parameters.js";
import type { Round } from "../../protocol/round.js";

/** The protocol's `d`: the PRF's input in STAR, and the randomness itself in STARLite. */
export function hardenedDigest(measurement: string, { harden, label }: Round): Buffer {
  const digest = hash("sha256", measurement, "buffer");
  if (harden === "none") return digest;
  const [kind, cost] = harden.split(":");
  if (kind === "pbkdf2") return pbkdf2Sync(digest, label, Number(cost), 32, "sha256");
  return scryptSync(digest, label, 32, scryptCost(Number(cost)));
}

let zeros = Buffer.alloc(0);

/** The polynomial, as the field kernel takes it: K, then `threshold − 1` chunks of the AES-CTR stream under L. */
export function coefficientsOf(round: Round, { K, L }: Sharing): Buffer {
  const { chunkBytes } = FIELDS[round.field];
  if (zeros.length !== round.threshold * chunkBytes) zeros = Buffer.alloc(round.threshold * chunkBytes);
  // The counter starts one chunk below zero and wraps, which leaves room for K and saves copying the rest.
  const counter = Buffer.alloc(16, 0xff).fill(0x100 - chunkBytes / 16, 15);
  const coefficients = createCipheriv("aes-128-ctr", L, counter).update(zeros);
  coefficients.fill(0, 0, chunkBytes).set(K);
  return coefficients;
}
