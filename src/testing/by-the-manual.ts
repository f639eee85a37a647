// One layer of a fixture's report from the manual's description, with BigInt and none of the product's code.

import { createCipheriv, createHmac, hash, hkdfSync } from "node:crypto";
import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import { bytesToNumberLE, numberToBytesLE } from "@noble/curves/utils.js";
import type { Round } from "../protocol/round.js";

export const SEED = "fixture";
export const join = (...parts: (string | Uint8Array)[]): Buffer =>
  Buffer.concat(parts.map((part) => Buffer.from(part)));

export function layer(
  { label, mode, field, threshold, collection, epoch }: Round,
  value: unknown,
  plaintext: Buffer,
  index: number,
  /** A place of a form has its randomness from another input, in the collection's own round. */
  { input, info } = { input: JSON.stringify(value), info: label },
): Record<string, Buffer> {
  const hkdf = (ikm: string | Uint8Array, info: string, length: number, salt = label): Buffer =>
    Buffer.from(hkdfSync("sha256", ikm, salt, info, length));
  const [p, chunkBytes, yBytes] =
    field === "f129" ? [2n ** 128n + 12451n, 16, 17] : [2n ** 255n - 19n, 32, 32];
  const d = hash("sha256", input, "buffer");
  const poprf = ristretto255_oprf.poprf(Buffer.from(info));
  const { secretKey } = poprf.deriveKeyPair(
    hkdf(SEED, `star epoch ${epoch}`, 32, collection),
    Buffer.from("STAR"),
  );
  const r = mode === "lite" ? d : poprf.evaluate(secretKey, d);

  const r1r2 = hkdf(r, "star split", 32);
  const [J, K, L] = [0, 16, 32].map((at) => hkdf(r1r2, "star adss", 48).subarray(at, at + 16));
  const tag = join(
    J,
    hkdf(K, "star mask", 32).map((byte, i) => byte ^ r1r2[i]),
  );
  const stream = createCipheriv("aes-128-ctr", L, Buffer.alloc(16));
  const x = createHmac("sha256", r)
    .update(join(`${SEED}\0${index}\0`, plaintext))
    .digest()
    .subarray(0, 12);
  let y = bytesToNumberLE(K);
  for (let k = 1n; k < threshold; k++)
    y += (bytesToNumberLE(stream.update(Buffer.alloc(chunkBytes))) % 2n ** 255n) * bytesToNumberLE(x) ** k;
  const share = join(x, numberToBytesLE(y % p, yBytes));
  const cipher = createCipheriv("aes-128-gcm", hkdf(r1r2.subarray(0, 16), "star key", 16), x).setAAD(share);
  return { tag, share, ciphertext: join(cipher.update(plaintext), cipher.final(), cipher.getAuthTag()) };
}
