// An epoch's folder in a mailbox. It is laid out as in `store.ts`, and follows the same rule of `final`.
//
//   MAIL/COLLECTION/EPOCH/pin.json       the parameters, the gateway's key and the length of every line
//                         dummies        a private epoch's, sealed
//                         *.ndjson       the mail as it arrived
//                         final          no mail is acknowledged any more
//                         batch          the mail and the dummies, sorted and without repeats
//                         released.json  the batch's digest
//                         purged         the mail as it arrived, and the dummies, are being deleted or are gone
//                         published      the batch may be fetched
//                         fetched        the batch has been fetched
//                         deleted        the batch is being deleted or is gone, and is never served again
//
// The files come into being in this order. None is ever replaced: whichever replica creates one first has decided
// it. So an epoch has one batch, whatever crashes or stalls. Two would give the dummies away.

import { join } from "node:path";
import { usableKey } from "../ohttp/key-config.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { isInteger, type JsonObject } from "../protocol/json.js";
import { formatParameters, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import type { VersionedFile } from "../protocol/versioned-file.js";
import { EpochFolder, findVersioned } from "./store.js";

export const MAIL_VERSION = 1;

/** What all of an epoch's mail has in common. Other mail would be a part of the batch that no dummies cover. */
export interface Pin {
  readonly parameters: PublicParameters;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
  readonly sealedBytes: number;
}

/** One of the epochs that a mailbox lists. */
export interface Released extends Pin {
  /** The SHA-256 of the batch, in hex. */
  readonly digest: string;
}

export const pinToJson = ({ parameters, gateway, sealedBytes }: Pin): JsonObject => ({
  parameters: JSON.parse(formatParameters(parameters)),
  gateway: toBase64url(gateway),
  sealedBytes,
});

/** `members` are those of `file`, or of one of its entries. */
export function pinIn(file: VersionedFile, members: JsonObject, name: string): Pin {
  const gateway = fromBase64url(members.gateway);
  const { sealedBytes } = members;
  if (!gateway || !usableKey(gateway) || !isInteger(sealedBytes, 1, 2 ** 32))
    throw file.damaged('an epoch needs a "gateway" key and "sealedBytes"');
  const parameters = parseParameters(JSON.stringify(members.parameters ?? null), `"parameters" in ${name}`);
  return { parameters, gateway, sealedBytes };
}

export function digestIn(file: VersionedFile, { digest }: JsonObject): string {
  if (typeof digest === "string" && /^[\da-f]{64}$/.test(digest)) return digest;
  throw file.damaged('"digest" must be a SHA-256 in hexadecimal');
}

const HINT = "restore it; the epoch's mail cannot be released without it";

export class MailFolder extends EpochFolder {
  file(name: "pin.json" | "dummies" | "batch" | "released.json"): string {
    return join(this.path, name);
  }

  pin(): Pin | undefined {
    const path = this.file("pin.json");
    const file = findVersioned(path, MAIL_VERSION, HINT);
    return file && pinIn(file, file.members, path);
  }

  /** `undefined` unless the batch may be fetched. */
  released(): Released | undefined {
    if (!this.has("published") || this.has("deleted")) return undefined;
    const [pin, file] = [this.pin(), findVersioned(this.file("released.json"), MAIL_VERSION, HINT)];
    return pin && file && { ...pin, digest: digestIn(file, file.members) };
  }
}
