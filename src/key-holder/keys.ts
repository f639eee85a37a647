// The content of `star.key`, the public keys that follow from it, and what a rotation makes of it.

import { hkdfSync, randomBytes } from "node:crypto";
import { ristretto255_oprf } from "@noble/curves/ed25519.js";
import { StarError } from "../errors.js";
import { toBase64url } from "../protocol/base64url.js";
import { afterClosing, type ClosedEpochs, closedIn } from "../protocol/closed-epochs.js";
import { formatVersion, MAX_EPOCH, type Parameters, parametersOf } from "../protocol/parameters.js";
import {
  isAheadOfClock,
  type PublicParameters,
  RETURN_TO_CLOCK,
  resolveEpoch,
  secondsOverdue,
} from "../protocol/public-parameters.js";
import type { Round } from "../protocol/round.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import { type Changes, changed, changesToJson, combined, queuedIn } from "./changes.js";

export interface Keys extends Parameters, ClosedEpochs {
  readonly period?: number | undefined;
  /** Kept so that the rotations of test keys repeat too. */
  readonly testSeed?: string | undefined;
  /** From epoch number to that epoch's seed, in base64url. No seed follows from another. */
  readonly seeds: Readonly<Record<string, string>>;
  /** What the next epoch changes. */
  readonly queued?: Changes | undefined;
}

/** What a server needs of the keys to answer in the open epoch. */
export interface EpochKey {
  readonly round: Round;
  readonly secretKey: Uint8Array;
  readonly test: boolean;
  readonly period?: number | undefined;
  /** The text of `star.json`, or `undefined` while it disagrees with `star.key`. */
  readonly publicText: string | undefined;
  /** What that text says. */
  readonly published?: PublicParameters | undefined;
}

/** How many epochs after the current one have a published key. */
export const EPOCHS_AHEAD = 6;

const KEY_INFO = Buffer.from("STAR");

/** `info` tells the seeds of test keys apart. */
function newSeed({ testSeed, collection }: Keys, info: string): string {
  if (testSeed === undefined) return toBase64url(randomBytes(32));
  return toBase64url(new Uint8Array(hkdfSync("sha256", testSeed, collection, info, 32)));
}

function withSeeds(keys: Keys, epoch: number, seedOf: (epoch: number) => string): Keys {
  const seeds: Record<string, string> = {};
  for (let each = epoch; each <= Math.min(epoch + EPOCHS_AHEAD, MAX_EPOCH); each++)
    seeds[each] = seedOf(each);
  return { ...keys, epoch, seeds };
}

/** The keys at `epoch`: seeds below it are dropped, published ones stay, and the missing ones are made. */
export function atEpoch(keys: Keys, epoch: number): Keys {
  return withSeeds(keys, epoch, (each) => keys.seeds[each] ?? newSeed(keys, `star epoch ${each}`));
}

/** The keys at `epoch`, with none of the old seeds. */
function rekeyedAt(keys: Keys, epoch: number): Keys {
  return withSeeds(keys, epoch, (each) =>
    newSeed(keys, `star epoch ${each} after ${keys.seeds[keys.epoch]}`),
  );
}

/** RFC 9497's DeriveKeyPair. The POPRF's info plays no part in it. */
export function keyPair(seed: string): { secretKey: Uint8Array; publicKey: Uint8Array } {
  return ristretto255_oprf.poprf(new Uint8Array()).deriveKeyPair(Buffer.from(seed, "base64url"), KEY_INFO);
}

export function publicPart(keys: Keys): PublicParameters {
  const entries = Object.entries(keys.seeds).map(([epoch, seed]) => [
    epoch,
    toBase64url(keyPair(seed).publicKey),
  ]);
  return {
    ...parametersOf(keys),
    ...(keys.period !== undefined && { period: keys.period }),
    ...(keys.testSeed !== undefined && { test: true }),
    publicKeys: Object.fromEntries(entries),
    ...(keys.closed && { closed: keys.closed }),
  };
}

export function formatKeys(keys: Keys): string {
  const { period, testSeed, seeds, closed } = keys;
  const queued = changesToJson(keys.queued);
  const version = formatVersion(keys);
  return `${JSON.stringify({ version, ...parametersOf(keys), period, testSeed, seeds, closed, queued }, null, 2)}\n`;
}

