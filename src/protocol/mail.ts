// What a mailbox and its clients both know. The key holder takes sealed reports while their epoch is open, and holds them until it closes.

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import { under } from "./answer.js";
import { toBase64url } from "./base64url.js";

export const MAIL_MEDIA_TYPE = "application/x-ndjson";
/** What one post may hold. */
export const MAIL_LIMITS = { lines: 256, bytes: 4 << 20 } as const;

/** A sealed line shows only one byte of its key, so a post names the whole key in this header. */
export const GATEWAY_KEY_HEADER = "star-gateway-key";
export const digestOfKey = (gatewayPub: Uint8Array): string => bytesToHex(sha256(gatewayPub));

/** Why a mailbox refuses a post, with the status that says so. */
export const MAIL_REFUSALS = {
  "bad-request": 400,
  "epoch-not-open": 409,
  "epoch-closed": 410,
  "other-gateway-key": 422,
  "other-parameters": 422,
  "rate-limited": 429,
} as const;

export type MailRefusal = keyof typeof MAIL_REFUSALS;

export const formatSealed = (sealed: Uint8Array): string => `{"sealed":"${toBase64url(sealed)}"}`;

/** `server` is the key holder's URL, which may end in the collection's name. */
export function collectionUrl(server: URL, collection: string, route: string): URL {
  const named = under(server, "").pathname.endsWith(`/${collection}/`);
  return under(server, named ? route : `${collection}/${route}`);
}
