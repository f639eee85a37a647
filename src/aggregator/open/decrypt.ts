// Decrypts an opened group, and decides which of its reports count.

import { BATCH_BYTES } from "../../native/gcm.js";
import type { Fault } from "../../protocol/round.js";
import type { Place } from "../../reports/report-lines.js";
import { SortedStrings } from "../../spill/sorted-strings.js";
import { type Decrypter, type Plaintext, partOf, type Scheme } from "../formats/format.js";
import type { Group } from "../group/groups.js";
import type { Job } from "../job.js";
import { compareRecords, piecesOf, placeOf, sameBytes, sizeAt, viewOf } from "../records/record.js";

export interface Verdicts {
  counted(plaintext: Plaintext): void;
  /** A duplicate that says something else than the report which counted. */
  differs(plaintext: Plaintext): void;
  duplicates(count: number): void;
  rejected(fault: Fault, place: Place): void;
}

/** Stands between a part and its inner layer. No aux starts with 0x01. */
const BEFORE_INNER = "\0\x01";

/** As one string, which sorts as the plaintext's bytes do. */
function pack({ text, inner }: Plaintext): string {
  return inner ? text + BEFORE_INNER + inner.bytes.toString("latin1", inner.from, inner.to) : text;
}

function unpack(packed: string): Plaintext {
  const text = partOf(packed);
  if (!packed.startsWith(BEFORE_INNER, text.length)) return { text: packed };
  const bytes = Buffer.from(packed.slice(text.length + BEFORE_INNER.length), "latin1");
  return { text, inner: { bytes, view: viewOf(bytes), from: 0, to: bytes.length } };
}

/** The valid reports with one x. Of those that carry one measurement, the one with the least plaintext counts. */
class Rivals {
  /** Nearly always there is just one, which needs no sorting. */
  private only: Plaintext | undefined;
  private several: SortedStrings | undefined;

  constructor(
    private readonly job: Job,
    private readonly verdicts: Verdicts,
  ) {}

  add(plaintext: Plaintext): void {
    if (this.only === undefined && this.several === undefined) this.only = plaintext;
    else this.sorted().add(pack(plaintext));
  }

  /** Lets go of the decrypter's bytes, which the next batch overwrites. */
  keep(): void {
    if (this.only?.inner) this.only = unpack(pack(this.only));
  }

  /** Gives the verdicts, and makes room for the next x. */
  settle(): void {
    const { only, several, verdicts } = this;
    this.only = this.several = undefined;
    if (only) verdicts.counted(only);
    if (!several) return;
    let previous: string | undefined;
    for (const [packed, copies] of several) {
      const part = partOf(packed);
      if (part !== previous) verdicts.counted(unpack(packed));
      else verdicts.differs(unpack(packed));
      verdicts.duplicates(part === previous ? copies : copies - 1);
      previous = part;
    }
  }

  private sorted(): SortedStrings {
    this.several ??= new SortedStrings(this.job.scratch, this.job.sortBytes);
    if (this.only) this.several.add(pack(this.only));
    this.only = undefined;
    return this.several;
  }
}

export function decryptGroup(
  job: Job,
  group: Group,
  { xBytes }: Scheme,
  decrypter: Decrypter,
  verdicts: Verdicts,
): void {
  const share = group.head.length;
  const rivals = new Rivals(job, verdicts);
  // The record before this one, which may lie in the batch before.
  let before: Buffer | undefined;
  let beforeAt = 0;

  function judge(batch: Buffer, results: readonly (Plaintext | Fault)[]): void {
    for (let i = 0, at = 0; i < results.length; i++, at += sizeAt(batch, at)) {
      const result = results[i];
      const sameX = before !== undefined && sameBytes(before, beforeAt + share, batch, at + share, xBytes);
      const isReplay = sameX && compareRecords(before as Buffer, beforeAt, batch, at) === 0;
      if (!sameX) rivals.settle();

      if ("kind" in result) verdicts.rejected(result, placeOf(batch, at));
      else if (isReplay) verdicts.duplicates(1);
      else rivals.add(result);
      before = batch;
      beforeAt = at;
    }
  }

  for (const batch of piecesOf(group.pages(), BATCH_BYTES)) {
    judge(batch, decrypter.decrypt(batch, share));
    rivals.keep();
  }
  rivals.settle();
}
