// One collection's mailbox: it takes clients' mail, and hands each released batch to the collector.

import { closeSync, createReadStream, existsSync, fstatSync, openSync, statSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { waitAtMost } from "../../bounded.js";
import { ifPossible } from "../../errors.js";
import { EpochLog } from "../../formats/store/epoch-log.js";
import { collectorTokenPath } from "../../formats/store/key-folder.js";
import { type MailFolder, type Pin, pinToJson, type TurnedAway } from "../../formats/store/mail.js";
import { requireRoom } from "../../platform/files/files.js";
import { attempt } from "../../platform/files/system-error.js";
import { bearerOf, digestOfToken, readToken } from "../../platform/http/bearer.js";
import { jsonReply, RETRY_SOON, type Reply, refusal } from "../../platform/http/message.js";
import { type Form, formIdIn, formToJson } from "../../protocol/form.js";
import { GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE, MAIL_REFUSALS } from "../../protocol/mail.js";
import { parametersOf } from "../../protocol/parameters.js";
import { type PublicParameters, parseParameters } from "../../protocol/public-parameters.js";
import type { Collection } from "../collections.js";
import { isStolen, keyIdOf } from "../mail-record.js";
import type { Identity } from "../quota.js";
import type { Registry } from "../registry.js";
import { MailEpochs } from "./epochs.js";
import { formIn, linesIn, type Mail, type Refusal } from "./posts.js";
import type { RecordedFolder } from "./recorded-folder.js";
import type { MailThread } from "./thread.js";

const TICK_MS = 500;
/** A collector that comes just after a rotation waits this long for the release. */
const RELEASE_WAIT_MS = 20_000;
/** How long a failure shows in the health route. */
const UNHEALTHY_MS = 10_000;

const CLOSED: Refusal = { error: "epoch-closed", message: "only the open epoch takes mail" };
const NO_BATCH = refusal(404, "this epoch has no batch, or not yet");
const DELETED = refusal(410, "this epoch's batch has been deleted, or lost");

export type Listing = Record<"epochs" | "stuck" | "open", object[]>;

export class Mailbox {
  stored = 0;
  readonly refused = new Map<string, number>();
  readonly registry: Registry;
  private readonly epochs: MailEpochs;
  /** By the id of the epoch key. */
  private readonly logs = new Map<string, EpochLog>();
  private readonly timer: NodeJS.Timeout;
  private failingUntil = 0;
  /** The latest `star.json`, which is too slow to parse for every post. */
  private published: { readonly text: string; readonly parameters: PublicParameters } | undefined;

  constructor(
    mailbox: string,
    readonly collection: Collection,
    thread: MailThread,
    private readonly onError: (error: unknown) => void,
  ) {
    const { name, dir, key } = collection;
    const place = { mailbox, dir, collection: name, onError: (error: unknown) => this.fail(error) };
    this.registry = collection.registry as Registry;
    this.epochs = new MailEpochs(place, key, this.registry, thread);
    collection.onQuotaRefusal = () => void this.noteRefusal("quota").catch(this.onError);
    this.timer = setInterval(() => this.settle(), TICK_MS).unref();
    void this.settle();
  }

  get healthy(): boolean {
    return performance.now() >= this.failingUntil;
  }

  postLines(epoch: number, { headers }: IncomingMessage, body: Buffer, sender: Identity): Promise<Reply> {
    return this.post(epoch, sender, (pin) => linesIn(body, `${headers[GATEWAY_KEY_HEADER]}`, pin));
  }

  postForm(epoch: number, body: Buffer, sender: Identity): Promise<Reply> {
    return this.post(epoch, sender, (pin) => formIn(body, this.registry.find(formIdIn(body), epoch), pin));
  }

  /** The open epoch gets its copy at once. If only a post brought it, the batch would show that somebody posted. */
  async register(form: Form): Promise<void> {
    this.registry.add(form);
    await this.epochs.prepareOpen();
  }

  /** Takes all of the mail or none. */
  private async post(epoch: number, sender: Identity, read: (pin: Pin) => Mail | Refusal): Promise<Reply> {
    const refused = await this.take(epoch, sender, read).catch((error) => {
      this.fail(error);
      return { error: "not-written", message: "the server cannot do this now" } as const;
    });
    if (refused === undefined) return jsonReply(202, {});
    this.refused.set(refused.error, (this.refused.get(refused.error) ?? 0) + 1);
    if (refused.error === "rate-limited") await this.noteRefusal("quota");
    if (refused.error === "unknown-form") await this.noteRefusal("unknown-form");
    if (refused.error === "not-written") return jsonReply(503, refused, RETRY_SOON);
    return jsonReply(MAIL_REFUSALS[refused.error], refused);
  }

  /** The token is read for each request, so that a new one needs no signal. */
  isCollector({ headers }: IncomingMessage): boolean {
    const given = bearerOf(headers.authorization);
    if (given === undefined) return false;
    try {
      return digestOfToken(given) === digestOfToken(readToken(collectorTokenPath(this.collection.dir)));
    } catch (error) {
      // One collection's damaged token must not keep another's collector from its list.
      this.fail(error);
      return false;
    }
  }

  /** The batches, the closed epochs that a fault holds back, and the open epoch. */
  async list(): Promise<Listing> {
    await waitAtMost(RELEASE_WAIT_MS, this.settle());
    const epochs: object[] = [];
    const stuck: object[] = [];
    for (const folder of this.epochs.folders()) {
      const { collection, epoch } = folder;
      try {
        const released = folder.released();
        const forms = released?.formIds && this.registry.keptIn(epoch, released.formIds).map(formToJson);
        if (released) epochs.push({ epoch, ...released, ...pinToJson(released), formIds: undefined, forms });
        else if (this.epochs.stuck.has(epoch) && !folder.is("deleted")) stuck.push({ collection, epoch });
      } catch (error) {
        this.fail(error);
        stuck.push({ collection, epoch });
      }
    }
    return { epochs, stuck, open: await this.open().catch(() => []) };
  }

  /** Which forms have come at all, never how many. In a private epoch, even that would show the sample. */
  private async open(): Promise<object[]> {
    const { round, period } = await this.collection.key.get();
    const { collection, epoch, sampling } = round;
    return [
      { collection, epoch, period, arrived: sampling ? undefined : this.epochs.folder(epoch).arrived() },
    ];
  }

  private async noteRefusal(cause: keyof TurnedAway): Promise<void> {
    const { epoch, sampling } = (await this.collection.key.get()).round;
    if (!sampling) this.epochs.folder(epoch).noteRefusal(cause);
  }

  async fetch(epoch: number): Promise<Reply> {
    const folder = this.epochs.folder(epoch);
    if (!folder.is("released")) await waitAtMost(RELEASE_WAIT_MS, this.settle());
    if (!folder.is("released")) return NO_BATCH;
    const path = folder.file("batch");
    if (folder.is("deleted") || !existsSync(path)) return DELETED;
    const fd = attempt(`read ${path}`, () => openSync(path, "r"));
    // Asked again, since a stalled replica can write another batch once the first is deleted.
    if (folder.is("deleted")) {
      closeSync(fd);
      return DELETED;
    }
    const { size } = fstatSync(fd);
    const stream = createReadStream("", { fd });
    // A collector that has all the bytes may hang up before the stream has found its end.
    stream.once(
      "close",
      () => stream.bytesRead === size && ifPossible(() => folder.markCollected("fetched")),
    );
    return { status: 200, headers: { "content-type": MAIL_MEDIA_TYPE }, body: { stream, size } };
  }

  delete(epoch: number): Reply {
    const folder = this.epochs.folder(epoch);
    if (!folder.is("released")) return NO_BATCH;
    folder.markCollected("deleted");
    folder.tidy();
    return jsonReply(200, {});
  }

  /** For how long the oldest closed epoch has waited for its collector. */
  unfetchedSeconds(): number {
    const waits = (folder: MailFolder): boolean =>
      folder.is("final") &&
      !folder.is("fetched") &&
      !folder.is("deleted") &&
      (existsSync(folder.file("pin.json")) || this.epochs.stuck.has(folder.epoch));
    const closings = this.epochs
      .folders()
      .filter(waits)
      .map(({ path }) => statSync(join(path, "final")).mtimeMs);
    const now = Date.now();
    return (now - Math.min(now, ...closings)) / 1000;
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await Promise.all(Array.from(this.logs.values(), (log) => log.close()));
  }

  private async take(
    epoch: number,
    sender: Identity,
    read: (pin: Pin) => Mail | Refusal,
  ): Promise<Refusal | undefined> {
    const { key: keys, quota } = this.collection;
    const folder = this.epochs.folder(epoch);
    const key = await keys.get();
    if (epoch < key.round.epoch || folder.isClosed()) return CLOSED;
    if (epoch > key.round.epoch || key.publicText === undefined)
      return { error: "epoch-not-open", message: "this epoch is not open yet" };
    if (this.published?.text !== key.publicText)
      this.published = { text: key.publicText, parameters: parseParameters(key.publicText) };
    const published = this.published.parameters;
    const pin = await this.epochs.pinned(published);
    if (JSON.stringify(parametersOf(published)) !== JSON.stringify(parametersOf(pin.parameters)))
      return {
        error: "other-parameters",
        message: "the keys were replaced, with other parameters than this epoch began with",
      };
    const mail = read(pin);
    if ("error" in mail) return mail;
    const { lines, form } = mail;
    // All empty forms are alike, so a charge for one would tell a sender whether another had come.
    if (lines.length === 0) return undefined;
    // The copy comes before the mail, so that the release knows every round that has any.
    if (form) this.registry.copyInto(epoch, [form.id]);

    const unstored = quota ? await quota.chargeMail(sender, key, lines, form) : lines;
    if (!unstored)
      return { error: "rate-limited", message: "the quota of this epoch does not cover the post" };
    if (unstored.length === 0) return undefined;
    // A rotation since the key was read has removed the counts that this charge should have met.
    if (quota && (await keys.get()).round.epoch !== epoch) return CLOSED;
    if ((await this.append(folder, keyIdOf(published), unstored)) === "too-late") return CLOSED;
    this.stored += unstored.length;
    if (form && !published.privacy) ifPossible(() => folder.noteArrival(form));
    this.failingUntil = 0;
    await quota?.noteStored(key, unstored).catch(this.onError);
    return undefined;
  }

  private async append(
    folder: RecordedFolder,
    keyId: string,
    lines: readonly string[],
  ): ReturnType<EpochLog["append"]> {
    // A release needs room for the mail twice more: to sort it, and for the batch.
    const sizes = folder.reportFiles().map((path) => statSync(path, { throwIfNoEntry: false })?.size ?? 0);
    requireRoom(folder.path, 0, 2 * sizes.reduce((sum, size) => sum + size, 0));
    const log = this.logs.get(keyId) ?? new EpochLog(folder, `${keyId}-`);
    this.logs.set(keyId, log);
    const outcome = await log.append(...lines);
    if (outcome === "stored") folder.noteSize(log.synced);
    return outcome;
  }

  private async settle(): Promise<void> {
    // A file that stayed open would keep its mail on the disk after it is deleted.
    for (const [keyId, log] of this.logs)
      if ((log.folder.is("final") || isStolen(this.collection.dir, keyId)) && this.logs.delete(keyId))
        void log.close();
    await this.epochs.settle().catch((error) => this.fail(error));
  }

  private fail(error: unknown): void {
    this.failingUntil = performance.now() + UNHEALTHY_MS;
    this.onError(error);
  }
}
