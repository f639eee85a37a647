// Every change that a client's outbox can undergo. Each is one atomic step of the store, and none waits for the
// network, so a crash or a second client on the same store can only ever repeat work.
//
//   a value or answer    record or answer → claimValues → keepReport
//   a report to relay    schedule → (if private, readCoins) → claimParcel → settle, or postpone and claim again
//   a report to mail     claimParcel → settle, or postpone and claim again while its epoch is open

import { backOffMs, type Failure } from "../delivery/answer.js";
import type { Packed, Parcel } from "../delivery/delivery.js";
import { CLIENT_LIMITS } from "../delivery/fetch.js";
import { StarError } from "../errors.js";
import { fromBase64url, toBase64url } from "../protocol/base64url.js";
import type { Measurement } from "../protocol/measurement.js";
import type { Parameters } from "../protocol/parameters.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { ACTIVE, questionAnsweredBy, startOfAnswers } from "../protocol/questions.js";
import { Clock, HOUR_MS, random } from "./clock.js";
import type { Config } from "./config.js";
import { epsilonSpent, mayHaveReported, namesIn, noteReported } from "./history.js";
import { costOf, reportsLeft } from "./policy.js";
import {
  type Dropped,
  type HeldReport,
  type OutboxState,
  type Queue,
  type RecordedValue,
  type Setback,
  withoutCover,
} from "./store.js";

const MAX_VALUES = 256;
const MAX_REPORTS = 1024;
/** A report this many epochs from the current one is of no use, and would mark its sender as long absent. */
const MAX_AGE = 7;
/** The longest `Retry-After` that is believed. */
const LONGEST_WAIT_MS = 24 * HOUR_MS;
/** Longer than a request can take. After a crash, this is how long the claimed value or report waits. */
const CLAIM_MS = CLIENT_LIMITS.timeoutMs + 10_000;

/** Takes the items that meet `test` out of `list`, and gives them. */
function takeOut<T>(list: T[], test: (item: T) => boolean): T[] {
  const taken = list.filter(test);
  list.splice(0, list.length, ...list.filter((item) => !test(item)));
  return taken;
}

export function addDropped(counts: Dropped, cause: string, count: number): void {
  if (count > 0) counts[cause] = (counts[cause] ?? 0) + count;
}

const keyOf = ({ publicKeys, epoch }: PublicParameters): string => publicKeys[epoch].slice(0, 12);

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

/** After an opt-out. An answer whose report was never offered to anyone has not been given. */
export function withoutWaiting(state: OutboxState): OutboxState {
  for (const { epoch, answer } of state.reports.filter(({ send }) => !send))
    takeOut(namesIn(state.history, epoch), (name) => name === answer);
  return { ...state, values: [], reports: [], sample: [] };
}

/** The state as one step finds it, at one moment. */
export class Outbox {
  readonly progress: Progress = { encoded: 0, sent: 0, dropped: {} };
  private readonly clock: Clock;

  constructor(
    private readonly state: OutboxState,
    private readonly config: Config,
    now: number,
  ) {
    this.clock = new Clock(config, now);
    const { nextRefresh, open, values, reports, sample, backOffs } = state;
    const waits = [
      nextRefresh,
      open,
      ...values.map(({ claim }) => claim),
      ...[...reports, ...sample].map(({ send }) => send),
      ...Object.values(backOffs),
    ];
    // The clock may have been set back.
    for (const wait of waits) if (wait) wait.until = Math.min(wait.until, now + wait.ms);
  }

  record(name: string, measurement: Measurement): void {
    const { values } = this.state;
    // The next flush must fetch star.json for this value, even if it comes to send a report.
    this.state.nextRefresh = undefined;
    const earlier = values.find((each) => each.name === name);
    if (earlier) earlier.measurement = measurement;
    else if (values.length < MAX_VALUES) values.push({ name, measurement });
    else throw new StarError("FULL", `${MAX_VALUES} names are waiting already`, "flush, or use fewer names");
  }

  /** An answer's name is its measurement. A repeat is passed over, since each request shows the key holder a use. */
  answer(measurement: string): void {
    const { open, values, history } = this.state;
    const reported = open && this.clock.msLeft(open) > 0 ? namesIn(history, open.epoch) : [];
    if (this.isNewAnswer(measurement, [...reported, ...values.map(({ name }) => name)]))
      this.record(measurement, { parts: [measurement] });
  }

