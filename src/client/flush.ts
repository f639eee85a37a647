// The steps of one flush. They take turns between the outbox, which decides, and the network.

import { randomBytes } from "@noble/hashes/utils.js";
import type { Transport } from "../delivery/answer.js";
import { stopping } from "../delivery/bounded.js";
import type { Delivery } from "../delivery/delivery.js";
import { boundedTransport } from "../delivery/fetch.js";
import { MAIL_LIMITS, mailboxDelivery } from "../delivery/mailbox.js";
import { relayDelivery } from "../delivery/relay.js";
import { portableHpke } from "../ohttp/portable-hpke.js";
import { createSealer, type Sealer } from "../ohttp/sealed-report.js";
import { isSent, makeReport } from "../protocol/client.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { MAX_ELEMENTS } from "../protocol/randomness.js";
import { starSetup } from "../protocol/setup.js";
import type { Config } from "./config.js";
import { inSteps, KeyHolder, type Unanswered } from "./key-holder.js";
import { addDropped, type Made, type Outbox, type Progress } from "./outbox.js";
import { misfit, requireNoWeaker, whyForeign } from "./policy.js";
import type { Delay, Dropped, Queue, RecordedValue } from "./store.js";

export interface FlushResult {
  /** The values that became reports. */
  readonly encoded: number;
  /** The reports that the gateway or the mailbox acknowledged. One that was sampled out counts too, when its time comes. */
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

function deliveryOf(config: Config, transport: Transport, authorization: Record<string, string>): Delivery {
  const { server, relay, gateway, parameters } = config;
  let sealer: Promise<Sealer> | undefined;
  const shipped = (): Promise<Sealer> => {
    sealer ??= createSealer(gateway, portableHpke);
    return sealer;
  };
  if (!relay)
    return mailboxDelivery(
      { server, collection: parameters.collection, gateway, authorization },
      transport,
      shipped,
    );
  return relayDelivery(relay, transport, (fetched) =>
    fetched ? createSealer(fetched, portableHpke).catch(shipped) : shipped(),
  );
}

export class Flush {
  private readonly total: Progress = { encoded: 0, sent: 0, dropped: {} };
  private readonly keyHolder: KeyHolder;
  private readonly delivery: Delivery;

  constructor(
    private readonly config: Config,
    private readonly transact: Transact,
    transport: Transport,
    token: string | undefined,
    /** Once it aborts, no request begins, and those under way fail. */
    private readonly deadline: AbortSignal,
  ) {
    const send = boundedTransport(transport, deadline);
    const authorization: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
    this.keyHolder = new KeyHolder(config, send, authorization);
    this.delivery = deliveryOf(config, send, authorization);
  }

  async run(timeoutMs = Number.POSITIVE_INFINITY): Promise<FlushResult> {
    const began = performance.now();
    await this.followConfig();
    try {
      const published = await this.refresh();
      if (published) {
        requireNoWeaker(published, this.config.parameters);
        // Due reports get half of the time that is left, or a brief program might encode in every run and never send.
        const isShared =
          timeoutMs < Number.POSITIVE_INFINITY && (await this.step((outbox) => outbox.hasDue()));
        const halfMs = Math.max(0, began + timeoutMs - performance.now()) / 2;
        await stopping({ timeoutMs: isShared ? halfMs : undefined, signal: this.deadline }, (signal) =>
          this.encodeValues(published, signal),
        );
      }
    } finally {
      // The reports that wait were made under good parameters, whatever is wrong with today's.
      await this.step((outbox) => outbox.readCoins());
      await this.sendDue("reports");
      await this.sendDue("sample");
    }
    return this.result();
  }

  /** The store may be from a config with other questions, or the other way to deliver. */
  private async followConfig(): Promise<void> {
    const unsealed = await this.step((outbox) => {
      outbox.dropUndeliverable();
      return outbox.unsealed();
    });
    await inSteps(unsealed, async (report) => {
      const mail = await this.delivery.pack(report);
      await this.step((outbox) => outbox.replaceByMail(report, mail));
    });
  }

