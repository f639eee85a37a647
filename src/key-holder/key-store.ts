// The two key files on disk. `star.key` is the source of truth: it is replaced first, and `star.json`
// follows from it, so a crash between the two can always be repaired.

import { randomInt } from "node:crypto";
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPossible, StarError } from "../errors.js";
import { publicPath, readPublished, secretPath } from "../formats/store/key-folder.js";
import { makeDurableFolder, PRIVATE, readIfPresent, readRequired } from "../platform/files/files.js";
import { isLocked, type Lock, withLock } from "../platform/files/lock.js";
import { removeLeftovers, replaceFile, requireReplaceable } from "../platform/files/replacement.js";
import { fingerprint } from "../protocol/fingerprint.js";
import { isObject } from "../protocol/json.js";
import { parseAs } from "../protocol/own-files.js";
import { DEFAULTS } from "../protocol/parameters.js";
import {
  formatParameters,
  type PublicParameters,
  parseParameters,
  resolveEpoch,
} from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import { type Changes, changed } from "./changes.js";
import {
  atEpoch,
  type EpochKey,
  formatKeys,
  type Keys,
  keyPair,
  parseKeys,
  publicPart,
  type Rotation,
  rotated,
} from "./keys.js";
import { clearRecord, markStolen, wantsMailbox } from "./mail-record.js";
import { removeCounts } from "./quota-ledger.js";

const KEY_LOCK = "star.key";

function readKeyText(dir: string): string {
  const hint = "run this where the secret key is, name its folder with --dir, or make keys with star keygen";
  return readRequired(secretPath(dir), hint);
}

export function readKeys(dir: string): Keys {
  return parseAs("star.key", parseKeys, readKeyText(dir), secretPath(dir));
}

/** Whether `publicText` is the `star.json` that follows from the keys. */
export function agree(keys: Keys, publicText: string | undefined): boolean {
  return ifPossible(() => fingerprint(parseParameters(publicText ?? ""))) === fingerprint(publicPart(keys));
}

function publish(dir: string, keys: Keys, lock: Lock): PublicParameters {
  const published = publicPart(keys);
  replaceFile(publicPath(dir), formatParameters(published), { lock });
  return published;
}

function store(dir: string, keys: Keys, lock: Lock): PublicParameters {
  requireReplaceable(publicPath(dir));
  replaceFile(secretPath(dir), formatKeys(keys), { mode: PRIVATE, lock });
  return publish(dir, keys, lock);
}

function changeKeys<T>(dir: string, change: (lock: Lock) => T): Promise<T> {
  return withLock(dir, KEY_LOCK, (lock) => {
    // Under the lock no writer is at work, and a killed one's temporary file may hold seeds.
    for (const path of [secretPath(dir), publicPath(dir)]) removeLeftovers(path, 0);
    return change(lock);
  });
}

function changeExistingKeys<T>(dir: string, change: (old: Keys, lock: Lock) => T): Promise<T> {
  // A missing folder should be reported as a missing key, not as a lock that cannot be taken.
  readKeyText(dir);
  return changeKeys(dir, (lock) => change(readKeys(dir), lock));
}

/** Members that are absent ask for nothing. */
type KeySettings = Partial<Omit<Keys, "seeds" | "queued" | "closed" | "privacy">> & Changes;

function differs(actual: unknown, wanted: unknown): boolean {
  if (!isObject(actual) || !isObject(wanted)) return actual !== wanted;
  return Object.entries(wanted).some(([name, value]) => differs(actual[name], value));
}

function randomCollection(): string {
  return Array.from({ length: 8 }, () => randomInt(36).toString(36)).join("");
}

/** Damaged files are a reason to replace the keys, so they must not stand in the way. */
function findParameters(dir: string): PublicParameters | undefined {
  return ifPossible(() => publicPart(readKeys(dir))) ?? ifPossible(() => readPublished(dir));
}

/** What either file says of the folder. If neither can, the error is that of `star.key`. */
export function folderParameters(dir: string): PublicParameters {
  return findParameters(dir) ?? publicPart(readKeys(dir));
}

export interface Generated {
  readonly published: PublicParameters;
  /** The keys that were there before, if either file could be read. */
  readonly replaced?: PublicParameters | undefined;
  /** An interrupted run had written `star.key` already, and it was kept. */
  readonly resumed: boolean;
}

