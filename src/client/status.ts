// What a user sees of an outbox.

import type { JsonValue } from "../protocol/json.js";
import { type Questions, questionAnsweredBy } from "../protocol/questions.js";
import { Clock } from "./clock.js";
import type { Config } from "./config.js";
import { namesIn } from "./history.js";
import { type Dropped, type OutboxState, withoutCover } from "./store.js";

export interface ClientStatus {
  /** The names whose value waits to be encoded. */
  readonly names: readonly string[];
  /** Those that the mailbox has yet to acknowledge. */
  readonly reports: readonly { readonly epoch: number }[];
  /** Since the store was made. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The config's questions by name, each with this epoch's answers. */
  readonly questions?: Readonly<Record<string, { about: string; waiting: JsonValue[]; sent: JsonValue[] }>>;
  /** Present after `optOut`, and while the environment has DO_NOT_TRACK. */
  readonly optedOut?: true;
  readonly doNotTrack?: true;
}

function answersTo(questions: Questions, state: OutboxState, hasEnded: boolean): ClientStatus["questions"] {
  const { values, reports, open, history } = state;
  const held = reports.flatMap(({ answer }) => answer ?? []);
  const waiting = [...new Set([...held, ...values.map(({ name }) => name)])];
  const sent = open && !hasEnded ? namesIn(history, open.epoch).filter((name) => !held.includes(name)) : [];
  const to = (name: string, answers: readonly string[]): JsonValue[] =>
    answers.filter((each) => questionAnsweredBy(each, questions) === name).map((each) => JSON.parse(each)[1]);
  return Object.fromEntries(
    Array.from(questions, ([name, { about }]) => [
      name,
      { about, waiting: to(name, waiting), sent: to(name, sent) },
    ]),
  );
}

export function statusOf(state: OutboxState, config: Config): ClientStatus {
  const { values, reports, open, sent, dropped } = state;
  const { questions, parameters } = config;
  const clock = new Clock(config, Date.now());
  const names = values.map(({ name }) => name);
  const hasEnded = parameters.period !== undefined && clock.msLeft(open) === 0;
  return {
    names: questions
      ? [...new Set(names.flatMap((name) => questionAnsweredBy(name, questions) ?? []))]
      : names,
    reports: withoutCover(reports).map(({ epoch }) => ({ epoch })),
    sent,
    dropped,
    ...(questions && { questions: answersTo(questions, state, hasEnded) }),
  };
}
