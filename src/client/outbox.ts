// Every change that a client's outbox can undergo. Each is one atomic step of the store, and none waits for the
// network, so a crash or a second client on the same store can only ever repeat work.
//
//   a value              record → claimValues → keepReport
//   a report to relay    schedule → (if private, readCoins) → claimParcel → settle, or postpone and claim again
//   a report to mail     claimParcel → settle, or postpone and claim again while its epoch is open

import { backOffMs, type Failure } from "../delivery/answer.js";
import type { Packed, Parcel } from "../delivery/delivery.js";
import { CLIENT_LIMITS } from "../delivery/fetch.js";
import { MAIL_LIMITS } from "../delivery/mailbox.js";
import { StarError } from "../errors.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import { isSent } from "../protocol/client.js";
import type { Measurement } from "../protocol/measurement.js";
import type { Parameters } from "../protocol/parameters.js";
import type { Setup } from "../protocol/setup.js";
import type { Config } from "./config.js";
import { epsilonSpent, mayHaveReported, noteReported } from "./history.js";
import { costOf, reportsLeft } from "./policy.js";
import type { Dropped, HeldReport, OutboxState, Queue, RecordedValue, Setback, Wait } from "./store.js";

const MAX_VALUES = 256;
const MAX_REPORTS = 1024;
/** A report this many epochs from the current one is of no use, and would mark its sender as long absent. */
const MAX_AGE = 7;
const HOUR_MS = 3_600_000;
/** The longest `Retry-After` that is believed. */
const LONGEST_WAIT_MS = 24 * HOUR_MS;
/** Longer than a request can take. After a crash, this is how long the claimed value or report waits. */
const CLAIM_MS = CLIENT_LIMITS.timeoutMs + 10_000;

/** From 0 to 1. A relay that could predict it could tell which reports have one sender. */
const random = (): number => crypto.getRandomValues(new Uint32Array(1))[0] / 2 ** 32;

/** Takes the items that meet `test` out of `list`, and gives them. */
function takeOut<T>(list: T[], test: (item: T) => boolean): T[] {
  const taken = list.filter(test);
  list.splice(0, list.length, ...list.filter((item) => !test(item)));
  return taken;
}

const real = (reports: readonly HeldReport[]): HeldReport[] => reports.filter(({ cover }) => !cover);

export function addDropped(counts: Dropped, cause: string, count: number): void {
  if (count > 0) counts[cause] = (counts[cause] ?? 0) + count;
}

type Failed = Failure & { readonly kind?: string };

function setbackOf({ kind, passing, server, status }: Failed): Setback {
  if (kind === "stale-key") return { cause: "stale-keys" };
  if (status === undefined) return { cause: "offline" };
  if (status === 429) return { cause: "rate-limited" };
  // A captive portal answers 200, and goes away by itself.
  return passing || status === 200 ? { cause: "unavailable" } : { cause: "unavailable", server, status };
}

export type Made = Packed & Pick<HeldReport, "cover">;

/** What a step has done, for the result of its flush. */
export interface Progress {
  encoded: number;
  sent: number;
  readonly dropped: Dropped;
  setback?: Setback | undefined;
}

export interface ClientStatus {
  /** The names whose value waits to be encoded. */
  readonly names: readonly string[];
  /** A report has `sendInMs` once its epoch is known to be closed. */
  readonly reports: readonly { readonly epoch: number; readonly sendInMs?: number }[];
  /** Since the store was made. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
}

/** The state as one step finds it, at one moment. */
export class Outbox {
  readonly progress: Progress = { encoded: 0, sent: 0, dropped: {} };

  constructor(
    private readonly state: OutboxState,
    private readonly config: Config,
    private readonly now: number,
  ) {
    const { nextRefresh, values, reports, sample, backOffs } = state;
    const waits = [
      nextRefresh,
      ...values.map(({ claim }) => claim),
      ...[...reports, ...sample].map(({ send }) => send),
      ...Object.values(backOffs),
    ];
    for (const wait of waits) if (wait) wait.until = Math.min(wait.until, now + wait.ms);
  }

  record(name: string, measurement: Measurement): void {
    const { values } = this.state;
    // The next flush has this value to encode, whatever else it comes for.
    this.state.nextRefresh = undefined;
    const earlier = values.find((each) => each.name === name);
    if (earlier) earlier.measurement = measurement;
    else if (values.length < MAX_VALUES) values.push({ name, measurement });
    else throw new StarError("FULL", `${MAX_VALUES} names are waiting already`, "flush, or use fewer names");
  }

