// AES-128-GCM, with the share as associated data and its x as the nonce.

import { createCipheriv, createDecipheriv, createSecretKey, type KeyObject } from "node:crypto";
import { X_BYTES } from "../field/fields.js";

export const GCM_TAG_BYTES = 16;

export function encrypt(key: KeyObject, share: Uint8Array, plaintext: Uint8Array): Buffer {
  const cipher = createCipheriv("aes-128-gcm", key, share.subarray(0, X_BYTES)).setAAD(share);
  return Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
}

/**
 * Returns a function that decrypts the share ‖ ciphertext that fills `bytes` from `start` on. It runs
 * for every revealed report, and making a view costs more than copying a few bytes, so it copies.
 */
export function decrypter(
  key: Uint8Array,
  shareBytes: number,
): (bytes: Uint8Array, start: number) => Buffer | undefined {
  const keyObject = createSecretKey(key);
  const share = Buffer.alloc(shareBytes);
  const nonce = share.subarray(0, X_BYTES);
  const tag = Buffer.alloc(GCM_TAG_BYTES);

  return (bytes, start) => {
    const end = bytes.length - GCM_TAG_BYTES;
    for (let i = 0; i < shareBytes; i++) share[i] = bytes[start + i];
    for (let i = 0; i < GCM_TAG_BYTES; i++) tag[i] = bytes[end + i];
    const decipher = createDecipheriv("aes-128-gcm", keyObject, nonce).setAAD(share).setAuthTag(tag);
    const plaintext = decipher.update(bytes.subarray(start + shareBytes, end));
    try {
      decipher.final();
      return plaintext;
    } catch {
      return undefined;
    }
  };
}
