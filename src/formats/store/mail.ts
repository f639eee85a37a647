// An epoch's folder in a mailbox. `epoch-folder.ts` has the rule of `final`.
//
//   MAIL/COLLECTION/EPOCH/pin.json       the parameters, the gateway's key and the length of every line
//                         ID.form        a copy of each form that the epoch takes
//                         ID.arrived     a plain epoch has taken that form at least once
//                         CAUSE.refused  a byte for each request that a plain epoch turned away
//                         dummies        a private epoch's, sealed
//                         KEY-*.ndjson   a line for each report or form, as it arrived while the epoch key with this id was in use
//                         *.withdrawn    the start of each line of a file whose key was stolen, in that file's place
//                         damaged        the folder had gone, with any mail in it
//                         final          no mail is acknowledged any more
//                         batch          the mail and the dummies, sorted and without repeats
//                         released.json  the batch's digest, and what it lacks
//                         purged         the mail as it arrived, and the dummies, are being deleted or are gone
//                         published      the batch may be fetched
//                         fetched        the batch has been fetched
//                         deleted        the batch is being deleted or is gone, and is never served again
//
// MAIL/store.json has the version. KEY is the first 8 bytes of the epoch's public key, in hex. A form is one line, with
// tabs between its places. The dummies of the questions' rounds go straight into the batch.
//
// The files come into being in this order. No sound one is ever replaced: whichever replica creates one first has decided
// it. So an epoch has one batch, whatever crashes or stalls. Two would give the dummies away.

import { join } from "node:path";
import { fromBase64url, toBase64url } from "../../protocol/base64url.js";
import { isInteger, isObject, type JsonObject } from "../../protocol/json.js";
import { usableKey } from "../../protocol/ohttp/key-config.js";
import {
  formatParameters,
  type PublicParameters,
  parseParameters,
} from "../../protocol/public-parameters.js";
import type { VersionedFile } from "../../protocol/versioned-file.js";
import { EpochFolder } from "./epoch-folder.js";
import { findVersioned } from "./store.js";

export const MAIL_VERSION = 1;

/** What all of an epoch's mail has in common. Other mail would be a part of the batch that no dummies cover. */
export interface Pin {
  readonly parameters: PublicParameters;
  /** The bytes of `gateway.pub`. */
  readonly gateway: Uint8Array;
  readonly sealedBytes: number;
  /** The keys of earlier epochs, which clients that are shipped still seal to. A private epoch takes none. */
  readonly earlier: readonly Uint8Array[];
}

/** Why acknowledged mail is not in the batch, in words for the collector. */
export const LOSSES = {
  "stolen-key": "the key holder's key was stolen, so the mail that came before its replacement was deleted",
  "damaged-mail": "the key holder's disk damaged or lost some of the mail",
  "no-batch": "the key holder's disk lost the batch",
} as const;

export type Loss = keyof typeof LOSSES;

/** About how many requests a plain epoch refused, for each cause. */
export type TurnedAway = Partial<Record<"quota" | "unknown-form", number>>;

/** The content of `released.json`. */
export interface Release {
  /** The SHA-256 of the batch, in hex. */
  readonly digest: string;
  readonly loss?: Loss | undefined;
  /** The epoch's forms, without which its lines cannot be read. */
  readonly formIds?: readonly string[] | undefined;
  /** The labels of the rounds that had some lines, but too few for any answer to open. */
  readonly withheld?: readonly string[] | undefined;
  readonly turnedAway?: TurnedAway | undefined;
}

/** One of the epochs that a mailbox lists. */
export type Released = Pin & Release;

export const pinToJson = ({ parameters, gateway, sealedBytes, earlier }: Pin): JsonObject => ({
  parameters: JSON.parse(formatParameters(parameters)),
  gateway: toBase64url(gateway),
  sealedBytes,
  earlier: earlier.length > 0 ? earlier.map(toBase64url) : undefined,
});

/** `members` are those of `file`, or of one of its entries. */
export function pinIn(file: VersionedFile, members: JsonObject, name: string): Pin {
  const gateway = fromBase64url(members.gateway);
  const { sealedBytes } = members;
  if (!gateway || !usableKey(gateway) || !isInteger(sealedBytes, 1, 2 ** 32))
    throw file.damaged('an epoch needs a "gateway" key and "sealedBytes"');
  const parameters = parseParameters(JSON.stringify(members.parameters ?? null), `"parameters" in ${name}`);
  const earlier = [members.earlier ?? []].flat().flatMap((each) => fromBase64url(each) ?? []);
  return { parameters, gateway, sealedBytes, earlier };
}

export function releaseIn(file: VersionedFile, members: JsonObject): Release {
  const { digest, loss, formIds, withheld, turnedAway } = members;
  if (typeof digest !== "string" || !/^[\da-f]{64}$/.test(digest))
    throw file.damaged('"digest" must be a SHA-256 in hexadecimal');
  if (loss !== undefined && !Object.hasOwn(LOSSES, String(loss)))
    throw file.damaged('"loss" names no known cause');
  if (formIds !== undefined && !(Array.isArray(formIds) && formIds.every((id) => /^[\da-f]{32}$/.test(id))))
    throw file.damaged('"formIds" must list the ids of forms');
  if (withheld !== undefined && !Array.isArray(withheld)) throw file.damaged('"withheld" must be a list');
  if (turnedAway !== undefined && !(isObject(turnedAway) && Object.values(turnedAway).every(Number.isFinite)))
    throw file.damaged('"turnedAway" must hold numbers');
  return { digest, loss, formIds, withheld, turnedAway } as Release;
}

export const NO_COPY_HINT =
  "put a sound copy there, or remove the epoch's folder from the mail folder and from star.mail, which gives up its mail";

export class MailFolder extends EpochFolder<"damaged" | "released" | "fetched" | "deleted"> {
  protected readonly states = {
    damaged: "damaged",
    final: "final",
    purged: "purged",
    released: "published",
    fetched: "fetched",
    deleted: "deleted",
  };

  file(name: "pin.json" | "dummies" | "batch" | "released.json"): string {
    return join(this.path, name);
  }

  pin(): Pin | undefined {
    const path = this.file("pin.json");
    const file = findVersioned(path, MAIL_VERSION, NO_COPY_HINT);
    return file && pinIn(file, file.members, path);
  }

  release(): Release | undefined {
    const file = findVersioned(this.file("released.json"), MAIL_VERSION, NO_COPY_HINT);
    return file && releaseIn(file, file.members);
  }
}
