// The steps of one flush. They take turns between the outbox, which decides, and the network.

import type { Failure } from "../protocol/answer.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import type { Undelivered } from "../protocol/verdict.js";
import type { Config } from "./config.js";
import type { KeyHolder } from "./key-holder.js";
import { addDropped, type Outbox, type Progress } from "./outbox.js";
import { requireNoWeaker, whyForeign } from "./policy.js";
import type { Delay, Dropped } from "./state.js";

export interface FlushResult {
  /** The forms that were made: 0 or 1. */
  readonly encoded: number;
  /** The forms that the mailbox acknowledged, or whose one report was sampled out. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The values that are still in the store, or 1 for an empty form. */
  readonly waiting: number;
  /** Present if something that is due could not be done. */
  readonly delayed?: Delay;
  /** Present if a server's answer is one that waiting is unlikely to change, such as a 403 or a redirect. */
  readonly server?: string;
  readonly status?: number;
  /** When to call again, in milliseconds from now. */
  readonly nextFlushMs: number;
}

/** Runs one atomic step on the outbox. The store may run it again, so it must change nothing else. */
export type Transact = <T>(step: (outbox: Outbox) => T) => Promise<T>;

/** Most runs of a brief program have nothing to send, and need not load the cryptography. */
const sealing = (): Promise<typeof import("./seal.js")> => import("./seal.js");

export class Flush {
  private readonly total: Progress = { encoded: 0, sent: 0, dropped: {} };

  constructor(
    private readonly config: Config,
    private readonly transact: Transact,
    private readonly keyHolder: KeyHolder,
    /** Once it aborts, no request begins, and those under way fail. */
    private readonly deadline: AbortSignal,
  ) {}

  async run(): Promise<FlushResult> {
    const before = await this.step((outbox) => ({
      isDue: !this.deadline.aborted && outbox.isDue(),
      stamp: outbox.stamp,
      outlook: outbox.outlook(),
    }));
    if (!before.isDue) return this.result(before.outlook);
    const published = await this.keyHolder.parameters();
    const failure = "failure" in published ? published : await this.deliver(published, before.stamp);
    const outlook = await this.step((outbox) => {
      if (failure) outbox.backOff(failure);
      else outbox.conclude(published as PublicParameters);
      return outbox.outlook();
    });
    return this.result(outlook);
  }

  /**
   * Under another `stamp` no form is made or given up. The user has then erased the outbox, or a rival has made a
   * form, perhaps in a later epoch than `published` shows.
   */
  private async deliver(published: PublicParameters, stamp: string): Promise<Failure | undefined> {
    const isOwn = !whyForeign(published, this.config.parameters);
    const draft = await this.step((outbox) => {
      if (outbox.stamp !== stamp) return undefined;
      if (isOwn) outbox.follow(published);
      return outbox.draft(published);
    });
    // A form that waits was made under good parameters, whatever is wrong with today's.
    if (!draft && isOwn) return this.post();
    requireNoWeaker(published, this.config);
    if (!draft) return undefined;
    const { request, seal } = await (await sealing()).blindDraft(this.config, published, draft);
    const answer = await this.keyHolder.evaluate(request);
    if ("failure" in answer) return this.unlessQuotaSpent(answer, published.epoch);
    const sealed = await seal(answer.response);
    await this.step((outbox) => outbox.stamp === stamp && outbox.keepForm(published, draft, sealed));
    return this.post();
  }

  private async post(): Promise<Failure | undefined> {
    const form = await this.step((outbox) => outbox.unsent());
    if (!form?.sealed) return undefined;
    const { epoch, sealed } = form;
    const post = sealed.unsealed
      ? await (await sealing()).sealLines(this.config.gateway, sealed.body.trimEnd().split("\n"))
      : sealed;
    const verdict = await this.keyHolder.post(epoch, post);
    if (verdict.kind === "acknowledged") await this.step((outbox) => outbox.settle(sealed));
    else if (verdict.kind === "refused") await this.step((outbox) => outbox.settle(sealed, verdict.cause));
    else return this.unlessQuotaSpent(verdict, epoch);
    return undefined;
  }

  /** A spent quota is no failure to back off from: the client rests until the next epoch. */
  private async unlessQuotaSpent(failure: Undelivered, epoch: number): Promise<Failure | undefined> {
    if (failure.kind !== "quota-spent") return failure;
    await this.step((outbox) => outbox.noteQuotaSpent(epoch));
    return undefined;
  }

  private result({ waiting, nextFlushMs }: ReturnType<Outbox["outlook"]>): FlushResult {
    const { setback, ...counts } = this.total;
    const { cause, server, status } = setback ?? {};
    const delayed = cause ?? (this.deadline.aborted && waiting > 0 ? "offline" : undefined);
    return {
      ...counts,
      waiting,
      ...(delayed && { delayed }),
      ...(server && { server, status }),
      nextFlushMs,
    };
  }

  /** Adds what a step has done to the result, once the store has kept it. */
  private async step<T>(step: (outbox: Outbox) => T): Promise<T> {
    const { total } = this;
    const [result, progress] = await this.transact((outbox) => [step(outbox), outbox.progress] as const);
    total.encoded += progress.encoded;
    total.sent += progress.sent;
    total.setback = progress.setback ?? total.setback;
    for (const [cause, count] of Object.entries(progress.dropped)) addDropped(total.dropped, cause, count);
    return result;
  }
}