  /** Whether a flush would change nothing, and ask nobody. */
  isIdle(): boolean {
    const { values, reports, sample } = this.state;
    return (
      values.length + sample.length === 0 &&
      (reports.length === 0 || (!!this.config.relay && this.isTooEarly()))
    );
  }

  /** After a change of config. A relay takes no mail, a mailbox no closed epoch, and questions only their answers. */
  dropUndeliverable(): void {
    const isAnswer = ({ name, measurement }: RecordedValue): boolean =>
      name === measurement.parts[0] && (name === ACTIVE || this.questionOf(name) !== undefined);
    if (this.config.questions)
      this.drop("does-not-fit", takeOut(this.state.values, (value) => !isAnswer(value)).length);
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
    // A fetch just before each report would let the host of star.json match addresses to reports.
    const cameToSend = this.config.spread > 0 && this.clock.msLeft(nextRefresh) > 0 && this.hasDue();
    return values.length + reports.length > 0 && !cameToSend && !this.isTooEarly() && this.mayTry("server");
  }

  /** Gives each report whose epoch has closed a time of its own, within the spread from that epoch's end. */
  schedule(openEpoch: number): void {
    const { state, clock } = this;
    if (!this.config.relay) this.giveUp(({ epoch }) => epoch < openEpoch);
    for (const queue of [state.reports, state.sample])
      this.drop(
        "too-old",
        withoutCover(takeOut(queue, ({ epoch }) => Math.abs(openEpoch - epoch) > MAX_AGE)).length,
      );
    for (const report of state.reports.filter(({ epoch, send }) => epoch < openEpoch && !send)) {
      const ownMs =
        random() * clock.spreadMs - clock.msSinceEnd(report.epoch, openEpoch, state.presumedOpenUntil);
      report.send = this.clock.waitOf(Math.max(ownMs, clock.msPast(state.backOffs.reports)));
    }
    state.nextRefresh = clock.waitOf(clock.msToRefresh());
    state.presumedOpenUntil = Math.min(state.nextRefresh.until, clock.periodEnd);
    if (this.config.questions) state.open = { epoch: openEpoch, ...clock.waitOf(clock.msToEnd(openEpoch)) };
  }

  /** An epoch's key is replaced when it is stolen, and the thief could test guesses against these reports. */
  dropStolen(published: PublicParameters): void {
    this.giveUp(
      ({ epoch, key }) => epoch === published.epoch && key !== undefined && key !== keyOf(published),
    );
  }

  hasDue(): boolean {
    return this.state.reports.some(this.isDue);
  }

  hasScheduled(): boolean {
    return this.state.reports.some(({ send }) => send);
  }

  keepGatewayKey(key: Uint8Array): void {
    this.state.gateway = toBase64url(key);
  }

  // From values to reports.

  /** The longest waiting values that may be encoded now. With none left, the server's failures are forgotten. */
  claimValues(parameters: Parameters, most: number): RecordedValue[] {
    // In the same step, since an answer can be recorded at any moment of a flush.
    if (this.config.questions) this.chooseAnswers(parameters.epoch);
    const { values, reports, quotaSpentIn } = this.state;
    // A value that another flush has claimed keeps its share of the budget, so the oldest still come first.
    const free = values
      .filter(({ name }) => this.mayEncode(name, parameters))
      .slice(0, this.reportsInBudget(parameters))
      .filter(({ claim }) => this.clock.msLeft(claim) === 0)
      .slice(0, Math.min(most, MAX_REPORTS - reports.length));
    if (free.length > 0 && quotaSpentIn !== parameters.epoch) {
      const claim = { ...this.clock.waitOf(CLAIM_MS), id: String(random()) };
      return free.map((value) => Object.assign(value, { claim }));
    }
    if (free.length > 0) this.progress.setback = { cause: "rate-limited" };
    this.clearBackOff("server");
    return [];
  }

