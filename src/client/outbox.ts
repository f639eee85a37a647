// Every change that a client's outbox can undergo. Each is one atomic step of the store, and none waits for the
// network, so a crash or a second client on the same store can only ever repeat work.
//
//   record or answer → claimValues → keepReport → parcel → settle, or back off while the epoch is open

import { StarError } from "../errors.js";
import { backOffMs, type Failure } from "../protocol/answer.js";
import type { Measurement } from "../protocol/measurement.js";
import type { Parameters } from "../protocol/parameters.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { ACTIVE, questionAnsweredBy, startOfAnswers } from "../protocol/questions.js";
import { Clock, HOUR_MS } from "./clock.js";
import type { Config } from "./config.js";
import { CLIENT_LIMITS } from "./fetch.js";
import { epsilonSpent, mayHaveReported, namesIn, noteReported } from "./history.js";
import { costOf, reportsLeft } from "./policy.js";
import {
  type Dropped,
  type HeldReport,
  type OutboxState,
  type RecordedValue,
  type Setback,
  withoutCover,
} from "./store.js";

const MAX_VALUES = 256;
const MAX_REPORTS = 1024;
/** The longest `Retry-After` that is believed. */
const LONGEST_WAIT_MS = 24 * HOUR_MS;
/** Longer than a request can take. After a crash, this is how long a claimed value waits. */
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

function setbackOf({ kind, passing, status }: Failed, server: string): Setback {
  if (kind === "stale-key") return { cause: "stale-keys" };
  if (status === undefined) return { cause: "offline" };
  if (status === 429) return { cause: "rate-limited" };
  // A captive portal answers 200, and goes away by itself.
  return passing || status === 200 ? { cause: "unavailable" } : { cause: "unavailable", server, status };
}

export type Made = Pick<HeldReport, "text" | "sealedTo" | "cover">;

/** What a step has done, for the result of its flush. */
export interface Progress {
  encoded: number;
  sent: number;
  readonly dropped: Dropped;
  setback?: Setback | undefined;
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
    const waits = [state.open, state.backOff, ...state.values.map(({ claim }) => claim)];
    // The clock may have been set back.
    for (const wait of waits) if (wait) wait.until = Math.min(wait.until, now + wait.ms);
  }

  record(name: string, measurement: Measurement): void {
    const { values } = this.state;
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
    return this.state.values.length + this.state.reports.length === 0;
  }

  /** Whether to ask the key holder now. Values that were recorded under other questions are dropped. */
  begin(): boolean {
    const { values, backOff } = this.state;
    const isAnswer = ({ name, measurement }: RecordedValue): boolean =>
      name === measurement.parts[0] && (name === ACTIVE || this.questionOf(name) !== undefined);
    if (this.config.questions) this.drop("does-not-fit", takeOut(values, (value) => !isAnswer(value)).length);
    if (this.clock.msLeft(backOff) === 0) return !this.isIdle();
    this.progress.setback = backOff;
    return false;
  }

  /**
   * Gives up the reports that the mailbox would not take. An epoch's key is replaced only when it is stolen, and
   * the thief could test guesses against what was made under it.
   */
  follow(published: PublicParameters): void {
    const { state, clock } = this;
    const isLost = ({ epoch, key = keyOf(published) }: HeldReport): boolean =>
      epoch !== published.epoch || key !== keyOf(published);
    this.drop("too-late", withoutCover(takeOut(state.reports, isLost)).length);
    if (this.config.questions)
      state.open = { epoch: published.epoch, ...clock.waitOf(clock.msToEnd(published.epoch)) };
  }

  // From values to reports.

  /** The longest waiting values that may be encoded now. */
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
      const claim = { ...this.clock.waitOf(CLAIM_MS), id: String(Math.random()) };
      return free.map((value) => Object.assign(value, { claim }));
    }
    if (free.length > 0) this.progress.setback = { cause: "rate-limited" };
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
    const { epoch } = parameters;
    const held = values.find(({ name }) => name === claimed.name);
    const unchanged = JSON.stringify(held?.measurement) === JSON.stringify(claimed.measurement);
    // Slow hardening can outlast a claim. But if the value differs and the claim is gone too, `forget` has run.
    const isWanted = unchanged || held?.claim?.id === claimed.claim?.id;
    if (!isWanted || !this.mayEncode(claimed.name, parameters) || this.reportsInBudget(parameters) === 0)
      return;
    const answer = this.config.questions && claimed.name;
    if (drawCoin()) this.state.reports.push({ epoch, key: keyOf(parameters), ...made, answer });
    else if (!made.cover) this.countAsSent(1);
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

  /** Reports that can leave in one post. They need no claim, since a repeat costs nothing. */
  parcel(most: number, mostBytes: number): HeldReport[] {
    const [first] = this.state.reports;
    const alike = this.state.reports.filter(
      (each) => each.epoch === first.epoch && each.sealedTo === first.sealedTo,
    );
    return first ? alike.slice(0, Math.min(most, mostBytes / (first.text.length + 1))) : [];
  }

  /** The parcel was acknowledged, or else refused for good with this cause. */
  settle(parcel: readonly HeldReport[], refusal?: string): void {
    const isSettled = ({ text }: HeldReport): boolean => parcel.some((each) => each.text === text);
    const { length } = withoutCover(takeOut(this.state.reports, isSettled));
    if (refusal) this.drop(refusal, length);
    else this.countAsSent(length);
  }

  // Waiting.

  backOff(failure: Failed): void {
    const failures = (this.state.backOff?.failures ?? 0) + 1;
    const askedMs = Math.min(failure.retryAfterMs ?? 0, LONGEST_WAIT_MS);
    const wait = this.clock.waitOf(Math.max(backOffMs(failures, 1000, this.clock.pollMs), askedMs));
    this.progress.setback = setbackOf(failure, this.config.server.origin);
    this.state.backOff = { ...wait, failures, ...this.progress.setback };
  }

  /** A back-off that another flush has just begun stays. */
  clearBackOff(): void {
    if (this.clock.msLeft(this.state.backOff) === 0) this.state.backOff = undefined;
  }

  /** How many values and reports wait, and when to flush again. */
  outlook(): { waiting: number; nextFlushMs: number } {
    const { state, clock } = this;
    const waiting = state.values.length + withoutCover(state.reports).length;
    const claims = state.values.map(({ claim }) => clock.msLeft(claim)).filter((ms) => ms > 0);
    return { waiting, nextFlushMs: clock.msLeft(state.backOff) || Math.min(clock.somePollMs(), ...claims) };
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

  private countAsSent(count: number): void {
    this.state.sent += count;
    this.progress.sent += count;
  }

  private drop(cause: string, count: number): void {
    for (const counts of [this.state.dropped, this.progress.dropped]) addDropped(counts, cause, count);
  }
}
