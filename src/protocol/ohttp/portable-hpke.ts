// HPKE's primitives in plain JavaScript. They stand apart so that Node's paths need not load the curve.
import { gcm } from "@noble/ciphers/aes.js";
import { x25519 } from "@noble/curves/ed25519.js";
import type { HpkePrimitives } from "./hpke.js";

export const portableHpke: HpkePrimitives<Uint8Array> = {
  importPublicKey: (pkm) => pkm,
  importPrivateKey: (skm) => ({
    pkm: x25519.getPublicKey(skm),
    dh: (peer) => x25519.getSharedSecret(skm, peer),
  }),
  generatePrivateKey: () => portableHpke.importPrivateKey(x25519.utils.randomSecretKey()),
  seal: async (key, nonce, aad, pt) => gcm(key, nonce, aad).encrypt(pt),
  open: async (key, nonce, aad, ct) => gcm(key, nonce, aad).decrypt(ct),
};
