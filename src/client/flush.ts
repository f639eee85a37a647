// The steps of one flush. They take turns between the outbox, which decides, and the network.

import { randomBytes } from "@noble/hashes/utils.js";
import type { Failure, Transport } from "../protocol/answer.js";
import { isSent, makeReport } from "../protocol/client.js";
import { digestOfKey, formatSealed, MAIL_LIMITS } from "../protocol/mail.js";
import { portableHpke } from "../protocol/ohttp/portable-hpke.js";
import { createSealer, type Sealer } from "../protocol/ohttp/sealed-report.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { MAX_ELEMENTS } from "../protocol/randomness.js";
import { starSetup } from "../protocol/setup.js";
import { toUtf8 } from "../protocol/utf8.js";
import type { Config } from "./config.js";
import { boundedTransport } from "./fetch.js";
import { inSteps, KeyHolder, type Unanswered } from "./key-holder.js";
import { addDropped, type Made, type Outbox, type Progress } from "./outbox.js";
import { misfit, requireNoWeaker, whyForeign } from "./policy.js";
import type { Delay, Dropped, RecordedValue } from "./store.js";

export interface FlushResult {
  /** The values that became reports. */
  readonly encoded: number;
  /** The reports that the mailbox acknowledged, or that were sampled out. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The values and reports that are still in the store. */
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

export class Flush {
  private readonly total: Progress = { encoded: 0, sent: 0, dropped: {} };
  private readonly keyHolder: KeyHolder;
  private sealer: Promise<Sealer> | undefined;

  constructor(
    private readonly config: Config,
    private readonly transact: Transact,
    transport: Transport,
    token: string | undefined,
    /** Once it aborts, no request begins, and those under way fail. */
    private readonly deadline: AbortSignal,
  ) {
    const authorization: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    this.keyHolder = new KeyHolder(config, boundedTransport(transport, deadline), authorization);
  }

  async run(): Promise<FlushResult> {
    if (!this.deadline.aborted && (await this.step((outbox) => outbox.begin()))) {
      const failure = await this.exchange();
      await this.step((outbox) => (failure ? outbox.backOff(failure) : outbox.clearBackOff()));
    }
    return this.result();
  }

  /** Stops at the first failure. */
  private async exchange(): Promise<Failure | undefined> {
    const { parameters } = this.config;
    const published = await this.keyHolder.parameters();
    if ("failure" in published) return published;
    if (!whyForeign(published, parameters)) await this.step((outbox) => outbox.follow(published));
    // The reports that wait were made under good parameters, whatever is wrong with today's.
    const unsent = await this.send();
    requireNoWeaker(published, parameters);
    return unsent ?? (await this.encodeValues(published)) ?? (await this.send());
  }

  /** A quota refuses a request whole, so the requests shrink until it is used up. */
  private async encodeValues(parameters: PublicParameters): Promise<Failure | undefined> {
    let most = Math.min(MAIL_LIMITS.lines, Math.floor(MAX_ELEMENTS / (parameters.layers ?? 1)));
    while (!this.deadline.aborted) {
      const values = await this.step((outbox) => outbox.claimValues(parameters, most));
      if (values.length === 0) break;
      const failure = await this.encode(parameters, values);
      if (failure === undefined) continue;
      if (failure.kind !== "quota-spent") return failure;
      if (values.length > 1) most = Math.ceil(values.length / 2);
      // The next claim then notes the delay, and ends the loop.
      else await this.step((outbox) => outbox.noteQuotaSpent(parameters.epoch));
    }
    return undefined;
  }

  /**
   * A value that does not fit today's parameters is dropped, and a report of nothing goes through every step in
   * its place. Otherwise the key holder could measure the value, by shrinking the room until the client fell silent.
   */
  private async encode(
    published: PublicParameters,
    values: readonly RecordedValue[],
  ): Promise<Unanswered | undefined> {
    const setup = starSetup(published);
    const nothing = { parts: Array<string>(setup.parameters.layers ?? 1).fill("") };
    const measurements = values.map(({ measurement }) =>
      misfit(measurement, setup.parameters) ? nothing : measurement,
    );
    let made: (Made | undefined)[] = [];
    try {
      const randomness = await this.keyHolder.randomness(setup, measurements);
      if ("failure" in randomness) return randomness;
      made = await inSteps(measurements, async (measurement, index) => {
        if (index > 0 && this.deadline.aborted) return undefined;
        const cover = measurement === nothing || undefined;
        const own = randomness[index].map((r) => (cover ? randomBytes(r.length) : r));
        const text = await this.seal(makeReport(setup, measurement, own));
        return { text, sealedTo: digestOfKey(this.config.gateway), cover };
      });
      return undefined;
    } finally {
      await this.step((outbox) => {
        for (const [index, report] of made.entries())
          if (report) outbox.keepReport(published, values[index], report, () => isSent(setup));
        outbox.releaseValues(values);
      });
    }
  }

  private async seal(report: string): Promise<string> {
    this.sealer ??= createSealer(this.config.gateway, portableHpke);
    return formatSealed((await (await this.sealer)(toUtf8(report))).sealed);
  }

  private async send(): Promise<Failure | undefined> {
    let most: number = MAIL_LIMITS.lines;
    while (!this.deadline.aborted) {
      const parcel = await this.step((outbox) => outbox.parcel(most, MAIL_LIMITS.bytes));
      if (parcel.length === 0) break;
      const [{ epoch, sealedTo }] = parcel;
      const lines = await inSteps(parcel, ({ text }) => (sealedTo ? text : this.seal(text)));
      const verdict = await this.keyHolder.post(epoch, sealedTo ?? digestOfKey(this.config.gateway), lines);
      if (verdict.kind === "acknowledged") await this.step((outbox) => outbox.settle(parcel));
      else if (verdict.kind === "refused") await this.step((outbox) => outbox.settle(parcel, verdict.cause));
      else if (verdict.kind === "quota-spent" && parcel.length > 1) most = Math.ceil(parcel.length / 2);
      else return verdict;
    }
    return undefined;
  }

  private async result(): Promise<FlushResult> {
    const { waiting, nextFlushMs } = await this.step((outbox) => outbox.outlook());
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
