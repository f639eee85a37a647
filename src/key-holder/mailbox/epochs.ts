// The life of a collection's epochs in a mailbox: the open one is pinned, and every other is released.
// Each step can be repeated, and replicas need no leader. `store/mail.ts` has the files, and their order.

import { existsSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPossible, StarError } from "../../errors.js";
import { readGatewayPub } from "../../formats/reports/seal.js";
import { snapshot } from "../../formats/store/epoch-folder.js";
import { gatewayPubPath } from "../../formats/store/key-folder.js";
import { MAIL_VERSION, type Pin, pinToJson, type Release } from "../../formats/store/mail.js";
import { epochsIn } from "../../formats/store/store.js";
import { createFile } from "../../platform/files/replacement.js";
import { FIELDS } from "../../protocol/fields.js";
import { shortestCiphertext } from "../../protocol/plaintext.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { formatReport, TAG_BYTES } from "../../protocol/report.js";
import { roundOf } from "../../protocol/round.js";
import type { CurrentKey } from "../key-store.js";
import { recordPath } from "../mail-record.js";
import type { Registry } from "../registry.js";
import { type MailPlace, RecordedFolder } from "./recorded-folder.js";
import type { MailThread } from "./thread.js";

/** A replica that is making a batch touches a file this often, and the others wait three times as long for it. */
const BEAT_MS = 1000;
const MAX_EARLIER_KEYS = 16;

/** A report of the only length that a client sends. */
function blankReport(parameters: PublicParameters): string {
  return formatReport(roundOf(parameters, "star").label, {
    tag: new Uint8Array(TAG_BYTES),
    share: new Uint8Array(FIELDS[parameters.field].shareBytes),
    ciphertext: new Uint8Array(shortestCiphertext(parameters)),
  });
}

const createVersioned = (path: string, members: object): Promise<void> =>
  createFile(path, (file) => file.write(`${JSON.stringify({ version: MAIL_VERSION, ...members })}\n`));

export class MailEpochs {
  /** The closed epochs whose release failed when it was last tried. */
  readonly stuck = new Set<number>();
  private readonly pins = new Map<number, Promise<Pin>>();
  private readonly dummies = new Map<number, Promise<void>>();
  private readonly releases = new Map<number, Promise<void>>();

  constructor(
    private readonly place: MailPlace,
    private readonly key: CurrentKey,
    private readonly registry: Registry,
    private readonly thread: MailThread,
  ) {}

  folder(epoch: number): RecordedFolder {
    return new RecordedFolder(this.place, epoch);
  }

  /** A folder that has gone before the collector had its batch is still among them, so that its loss is told. */
  folders(): RecordedFolder[] {
    const { mailbox, dir, collection } = this.place;
    const epochs = new Set(epochsIn(join(mailbox, collection)));
    for (const epoch of epochsIn(join(recordPath(dir), collection)))
      if (!epochs.has(epoch) && !this.folder(epoch).record.is("fetched")) epochs.add(epoch);
    return [...epochs].sort((a, b) => a - b).map((epoch) => this.folder(epoch));
  }

  /** Resolves once the open epoch may take mail. */
  async pinned(published: PublicParameters): Promise<Pin> {
    const { epoch } = published;
    const folder = this.folder(epoch);
    if (!existsSync(folder.file("pin.json"))) this.pins.delete(epoch);
    const pin = await once(this.pins, epoch, () => this.pin(folder, published));
    // No request waits for the dummies, since the wait would tell their number. A release makes any that are missing.
    once(this.dummies, epoch, () => this.addDummies(folder, pin)).catch(
      (error) => folder.is("purged") || this.tell(error),
    );
    return pin;
  }

  /** Pins the open epoch, and releases the others. One that fails holds up no other, and is tried again next time. */
  async settle(): Promise<void> {
    // Listed before the key is read, or another replica's new epoch would pass for a closed one.
    const folders = this.folders();
    const { published } = await this.key.get();
    // Until star.json follows, a power cut could still bring the old key back.
    if (!published) return;
    const { publicKeys } = published;
    const work = folders.map(async (folder) => {
      const { epoch } = folder;
      if (epoch === published.epoch) return;
      // Keys that come from a backup can hold a later epoch's key again.
      if (epoch in publicKeys && folder.pin()?.parameters.publicKeys[epoch] === publicKeys[epoch]) return;
      await once(this.releases, epoch, () => this.release(folder)).catch((error) => {
        this.stuck.add(epoch);
        throw error;
      });
      this.stuck.delete(epoch);
      if (folder.is("released")) return;
      // The folder has gone since, or has come back from a copy.
      this.releases.delete(epoch);
      await once(this.releases, epoch, () => this.release(folder));
    });
    await Promise.all([...work, this.keepOpen(published)].map((each) => each.catch(this.tell)));
  }

  /** Does now what the next `settle` would do for the open epoch. */
  async prepareOpen(): Promise<void> {
    const { published } = await this.key.get();
    if (published) await this.keepOpen(published).catch(this.tell);
  }

  private readonly tell = (error: unknown): void => {
    if (!this.thread.closed) this.place.onError(error);
  };

  private async keepOpen(published: PublicParameters): Promise<void> {
    const { collection, epoch } = published;
    const folder = this.folder(epoch);
    if (!folder.isClosed()) {
      await this.withdrawStolen(folder, await this.pinned(published));
      // A copy that came after the release would name a round that has no dummies.
      return folder.isClosed() ? undefined : this.registry.copyInto(epoch);
    }
    // Another replica may have rotated since the key was read.
    if ((await this.key.get()).round.epoch !== epoch) return;
    const next =
      Math.max(epoch, ...this.folders().flatMap((each) => (each.isClosed() ? each.epoch : []))) + 1;
    throw new StarError(
      "EPOCH",
      `the keys of ${collection} have returned to epoch ${epoch}, whose mail is released, so the server neither evaluates nor takes mail`,
      `the next epoch that was never released works again; if the keys come from a backup, run star rotate --to ${next} --force`,
    );
  }

