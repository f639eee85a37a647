// Adept Secret Sharing (Bellare, Dai and Rogaway, eprint 2020/800) of the message r1 with the coins r2.
// The sharing's public part is the report's tag, so a recovered secret can be checked against it.

import { hkdf } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { concatBytes } from "@noble/hashes/utils.js";
import type { Round } from "./round.js";
import { toUtf8 } from "./utf8.js";

const SPLIT = "star split";
const ADSS = "star adss";
const MASK = "star mask";
const KEY = "star key";

/** HKDF-SHA256, with a salt and an info in ASCII. The commands bring a faster one. */
type Kdf = (ikm: Uint8Array, salt: string, info: string, length: number) => Uint8Array;

const portableKdf: Kdf = (ikm, salt, info, length) => hkdf(sha256, ikm, toUtf8(salt), toUtf8(info), length);

/** All that follows from one measurement's randomness. */
export interface Sharing {
  readonly tag: Uint8Array;
  /** Encrypts the reports. */
  readonly key: Uint8Array;
  /** The shared secret. */
  readonly K: Uint8Array;
  /** Seeds the polynomial's other coefficients. */
  readonly L: Uint8Array;
}

function mask(kdf: Kdf, salt: string, K: Uint8Array, bytes: Uint8Array): Uint8Array {
  return kdf(K, salt, MASK, 32).map((byte, i) => byte ^ bytes[i]);
}

function reportKey(kdf: Kdf, salt: string, r1r2: Uint8Array): Uint8Array {
  return kdf(r1r2.slice(0, 16), salt, KEY, 16);
}

export function deriveSharing({ label: salt }: Round, r: Uint8Array, kdf = portableKdf): Sharing {
  const r1r2 = kdf(r, salt, SPLIT, 32);
  const JKL = kdf(r1r2, salt, ADSS, 48);
  const [J, K, L] = [JKL.slice(0, 16), JKL.slice(16, 32), JKL.slice(32)];
  return { tag: concatBytes(J, mask(kdf, salt, K, r1r2)), key: reportKey(kdf, salt, r1r2), K, L };
}

/** The reports' key, if the field element `secret` is the K that `tag` commits to. */
export function unlock(
  { label: salt }: Round,
  tag: Uint8Array,
  secret: Uint8Array,
  kdf = portableKdf,
): Uint8Array | undefined {
  if (secret.subarray(16).some((byte) => byte !== 0)) return undefined;
  const K = secret.subarray(0, 16);
  const r1r2 = mask(kdf, salt, K, tag.subarray(16));
  const JK = concatBytes(tag.subarray(0, 16), K);
  // Every byte is compared, so the time does not show where a wrong guess differs.
  const difference = kdf(r1r2, salt, ADSS, 32).reduce((bits, byte, i) => bits | (byte ^ JK[i]), 0);
  return difference === 0 ? reportKey(kdf, salt, r1r2) : undefined;
}