  /** After a change of config: a relay takes no mail, and a mailbox no report of a closed epoch. */
  dropUndeliverable(): void {
    this.giveUp(({ sealedTo, send }) => (this.config.relay ? !!sealedTo : !sealedTo && !!send));
  }

  /** The reports that an earlier config left for a relay, and that can still be mailed. */
  unsealed(): string[] {
    return this.config.relay
      ? []
      : this.state.reports.flatMap(({ text, sealedTo }) => (sealedTo ? [] : text));
  }

  replaceByMail(text: string, mail: Packed): void {
    for (const report of takeOut(this.state.reports, (each) => each.text === text))
      this.hold({ ...report, ...mail });
  }

  // Following the key holder.

  wantsRefresh(): boolean {
    const { values, reports, nextRefresh } = this.state;
    // A direct request just before each report would tell its host who sends it, and undo the spread.
    const cameToSend = this.config.spread > 0 && this.msLeft(nextRefresh) > 0 && reports.some(this.isDue);
    return values.length + reports.length > 0 && !cameToSend && this.mayTry("server");
  }

  /** Gives each report whose epoch has closed a time of its own, within the spread from that epoch's end. */
  schedule(openEpoch: number): void {
    const { state } = this;
    if (!this.config.relay) this.giveUp(({ epoch }) => epoch < openEpoch);
    for (const queue of [state.reports, state.sample])
      this.drop("too-old", real(takeOut(queue, ({ epoch }) => Math.abs(openEpoch - epoch) > MAX_AGE)).length);
    for (const report of state.reports.filter(({ epoch, send }) => epoch < openEpoch && !send)) {
      const ownMs = random() * this.spreadMs - this.msSinceEnd(report.epoch, openEpoch);
      report.send = this.waitOf(Math.max(ownMs, this.msPastBackOff("reports")));
    }
    state.refreshedAt = this.now;
    // A client that is running learns of the end early in the spread, so that few of its reports are overdue.
    const atEndMs = this.periodMs - (this.now % this.periodMs) + (random() * this.spreadMs) / 16;
    state.nextRefresh = this.waitOf(Math.min(this.somePollMs(), atEndMs));
  }

  hasScheduled(): boolean {
    return this.state.reports.some(({ send }) => send);
  }

  keepGatewayKey(key: Uint8Array): void {
    this.state.gateway = toBase64url(key);
  }

  // From values to reports.

  /** The longest waiting values that may be encoded now. With none left, the server has done all that it should. */
  claimValues(parameters: Parameters, most: number): RecordedValue[] {
    const { values, reports, quotaSpentIn } = this.state;
    // A value that another flush has claimed keeps its share of the budget, so the oldest still come first.
    const free = values
      .filter(({ name }) => this.mayEncode(name, parameters))
      .slice(0, this.reportsLeft(parameters))
      .filter(({ claim }) => this.msLeft(claim) === 0)
      .slice(0, Math.min(most, MAX_REPORTS - reports.length));
    if (free.length > 0 && quotaSpentIn !== parameters.epoch) {
      const claim = { ...this.waitOf(CLAIM_MS), id: String(random()) };
      return free.map((value) => Object.assign(value, { claim }));
    }
    if (free.length > 0) this.progress.setback = { cause: "rate-limited" };
    this.recover("server");
    return [];
  }

  /** A report exists only if this step stores it, so no crash or rival can make a second, or draw its coin again. */
  keepReport(setup: Setup, claimed: RecordedValue, made: Made): void {
    const { values, history } = this.state;
    const { parameters } = setup;
    const { epoch, privacy } = parameters;
    const held = values.find(({ name }) => name === claimed.name);
    const unchanged = JSON.stringify(held?.measurement) === JSON.stringify(claimed.measurement);
    // Slow hardening can outlast a claim, so that alone does not decide. But with neither, the value was forgotten.
    const isWanted = unchanged || held?.claim?.id === claimed.claim?.id;
    if (!isWanted || !this.mayEncode(claimed.name, parameters) || this.reportsLeft(parameters) === 0) return;
    this.hold({ epoch, ...made, ...(privacy && { sampled: isSent(setup) }) });
    const cost = costOf(this.config, parameters);
    noteReported(history, claimed.name, epoch, cost);
    if (cost) this.state.spending = { period: this.period, epsilon: this.spentInPeriod + cost };
    if (made.cover) this.drop("does-not-fit", 1);
    else this.progress.encoded++;
    // A value that was recorded in the meantime waits for the next epoch.
    if (unchanged) takeOut(values, (value) => value === held);
  }