  private async pin(folder: RecordedFolder, parameters: PublicParameters): Promise<Pin> {
    if (!folder.pin()) {
      const { keys: gateway, seal } = await readGatewayPub(gatewayPubPath(this.place.dir));
      const { sealed } = await seal(Buffer.from(blankReport(parameters)));
      folder.make();
      // An epoch that closes before the next `settle` must have every form too. That `settle` tells of any fault.
      ifPossible(() => this.registry.copyInto(folder.epoch));
      // Dummies cover only the reports that are sealed to their own key.
      const earlier = parameters.privacy
        ? []
        : this.keysBefore(folder).filter((key) => Buffer.compare(key, gateway) !== 0);
      const pin = { parameters, gateway, sealedBytes: sealed.length, earlier };
      await createVersioned(folder.file("pin.json"), pinToJson(pin));
    }
    return folder.pin() as Pin;
  }

  private keysBefore({ epoch }: RecordedFolder): Uint8Array[] {
    const before = this.folders()
      .findLast((each) => each.epoch < epoch && ifPossible(() => each.pin()))
      ?.pin();
    return before ? [before.gateway, ...before.earlier].slice(0, MAX_EARLIER_KEYS) : [];
  }

  private async addDummies(folder: RecordedFolder, pin: Pin): Promise<void> {
    const path = folder.file("dummies");
    if (pin.parameters.privacy && !existsSync(path))
      await this.thread.use((pool) => pool.run("writeDummies", { path, pin }));
    // This replica may have stalled while another released the epoch.
    if (folder.is("purged")) folder.tidy();
  }

  private async withdrawStolen(folder: RecordedFolder, pin: Pin): Promise<void> {
    const paths = folder.stolenMail(pin);
    if (paths.length === 0) return;
    await this.thread.use((pool) => pool.run("withdraw", paths));
    const message = `deleted the mail in ${folder.path} that came under a key which star rotate --rekey gave up`;
    this.tell(new StarError("EPOCH", message, "if that command did not finish, run it again"));
  }

  private async release(folder: RecordedFolder): Promise<void> {
    if (!folder.is("released")) {
      folder.make();
      folder.become("final");
      const pin = folder.pin();
      if (!pin && folder.reportFiles().length > 0) throw folder.missing("pin.json");
      // An epoch that never had a pin has taken no mail, and `final` keeps it from taking any.
      if (!pin) return;
      await this.inTurn(folder, () => this.makeBatch(folder, pin));
      folder.become("purged");
    }
    folder.tidy();
    folder.become("released");
    // The key folder may have come from a backup, without the record that this reading writes.
    ifPossible(() => folder.release());
  }

  /** The wait only saves work and disk: two replicas that both go on still agree on one batch. */
  private async inTurn(folder: RecordedFolder, work: () => Promise<void>): Promise<void> {
    const beat = join(folder.path, "releasing");
    const msSinceBeat = (): number => Date.now() - (ifPossible(() => statSync(beat).mtimeMs) ?? 0);
    while (!folder.is("purged") && Math.abs(msSinceBeat()) < 3 * BEAT_MS) await sleep(BEAT_MS / 10);
    if (folder.is("purged")) return;
    const touch = (): void => ifPossible(() => writeFileSync(beat, ""));
    const beating = setInterval(touch, BEAT_MS);
    touch();
    // The replica that wins deletes the files from under the others.
    await work()
      .catch((error) => folder.is("purged") || Promise.reject(error))
      .finally(() => clearInterval(beating));
  }

  private async makeBatch(folder: RecordedFolder, pin: Pin): Promise<void> {
    const { parameters } = pin;
    const dummies = parameters.privacy ? [folder.file("dummies")] : [];
    // Dummies that a disk has cut short would cover less than the guarantee needs.
    for (const path of dummies)
      if (existsSync(path) && snapshot(path).size < statSync(path).size) rmSync(path);
    await this.addDummies(folder, pin);
    await this.withdrawStolen(folder, pin);
    const withdrawn = folder.reportFiles(".withdrawn");
    const task = {
      path: folder.file("batch"),
      folder: folder.path,
      sources: [...folder.reportFiles(), ...withdrawn, ...dummies].map(snapshot),
      pin,
      forms: this.registry.keptIn(folder.epoch),
      decided: folder.release()?.digest,
    };
    const { digest, skipped, withheld } = await this.thread.use((pool) => pool.run("writeBatch", task));
    const isDamaged = skipped > 0 || folder.lacksMail();
    const loss = withdrawn.length > 0 ? "stolen-key" : isDamaged ? "damaged-mail" : undefined;
    const formIds = task.forms.length > 0 ? task.forms.map(({ id }) => id) : undefined;
    const release: Release = { digest, loss, formIds, withheld, turnedAway: folder.turnedAway() };
    await createVersioned(folder.file("released.json"), release);
    // This reading also puts the release on record, before anyone can fetch the batch.
    if (folder.release()?.digest === digest || folder.is("deleted")) return;
    const message = `${folder.path} is older than its release, so its mail is deleted: a second batch would show what the first one added`;
    this.tell(new StarError("EPOCH", message, "keep the mail out of backups and snapshots"));
  }
}

/** Starts an epoch's work unless it is under way or done. Work that fails is forgotten. */
function once<T>(works: Map<number, Promise<T>>, epoch: number, start: () => Promise<T>): Promise<T> {
  const work =
    works.get(epoch) ??
    start().catch((error) => {
      works.delete(epoch);
      throw error;
    });
  works.set(epoch, work);
  return work;
}
