// One collection's mailbox: it keeps its epochs moving, and hands each released batch to the collector.

import { closeSync, createReadStream, existsSync, fstatSync, openSync, statSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { waitAtMost } from "../../bounded.js";
import { ifPossible } from "../../errors.js";
import { collectorTokenPath } from "../../formats/store/key-folder.js";
import { type MailFolder, pinToJson } from "../../formats/store/mail.js";
import { attempt } from "../../platform/files/system-error.js";
import { bearerOf, digestOfToken, readToken } from "../../platform/http/bearer.js";
import { Health } from "../../platform/http/health.js";
import { jsonReply, type Reply, refusal } from "../../platform/http/message.js";
import { type Form, formToJson } from "../../protocol/form.js";
import { MAIL_MEDIA_TYPE } from "../../protocol/mail.js";
import type { Collection } from "../collections.js";
import type { Registry } from "../registry.js";
import { MailEpochs } from "./epochs.js";
import { Intake } from "./intake.js";
import type { MailThread } from "./thread.js";

const TICK_MS = 500;
/** A collector that comes just after a rotation waits this long for the release. */
const RELEASE_WAIT_MS = 20_000;

const NO_BATCH = refusal(404, "this epoch has no batch, or not yet");
const DELETED = refusal(410, "this epoch's batch has been deleted, or lost");

export type Listing = Record<"epochs" | "stuck" | "open", object[]>;

export class Mailbox {
  readonly registry: Registry;
  readonly health: Health;
  readonly intake: Intake;
  private readonly epochs: MailEpochs;
  private readonly timer: NodeJS.Timeout;

  constructor(
    mailbox: string,
    readonly collection: Collection,
    thread: MailThread,
    onError: (error: unknown) => void,
  ) {
    const { name, dir, key } = collection;
    this.registry = collection.registry as Registry;
    this.health = new Health(onError);
    const place = { mailbox, dir, collection: name, onError: this.health.fail };
    this.epochs = new MailEpochs(place, key, this.registry, thread);
    this.intake = new Intake(collection, this.registry, this.epochs, this.health, onError);
    this.timer = setInterval(() => this.settle(), TICK_MS).unref();
    void this.settle();
  }

  /** The open epoch gets its copy at once. If only a post brought it, the batch would show that somebody posted. */
  async register(form: Form): Promise<void> {
    this.registry.add(form);
    await this.epochs.prepareOpen();
  }

  /** The token is read for each request, so that a new one needs no signal. */
  isCollector({ headers }: IncomingMessage): boolean {
    const given = bearerOf(headers.authorization);
    if (given === undefined) return false;
    try {
      return digestOfToken(given) === digestOfToken(readToken(collectorTokenPath(this.collection.dir)));
    } catch (error) {
      // One collection's damaged token must not keep another's collector from its list.
      this.health.fail(error);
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
        this.health.fail(error);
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

  close(): Promise<void> {
    clearInterval(this.timer);
    return this.intake.close();
  }

  private async settle(): Promise<void> {
    this.intake.closeFinishedLogs();
    await this.epochs.settle().catch(this.health.fail);
  }
}
