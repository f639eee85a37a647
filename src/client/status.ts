// What a user sees of an outbox.

import { type JsonValue, parseExactJson } from "../protocol/json.js";
import { answersOf } from "../protocol/questions.js";
import { sayings } from "./answers.js";
import type { Outbox } from "./outbox.js";
import type { Dropped } from "./state.js";

interface QuestionStatus {
  readonly about: string;
  /** All that can be sent for a question with values or buckets. Any other sends what is recorded. */
  readonly answers?: JsonValue[];
  /** How many different answers a form holds. */
  readonly most: number;
  /** Whether an answer is an error's name, and the functions and file names of its top frames. */
  readonly stack?: true;
  /** The question whose answer is sent together with this one's. */
  readonly by?: string;
  /** That answer, as the next form would give it. */
  readonly group?: JsonValue;
  /** What the form that has yet to arrive says, and what the next would. */
  readonly waiting: JsonValue[];
  /** What this epoch's form said. */
  readonly sent: JsonValue[];
}

export interface ClientStatus {
  readonly consent: "unasked" | "on" | "off";
  /** Whether nothing is collected only because the user has yet to be asked. */
  readonly shouldAsk: boolean;
  /** The names that have a value which waits. */
  readonly names: readonly string[];
  /** The form that the mailbox has yet to acknowledge, if any. */
  readonly reports: readonly { readonly epoch: number }[];
  /** The forms since the store was made. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  readonly questions?: Readonly<Record<string, QuestionStatus>>;
  readonly optedOut?: true;
  /** Present under DO_NOT_TRACK or Global Privacy Control, and in a CI run that the config does not count. */
  readonly doNotTrack?: true;
}

const parsed = (answers: readonly string[]): JsonValue[] =>
  answers.map((each) => parseExactJson(each) as JsonValue);

export function statusOf({ state, config, clock }: Outbox): Omit<ClientStatus, "consent" | "shouldAsk"> {
  const { answers, groups, form, rest, sent, dropped } = state;
  const { questions, parameters } = config;
  const names = [...new Set(answers.map(({ name }) => name))];
  const status = { names, reports: form?.sealed ? [{ epoch: form.epoch }] : [], sent, dropped };
  if (!questions) return status;
  const hasEnded = parameters.period !== undefined && clock.msLeft(rest) === 0;
  const saidTo = (name: string): string[] =>
    form?.said.flatMap((each) => (each.name === name ? each.value : [])) ?? [];
  const next = sayings(
    questions,
    answers.filter(({ asked }) => asked),
    groups,
  );
  const shown = Array.from(questions, ([name, question]): [string, QuestionStatus] => {
    const { about, most = 1, stack, by } = question;
    const listed = answersOf(question);
    const [own, breakdown] = next.filter(({ section }) => section.name === name);
    const group = breakdown?.group;
    const waiting = parsed([...new Set([...(form?.sealed ? saidTo(name) : []), ...own.answers])]);
    const sent = parsed(form?.sealed || hasEnded ? [] : saidTo(name));
    const members = { answers: listed && parsed(listed), stack, by, group: group && parsed([group])[0] };
    const present = Object.entries(members).filter(([, each]) => each !== undefined);
    return [name, { about, most, ...Object.fromEntries(present), waiting, sent }];
  });
  return { ...status, questions: Object.fromEntries(shown) };
}
