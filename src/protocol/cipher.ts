// AES-128-GCM, with the share as associated data and its x as the nonce.

import { createCipheriv, createDecipheriv, type KeyObject } from "node:crypto";
import { X_BYTES } from "../field/fields.js";

export const GCM_TAG_BYTES = 16;

export function encrypt(key: KeyObject, share: Uint8Array, plaintext: Uint8Array): Buffer {
  const cipher = createCipheriv("aes-128-gcm", key, share.subarray(0, X_BYTES)).setAAD(share);
  return Buffer.concat([cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
}

export function decrypt(key: KeyObject, share: Uint8Array, ciphertext: Uint8Array): Buffer | undefined {
  const end = ciphertext.length - GCM_TAG_BYTES;
  const decipher = createDecipheriv("aes-128-gcm", key, share.subarray(0, X_BYTES));
  decipher.setAAD(share).setAuthTag(ciphertext.subarray(end));
  const plaintext = decipher.update(ciphertext.subarray(0, end));
  try {
    decipher.final();
    return plaintext;
  } catch {
    return undefined;
  }
}
