// What a user sees of an outbox.

import type { JsonValue } from "../protocol/json.js";
import { sayings } from "./answers.js";
import type { Outbox } from "./outbox.js";
import type { Dropped } from "./store.js";

export interface ClientStatus {
  /** The names that have a value which waits. */
  readonly names: readonly string[];
  /** The form that the mailbox has yet to acknowledge, if any. */
  readonly reports: readonly { readonly epoch: number }[];
  /** The forms since the store was made. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The config's questions by name, each with what the next form would say, and what this epoch's said. */
  readonly questions?: Readonly<Record<string, { about: string; waiting: JsonValue[]; sent: JsonValue[] }>>;
  /** Present after `optOut`, and while the environment has DO_NOT_TRACK. */
  readonly optedOut?: true;
  readonly doNotTrack?: true;
}

export function statusOf({ state, config, clock }: Outbox): ClientStatus {
  const { answers, groups, form, rest, sent, dropped } = state;
  const { questions, parameters } = config;
  const names = [...new Set(answers.map(({ name }) => name))];
  const status = { names, reports: form?.sealed ? [{ epoch: form.epoch }] : [], sent, dropped };
  if (!questions) return status;
  const hasEnded = parameters.period !== undefined && clock.msLeft(rest) === 0;
  const said = form && !form.sealed && !hasEnded ? form.said : [];
  const next = sayings(
    questions,
    answers.filter(({ asked }) => asked),
    groups,
  );
  const shown = Array.from(questions, ([name, { about }]) => {
    const waiting = next.find(({ section }) => section.name === name)?.answers ?? [];
    const given = said.flatMap((each) => (each.name === name ? each.value : []));
    return [
      name,
      {
        about,
        waiting: waiting.map((each) => JSON.parse(each)),
        sent: given.map((each) => JSON.parse(each)),
      },
    ];
  });
  return { ...status, questions: Object.fromEntries(shown) };
}
