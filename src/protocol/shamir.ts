// Shamir's sharing of K, on BigInt, whose time varies with its operands. A share is x ‖ y, little-endian.

import { ctr } from "@noble/ciphers/aes.js";
import { invert, mod } from "@noble/curves/abstract/modular.js";
import { bytesToNumberLE, concatBytes, numberToBytesLE } from "@noble/curves/utils.js";
import type { Sharing } from "./adss.js";
import { FIELDS, X_BYTES } from "./fields.js";
import type { Round } from "./round.js";

/** The point at `x` of the polynomial whose coefficients are K, then `threshold − 1` chunks of the stream under L. */
export function shareAt({ field, threshold }: Round, { K, L }: Sharing, x: Uint8Array): Uint8Array {
  const { modulus, chunkBytes, elementBytes } = FIELDS[field];
  const p = bytesToNumberLE(modulus);
  const at = bytesToNumberLE(x);
  if (x.length !== X_BYTES || at === 0n) {
    throw new RangeError(`x must be ${X_BYTES} bytes and not zero, where the share is the secret itself`);
  }
  const stream = ctr(L, new Uint8Array(16)).encrypt(new Uint8Array((threshold - 1) * chunkBytes));
  // A DataView, since the library reads a number by way of hexadecimal text.
  const words = new DataView(stream.buffer, stream.byteOffset);
  // Horner's rule, from the highest coefficient down. An f255 chunk loses its top bit.
  let y = 0n;
  for (let end = stream.length; end > 0; end -= chunkBytes) {
    let chunk = 0n;
    for (let i = 8; i <= chunkBytes; i += 8) chunk = (chunk << 64n) | words.getBigUint64(end - i, true);
    y = ((y + BigInt.asUintN(255, chunk)) * at) % p;
  }
  return concatBytes(x, numberToBytesLE((y + bytesToNumberLE(K)) % p, elementBytes));
}

/** The value at zero of the polynomial through the shares, by Lagrange's formula. No two may have the same x. */
export function secretOf({ field }: Round, shares: readonly Uint8Array[]): Uint8Array {
  const { modulus, elementBytes } = FIELDS[field];
  const p = bytesToNumberLE(modulus);
  const xs = shares.map((share) => bytesToNumberLE(share.subarray(0, X_BYTES)));
  let secret = 0n;
  for (const [i, share] of shares.entries()) {
    let numerator = bytesToNumberLE(share.subarray(X_BYTES));
    let denominator = 1n;
    for (const other of xs.toSpliced(i, 1)) {
      numerator = (numerator * other) % p;
      denominator = mod(denominator * (other - xs[i]), p);
    }
    secret = (secret + numerator * invert(denominator, p)) % p;
  }
  return numberToBytesLE(secret, elementBytes);
}
