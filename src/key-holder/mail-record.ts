// What the key folder remembers of a mailbox. Either folder can be lost, or come back from an old copy, so each
// checks the other.
//
//   star.mail/COLLECTION/EPOCH/    copies of the epoch's pin.json, released.json and `fetched`
//                                  and until the release, FILE.size: the acknowledged bytes of each file of mail
//   star.mail/KEY.stolen           `rotate --rekey` gave up the epoch key with this id

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { collectorTokenPath, gatewayPubPath } from "../formats/store/key-folder.js";
import { MailFolder } from "../formats/store/mail.js";
import { syncFolder } from "../platform/files/files.js";
import { attempt } from "../platform/files/system-error.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import type { Round } from "../protocol/round.js";
import { makeServerFolder } from "./server-folder.js";

export const recordPath = (dir: string): string => join(dir, "star.mail");

const stolenPath = (dir: string, keyId: string): string => join(recordPath(dir), `${keyId}.stolen`);

export const mailboxFiles = (dir: string): string[] => [gatewayPubPath(dir), collectorTokenPath(dir)];

export const wantsMailbox = (dir: string): boolean => mailboxFiles(dir).some((path) => existsSync(path));

export function keyIdOf({ publicKeys, epoch }: PublicParameters): string {
  return Buffer.from(publicKeys[epoch], "base64url").toString("hex", 0, 8);
}

export function makeRecordFolder({ path }: MailFolder): void {
  for (const each of [dirname(dirname(path)), dirname(path), path]) makeServerFolder(each);
}

/** Once the collector may hold an epoch's batch, each evaluation in that epoch would test a guess against it. */
export function isReleased(dir: string, mailbox: string | undefined, { collection, epoch }: Round): boolean {
  if (mailbox !== undefined && new MailFolder(mailbox, collection, epoch).is("final")) return true;
  return existsSync(new MailFolder(recordPath(dir), collection, epoch).file("released.json"));
}

/** Comes before the keys change, so that no release can find the epoch closed and its key unmarked. */
export function markStolen(dir: string, published: PublicParameters): void {
  makeServerFolder(recordPath(dir));
  attempt(`write to ${recordPath(dir)}`, () => {
    for (const epoch of Object.keys(published.publicKeys).map(Number))
      writeFileSync(stolenPath(dir, keyIdOf({ ...published, epoch })), "");
    syncFolder(recordPath(dir));
  });
}

export const isStolen = (dir: string, keyId: string): boolean => existsSync(stolenPath(dir, keyId));

/** New keys start their epochs afresh. Only test keys can be the very keys that were marked as stolen. */
export function clearRecord(dir: string, { collection, test }: PublicParameters): void {
  const path = test ? recordPath(dir) : join(recordPath(dir), collection);
  attempt(`remove ${path}`, () => rmSync(path, { recursive: true, force: true }));
}