/** `wanted` has only the members that the user gave. New keys start with no quota counts. */
export async function generateKeys(dir: string, wanted: KeySettings, force: boolean): Promise<Generated> {
  const collection = wanted.testSeed === undefined ? randomCollection() : "test";
  const fresh = changed<Keys>({ ...DEFAULTS, collection, seeds: {} }, wanted);
  makeDurableFolder(dir);
  const generated = await changeKeys(dir, (lock) => {
    const existing = [secretPath(dir), publicPath(dir)].filter((path) => existsSync(path));
    if (existing.length === 0 || force) {
      const epoch = wanted.epoch ?? (wanted.period === undefined ? 0 : resolveEpoch("now", wanted.period));
      const replaced = findParameters(dir);
      const published = store(dir, atEpoch(fresh, epoch), lock);
      clearRecord(dir, published);
      return { published, replaced, resumed: false };
    }
    const lone = !existing.includes(publicPath(dir)) && readKeys(dir);
    if (lone && !differs(lone, { testSeed: undefined, ...wanted }))
      return { published: publish(dir, lone, lock), resumed: true };
    throw new StarError(
      "EXISTS",
      `${existing[0]} already exists`,
      "star rotate moves to the next epoch, and with --rekey replaces every seed; star keygen --force replaces keys and parameters for good",
    );
  });
  if (!generated.resumed) await removeCounts(dir, () => true);
  return generated;
}

export interface Rotated {
  readonly old: Keys;
  readonly keys: Keys;
  /** `star.json` had fallen behind `star.key`. */
  readonly repaired: boolean;
  /** Changes were asked for, but no new epoch began for them to apply to. */
  readonly unapplied: boolean;
  /** Why the closed epochs' quota counts are still there. */
  readonly countsError?: StarError;
}

/** Deletes the seeds of the epochs that close, and then their quota counts. */
export async function rotateKeys(dir: string, rotation: Rotation): Promise<Rotated> {
  const done = await changeExistingKeys(dir, (old, lock) => {
    const repaired = !agree(old, readIfPresent(publicPath(dir)));
    if (repaired) publish(dir, old, lock);
    // A plain rotation that finds one half done is its rerun. Going on would close an epoch unasked.
    const keys = rotated(old, repaired ? { ...rotation, to: rotation.to ?? old.epoch } : rotation);
    if (rotation.rekey && wantsMailbox(dir)) markStolen(dir, publicPart(old));
    if (keys !== old) store(dir, keys, lock);
    return { old, keys, repaired, unapplied: differs(keys, rotation.changes) };
  });
  try {
    await removeCounts(dir, (epoch) => epoch !== readKeys(dir).epoch);
    return done;
  } catch (error) {
    // The rotation is done. Failing now would invite a second one, and the old counts no longer apply.
    if (error instanceof StarError) return { ...done, countsError: error };
    throw error;
  }
}

/** Replaces the queue, and gives the keys as they were. `star.json` is not touched. */
export function queueChanges(dir: string, queued: Changes): Promise<Keys> {
  return changeExistingKeys(dir, (old, lock) => {
    // The rotation may have nobody watching, so whatever it would refuse is refused here.
    changed(old, queued);
    replaceFile(secretPath(dir), formatKeys({ ...old, queued }), { mode: PRIVATE, lock });
    return old;
  });
}

export function requirePublished(dir: string, { publicText, round }: EpochKey): void {
  if (publicText !== undefined) return;
  throw new StarError(
    "BAD_FILE",
    `${publicPath(dir)} is missing or disagrees with ${secretPath(dir)}, as after an interrupted rotation`,
    `star rotate --to ${round.epoch} repairs it`,
  );
}

const ROTATION_WAITS = 500;

/** Follows the key files. It reads them at every call, so no answer can come from a deleted key. */
export class CurrentKey {
  private known: { keyText: string; publicText: string | undefined; key: EpochKey } | undefined;

  /** With a `collection`, keys of any other are an error. */
  constructor(
    protected readonly dir: string,
    private readonly collection?: string,
  ) {}

  async get(): Promise<EpochKey> {
    const key = this.read();
    if (key.publicText !== undefined) return key;
    // The files also disagree for a moment in the middle of a healthy rotation.
    for (let waits = 0; waits < ROTATION_WAITS && isLocked(this.dir, KEY_LOCK); waits++) await sleep(10);
    return this.read();
  }

  private read(): EpochKey {
    const keyText = readKeyText(this.dir);
    const publicText = readIfPresent(publicPath(this.dir));
    if (this.known?.keyText === keyText && this.known.publicText === publicText) return this.known.key;
    const keys = parseAs("star.key", parseKeys, keyText, secretPath(this.dir));
    if (this.collection !== undefined && keys.collection !== this.collection) {
      throw new StarError(
        "BAD_FILE",
        `${this.dir} is served as the collection ${this.collection}, and holds ${keys.collection}`,
        "restart the server",
      );
    }
    const published = publicText && agree(keys, publicText) ? parseParameters(publicText) : undefined;
    const key = {
      round: roundOf(keys, "star"),
      secretKey: keyPair(keys.seeds[keys.epoch]).secretKey,
      test: keys.testSeed !== undefined,
      period: keys.period,
      publicText: published && publicText,
      published,
    };
    this.known = { keyText, publicText, key };
    return key;
  }
}