export function parseKeys(text: string, name: string): Keys {
  const file = new VersionedFile(
    text,
    name,
    "start over with star keygen --force, and hand out the new star.json",
  );
  const { testSeed } = file.members;
  if (testSeed !== undefined && typeof testSeed !== "string")
    throw file.damaged('"testSeed" must be a string');
  const queued = queuedIn(file);
  const { version, privacy, layers } = file.members;
  // A stored file can have version 3 for its queue alone.
  const onlyQueued = version === 3 && privacy === undefined && queued?.privacy;
  return {
    ...file.parameters(onlyQueued ? (layers === undefined ? 1 : 2) : version),
    ...file.period(),
    testSeed,
    seeds: file.byEpoch("seeds"),
    ...closedIn(file),
    queued,
  };
}

export interface Rotation {
  /** `"due"` is `"now"` with nobody watching: see `dueEpoch`. */
  readonly to?: number | "now" | "due" | undefined;
  readonly force?: boolean | undefined;
  /** Replace every seed, even if the epoch stays. */
  readonly rekey?: boolean | undefined;
  /** Parameters from the new epoch on. They outrank the queued ones. */
  readonly changes: Changes;
}

const YEAR_SECONDS = 365 * 86_400;

/** The clock's epoch, but never an earlier one. A deleted key is gone for good, so a wild clock is an error. */
export function dueEpoch({
  collection,
  epoch,
  period,
}: Pick<Keys, "collection" | "epoch" | "period">): number {
  const now = resolveEpoch("now", period);
  if (period !== undefined && secondsOverdue(epoch, period) > YEAR_SECONDS) {
    throw new StarError(
      "EPOCH",
      `this machine's clock is more than a year past epoch ${epoch} of ${collection}, so the keys do not follow it`,
      "set the clock right; if it is right, run star rotate --to now in that key folder",
    );
  }
  return Math.max(epoch, now);
}

/** New seeds are no reason to get ahead of the clock, which would shut out the clients that follow it. */
function defaultEpoch({ epoch, period }: Keys, rekey: boolean | undefined): number {
  return rekey && period !== undefined ? Math.max(epoch, resolveEpoch("now", period)) : epoch + 1;
}

function targetEpoch(keys: Keys, { to, force, rekey }: Rotation): number {
  const { epoch, period } = keys;
  const target = to === "due" ? dueEpoch(keys) : resolveEpoch(to ?? defaultEpoch(keys, rekey), period);
  if (target > MAX_EPOCH) {
    throw new StarError(
      "EPOCH",
      `epoch ${MAX_EPOCH} is the last one`,
      "start a new collection with star keygen --force",
    );
  }
  if (target < epoch && !(to === "now" && force)) {
    throw new StarError(
      "EPOCH",
      `cannot go back from epoch ${epoch} to ${target}: its key is deleted`,
      isAheadOfClock(keys)
        ? `the keys are ahead of this machine's clock; if it is right, ${RETURN_TO_CLOCK}`
        : `give --to ${epoch} or later`,
    );
  }
  if (typeof to === "number" && target > epoch + EPOCHS_AHEAD && !force) {
    throw new StarError(
      "EPOCH",
      `epoch ${target} is beyond the published keys, which end at ${epoch + EPOCHS_AHEAD}`,
      "add --force if you mean it; every client will need the new star.json",
    );
  }
  return target;
}

/** The one place where parameters change. It uses the queue up. */
function withChanges({ queued, ...keys }: Keys, changes: Changes): Keys {
  return { ...changed(keys, combined(queued, changes)), closed: afterClosing(keys) };
}

/** The keys after the rotation, which are `old` itself if there is nothing to do. */
export function rotated(old: Keys, rotation: Rotation): Keys {
  const target = targetEpoch(old, rotation);
  if (target === old.epoch) {
    // Flags that no epoch could take are an error today, not on the day when one begins.
    if (changesToJson(rotation.changes)) withChanges(old, rotation.changes);
    return rotation.rekey ? rekeyedAt(old, target) : old;
  }
  const keys = withChanges(old, rotation.changes);
  // Only a private label has the lengths, so it takes a failed proof to stop a client that has the old ones.
  // Test keys protect nothing, and their bytes are promised.
  const resized =
    (keys.padBytes !== old.padBytes || keys.auxBytes !== old.auxBytes) && old.testSeed === undefined;
  // Going back keeps no seed either: the one that was in use would be open twice, with a new quota.
  return rotation.rekey || resized || target < old.epoch ? rekeyedAt(keys, target) : atEpoch(keys, target);
}
