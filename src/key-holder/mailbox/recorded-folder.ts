// An epoch's mail folder, together with what the key folder remembers of it. `mail-record.ts` has the layout.

import { appendFileSync, constants, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ifPossible, StarError } from "../../errors.js";
import type { Snapshot } from "../../formats/store/epoch-folder.js";
import {
  MailFolder,
  NO_COPY_HINT,
  type Pin,
  type Release,
  type Released,
  type TurnedAway,
} from "../../formats/store/mail.js";
import { PRIVATE, readIfPresent, sizeOf, syncFolder, withOpen } from "../../platform/files/files.js";
import { replaceFile } from "../../platform/files/replacement.js";
import { attempt } from "../../platform/files/system-error.js";
import type { Form } from "../../protocol/form.js";
import { isStolen, keyIdOf, makeRecordFolder, recordPath } from "../mail-record.js";

/** The files that stay for good, since they say nothing of any report. */
const KEPT = ["pin.json", "final", "released.json", "purged", "published", "fetched", "deleted"];

const ARRIVED = ".arrived";
/** A flood must not fill the disk with its own count. */
const MAX_REFUSALS = 1_000_000;
const SIZE = ".size";
/** A size only grows, and cutting the file first would make ext4 flush it. */
const OVERWRITE = constants.O_WRONLY | constants.O_CREAT;

export interface MailPlace {
  readonly mailbox: string;
  /** The key folder. */
  readonly dir: string;
  readonly collection: string;
  onError(error: unknown): void;
}

export class RecordedFolder extends MailFolder {
  readonly record: MailFolder;

  constructor(
    private readonly place: MailPlace,
    epoch: number,
  ) {
    super(place.mailbox, place.collection, epoch);
    this.record = new MailFolder(recordPath(place.dir), place.collection, epoch);
  }

  /** A folder that has to be made a second time has lost whatever mail it held. */
  override make(): void {
    const isLost = existsSync(this.record.path) && !existsSync(this.path);
    super.make();
    if (isLost) this.become("damaged");
  }

  isClosed(): boolean {
    return this.is("final") || existsSync(this.record.file("released.json"));
  }

  override pin(): Pin | undefined {
    return this.mended(
      "pin.json",
      () => super.pin(),
      () => this.record.pin(),
    );
  }

  override release(): Release | undefined {
    return this.mended(
      "released.json",
      () => super.release(),
      () => this.record.release(),
    );
  }

  /** `undefined` unless the collector has yet to delete the batch. */
  released(): Released | undefined {
    if (!this.is("released") || this.is("deleted")) return undefined;
    const [pin, release] = [this.pin(), this.release()];
    if (!pin || !release) throw this.missing(pin ? "released.json" : "pin.json");
    return { ...pin, ...release, ...(!existsSync(this.file("batch")) && { loss: "no-batch" }) };
  }

  missing(name: "pin.json" | "released.json"): StarError {
    return new StarError(
      "MISSING",
      `${this.file(name)} is lost, so the epoch's mail is held back`,
      NO_COPY_HINT,
    );
  }

  /** From then on, nobody misses the folder if it goes. */
  markCollected(mark: "fetched" | "deleted"): void {
    this.become(mark);
    ifPossible(() => this.record.become("fetched"));
  }

  /** Notes that so much of a file of mail was acknowledged. A note that is lost only claims less, so it needs no sync. */
  noteSize({ path, size }: Snapshot): void {
    const note = join(this.record.path, basename(path) + SIZE);
    ifPossible(() => withOpen(note, OVERWRITE, (fd) => writeFileSync(fd, `${size}`)));
  }

  /** Whether the folder, or a file of it, has been lost or cut short. */
  lacksMail(): boolean {
    const isShort = (note: string): boolean => {
      const path = join(this.path, basename(note, SIZE));
      return sizeOf(path) < Number(readIfPresent(note)) && !existsSync(`${path}.withdrawn`);
    };
    return this.is("damaged") || this.record.reportFiles(SIZE).some(isShort);
  }

  noteArrival({ id }: Form): void {
    if (!existsSync(join(this.path, id + ARRIVED))) this.mark(id + ARRIVED);
  }

  /** The ids of the forms that have come at all. */
  arrived(): string[] {
    return this.reportFiles(ARRIVED).map((path) => basename(path, ARRIVED));
  }

  noteRefusal(cause: keyof TurnedAway): void {
    if (this.refusals(cause) < MAX_REFUSALS)
      ifPossible(() => appendFileSync(join(this.path, `${cause}.refused`), "."));
  }

  /** To one digit, so that no single client's refusal shows in a large number. */
  turnedAway(): TurnedAway | undefined {
    const counts = (["quota", "unknown-form"] as const).map(
      (cause) => [cause, Number(this.refusals(cause).toPrecision(1))] as const,
    );
    const some = counts.filter(([, count]) => count > 0);
    return some.length > 0 ? Object.fromEntries(some) : undefined;
  }

  private refusals(cause: keyof TurnedAway): number {
    return sizeOf(join(this.path, `${cause}.refused`));
  }

  /** A file whose name has no key id came under the epoch's first key. */
  stolenMail({ parameters }: Pin): string[] {
    return this.reportFiles().filter((path) =>
      isStolen(this.place.dir, /^([\da-f]{16})-/.exec(basename(path))?.[1] ?? keyIdOf(parameters)),
    );
  }

  /** Deletes whatever shows the order of arrival or the dummies, and what killed processes left. */
  tidy(): void {
    const isKept = (name: string): boolean =>
      KEPT.includes(name) || ((name === "batch" || name.endsWith(".form")) && !this.is("deleted"));
    const others = this.names().filter((name) => !isKept(name));
    attempt(`delete the mail in ${this.path}`, () => {
      for (const name of others) {
        const remove = (): void => rmSync(join(this.path, name), { force: true });
        // A hidden file may be another program's, which NFS, for one, does not let go of.
        if (name.startsWith(".")) ifPossible(remove);
        else remove();
      }
      if (others.length > 0) syncFolder(this.path);
      if (existsSync(this.record.path))
        for (const note of this.record.reportFiles(SIZE)) rmSync(note, { force: true });
    });
  }

  /** Reads a file that both folders hold. If only one copy is sound, it takes the other's place. */
  private mended<T>(name: "pin.json" | "released.json", readOwn: () => T, readKept: () => T): T {
    // The record is written last, so it is read first: another replica may be writing both.
    const kept = ifPossible(readKept);
    const own = ifPossible(readOwn);
    if (own && kept) {
      if (JSON.stringify(own) === JSON.stringify(kept)) return own;
      const message = `${this.file(name)} differs from ${this.record.file(name)}, so the epoch's mail is held back`;
      throw new StarError(
        "BAD_FILE",
        message,
        "remove the damaged one, and the server restores it from the other",
      );
    }
    if (!own && !kept) return readOwn() ?? readKept();
    const [from, to] = (own ? [this, this.record] : [this.record, this]).map((each) => each.file(name));
    if (own) makeRecordFolder(this.record);
    else this.make();
    replaceFile(
      to,
      attempt(`read ${from}`, () => readFileSync(from)),
      { mode: PRIVATE },
    );
    if (own) return own;
    const message = `${to} was lost or damaged, and is restored from ${from}`;
    this.place.onError(
      new StarError("BAD_FILE", message, "check the disk, and keep the mail out of backups"),
    );
    return kept as T;
  }
}
