// The PRF on noble, which has derived the key, and evaluates a few inputs in the time that libsodium takes to load.

import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import type { OwnInputs } from "./query.js";

export function evaluateInputs({ secretKey, label, inputs }: OwnInputs): Uint8Array {
  const poprf = ristretto255_oprf.poprf(Buffer.from(label));
  return Buffer.concat(inputs.map((input) => poprf.evaluate(secretKey, input)));
}
