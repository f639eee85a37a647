// One epoch's quota counts, by pseudonym, as a hash table on disk. A request reads a few buckets and writes one
// slot, however many identities there are.
//
//   header    {"version":2,"levels":N}, padded with white space to a bucket; without "levels", any number will do
//   level n   16 × 4ⁿ buckets of 128 slots, for n from 0
//   slot      pseudonym (16 bytes) ‖ count (6, big-endian) ‖ 10 zeros; a free slot has the count 0
//
// Version 1 is XX.json, {"version":1,"counts":{PSEUDONYM:COUNT}}, for the pseudonyms whose hex starts with XX.
//
// The table grows by levels, each four times as wide as the one before. In each level, a pseudonym's bucket is its
// first 6 bytes modulo the number of buckets. It lives in the first of them that had room.
// No slot ever moves, so no crash can leave the table half done.

import {
  closeSync,
  fdatasyncSync,
  fstatSync,
  ftruncateSync,
  openSync,
  readdirSync,
  readSync,
  rmSync,
  writeSync,
} from "node:fs";
import { join } from "node:path";
import type { StarError } from "../errors.js";
import { PRIVATE, readRequired } from "../platform/files/files.js";
import type { Lock } from "../platform/files/lock.js";
import { replaceFile } from "../platform/files/replacement.js";
import { isInteger, isObject } from "../protocol/json.js";
import { VersionedFile } from "../protocol/versioned-file.js";

const VERSION = 2;
const BUCKET_BYTES = 4096;
/** A slot lies within one sector, which a disk writes whole or not at all. */
const SLOT_BYTES = 32;
export const PSEUDONYM_BYTES = 16;
const COUNT_BYTES = 6;
const HINT = "remove it to reset the counts that it held, or rotate";

const bucketsIn = (level: number): number => 16 * 4 ** level;

/** The file starts with a header as long as a bucket. */
const startOf = (level: number): number =>
  level === 0 ? BUCKET_BYTES : startOf(level - 1) + bucketsIn(level - 1) * BUCKET_BYTES;

/** A table that was cut at the end of a level would look whole, if its header did not count them. */
const headerOf = (levels: number): string =>
  `${JSON.stringify({ version: VERSION, levels })}\n`.padEnd(BUCKET_BYTES);

export interface Slot {
  readonly pseudonym: Buffer;
  readonly position: number;
  readonly count: number;
}

/** Open it under the folder's lock. A damaged file is an error: taking it for empty would hand out fresh quotas. */
export class Counts {
  private readonly fd: number;
  private readonly bucket = Buffer.allocUnsafe(BUCKET_BYTES);
  private readonly damaged: (why: string) => StarError;
  private levels = 0;
  private changed = false;

  constructor(
    folder: string,
    private readonly lock?: Lock,
  ) {
    const path = join(folder, "counts");
    const names = readdirSync(folder);
    if (!names.includes("counts")) replaceFile(path, headerOf(0), { mode: PRIVATE, lock });
    this.fd = openSync(path, "r+");
    try {
      const header = this.bucket.subarray(0, readSync(this.fd, this.bucket, 0, BUCKET_BYTES, 0));
      const file = new VersionedFile(header.toString(), path, HINT, [VERSION]);
      this.damaged = (why) => file.damaged(why);
      const { size } = fstatSync(this.fd);
      while (startOf(this.levels) < size) this.levels++;
      const { levels = 0 } = file.members;
      if (startOf(this.levels) !== size || !isInteger(levels, 0, this.levels))
        throw this.damaged("it is cut short");
      if (levels < this.levels) this.countLevels();
      for (const name of names) if (/^[\da-f]{2}\.json$/.test(name)) this.migrate(join(folder, name));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** The pseudonym's slot, or the free one that it would get. */
  find(pseudonym: Buffer): Slot {
    const { bucket } = this;
    for (let level = 0; ; level++) {
      const start = startOf(level) + (pseudonym.readUIntBE(0, 6) % bucketsIn(level)) * BUCKET_BYTES;
      if (level < this.levels) readSync(this.fd, bucket, 0, BUCKET_BYTES, start);
      else bucket.fill(0);
      for (let at = 0; at < BUCKET_BYTES; at += SLOT_BYTES) {
        if (bucket[at + SLOT_BYTES - 1] !== 0)
          throw this.damaged("a slot holds something other than a count");
        const isOwn =
          bucket[at] === pseudonym[0] && pseudonym.equals(bucket.subarray(at, at + PSEUDONYM_BYTES));
        const count = bucket.readUIntBE(at + PSEUDONYM_BYTES, COUNT_BYTES);
        if (count > 0 && !isOwn) continue;
        return { pseudonym, position: start + at, count };
      }
    }
  }

  add({ pseudonym, position, count }: Slot, more: number): void {
    this.lock?.requireHeld();
    if (position >= startOf(this.levels)) {
      ftruncateSync(this.fd, startOf(++this.levels));
      this.countLevels();
    }
    const slot = Buffer.concat([pseudonym], SLOT_BYTES);
    slot.writeUIntBE(count + more, PSEUDONYM_BYTES, COUNT_BYTES);
    writeSync(this.fd, slot, 0, SLOT_BYTES, position);
    this.changed = true;
  }

  sync(): void {
    if (this.changed) fdatasyncSync(this.fd);
  }

  close(): void {
    closeSync(this.fd);
  }

  /** Moves a version 1 file's counts into the table. A slot that has a count has taken its own over already. */
  private migrate(path: string): void {
    const file = new VersionedFile(readRequired(path, HINT), path, HINT, [1]);
    const { counts } = file.members;
    if (!isObject(counts) || !Object.values(counts).every((count) => isInteger(count, 0, 2 ** 47)))
      throw file.damaged('"counts" must map pseudonyms to whole numbers');
    for (const [pseudonym, count] of Object.entries(counts)) {
      const slot = this.find(Buffer.from(pseudonym, "hex"));
      if (slot.count === 0) this.add(slot, count as number);
    }
    this.sync();
    rmSync(path);
  }

  /** The levels are synced first, so that no crash leaves the header ahead of them. */
  private countLevels(): void {
    fdatasyncSync(this.fd);
    writeSync(this.fd, headerOf(this.levels), 0);
  }
}
