// Key configurations and the `application/ohttp-keys` format (RFC 9458 §3).
// A client reads its key in every run, so this imports no cryptography.

import { concatBytes, randomBytes } from "@noble/hashes/utils.js";
import { ifPossible } from "../../errors.js";
import type { HpkePrimitives } from "./hpke.js";
import { AES_GCM, HKDF_ID, X25519 } from "./suite.js";
import { MalformedError, Reader, uint8, uint16 } from "./wire.js";

export const KEYS_MEDIA_TYPE = "application/ohttp-keys";

/** A configuration for DHKEM(X25519, HKDF-SHA256), HKDF-SHA256 and AES-128-GCM, the one suite in use. */
export interface KeyConfig {
  /** 0 to 255. */
  readonly keyId: number;
  readonly publicKey: Uint8Array;
}

/** All that a gateway has to store. Plain data, so it can be posted to a worker. */
export interface GatewayKey {
  /** 0 to 255. */
  readonly keyId: number;
  /** 32 bytes. */
  readonly privateKey: Uint8Array;
}

/** Any 32 bytes are an X25519 private key (RFC 7748 §6.1). */
export function generateGatewayKey(keyId: number): GatewayKey {
  return { keyId, privateKey: randomBytes(X25519.Nsk) };
}

export function keyConfigOf({ keyId, privateKey }: GatewayKey, hpke: HpkePrimitives): KeyConfig {
  return { keyId, publicKey: hpke.importPrivateKey(privateKey).pkm };
}

function withLength(bytes: Uint8Array): Uint8Array {
  return concatBytes(uint16(bytes.length), bytes);
}

export function encodeKeyConfigs(configs: readonly KeyConfig[]): Uint8Array {
  const algorithms = withLength(concatBytes(uint16(HKDF_ID), uint16(AES_GCM.id)));
  const encode = ({ keyId, publicKey }: KeyConfig): Uint8Array =>
    withLength(concatBytes(uint8(keyId), uint16(X25519.id), publicKey, algorithms));
  return concatBytes(...configs.map(encode));
}

function readKeyConfig(reader: Reader): KeyConfig | undefined {
  const keyId = reader.uint8();
  // The KEM sets the length of the key, so nothing after an unknown one can be read.
  if (reader.uint16() !== X25519.id) return undefined;
  const publicKey = new Uint8Array(reader.bytes(X25519.Npk));
  const length = reader.uint16();
  if (length === 0 || length % 4 !== 0 || length !== reader.remaining) {
    throw new MalformedError("invalid list of symmetric algorithms");
  }
  let supported = false;
  while (reader.remaining > 0) {
    const kdfId = reader.uint16();
    const aeadId = reader.uint16();
    supported ||= kdfId === HKDF_ID && aeadId === AES_GCM.id;
  }
  return supported ? { keyId, publicKey } : undefined;
}

/**
 * The configurations that offer this suite, in order; there may be none. One damaged configuration
 * spoils the list, because clients that recovered in different ways could be told apart (§3.2).
 * @throws MalformedError
 */
export function decodeKeyConfigs(bytes: Uint8Array): KeyConfig[] {
  const reader = new Reader(bytes);
  const configs: KeyConfig[] = [];
  do {
    const config = readKeyConfig(new Reader(reader.bytes(reader.uint16())));
    if (config) configs.push(config);
  } while (reader.remaining > 0);
  return configs;
}

/** The key in `gateway.pub` that reports are sealed to, as a list of one. */
export function usableKey(published: Uint8Array): Uint8Array | undefined {
  const first = ifPossible(() => decodeKeyConfigs(published))?.[0];
  return first && encodeKeyConfigs([first]);
}
