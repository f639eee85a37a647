// The group ristretto255 on libsodium, which multiplies about nine times as fast as plain JavaScript.
// Elements stay in their 32-byte encoding. Loading this module compiles libsodium, so import it late.

import { hash } from "node:crypto";
import { expand_message_xmd } from "@noble/curves/abstract/hash-to-curve.js";
import type { CHash } from "@noble/hashes/utils.js";
import sodium from "libsodium-wrappers-sumo";
import { startFailure } from "./wasm.js";

await sodium.ready.catch((error: unknown) => {
  throw startFailure(error);
});

export type Element = Uint8Array;
export type Scalar = Uint8Array;

export const isZero = (bytes: Uint8Array): boolean => bytes.every((byte) => byte === 0);

/** RFC 9497 §4.1, DeserializeElement: the one encoding of a point that is not the identity. */
export function isElement(bytes: Uint8Array): boolean {
  // RFC 9496 §4.3.1 refuses a set top bit, which some releases of libsodium ignore.
  return (
    bytes.length === 32 &&
    bytes[31] < 0x80 &&
    !isZero(bytes) &&
    sodium.crypto_core_ristretto255_is_valid_point(bytes)
  );
}

export function isScalar(bytes: Uint8Array): boolean {
  return Buffer.compare(reduce(Buffer.concat([bytes], 64)), bytes) === 0;
}

export const add = (p: Element, q: Element): Element => sodium.crypto_core_ristretto255_add(p, q);

// libsodium throws rather than return the identity, which a zero scalar in a stranger's proof would ask for.
export const multiply = (k: Scalar, p: Element): Element =>
  isZero(k) || isZero(p) ? new Uint8Array(32) : sodium.crypto_scalarmult_ristretto255(k, p);

export const multiplyBase = (k: Scalar): Element =>
  isZero(k) ? new Uint8Array(32) : sodium.crypto_scalarmult_ristretto255_base(k);

/** A scalar from 64 uniform bytes. */
export const reduce = (bytes: Uint8Array): Scalar => sodium.crypto_core_ristretto255_scalar_reduce(bytes);

export const scalars = {
  add: (a: Scalar, b: Scalar): Scalar => sodium.crypto_core_ristretto255_scalar_add(a, b),
  subtract: (a: Scalar, b: Scalar): Scalar => sodium.crypto_core_ristretto255_scalar_sub(a, b),
  multiply: (a: Scalar, b: Scalar): Scalar => sodium.crypto_core_ristretto255_scalar_mul(a, b),
  invert: (a: Scalar): Scalar => sodium.crypto_core_ristretto255_scalar_invert(a),
};

/** The inverse of each scalar, with one inversion for them all (Montgomery's trick). */
export function invertAll(values: readonly Scalar[]): Scalar[] {
  let running: Scalar = Buffer.concat([Uint8Array.of(1)], 32);
  const inverses = values.map((value) => {
    const before = running;
    running = scalars.multiply(running, value);
    return before;
  });
  running = scalars.invert(running);
  for (let i = values.length - 1; i >= 0; i--) {
    inverses[i] = scalars.multiply(inverses[i], running);
    running = scalars.multiply(running, values[i]);
  }
  return inverses;
}

/** OpenSSL's, with all that `expand_message_xmd` asks of one of noble's hashes. */
const sha512 = Object.assign((bytes: Uint8Array) => hash("sha512", bytes, "buffer"), {
  outputLen: 64,
  blockLen: 128,
}) as unknown as CHash;

export function hashToGroup(message: Uint8Array, domain: Uint8Array): Element {
  return sodium.crypto_core_ristretto255_from_hash(expand_message_xmd(message, domain, 64, sha512));
}

export function hashToScalar(message: Uint8Array, domain: Uint8Array): Scalar {
  return reduce(expand_message_xmd(message, domain, 64, sha512));
}