  /** Fetches `star.json` if anything waits for it, and learns from it which epochs have closed. */
  private async refresh(): Promise<PublicParameters | undefined> {
    const { files, parameters } = this.config;
    if (this.deadline.aborted || !(await this.step((outbox) => outbox.wantsRefresh()))) return undefined;
    const published = await this.keyHolder.parameters();
    if ("failure" in published) return this.step((outbox) => void outbox.backOff("server", published));
    if (!whyForeign(published, parameters)) {
      await this.step((outbox) => {
        outbox.dropStolen(published);
        outbox.schedule(published.epoch);
      });
    }
    // The gateway's key is fetched now and kept, since a fetch just before a report would show who sends it.
    if (files && (await this.step((outbox) => outbox.hasScheduled()))) {
      const key = await this.keyHolder.gatewayKey(files);
      if (key) await this.step((outbox) => outbox.keepGatewayKey(key));
    }
    return published;
  }

  /** A quota refuses a request whole, so the requests shrink until it is used up. */
  private async encodeValues(parameters: PublicParameters, signal: AbortSignal): Promise<void> {
    let most = Math.min(this.delivery.batch, Math.floor(MAX_ELEMENTS / (parameters.layers ?? 1)));
    while (!signal.aborted) {
      const values = await this.step((outbox) => outbox.claimValues(parameters, most));
      if (values.length === 0) return;
      const failure = await this.encode(parameters, values, signal);
      if (failure === undefined) continue;
      if (failure.kind !== "quota-spent") return this.step((outbox) => outbox.backOff("server", failure));
      if (values.length > 1) most = Math.ceil(values.length / 2);
      // The next claim then notes the delay, and ends the loop.
      else await this.step((outbox) => outbox.noteQuotaSpent(parameters.epoch));
    }
  }

  /**
   * A value that does not fit today's parameters is dropped, and a report of nothing goes through every step in
   * its place. Otherwise the key holder could measure the value, by shrinking the room until the client fell silent.
   */
  private async encode(
    published: PublicParameters,
    values: readonly RecordedValue[],
    signal: AbortSignal,
  ): Promise<Unanswered | undefined> {
    const setup = starSetup(published);
    const nothing = { parts: Array<string>(setup.parameters.layers ?? 1).fill("") };
    const measurements = values.map(({ measurement }) =>
      misfit(measurement, setup.parameters) ? nothing : measurement,
    );
    let made: (Made | undefined)[] = [];
    try {
      const randomness = await this.keyHolder.randomness(setup, measurements, signal);
      if ("failure" in randomness) return randomness;
      made = await inSteps(measurements, async (measurement, index) => {
        if (index > 0 && signal.aborted) return undefined;
        const cover = measurement === nothing || undefined;
        const own = randomness[index].map((r) => (cover ? randomBytes(r.length) : r));
        return { ...(await this.delivery.pack(makeReport(setup, measurement, own))), cover };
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

  private async sendDue(queue: Queue): Promise<void> {
    let most = this.delivery.batch;
    while (!this.deadline.aborted) {
      const parcel = await this.step((outbox) => outbox.claimParcel(queue, most, MAIL_LIMITS.bytes));
      if (!parcel) return;
      const verdict = await this.delivery.send(parcel);
      if (verdict.kind === "acknowledged") await this.step((outbox) => outbox.settle(queue, parcel));
      else if (verdict.kind === "refused")
        await this.step((outbox) => outbox.settle(queue, parcel, verdict.cause ?? "refused"));
      else if (verdict.kind === "quota-spent" && parcel.reports.length > 1)
        most = Math.ceil(parcel.reports.length / 2);
      else return this.step((outbox) => outbox.postpone(queue, verdict));
    }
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
    // The first setback is told, unless a later one names a lasting fault.
    if (!total.setback || (progress.setback?.server && !total.setback.server))
      total.setback = progress.setback;
    for (const [cause, count] of Object.entries(progress.dropped)) addDropped(total.dropped, cause, count);
    return result;
  }
}