  /** A report exists only if this step stores it, so no crash or rival can make a second, or draw its coin again. */
  keepReport(
    parameters: PublicParameters,
    claimed: RecordedValue,
    made: Made,
    drawCoin: () => boolean,
  ): void {
    const { values, history } = this.state;
    const { epoch, privacy } = parameters;
    const held = values.find(({ name }) => name === claimed.name);
    const unchanged = JSON.stringify(held?.measurement) === JSON.stringify(claimed.measurement);
    // Slow hardening can outlast a claim. But if the value differs and the claim is gone too, `forget` has run.
    const isWanted = unchanged || held?.claim?.id === claimed.claim?.id;
    if (!isWanted || !this.mayEncode(claimed.name, parameters) || this.reportsInBudget(parameters) === 0)
      return;
    const answer = this.config.questions && claimed.name;
    this.hold({ epoch, key: keyOf(parameters), ...made, answer, ...(privacy && { sampled: drawCoin() }) });
    const cost = costOf(this.config, parameters);
    noteReported(history, claimed.name, epoch, cost);
    const { period } = this.clock;
    if (cost && period) this.state.spending = { period, epsilon: this.spentInPeriod + cost };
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
      if (sampled)
        this.state.sample.push({
          ...report,
          send: this.clock.waitOf(this.clock.msPast(this.state.backOffs.sample)),
        });
      else this.countAsSent(withoutCover([report]).length);
    }
  }

  /** Starts from a due report at random: the order of recording is not for the gateway to see. */
  claimParcel(queue: Queue, most: number, mostBytes: number): Parcel | undefined {
    const scheduled = this.scheduledIn(queue);
    const due = scheduled.filter(this.isDue);
    if (scheduled.length === 0 || !this.mayTry(queue) || due.length === 0) return undefined;
    const [first] = due.splice(Math.floor(random() * due.length), 1);
    const { epoch, sealedTo, text } = first;
    const alike = due.filter((each) => each.epoch === epoch && each.sealedTo === sealedTo);
    const reports = [first, ...alike].slice(0, Math.min(most, mostBytes / (text.length + 1)));
    // Mail needs no claim, since a repeat costs nothing. So a page that reloads in mid-flush can post it at once.
    if (!sealedTo) first.send = this.clock.waitOf(CLAIM_MS);
    const gatewayKey = this.config.files && fromBase64url(this.state.gateway);
    return { epoch, sealedTo, reports: reports.map((each) => each.text), gatewayKey };
  }

  /** The parcel was acknowledged, or else refused for good with this cause. */
  settle(queue: Queue, parcel: Parcel, refusal?: string): void {
    this.clearBackOff(queue);
    const { length } = withoutCover(takeOut(this.state[queue], ({ text }) => parcel.reports.includes(text)));
    if (refusal) this.drop(refusal, length);
    else this.countAsSent(length);
  }

  /** Reports that all came back when the wait ends would show the gateway that they have one sender. */
  postpone(queue: Queue, failure: Failed): void {
    const { state } = this;
    this.backOff(queue, failure);
    // A failure of the sample must cause no fetch, which would give its coins away.
    if (failure.kind === "stale-key" && queue === "reports") state.gateway = state.nextRefresh = undefined;
    for (const report of this.scheduledIn(queue))
      report.send = this.clock.waitOf(this.clock.msPast(state.backOffs[queue]));
  }

  // Waiting.

  backOff(what: "server" | Queue, failure: Failed): void {
    const { backOffs } = this.state;
    const failures = (backOffs[what]?.failures ?? 0) + 1;
    const askedMs = Math.min(failure.retryAfterMs ?? 0, LONGEST_WAIT_MS);
    const wait = this.clock.waitOf(Math.max(backOffMs(failures, 1000, this.clock.pollMs), askedMs));
    this.progress.setback = setbackOf(failure);
    backOffs[what] = { ...wait, failures, ...this.progress.setback };
    if (what === "server") this.state.nextRefresh = undefined;
  }

  private nextFlushMs(): number {
    const { values, reports, nextRefresh, backOffs } = this.state;
    const untilRetry = backOffs.server ? this.clock.msLeft(backOffs.server) : this.clock.somePollMs();
    const refresh = this.clock.msLeft(nextRefresh) || untilRetry;
    const relay = this.clock.msLeft(backOffs.reports);
    const times = [
      ...values.map(({ claim }) => Math.min(refresh, this.clock.msLeft(claim) || refresh)),
      // Refreshing goes on during a long spread, so that none of it is left to the moment of sending.
      ...reports.map(({ send, sampled }) =>
        send
          ? Math.max(Math.min(this.clock.msLeft(send), refresh), sampled === undefined ? relay : 0)
          : refresh,
      ),
    ];
    return times.length === 0 ? this.clock.somePollMs() : Math.min(...times);
  }

  /** How many values and reports wait, and when to flush again. */
  outlook(): { waiting: number; nextFlushMs: number } {
    const { values, reports, sample } = this.state;
    const waiting = values.length + withoutCover([...reports, ...sample]).length;
    return { waiting, nextFlushMs: this.nextFlushMs() };
  }

  /** Keeps the answers that are new to this epoch. A client with any answer in it must also say that it is active. */
  private chooseAnswers(epoch: number): void {
    const { state } = this;
    const given = [...namesIn(state.history, epoch)];
    const active = state.values.find(({ name }) => name === ACTIVE) ?? {
      name: ACTIVE,
      measurement: { parts: [ACTIVE] },
    };
    const chosen: RecordedValue[] = [];
    for (const value of state.values) {
      if (mayHaveReported(state.history, value.name, epoch) || !this.isNewAnswer(value.name, given)) continue;
      given.push(value.name);
      chosen.push(value);
    }
    const owesActive = !given.includes(ACTIVE) && given.some((each) => this.questionOf(each));
    state.values = owesActive ? [active, ...chosen] : chosen;
  }

  /** Reports that wait for their epoch's end are no reason to show a use before that is due. */
  private isTooEarly(): boolean {
    const { open, values } = this.state;
    return this.clock.msLeft(open) > 0 && values.length === 0 && !this.hasScheduled();
  }

  private questionOf(measurement: string): string | undefined {
    return this.config.questions && questionAnsweredBy(measurement, this.config.questions);
  }

  /** Whether an answer is neither among those `given` nor one too many for its question. */
  private isNewAnswer(answer: string, given: readonly string[]): boolean {
    const name = this.questionOf(answer);
    if (name === undefined || given.includes(answer)) return false;
    const { most = 1 } = this.config.questions?.get(name) ?? {};
    const start = startOfAnswers(name);
    return given.filter((each) => each.startsWith(start)).length < most;
  }

  /** The key holder sees who posts, so the coin of mail need not wait for anything. */
  private hold(report: HeldReport): void {
    const { sampled, ...mail } = report;
    if (!report.sealedTo) this.state.reports.push(report);
    else if (sampled === false) this.countAsSent(withoutCover([report]).length);
    else this.state.reports.push({ ...mail, send: this.clock.waitOf(0) });
  }

  /** A report that was sampled out would never have been sent, so it is not lost. */
  private giveUp(isLost: (report: HeldReport) => boolean): void {
    const lost = withoutCover([
      ...takeOut(this.state.reports, isLost),
      ...takeOut(this.state.sample, isLost),
    ]);
    const sampledOut = lost.filter(({ sampled }) => sampled === false).length;
    this.countAsSent(sampledOut);
    this.drop("too-late", lost.length - sampledOut);
  }

  private mayEncode(name: string, { epoch }: Parameters): boolean {
    return this.state.reports.length < MAX_REPORTS && !mayHaveReported(this.state.history, name, epoch);
  }

  /** The budget holds for each epoch, and also for each shipped period of the device's own time. */
  private reportsInBudget(parameters: Parameters): number {
    const spent = Math.max(epsilonSpent(this.state.history, parameters.epoch), this.spentInPeriod);
    return reportsLeft(this.config, parameters, spent);
  }

  private get spentInPeriod(): number {
    const { spending } = this.state;
    return spending && spending.period === this.clock.period ? spending.epsilon : 0;
  }

  /** The reports that have a time, and need no coin to be read. */
  private scheduledIn(queue: Queue): HeldReport[] {
    return this.state[queue].filter(({ send, sampled }) => send && sampled === undefined);
  }

  private mayTry(what: "server" | Queue): boolean {
    const backOff = this.state.backOffs[what];
    if (this.clock.msLeft(backOff) === 0) return true;
    this.progress.setback = backOff;
    return false;
  }

  /** A back-off that another flush has just begun stays. */
  private clearBackOff(what: "server" | Queue): void {
    if (this.clock.msLeft(this.state.backOffs[what]) === 0) this.state.backOffs[what] = undefined;
  }

  private countAsSent(count: number): void {
    this.state.sent += count;
    this.progress.sent += count;
  }

  private drop(cause: string, count: number): void {
    for (const counts of [this.state.dropped, this.progress.dropped]) addDropped(counts, cause, count);
  }

  private readonly isDue = ({ send }: HeldReport): boolean =>
    send !== undefined && this.clock.msLeft(send) === 0;
}
