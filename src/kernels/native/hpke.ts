// HPKE's primitives from OpenSSL, which throws on an all-zero X25519 result.
import {
  createCipheriv,
  createDecipheriv,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  generateKeyPairSync,
  type JsonWebKey,
  type KeyObject,
} from "node:crypto";
import { AES_GCM, type HpkePrimitives, type PrivateKey } from "../../protocol/ohttp/hpke.js";

/** The DER that precedes the 32 bytes of an X25519 private key (RFC 8410 §7). */
const PKCS8_PREFIX = Buffer.from("302e020100300506032b656e04220420", "hex");

/** Node encodes one half and leaves the other as a KeyObject, a case that its type definitions omit. */
const generateKeyPair = generateKeyPairSync as unknown as (
  type: "x25519",
  options: { publicKeyEncoding: { format: "jwk" } },
) => { publicKey: JsonWebKey; privateKey: KeyObject };

function wrap(privateKey: KeyObject, { x }: JsonWebKey): PrivateKey<KeyObject> {
  const pkm = new Uint8Array(Buffer.from(x as string, "base64url"));
  return { pkm, dh: (publicKey) => diffieHellman({ privateKey, publicKey }) };
}

export function encrypt(key: Uint8Array, nonce: Uint8Array, aad: Uint8Array, pt: Uint8Array): Buffer {
  const cipher = createCipheriv("aes-128-gcm", key, nonce).setAAD(aad);
  return Buffer.concat([cipher.update(pt), cipher.final(), cipher.getAuthTag()]);
}

/** Throws unless the whole tag is right. */
export function decrypt(key: Uint8Array, nonce: Uint8Array, aad: Uint8Array, ct: Uint8Array): Buffer {
  // Without `authTagLength`, Node would take a short ciphertext for a short tag.
  const decipher = createDecipheriv("aes-128-gcm", key, nonce, { authTagLength: AES_GCM.Nt });
  decipher.setAAD(aad).setAuthTag(ct.subarray(-AES_GCM.Nt));
  const pt = decipher.update(ct.subarray(0, -AES_GCM.Nt));
  // GCM holds no bytes back, so this only checks the tag.
  decipher.final();
  return pt;
}

export const nativeHpke: HpkePrimitives<KeyObject> = {
  importPublicKey(pkm) {
    // JWK, because it skips OpenSSL's slow DER decoder.
    const jwk = { kty: "OKP", crv: "X25519", x: Buffer.from(pkm).toString("base64url") };
    return createPublicKey({ key: jwk, format: "jwk" });
  },
  importPrivateKey(skm) {
    const key = createPrivateKey({ key: Buffer.concat([PKCS8_PREFIX, skm]), format: "der", type: "pkcs8" });
    return wrap(key, key.export({ format: "jwk" }));
  },
  generatePrivateKey() {
    const { privateKey, publicKey } = generateKeyPair("x25519", { publicKeyEncoding: { format: "jwk" } });
    return wrap(privateKey, publicKey);
  },
  seal: async (key, nonce, aad, pt) => new Uint8Array(encrypt(key, nonce, aad, pt)),
  open: async (key, nonce, aad, ct) => new Uint8Array(decrypt(key, nonce, aad, ct)),
};
