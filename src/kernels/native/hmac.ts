// HMAC and HKDF on OpenSSL's SHA-256, for short inputs. `createHmac` and `hkdfSync` make native objects, which cost
// several times what the hashing does. Tests hold both functions against those two.

import { hash } from "node:crypto";

/** One character for each byte. V8 makes and frees these several times as fast as it does buffers. */
export type Binary = string;

/** For a few bytes. Asking a small array for its buffer would make V8 move it out of the heap. */
export const binary = (bytes: Uint8Array): Binary => Reflect.apply(String.fromCharCode, undefined, bytes);

const BLOCK = 64;
/** Room for a padded key, and for any message with the longest round label in it. */
const scratch = Buffer.alloc(BLOCK + 256);
/** Its views are made once, for each length. */
const scratchUpTo: Buffer[] = [];

function hashBehindKey(key: Binary, pad: number, message: Binary): Binary {
  if (BLOCK + message.length > scratch.length) throw new RangeError("too long for this HMAC");
  for (let at = 0; at < BLOCK; at++) scratch[at] = at < key.length ? key.charCodeAt(at) ^ pad : pad;
  const length = BLOCK + scratch.write(message, BLOCK, "binary");
  scratchUpTo[length] ??= scratch.subarray(0, length);
  return hash("sha256", scratchUpTo[length], "binary");
}

/** RFC 2104. */
export function hmac(key: Binary, message: Binary): Binary {
  if (key.length > BLOCK) key = hash("sha256", Buffer.from(key, "binary"), "binary");
  return hashBehindKey(key, 0x5c, hashBehindKey(key, 0x36, message));
}

/** RFC 5869. */
export function hkdf(ikm: Uint8Array, salt: string, info: string, length: number): Uint8Array {
  const prk = hmac(salt, binary(ikm));
  const okm = new Uint8Array(length);
  for (let at = 0, counter = 1, block = ""; at < length; counter++) {
    block = hmac(prk, block + info + String.fromCharCode(counter));
    for (let i = 0; i < block.length && at < length; i++) okm[at++] = block.charCodeAt(i);
  }
  return okm;
}
