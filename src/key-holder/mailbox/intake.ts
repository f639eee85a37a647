// How a mailbox takes posts: it checks, charges and stores them. Posts that wait at the same time form a group, which
// shares its readings of the key and its trips to the disk. Each post is taken whole or not at all.

import { ifPossible } from "../../errors.js";
import { EpochLog } from "../../formats/store/epoch-log.js";
import type { Pin, TurnedAway } from "../../formats/store/mail.js";
import { requireRoom, sizeOf } from "../../platform/files/files.js";
import { GroupCommit } from "../../platform/files/group-commit.js";
import type { Health } from "../../platform/http/health.js";
import { jsonReply, RETRY_SOON, type Reply } from "../../platform/http/message.js";
import { formIdIn } from "../../protocol/form.js";
import { MAIL_REFUSALS } from "../../protocol/mail.js";
import { parametersOf } from "../../protocol/parameters.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import type { Collection } from "../collections.js";
import type { EpochKey } from "../keys.js";
import { isStolen, keyIdOf } from "../mail-record.js";
import type { Identity, SentMail } from "../quota.js";
import type { Registry } from "../registry.js";
import type { MailEpochs } from "./epochs.js";
import { formIn, linesIn, type Refusal } from "./posts.js";

export interface Post {
  readonly epoch: number;
  readonly sender: Identity;
  readonly body: Buffer;
  /** For plain sealed lines, the digest of their gateway key. Without it, the body is a form. */
  readonly sealedTo?: string;
}

const CLOSED: Refusal = { error: "epoch-closed", message: "only the open epoch takes mail" };
const NOT_OPEN: Refusal = { error: "epoch-not-open", message: "this epoch is not open yet" };
const OVER_QUOTA: Refusal = {
  error: "rate-limited",
  message: "the quota of this epoch does not cover the post",
};
const OTHER_PARAMETERS: Refusal = {
  error: "other-parameters",
  message: "the keys were replaced, with other parameters than this epoch began with",
};
const NOT_WRITTEN = { error: "not-written", message: "the server cannot do this now" } as const;

/** `undefined` once the post is taken. */
type Outcome = Refusal | typeof NOT_WRITTEN | undefined;

const isMail = (each: SentMail | Outcome): each is SentMail => each !== undefined && "lines" in each;

export class Intake {
  stored = 0;
  readonly refused = new Map<string, number>();
  private readonly groups = new GroupCommit<Post, Outcome>((posts) => this.takeAll(posts));
  /** By the id of the epoch key. */
  private readonly logs = new Map<string, EpochLog>();

  constructor(
    private readonly collection: Collection,
    private readonly registry: Registry,
    private readonly epochs: MailEpochs,
    private readonly health: Health,
    private readonly onError: (error: unknown) => void,
  ) {
    collection.onQuotaRefusal = () => void this.noteRefusal("quota");
  }

  async take(post: Post): Promise<Reply> {
    const refusal = await this.groups.add(post).catch(this.notWritten);
    if (refusal === undefined) return jsonReply(202, {});
    const { error } = refusal;
    this.refused.set(error, (this.refused.get(error) ?? 0) + 1);
    if (error === "not-written") return jsonReply(503, refusal, RETRY_SOON);
    if (error === "rate-limited") await this.noteRefusal("quota");
    if (error === "unknown-form") await this.noteRefusal(error);
    return jsonReply(MAIL_REFUSALS[error], refusal);
  }

