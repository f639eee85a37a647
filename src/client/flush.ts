// The steps of one flush. They take turns between the outbox, which decides, and the network.

import type { Delivery } from "../delivery/delivery.js";
import { makeReport } from "../protocol/client.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { type StarSetup, starSetup } from "../protocol/setup.js";
import type { Config } from "./config.js";
import type { KeyHolder } from "./key-holder.js";
import { addDropped, type Outbox, type Progress } from "./outbox.js";
import { foreignness, requireNoWeaker } from "./policy.js";
import type { Delay, Dropped, Queue } from "./store.js";

export interface FlushResult {
  /** The values that became reports. */
  readonly encoded: number;
  /** The reports that the gateway acknowledged. One that was sampled out counts too, when its time comes. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The values and reports that are still in the store. */
  readonly waiting: number;
  /** Present if something that is due could not be done. */
  readonly delayed?: Delay;
  /** When to call again, in milliseconds from now. */
  readonly nextFlushMs: number;
}

/** Runs one atomic step on the outbox. The store may run it again, so it must change nothing else. */
export type Transact = <T>(step: (outbox: Outbox) => T) => Promise<T>;

export class Flush {
  private readonly total: Progress = { encoded: 0, sent: 0, dropped: {} };

  constructor(
    private readonly config: Config,
    private readonly transact: Transact,
    private readonly keyHolder: KeyHolder,
    private readonly delivery: Delivery,
  ) {}

  async run(): Promise<FlushResult> {
    try {
      const published = await this.refresh();
      if (published) {
        requireNoWeaker(published, this.config.parameters);
        await this.encodeValues(starSetup(published));
      }
    } finally {
      // The reports that wait were made under good parameters, whatever is wrong with today's.
      await this.step((outbox) => outbox.readCoins());
      await this.sendDue("reports");
      await this.sendDue("sample");
    }
    return this.result();
  }

  /** Fetches `star.json` if anything waits for it, and learns from it which epochs have closed. */
  private async refresh(): Promise<PublicParameters | undefined> {
    const { files, parameters } = this.config;
    if (!(await this.step((outbox) => outbox.wantsRefresh()))) return undefined;
    const published = await this.keyHolder.parameters();
    if ("failure" in published) return this.step((outbox) => void outbox.backOff("server", published));
    if (!foreignness(published, parameters)) await this.step((outbox) => outbox.schedule(published.epoch));
    // The gateway's key is fetched now and kept, so that no report has to be announced by a request for it.
    if (files && (await this.step((outbox) => outbox.hasScheduled()))) {
      const key = await this.keyHolder.gatewayKey(files);
      if (key) await this.step((outbox) => outbox.keepGatewayKey(key));
    }
    return published;
  }

  /** Each value has its own request, so a quota refuses only the last. */
  private async encodeValues(setup: StarSetup): Promise<void> {
    const { parameters } = setup;
    await this.step((outbox) => outbox.dropMisfits(parameters));
    for (;;) {
      const value = await this.step((outbox) => outbox.claimValue(parameters));
      if (!value) return;
      const release = (): Promise<void> => this.step((outbox) => outbox.releaseValue(value));
      const randomness = await this.keyHolder.randomness(setup, value.measurement).catch(async (error) => {
        await release();
        throw error;
      });
      if (!("failure" in randomness)) {
        const report = makeReport(setup, value.measurement, randomness);
        await this.step((outbox) => outbox.keepReport(setup, value, report));
        continue;
      }
      await release();
      if (randomness.kind !== "quota-spent")
        return this.step((outbox) => outbox.backOff("server", randomness));
      await this.step((outbox) => outbox.noteQuotaSpent(parameters.epoch));
    }
  }

  private async sendDue(queue: Queue): Promise<void> {
    for (;;) {
      const parcel = await this.step((outbox) => outbox.claimParcel(queue));
      if (!parcel) return;
      const verdict = await this.delivery.send(parcel);
      if (verdict.kind !== "acknowledged" && verdict.kind !== "refused")
        return this.step((outbox) => outbox.postpone(queue, parcel, verdict));
      const refusal = verdict.kind === "refused" ? (verdict.cause ?? "refused") : undefined;
      await this.step((outbox) => outbox.settle(queue, parcel, refusal));
    }
  }

  private result(): Promise<FlushResult> {
    const { delayed, ...counts } = this.total;
    return this.transact((outbox) => {
      const { names, reports } = outbox.status();
      const waiting = names.length + reports.length;
      return { ...counts, waiting, ...(delayed && { delayed }), nextFlushMs: outbox.nextFlushMs() };
    });
  }

  /** Adds what a step has done to the result, once the store has kept it. */
  private async step<T>(step: (outbox: Outbox) => T): Promise<T> {
    const { total } = this;
    const [result, progress] = await this.transact((outbox) => [step(outbox), outbox.progress] as const);
    total.encoded += progress.encoded;
    total.sent += progress.sent;
    total.delayed ??= progress.delayed;
    for (const [cause, count] of Object.entries(progress.dropped)) addDropped(total.dropped, cause, count);
    return result;
  }
}
