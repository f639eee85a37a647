// Delivery by mail: the key holder takes sealed reports while their epoch is open, and holds them until it closes.

import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex } from "@noble/hashes/utils.js";
import type { Sealer } from "../ohttp/sealed-report.js";
import { toBase64url } from "../protocol/base64url.js";
import { toUtf8 } from "../protocol/utf8.js";
import { type Answer, type Failure, failureOf, jsonIn, type Transport, under } from "./answer.js";
import type { Delivery, Verdict } from "./delivery.js";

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
export function mailUrl(server: URL, collection: string, epoch: number): URL {
  const named = under(server, "").pathname.endsWith(`/${collection}/`);
  return under(server, `${named ? "" : `${collection}/`}mail/${epoch}`);
}

/** Only the mailbox's own words refuse mail for good. A status alone may be a proxy's. */
function judgeAnswer(answer: Answer | Failure): Verdict {
  if ("body" in answer && answer.status === 202) return { kind: "acknowledged" };
  const failed = failureOf(answer, "the mailbox");
  const error = jsonIn(answer)?.error;
  if (error === "epoch-closed") return { ...failed, kind: "refused", cause: "too-late" };
  if (error === "other-gateway-key" || error === "other-parameters")
    return { ...failed, kind: "refused", cause: error };
  if (error === "rate-limited") return { ...failed, kind: "quota-spent" };
  if (error === "epoch-not-open") return { ...failed, kind: "stale-key" };
  return { ...failed, kind: failed.passing ? "try-again" : "blocked" };
}

interface Mailbox {
  readonly server: URL;
  readonly collection: string;
  readonly gateway: Uint8Array;
  /** The key holder knows its senders as it knows those who ask for randomness. */
  readonly authorization: Readonly<Record<string, string>>;
}

export function mailboxDelivery(
  mailbox: Mailbox,
  transport: Transport,
  sealer: () => Promise<Sealer>,
): Delivery {
  const { server, collection, gateway, authorization } = mailbox;
  return {
    batch: MAIL_LIMITS.lines,
    async pack(report) {
      const { sealed } = await (await sealer())(toUtf8(report));
      return { text: formatSealed(sealed), sealedTo: digestOfKey(gateway) };
    },
    async send({ epoch, reports, sealedTo = "" }) {
      const answer = await transport(mailUrl(server, collection, epoch), {
        headers: { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: sealedTo, ...authorization },
        body: reports.map((line) => `${line}\n`).join(""),
      });
      return { ...judgeAnswer(answer), server: server.origin };
    },
  };
}