  /** A file that stayed open would keep its mail on the disk after it is deleted. */
  closeFinishedLogs(): void {
    for (const [keyId, log] of this.logs)
      if ((log.folder.is("final") || isStolen(this.collection.dir, keyId)) && this.logs.delete(keyId))
        void log.close();
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.logs.values(), (log) => log.close()));
  }

  private readonly notWritten = (error: unknown): typeof NOT_WRITTEN => {
    this.health.fail(error);
    return NOT_WRITTEN;
  };

  private async takeAll(posts: readonly Post[]): Promise<Outcome[]> {
    const key = await this.collection.key.get();
    const pins = new Map<number, Promise<Pin | Refusal>>();
    const checked = await Promise.all(
      posts.map((post) => {
        const pin = pins.get(post.epoch) ?? this.pinOf(post.epoch, key);
        pins.set(post.epoch, pin);
        return pin.then((each) => ("error" in each ? each : this.read(post, each))).catch(this.notWritten);
      }),
    );
    const mail = checked.filter(isMail);
    const failAll = (error: unknown): Outcome[] => Array(mail.length).fill(this.notWritten(error));
    const outcomes = mail.length > 0 ? await this.store(mail, key).catch(failAll) : [];
    return checked.map((each) => (isMail(each) ? outcomes.shift() : each));
  }

  /** The epoch's pin, if it takes mail. */
  private async pinOf(epoch: number, { round, published }: EpochKey): Promise<Pin | Refusal> {
    if (epoch < round.epoch || this.epochs.folder(epoch).isClosed()) return CLOSED;
    if (epoch > round.epoch || !published) return NOT_OPEN;
    const pin = await this.epochs.pinned(published);
    const [now, pinned] = [published, pin.parameters].map((each) => JSON.stringify(parametersOf(each)));
    return now === pinned ? pin : OTHER_PARAMETERS;
  }

  private read({ epoch, sender, body, sealedTo }: Post, pin: Pin): SentMail | Outcome {
    const { registry } = this;
    const mail =
      sealedTo === undefined
        ? formIn(body, registry.find(formIdIn(body), epoch), pin)
        : linesIn(body, sealedTo, pin);
    if ("error" in mail) return mail;
    // All empty forms are alike, so a charge for one would tell a sender whether another had come.
    if (mail.lines.length === 0) return undefined;
    // The copy comes before the mail, so that the release knows every round that has any.
    if (mail.form) registry.copyInto(epoch, [mail.form.id]);
    return { ...mail, sender };
  }

  private async store(mail: readonly SentMail[], key: EpochKey): Promise<Outcome[]> {
    const { quota } = this.collection;
    const unstored = quota ? await quota.chargeMail(key, mail) : mail.map(({ lines }) => lines);
    const paid = mail.map((each, index) => ({ ...each, lines: unstored[index] ?? [] }));
    const fresh = paid.filter(({ lines }) => lines.length > 0);
    const written = fresh.length > 0 ? await this.write(fresh, key).catch(this.notWritten) : undefined;
    return unstored.map((lines) => (!lines ? OVER_QUOTA : lines.length > 0 ? written : undefined));
  }

  private async write(mail: readonly SentMail[], key: EpochKey): Promise<Outcome> {
    const { key: keys, quota } = this.collection;
    const { epoch, sampling } = key.round;
    // A rotation since the key was read has removed the counts that the charges should have met.
    if (quota && (await keys.get()).round.epoch !== epoch) return CLOSED;
    const folder = this.epochs.folder(epoch);
    // A release needs room for the mail twice more: to sort it, and for the batch.
    requireRoom(folder.path, 0, 2 * folder.reportFiles().reduce((sum, path) => sum + sizeOf(path), 0));
    const keyId = keyIdOf(key.published as PublicParameters);
    const log = this.logs.get(keyId) ?? new EpochLog(folder, `${keyId}-`);
    this.logs.set(keyId, log);
    const lines = [...new Set(mail.flatMap((each) => each.lines))];
    if ((await log.append(lines.join("\n"))) === "too-late") return CLOSED;

    folder.noteSize(log.synced);
    for (const form of new Set(mail.map((each) => each.form)))
      if (form && !sampling) ifPossible(() => folder.noteArrival(form));
    this.stored += lines.length;
    this.health.recover();
    await quota?.noteStored(key, lines).catch(this.onError);
    return undefined;
  }

  private async noteRefusal(cause: keyof TurnedAway): Promise<void> {
    try {
      const { epoch, sampling } = (await this.collection.key.get()).round;
      if (!sampling) this.epochs.folder(epoch).noteRefusal(cause);
    } catch (error) {
      this.onError(error);
    }
  }
}
