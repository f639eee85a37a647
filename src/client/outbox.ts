// Every change that a client's outbox can undergo. Each is one atomic step of the store, and none waits for the
// network, so a crash or a second client on the same store can only ever repeat work.
//
//   record → follow, which gives a draft → keepForm → settle, or back off and post the same bytes again

import { StarError } from "../errors.js";
import { backOffMs, type Failure } from "../protocol/answer.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import type { Question } from "../protocol/questions.js";
import { answerTo, type Draft, draftOf, groupNameOf } from "./answers.js";
import { costOf, isInBudget } from "./budget.js";
import { Clock, HOUR_MS } from "./clock.js";
import type { Config } from "./config.js";
import { covers, withEpoch } from "./history.js";
import {
  type Answer,
  type Dropped,
  type HeldForm,
  newId,
  type OutboxState,
  type Sealed,
  type Setback,
} from "./state.js";

/** For each name. */
const MAX_ANSWERS = 256;
/** The longest `Retry-After` that is believed. */
const LONGEST_WAIT_MS = 24 * HOUR_MS;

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

/** The oldest of a question's values that a newer one would stand for, or else the oldest. */
function leastNeeded(question: Question, own: readonly Answer[]): Answer {
  const answers = own.map(({ measurement }) => answerTo(question, measurement.parts[0]));
  return own.find((_, index) => answers.includes(answers[index], index + 1)) ?? own[0];
}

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
  readonly clock: Clock;
  /** Only a value, or the first step of a flush that is due, starts a store. No later step can undo `forget`. */
  isStarted = false;

  constructor(
    readonly state: OutboxState,
    readonly config: Config,
    now: number,
    /** False while the user refuses. */
    private readonly maySend = true,
  ) {
    this.clock = new Clock(config, now);
    // The clock may have been set back.
    for (const wait of [state.rest, state.backOff])
      if (wait) wait.until = Math.min(wait.until, now + wait.ms);
    for (const answer of state.answers) answer.at = Math.min(answer.at, now);
    const fresh = state.answers.filter(({ at }) => !this.clock.hasExpired(at));
    this.drop("too-old", state.answers.length - fresh.length);
    state.answers = fresh;
  }

  /** Changes when the outbox is erased, and with each form that is made. */
  get stamp(): string {
    return JSON.stringify([this.state.id, this.state.history]);
  }

  /** Keeps the latest value of the one name that a config without questions has. */
  record({ name, measurement }: Pick<Answer, "name" | "measurement">): void {
    const { state, clock } = this;
    if (state.only && state.only.name !== name && !clock.hasExpired(state.only.at)) {
      const hint =
        "declare questions with star client config --questions, so that all the answers travel as one form";
      throw new StarError("USAGE", "a config without questions takes one name, and this is a second", hint);
    }
    this.isStarted = true;
    state.only = { name, at: clock.now };
    state.answers = state.answers.filter((each) => each.asked || each.name !== name);
    state.answers.push({ id: newId(), name, measurement, at: clock.now });
  }

  answer({ name, measurement }: Pick<Answer, "name" | "measurement">, question: Question): void {
    const { state } = this;
    const [value] = measurement.parts;
    this.isStarted = true;
    const by = groupNameOf(question);
    const group = state.groups.find((each) => each.name === by)?.value;
    const own = state.answers.filter((each) => each.asked && each.name === name);
    const repeat = own.find(
      (each) => each.measurement.parts[0] === value && each.by === by && each.group === group,
    );
    this.noteGroup(name, value);
    // Most runs of a program repeat the last one's answers, and a step that changes nothing writes nothing.
    if (repeat && repeat === own.at(-1) && this.standsForRepeat(repeat)) return;
    const replaced = repeat ?? (own.length >= MAX_ANSWERS && leastNeeded(question, own));
    state.answers = state.answers.filter((each) => each !== replaced);
    state.answers.push({ id: newId(), name, measurement, at: this.clock.now, asked: true, by, group });
  }

  /** Whether to ask the key holder now. With questions, that never depends on what was recorded. */
  isDue(): boolean {
    const { state, clock, config } = this;
    if (clock.msLeft(state.backOff) > 0) this.progress.setback = state.backOff;
    else if (clock.msLeft(state.rest) === 0)
      this.isStarted =
        this.maySend && Boolean(state.form?.sealed || draftOf(config, state.answers, state.groups));
    else if (state.quotaSpentIn !== undefined) this.progress.setback = { cause: "rate-limited" };
    return this.isStarted;
  }

  /**
   * Lets go of another epoch's form, whose answers then go into the next. An epoch's key is replaced only when it is
   * stolen, and the thief could test guesses against a form that was made under it.
   */
  follow(published: PublicParameters): void {
    const { state } = this;
    const { epoch, key = keyOf(published), sealed } = state.form ?? {};
    if (state.quotaSpentIn !== published.epoch) state.quotaSpentIn = undefined;
    if (epoch === published.epoch && key === keyOf(published)) return;
    if (sealed) this.drop("too-late", 1);
    state.form = undefined;
  }

  /** What the epoch's form would say, unless it has had one. */
  draft(published: PublicParameters): Draft | undefined {
    const { state, config } = this;
    return this.mayMakeForm(published) ? draftOf(config, state.answers, state.groups) : undefined;
  }

  /** A form exists only if this step stores it, so no crash or rival can make a second, or toss its coins again. */
  keepForm(published: PublicParameters, draft: Draft, sealed: Sealed | undefined): void {
    const { state, clock } = this;
    if (!this.mayMakeForm(published)) return;
    const { content, uses } = draft;
    const firstRounds = "parts" in content ? [] : content.filter(({ section }) => !section.by);
    const said = firstRounds.flatMap(({ section: { name }, answers }) =>
      answers.map((value) => ({ name, value })),
    );
    state.form = { epoch: published.epoch, key: keyOf(published), sealed, uses, said };
    state.history = withEpoch(state.history, published.epoch);
    const cost = costOf(this.config, published);
    if (cost && clock.period) state.spending = { period: clock.period, epsilon: this.spentInPeriod + cost };
    this.progress.encoded++;
    // The one report of a config without questions was sampled out.
    if (!sealed) this.finish(state.form);
  }

  /** The form, unless its epoch's quota is spent. Two flushes may both post it, since a repeat costs nothing. */
  unsent(): HeldForm | undefined {
    const { form, quotaSpentIn } = this.state;
    return quotaSpentIn === form?.epoch ? undefined : form;
  }

  /** The form was acknowledged, or else refused for good with this cause. Its answers then go into the next. */
  settle({ body }: Sealed, refusal?: string): void {
    const { form } = this.state;
    if (form?.sealed?.body !== body) return;
    if (refusal === undefined) this.finish(form);
    else {
      this.drop(refusal, 1);
      this.state.form = undefined;
    }
  }

  noteQuotaSpent(epoch: number): void {
    this.state.quotaSpentIn = epoch;
  }

  /** The key holder has given all the answers that it will. A back-off that another flush has just begun stays. */
  conclude({ epoch }: PublicParameters): void {
    const { state, clock } = this;
    if (clock.msLeft(state.backOff) === 0) state.backOff = undefined;
    const isSpent = state.quotaSpentIn === epoch;
    if (isSpent) this.progress.setback = { cause: "rate-limited" };
    if (isSpent || (covers(state.history, epoch) && !state.form?.sealed))
      state.rest = clock.waitOf(clock.msToEnd(epoch));
  }

  backOff(failure: Failed): void {
    const failures = (this.state.backOff?.failures ?? 0) + 1;
    const askedMs = Math.min(failure.retryAfterMs ?? 0, LONGEST_WAIT_MS);
    const wait = this.clock.waitOf(Math.max(backOffMs(failures, 1000, this.clock.pollMs), askedMs));
    this.progress.setback = setbackOf(failure, this.config.server.origin);
    this.state.backOff = { ...wait, failures, ...this.progress.setback };
  }

  /** How many answers wait, or 1 for an empty form that does, and when to flush again. */
  outlook(): { waiting: number; nextFlushMs: number } {
    const { state, clock } = this;
    const waiting = state.answers.length || Number(state.form?.sealed !== undefined);
    return { waiting, nextFlushMs: clock.msLeft(state.backOff) || clock.somePollMs() };
  }

  /** Remembers the latest answer to a question by which another is counted. */
  private noteGroup(name: string, value: string): void {
    const { state, config } = this;
    const givesGroup = [...(config.questions?.values() ?? [])].some((each) => groupNameOf(each) === name);
    if (givesGroup && state.groups.some((each) => each.name === name && each.value === value)) return;
    state.groups = state.groups
      .filter((each) => each.name !== name)
      .concat(givesGroup ? { name, value } : []);
  }

  /** Whether it is recent, and no form that is held or being made will use it up. */
  private standsForRepeat({ id, at }: Answer): boolean {
    const { state, clock } = this;
    return clock.now - at < HOUR_MS && clock.msLeft(state.rest) > 0 && !state.form?.uses.includes(id);
  }

  private finish(form: HeldForm): void {
    const { state } = this;
    form.sealed = undefined;
    state.answers = state.answers.filter(({ id }) => !form.uses.includes(id));
    state.sent++;
    this.progress.sent++;
  }

  private mayMakeForm({ epoch }: PublicParameters): boolean {
    const { history, quotaSpentIn } = this.state;
    return !covers(history, epoch) && quotaSpentIn !== epoch && isInBudget(this.config, this.spentInPeriod);
  }

  private get spentInPeriod(): number {
    const { spending } = this.state;
    return spending && spending.period === this.clock.period ? spending.epsilon : 0;
  }

  private drop(cause: string, count: number): void {
    for (const counts of [this.state.dropped, this.progress.dropped]) addDropped(counts, cause, count);
  }
}
