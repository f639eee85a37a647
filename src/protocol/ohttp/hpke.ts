// The one HPKE suite in use (RFC 9180): DHKEM(X25519, HKDF-SHA256), HKDF-SHA256 and AES-128-GCM.
// The `hpke` library's own algorithms go through WebCrypto, whose X25519 not every browser has and Node 20
// warns of, and where each step is a trip to the thread pool that costs more than the arithmetic.
import { expand, extract } from "@noble/hashes/hkdf.js";
import { sha256 } from "@noble/hashes/sha2.js";
import {
  CipherSuite,
  concat,
  encode,
  I2OSP,
  type KDF,
  type KEM,
  type Key,
  LabeledExpand,
  LabeledExtract,
} from "hpke";
import { AES_GCM, HKDF_ID, X25519 } from "./suite.js";

export interface PrivateKey<PublicKey> {
  /** The bytes of its public key. */
  readonly pkm: Uint8Array;
  /** Throws on an all-zero result, which is the check that §7.1.4 demands. */
  dh(peer: PublicKey): Uint8Array;
}

/** X25519 and AES-128-GCM: `portableHpke` anywhere, or the faster `nativeHpke` in Node. */
export interface HpkePrimitives<PublicKey = unknown> {
  importPublicKey(pkm: Uint8Array): PublicKey;
  importPrivateKey(skm: Uint8Array): PrivateKey<PublicKey>;
  generatePrivateKey(): PrivateKey<PublicKey>;
  seal(key: Uint8Array, nonce: Uint8Array, aad: Uint8Array, pt: Uint8Array): Promise<Uint8Array>;
  /** Rejects unless the whole tag is right. */
  open(key: Uint8Array, nonce: Uint8Array, aad: Uint8Array, ct: Uint8Array): Promise<Uint8Array>;
}

export { AES_GCM, X25519 };
/** A KDF of two stages has no use for `Derive`. */
export const HKDF: Omit<KDF, "Derive"> = {
  id: HKDF_ID,
  type: "KDF",
  name: "HKDF-SHA256",
  Nh: sha256.outputLen,
  stages: 2,
  Extract: async (salt, ikm) => extract(sha256, ikm, salt),
  Expand: async (prk, info, length) => expand(sha256, prk, info, length),
};

export const ALGORITHM_IDS = concat(I2OSP(X25519.id, 2), I2OSP(HKDF.id, 2), I2OSP(AES_GCM.id, 2));
export const SUITE_ID = concat(encode("HPKE"), ALGORITHM_IDS);
export const KEM_SUITE_ID = concat(encode("KEM"), I2OSP(X25519.id, 2));
const EAE_PRK = encode("eae_prk");
const SHARED_SECRET = encode("shared_secret");
const EMPTY = new Uint8Array();
const ANY_KEY = { algorithm: { name: "X25519" }, extractable: true };

/** §4.1. */
async function extractAndExpand(dh: Uint8Array, kemContext: Uint8Array): Promise<Uint8Array> {
  const prk = await LabeledExtract(HKDF, KEM_SUITE_ID, EMPTY, EAE_PRK, dh);
  return LabeledExpand(HKDF, KEM_SUITE_ID, prk, SHARED_SECRET, kemContext, X25519.Nsecret);
}

async function encap<PublicKey>(
  x25519: HpkePrimitives<PublicKey>,
  pkR: PublicKey,
  pkRm: Uint8Array,
): ReturnType<KEM["Encap"]> {
  const skE = x25519.generatePrivateKey();
  return { enc: skE.pkm, shared_secret: await extractAndExpand(skE.dh(pkR), concat(skE.pkm, pkRm)) };
}

/** Without the making and exporting of key pairs, which Oblivious HTTP does not ask of the library. */
function dhkem(x25519: HpkePrimitives): Partial<KEM> {
  return {
    ...X25519,
    type: "KEM",
    name: "DHKEM(X25519, HKDF-SHA256)",
    DeserializePublicKey: async (pkm) => ({
      ...ANY_KEY,
      type: "public",
      pkm,
      key: x25519.importPublicKey(pkm),
    }),
    DeserializePrivateKey: async (skm) => ({ ...ANY_KEY, type: "private", ...x25519.importPrivateKey(skm) }),
    Encap: (pkR: Key & { pkm: Uint8Array; key: unknown }) => encap(x25519, pkR.key, pkR.pkm),
    Decap: async (enc, skR: Key & PrivateKey<unknown>) =>
      extractAndExpand(skR.dh(x25519.importPublicKey(enc)), concat(enc, skR.pkm)),
  };
}

export function cipherSuite(primitives: HpkePrimitives): CipherSuite {
  return new CipherSuite(
    () => dhkem(primitives) as KEM,
    () => HKDF as KDF,
    () => ({ ...AES_GCM, type: "AEAD", name: "AES-128-GCM", Seal: primitives.seal, Open: primitives.open }),
  );
}

const MODE_BASE = Uint8Array.of(0);

/**
 * One message in base mode, without associated data, as enc ‖ ct (§5.1 and §6.1). It is all that a client needs,
 * and the library's `CipherSuite` would add 3 kB to every application. Tests have that class open what this seals.
 */
export async function sealBase(
  primitives: HpkePrimitives,
  pkRm: Uint8Array,
  info: Uint8Array,
  pt: Uint8Array,
): Promise<Uint8Array> {
  const { enc, shared_secret } = await encap(primitives, primitives.importPublicKey(pkRm), pkRm);
  const pskIdHash = await LabeledExtract(HKDF, SUITE_ID, EMPTY, encode("psk_id_hash"), EMPTY);
  const infoHash = await LabeledExtract(HKDF, SUITE_ID, EMPTY, encode("info_hash"), info);
  const context = concat(MODE_BASE, pskIdHash, infoHash);
  const secret = await LabeledExtract(HKDF, SUITE_ID, shared_secret, encode("secret"), EMPTY);
  const key = await LabeledExpand(HKDF, SUITE_ID, secret, encode("key"), context, AES_GCM.Nk);
  const nonce = await LabeledExpand(HKDF, SUITE_ID, secret, encode("base_nonce"), context, AES_GCM.Nn);
  return concat(enc, await primitives.seal(key, nonce, EMPTY, pt));
}
