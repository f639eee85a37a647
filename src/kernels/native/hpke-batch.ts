// Single-shot HPKE in base mode (RFC 9180 §6.1), for many messages under one key and one `info`. The `hpke`
// library's promises, checks and copies cost more than X25519 does, so this runs the key schedule itself.
// Tests hold it against that library and the RFC's vectors. A message is enc ‖ ct, without associated data.

import { ifPossible } from "../../errors.js";
import { AES_GCM, KEM_SUITE_ID, SUITE_ID, X25519 } from "../../protocol/ohttp/hpke.js";
import { type Binary, binary, hmac } from "./hmac.js";
import { decrypt, encrypt, nativeHpke } from "./hpke.js";

const EMPTY = new Uint8Array();
const MODE_BASE = "\0";

/** §4. */
function labeledExtract(suiteId: Uint8Array, label: string): (salt: Binary, ikm: Binary) => Binary {
  const start = `HPKE-v1${binary(suiteId)}${label}`;
  return (salt, ikm) => hmac(salt, start + ikm);
}

/** §4, for a `length` within HKDF's first block. */
function labeledExpand(
  suiteId: Uint8Array,
  label: string,
  length: number,
): (prk: Binary, info: Binary) => Binary {
  const start = `${String.fromCharCode(0, length)}HPKE-v1${binary(suiteId)}${label}`;
  return (prk, info) => hmac(prk, `${start}${info}\x01`).slice(0, length);
}

const eaePrk = labeledExtract(KEM_SUITE_ID, "eae_prk");
const sharedSecret = labeledExpand(KEM_SUITE_ID, "shared_secret", X25519.Nsecret);
const pskIdHash = labeledExtract(SUITE_ID, "psk_id_hash");
const infoHash = labeledExtract(SUITE_ID, "info_hash");
const secretOf = labeledExtract(SUITE_ID, "secret");
const keyOf = labeledExpand(SUITE_ID, "key", AES_GCM.Nk);
const baseNonceOf = labeledExpand(SUITE_ID, "base_nonce", AES_GCM.Nn);

/** §4.1 and §5.1. A context's first message has the base nonce. */
export function keySchedule(
  pkRm: Uint8Array,
  info: Uint8Array,
): (dh: Uint8Array, enc: Uint8Array) => { key: Buffer; nonce: Buffer } {
  const context = MODE_BASE + pskIdHash("", "") + infoHash("", binary(info));
  const recipient = binary(pkRm);
  return (dh, enc) => {
    const secret = secretOf(sharedSecret(eaePrk("", binary(dh)), binary(enc) + recipient), "");
    return {
      key: Buffer.from(keyOf(secret, context), "binary"),
      nonce: Buffer.from(baseNonceOf(secret, context), "binary"),
    };
  };
}

/** Every message gets a fresh ephemeral key. */
export function sealBase(pkRm: Uint8Array, info: Uint8Array): (pt: Uint8Array) => Buffer {
  const pkR = nativeHpke.importPublicKey(pkRm);
  const schedule = keySchedule(pkRm, info);
  return (pt) => {
    const { pkm: enc, dh } = nativeHpke.generatePrivateKey();
    const { key, nonce } = schedule(dh(pkR), enc);
    return Buffer.concat([enc, encrypt(key, nonce, EMPTY, pt)]);
  };
}

/** A message that does not open gives `undefined`. */
export function openBase(skRm: Uint8Array, info: Uint8Array): (message: Uint8Array) => Buffer | undefined {
  const { pkm, dh } = nativeHpke.importPrivateKey(skRm);
  const schedule = keySchedule(pkm, info);
  return (message) =>
    ifPossible(() => {
      const enc = message.subarray(0, X25519.Nenc);
      const { key, nonce } = schedule(dh(nativeHpke.importPublicKey(enc)), enc);
      return decrypt(key, nonce, EMPTY, message.subarray(X25519.Nenc));
    });
}