  releaseValues([{ claim }]: readonly RecordedValue[]): void {
    for (const value of this.state.values) if (value.claim?.id === claim?.id) value.claim = undefined;
  }

  noteQuotaSpent(epoch: number): void {
    this.state.quotaSpentIn = epoch;
  }

  // Sending reports.

  /** Each private report whose time has come joins the sample, or ends here and counts as sent. */
  readCoins(): void {
    const due = takeOut(this.state.reports, (report) => this.isDue(report) && report.sampled !== undefined);
    for (const { sampled, ...report } of due) {
      if (sampled) this.state.sample.push({ ...report, send: this.waitOf(this.msPastBackOff("sample")) });
      else this.countAsSent(real([report]).length);
    }
  }

  /** Starts from a due report at random: the order of recording is not for the gateway to see. */
  claimParcel(queue: Queue, most: number): Parcel | undefined {
    const scheduled = this.scheduledIn(queue);
    const due = scheduled.filter(this.isDue);
    if (scheduled.length === 0 || !this.mayTry(queue) || due.length === 0) return undefined;
    const [first] = due.splice(Math.floor(random() * due.length), 1);
    const { epoch, sealedTo, text } = first;
    const alike = due.filter((each) => each.epoch === epoch && each.sealedTo === sealedTo);
    const reports = [first, ...alike].slice(0, Math.min(most, MAIL_LIMITS.bytes / (text.length + 1)));
    for (const report of reports) report.send = this.waitOf(CLAIM_MS);
    const gatewayKey = this.config.files && fromBase64url(this.state.gateway);
    return { epoch, sealedTo, reports: reports.map((each) => each.text), gatewayKey };
  }

  releaseParcel(queue: Queue, parcel: Parcel): void {
    for (const report of this.state[queue])
      if (parcel.reports.includes(report.text)) report.send = this.waitOf(0);
  }

  /** The parcel was acknowledged, or else refused for good with this cause. */
  settle(queue: Queue, parcel: Parcel, refusal?: string): void {
    this.recover(queue);
    const { length } = real(takeOut(this.state[queue], ({ text }) => parcel.reports.includes(text)));
    if (refusal) this.drop(refusal, length);
    else this.countAsSent(length);
  }

  /** Reports that all came back when the wait ends would show the gateway that they have one sender. */
  postpone(queue: Queue, failure: Failed): void {
    const { state } = this;
    this.backOff(queue, failure);
    if (failure.kind === "stale-key" && queue === "reports") state.gateway = state.nextRefresh = undefined;
    for (const report of this.scheduledIn(queue)) report.send = this.waitOf(this.msPastBackOff(queue));
  }

  // Waiting.

  backOff(what: "server" | Queue, failure: Failed): void {
    const { backOffs } = this.state;
    const failures = (backOffs[what]?.failures ?? 0) + 1;
    const askedMs = Math.min(failure.retryAfterMs ?? 0, LONGEST_WAIT_MS);
    const wait = this.waitOf(Math.max(backOffMs(failures, 1000, this.pollMs), askedMs));
    this.progress.setback = setbackOf(failure);
    backOffs[what] = { ...wait, failures, ...this.progress.setback };
    if (what === "server") this.state.nextRefresh = undefined;
  }

  nextFlushMs(): number {
    const { values, reports, nextRefresh, backOffs } = this.state;
    const untilRetry = backOffs.server ? this.msLeft(backOffs.server) : this.somePollMs();
    const refresh = this.msLeft(nextRefresh) || untilRetry;
    const relay = this.msLeft(backOffs.reports);
    const times = [
      ...values.map(({ claim }) => Math.min(refresh, this.msLeft(claim) || refresh)),
      // Refreshing goes on during a long spread, so that none of it is left to the moment of sending.
      ...reports.map(({ send, sampled }) =>
        send ? Math.max(Math.min(this.msLeft(send), refresh), sampled === undefined ? relay : 0) : refresh,
      ),
    ];
    return times.length === 0 ? this.somePollMs() : Math.min(...times);
  }

  status(): ClientStatus {
    const { values, reports, sample, sent, dropped } = this.state;
    return {
      names: values.map(({ name }) => name),
      reports: real([...sample, ...reports]).map(({ epoch, send }) => ({
        epoch,
        ...(send && { sendInMs: this.msLeft(send) }),
      })),
      sent,
      dropped,
    };
  }

