// The life of a collection's epochs in a mailbox: the open one is pinned, and every other is released.
// Each step can be repeated, and replicas need no leader. `store/mail.ts` has the files, and their order.

import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPossible, StarError } from "../../errors.js";
import { makeDurableFolder, syncFolder } from "../../files/files.js";
import { createFile } from "../../files/replacement.js";
import { attempt } from "../../files/system-error.js";
import { FIELDS } from "../../protocol/fields.js";
import { shortestCiphertext } from "../../protocol/plaintext.js";
import { type PublicParameters, parseParameters } from "../../protocol/public-parameters.js";
import { formatReport, TAG_BYTES } from "../../protocol/report.js";
import { roundOf } from "../../protocol/round.js";
import { readGatewayPub } from "../../reports/seal.js";
import { gatewayPubPath } from "../../store/key-folder.js";
import { MAIL_VERSION, MailFolder, type Pin, pinToJson } from "../../store/mail.js";
import { epochsIn, snapshot } from "../../store/store.js";
import { Pool } from "../../threads/pool.js";
import type { CurrentKey } from "../key-store.js";
import type * as tasks from "./tasks.js";

/** A replica that is making a batch touches a file this often, and the others wait three times as long for it. */
const BEAT_MS = 1000;
/** The files that stay after a release: the batch, and those that say nothing of any report. */
const KEPT = ["pin.json", "final", "batch", "released.json", "purged", "published", "fetched", "deleted"];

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
  private readonly pins = new Map<number, Promise<Pin>>();
  private readonly dummies = new Map<number, Promise<void>>();
  private readonly releases = new Map<number, Promise<void>>();
  private readonly pools = new Set<Pool<typeof tasks>>();
  private closed = false;

  constructor(
    private readonly mailbox: string,
    readonly collection: string,
    private readonly dir: string,
    private readonly key: CurrentKey,
    private readonly onError: (error: unknown) => void,
  ) {}

  folder(epoch: number): MailFolder {
    return new MailFolder(this.mailbox, this.collection, epoch);
  }

  folders(): MailFolder[] {
    return epochsIn(join(this.mailbox, this.collection)).map((epoch) => this.folder(epoch));
  }

  /** Resolves once the open epoch may take mail. */
  async pinned(published: PublicParameters): Promise<Pin> {
    const { epoch } = published;
    const pin = await once(this.pins, epoch, () => this.pin(published));
    // No request waits for the dummies, since the wait would tell their number. A release makes any that are missing.
    once(this.dummies, epoch, () => this.addDummies(this.folder(epoch), pin)).catch(
      (error) => this.closed || this.folder(epoch).has("purged") || this.onError(error),
    );
    return pin;
  }

  /** Pins the open epoch, and releases the others. One that fails holds up no other, and is tried again next time. */
  async settle(): Promise<void> {
    // Listed before the key is read, or another replica's new epoch would pass for a closed one.
    const folders = this.folders();
    const { publicText } = await this.key.get();
    // Until star.json follows, a power cut could still bring the old key back.
    if (publicText === undefined) return;
    const published = parseParameters(publicText);
    // Keys that come from a backup can hold a later epoch's key again.
    const keyLives = (folder: MailFolder): boolean =>
      folder.epoch === published.epoch ||
      (folder.epoch in published.publicKeys &&
        folder.pin()?.parameters.publicKeys[folder.epoch] === published.publicKeys[folder.epoch]);
    const work: Promise<unknown>[] = folders
      .filter((folder) => !keyLives(folder))
      .map((folder) => once(this.releases, folder.epoch, () => this.release(folder)));
    work.push(this.requireOpen(published));
    const failed = (await Promise.allSettled(work)).find((outcome) => "reason" in outcome);
    if (failed && !this.closed) throw failed.reason;
  }

  /** Gives up the work under way, which the next server takes up again. */
  async close(): Promise<void> {
    this.closed = true;
    await Promise.all(Array.from(this.pools, (pool) => pool.close()));
  }

  private async requireOpen(published: PublicParameters): Promise<void> {
    if (!this.folder(published.epoch).has("final")) return void (await this.pinned(published));
    // Another replica may have rotated since the key was read.
    if ((await this.key.get()).round.epoch !== published.epoch) return;
    throw new StarError(
      "EPOCH",
      `the keys of ${this.collection} have returned to epoch ${published.epoch}, whose mail is released, so the mailbox takes none`,
      "the next epoch takes mail again",
    );
  }

  private async pin(parameters: PublicParameters): Promise<Pin> {
    const folder = this.folder(parameters.epoch);
    if (!folder.pin()) {
      const { keys: gateway, seal } = await readGatewayPub(gatewayPubPath(this.dir));
      const { sealed } = await seal(Buffer.from(blankReport(parameters)));
      makeDurableFolder(folder.path, 0o700);
      const pin = { parameters, gateway, sealedBytes: sealed.length };
      await createVersioned(folder.file("pin.json"), pinToJson(pin));
    }
    return folder.pin() as Pin;
  }

  private async addDummies(folder: MailFolder, pin: Pin): Promise<void> {
    const path = folder.file("dummies");
    if (pin.parameters.privacy && !existsSync(path))
      await this.onThread((pool) => pool.run("writeDummies", { path, pin }));
    // This replica may have stalled while another released the epoch.
    if (folder.has("purged")) tidy(folder);
  }

  private async release(folder: MailFolder): Promise<void> {
    if (folder.has("published")) return tidy(folder);
    folder.mark("final");
    const pin = folder.pin();
    // An epoch without a pin has taken no mail, and `final` keeps it from taking any.
    if (!pin) return;
    const isDecided = (): boolean => existsSync(folder.file("released.json"));
    const beat = join(folder.path, "releasing");
    const msSinceBeat = (): number => Date.now() - (ifPossible(() => statSync(beat).mtimeMs) ?? 0);
    // This wait only saves work and disk: two replicas that both go on still agree on one batch.
    while (!isDecided() && Math.abs(msSinceBeat()) < 3 * BEAT_MS) await sleep(BEAT_MS / 10);
    if (!isDecided()) {
      const touch = (): void => ifPossible(() => writeFileSync(beat, ""));
      const beating = setInterval(touch, BEAT_MS);
      touch();
      // The replica that wins deletes the files from under the others.
      await this.makeBatch(folder, pin)
        .catch((error) => isDecided() || Promise.reject(error))
        .finally(() => clearInterval(beating));
    }
    folder.mark("purged");
    tidy(folder);
    folder.mark("published");
  }

  private async makeBatch(folder: MailFolder, pin: Pin): Promise<void> {
    await this.addDummies(folder, pin);
    const files = [...folder.reportFiles(), ...(pin.parameters.privacy ? [folder.file("dummies")] : [])];
    const { sealedBytes } = pin;
    const task = {
      path: folder.file("batch"),
      folder: folder.path,
      sources: files.map(snapshot),
      sealedBytes,
    };
    const digest = await this.onThread((pool) => pool.run("writeBatch", task));
    await createVersioned(folder.file("released.json"), { digest });
  }

  /** Runs `work` on a thread of its own, so that the server goes on answering, and gets the memory back afterwards. */
  private async onThread<T>(work: (pool: Pool<typeof tasks>) => Promise<T>): Promise<T> {
    const pool = new Pool(new URL("./tasks.js", import.meta.url), await import("./tasks.js"), 1);
    this.pools.add(pool);
    try {
      if (this.closed) await pool.close();
      return await work(pool);
    } finally {
      this.pools.delete(pool);
      await pool.close();
    }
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

/** Deletes whatever shows the order of arrival or the dummies, and what killed processes left. */
export function tidy(folder: MailFolder): void {
  const isKept = (name: string): boolean =>
    KEPT.includes(name) && !(name === "batch" && folder.has("deleted"));
  attempt(`delete the mail in ${folder.path}`, () => {
    const others = readdirSync(folder.path).filter((name) => !isKept(name));
    for (const name of others) rmSync(join(folder.path, name), { force: true });
    if (others.length > 0) syncFolder(folder.path);
  });
}
