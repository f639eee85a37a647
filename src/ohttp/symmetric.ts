// HKDF-SHA256 and AES-128-GCM for the `hpke` library's KDF and AEAD interfaces, without WebCrypto's
// trip to the thread pool for each call.
import { createCipheriv, createDecipheriv } from "node:crypto";
import { expand, extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { type AEAD, concat, type KDF, KDF_HKDF_SHA256 } from "hpke";

export const kdf: KDF = {
  ...KDF_HKDF_SHA256(),
  Extract: async (salt, ikm) => extract(sha256, ikm, salt),
  Expand: async (prk, info, length) => expand(sha256, prk, info, length),
};

const TAG_LENGTH = 16;

export const aead: AEAD = {
  id: 0x0001,
  type: "AEAD",
  name: "AES-128-GCM",
  Nk: 16,
  Nn: 12,
  Nt: TAG_LENGTH,
  async Seal(key, nonce, aad, pt) {
    const cipher = createCipheriv("aes-128-gcm", key, nonce).setAAD(aad);
    return concat(cipher.update(pt), cipher.final(), cipher.getAuthTag());
  },
  async Open(key, nonce, aad, ct) {
    // Without `authTagLength`, Node would take a short ciphertext for a short tag.
    const decipher = createDecipheriv("aes-128-gcm", key, nonce, { authTagLength: TAG_LENGTH });
    decipher.setAAD(aad).setAuthTag(ct.subarray(-TAG_LENGTH));
    return concat(decipher.update(ct.subarray(0, -TAG_LENGTH)), decipher.final());
  },
};
