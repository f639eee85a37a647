// Encapsulation of requests and responses (RFC 9458 §4). The messages inside are only bytes here.
import { randomBytes } from "@noble/hashes/utils.js";
import {
  concat,
  DecapError,
  encode,
  I2OSP,
  type Key,
  OpenError,
  type RecipientContext,
  type SenderContext,
} from "hpke";
import type { Fault } from "../round.js";
import { AES_GCM, ALGORITHM_IDS, cipherSuite, HKDF, type HpkePrimitives, X25519 } from "./hpke.js";
import type { GatewayKey, KeyConfig } from "./key-config.js";
import { MalformedError } from "./wire.js";

export const REQUEST_MEDIA_TYPE = "message/ohttp-req";
export const RESPONSE_MEDIA_TYPE = "message/ohttp-res";
/** The problem type of §5.3. It is a name, and is never fetched. */
export const KEY_PROBLEM = "https://iana.org/assignments/http-problem-types#ohttp-key";

const REQUEST_LABEL = encode("message/bhttp request\0");
const RESPONSE_LABEL = encode("message/bhttp response");
const KEY_LABEL = encode("key");
const NONCE_LABEL = encode("nonce");
const EMPTY = new Uint8Array();

export const HEADER_LENGTH = 1 + ALGORITHM_IDS.length;
const RESPONSE_NONCE_LENGTH = Math.max(AES_GCM.Nn, AES_GCM.Nk);

/** The bytes that start every request to this key (§4.3). */
export const requestHeader = (keyId: number): Uint8Array => concat(I2OSP(keyId, 1), ALGORITHM_IDS);

/** HPKE's `info` for every request to this key (§4.3). */
export const requestInfo = (keyId: number): Uint8Array => concat(REQUEST_LABEL, requestHeader(keyId));

/** How much longer an Encapsulated Request is than the request inside it. */
export const REQUEST_OVERHEAD = HEADER_LENGTH + X25519.Nenc + AES_GCM.Nt;

export interface ClientExchange {
  readonly encRequest: Uint8Array;
  /** Gives `undefined` for anything but the gateway's answer to this very request. */
  decapsulateResponse(encResponse: Uint8Array): Promise<Uint8Array | undefined>;
}

export interface GatewayExchange {
  readonly kind: "decapsulated";
  readonly request: Uint8Array;
  /** Only test vectors pass a `responseNonce`: a replayed request must not get the same one twice. */
  encapsulateResponse(response: Uint8Array, responseNonce?: Uint8Array): Promise<Uint8Array>;
}

/** A failure before decapsulation, to be answered with a plain 4xx status (§5.2). */
export interface Unopened extends Fault<"unopened"> {
  /** The client seems to hold the wrong key configuration: the `ohttp-key` problem of §5.3. */
  readonly keyProblem: boolean;
}

export type Encapsulator = (request: Uint8Array) => Promise<ClientExchange>;
export type Decapsulator = (encRequest: Uint8Array) => Promise<GatewayExchange | Unopened>;

/** §4.4. */
async function responseKeys(
  context: SenderContext | RecipientContext,
  enc: Uint8Array,
  responseNonce: Uint8Array,
): Promise<{ key: Uint8Array; nonce: Uint8Array }> {
  const secret = await context.Export(RESPONSE_LABEL, RESPONSE_NONCE_LENGTH);
  const prk = await HKDF.Extract(concat(enc, responseNonce), secret);
  return {
    key: await HKDF.Expand(prk, KEY_LABEL, AES_GCM.Nk),
    nonce: await HKDF.Expand(prk, NONCE_LABEL, AES_GCM.Nn),
  };
}

/**
 * The client's side of §4.3. Every request gets a fresh HPKE context (§6.1).
 * @throws MalformedError if the public key has low order.
 */
export async function createEncapsulator(config: KeyConfig, hpke: HpkePrimitives): Promise<Encapsulator> {
  const suite = cipherSuite(hpke);
  const pkR = await suite.DeserializePublicKey(config.publicKey);
  const header = requestHeader(config.keyId);
  const info = requestInfo(config.keyId);
  // A key of low order fails with every ephemeral key, so one trial finds it before any request does.
  await suite.SetupSender(pkR).catch(() => {
    throw new MalformedError("invalid public key");
  });

  return async (request) => {
    const { encapsulatedSecret: enc, ctx } = await suite.SetupSender(pkR, { info });
    return {
      encRequest: concat(header, enc, await ctx.Seal(request)),
      async decapsulateResponse(encResponse) {
        const { key, nonce } = await responseKeys(ctx, enc, encResponse.subarray(0, RESPONSE_NONCE_LENGTH));
        return hpke
          .open(key, nonce, EMPTY, encResponse.subarray(RESPONSE_NONCE_LENGTH))
          .catch(() => undefined);
      },
    };
  };
}

function unopened(reason: string, keyProblem: boolean): Unopened {
  return { kind: "unopened", reason, keyProblem };
}

export const UNDECRYPTABLE = unopened("cannot be decrypted", true);

/** Why a request's header rules out opening it with any of these keys, if it does. */
export function checkHeader(
  encRequest: Uint8Array,
  keys: ReadonlyMap<number, unknown>,
): Unopened | undefined {
  if (encRequest.length < REQUEST_OVERHEAD) return unopened("truncated", false);
  if (!keys.has(encRequest[0])) return unopened("unknown key identifier", true);
  const isSupported = ALGORITHM_IDS.every((byte, index) => byte === encRequest[1 + index]);
  return isSupported ? undefined : unopened("unsupported algorithms", true);
}

/** The gateway's side of §4.3. Importing a key costs more than opening a request, so keep the result. */
export async function createDecapsulator(
  keys: readonly GatewayKey[],
  hpke: HpkePrimitives,
): Promise<Decapsulator> {
  const suite = cipherSuite(hpke);
  const privateKeys = new Map<number, Key>();
  for (const { keyId, privateKey } of keys) {
    if (privateKeys.has(keyId)) throw new RangeError("two gateway keys have one identifier");
    privateKeys.set(keyId, await suite.DeserializePrivateKey(privateKey));
  }

  async function decapsulate(encRequest: Uint8Array): Promise<GatewayExchange> {
    const skR = privateKeys.get(encRequest[0]) as Key;
    const info = requestInfo(encRequest[0]);
    // Copies: `enc` outlives the caller's buffer, and the library refuses views of shared memory.
    const enc = new Uint8Array(encRequest.subarray(HEADER_LENGTH, HEADER_LENGTH + X25519.Nenc));
    const ct = new Uint8Array(encRequest.subarray(HEADER_LENGTH + X25519.Nenc));
    const context = await suite.SetupRecipient(skR, enc, { info });
    return {
      kind: "decapsulated",
      request: await context.Open(ct),
      async encapsulateResponse(response, responseNonce = randomBytes(RESPONSE_NONCE_LENGTH)) {
        const { key, nonce } = await responseKeys(context, enc, responseNonce);
        return concat(responseNonce, await hpke.seal(key, nonce, EMPTY, response));
      },
    };
  }

  return async (encRequest) => {
    try {
      return checkHeader(encRequest, privateKeys) ?? (await decapsulate(encRequest));
    } catch (error) {
      if (error instanceof DecapError || error instanceof OpenError) return UNDECRYPTABLE;
      throw error;
    }
  };
}