  /** The key holder sees who posts, so the coin of mail need not wait for anything. */
  private hold(report: HeldReport): void {
    const { sampled, ...mail } = report;
    if (!report.sealedTo) this.state.reports.push(report);
    else if (sampled === false) this.countAsSent(real([report]).length);
    else this.state.reports.push({ ...mail, send: this.waitOf(0) });
  }

  /** A report that was sampled out would never have been sent, so it is not lost. */
  private giveUp(isLost: (report: HeldReport) => boolean): void {
    const lost = real([...takeOut(this.state.reports, isLost), ...takeOut(this.state.sample, isLost)]);
    const sampledOut = lost.filter(({ sampled }) => sampled === false).length;
    this.countAsSent(sampledOut);
    this.drop("too-late", lost.length - sampledOut);
  }

  private mayEncode(name: string, { epoch }: Parameters): boolean {
    return this.state.reports.length < MAX_REPORTS && !mayHaveReported(this.state.history, name, epoch);
  }

  /** The budget holds for each epoch, and also for each shipped period of the device's own time. */
  private reportsLeft(parameters: Parameters): number {
    const spent = Math.max(epsilonSpent(this.state.history, parameters.epoch), this.spentInPeriod);
    return reportsLeft(this.config, parameters, spent);
  }

  private get spentInPeriod(): number {
    const { spending } = this.state;
    return this.config.parameters.period && spending?.period === this.period ? spending.epsilon : 0;
  }

  /** The reports that have a time, and need no coin to be read. */
  private scheduledIn(queue: Queue): HeldReport[] {
    return this.state[queue].filter(({ send, sampled }) => send && sampled === undefined);
  }

  private mayTry(what: "server" | Queue): boolean {
    const backOff = this.state.backOffs[what];
    if (this.msLeft(backOff) === 0) return true;
    this.progress.setback = backOff;
    return false;
  }

  /** A back-off that another flush has just begun stays. */
  private recover(what: "server" | Queue): void {
    if (this.msLeft(this.state.backOffs[what]) === 0) this.state.backOffs[what] = undefined;
  }

  private countAsSent(count: number): void {
    this.state.sent += count;
    this.progress.sent += count;
  }

  private drop(cause: string, count: number): void {
    for (const counts of [this.state.dropped, this.progress.dropped]) addDropped(counts, cause, count);
  }

  /** A time of its own after the queue's back-off. A long wait that a gateway chose is blurred by as much again. */
  private msPastBackOff(queue: Queue): number {
    const backOff = this.state.backOffs[queue];
    if (!backOff || this.msLeft(backOff) === 0 || this.spreadMs === 0) return 0;
    return this.msLeft(backOff) + random() * Math.max(this.spreadMs, backOff.ms);
  }

  /** How long ago a closed epoch ended. It was still open at the last refresh, which bounds a wrong clock's error. */
  private msSinceEnd(epoch: number, openEpoch: number): number {
    const unseenMs = this.now - (this.state.refreshedAt ?? 0);
    // Without a period, a client that refreshed on time takes the end to be now.
    if (!this.config.parameters.period) return Math.max(0, unseenMs - this.pollMs);
    const byClockMs = (openEpoch - epoch - 1) * this.periodMs + (this.now % this.periodMs);
    return Math.max(0, Math.min(unseenMs, byClockMs));
  }

  private get spreadMs(): number {
    return this.config.spread * 1000;
  }

  private get periodMs(): number {
    return (this.config.parameters.period ?? Number.POSITIVE_INFINITY) * 1000;
  }

  /** The period that the device's clock is in. */
  private get period(): number {
    return Math.floor(this.now / this.periodMs);
  }

  /** How often to look for the next epoch. */
  private get pollMs(): number {
    return this.config.parameters.period ? Math.min(Math.max(this.periodMs / 8, 1000), HOUR_MS) : HOUR_MS / 4;
  }

  /** Half of it is random, so that clients do not all come at once. */
  private somePollMs(): number {
    return Math.ceil((this.pollMs * (1 + random())) / 2);
  }

  private waitOf(ms: number): Wait {
    return { until: this.now + Math.ceil(ms), ms: Math.ceil(ms) };
  }

  private msLeft(wait: Wait | undefined): number {
    return Math.max(0, (wait?.until ?? 0) - this.now);
  }

  private readonly isDue = ({ send }: HeldReport): boolean => send !== undefined && this.msLeft(send) === 0;
}
