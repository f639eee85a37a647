// What a client keeps. `outbox.ts` has every change that it can undergo, and `store.ts` makes it one text.

import type { Measurement } from "../protocol/measurement.js";
import type { Span } from "./history.js";

/** Its length is kept too, so that a clock that is set back cannot make it longer. */
export interface Wait {
  until: number;
  readonly ms: number;
}

/** A value as it was recorded. */
export interface Answer {
  readonly id: number;
  readonly name: string;
  readonly measurement: Measurement;
  /** When, in Unix milliseconds. */
  at: number;
  /** It answers a question. Any other value is for a config without questions. */
  readonly asked?: boolean | undefined;
  /** The question that gave its group, and the latest value of that question, if there was one. */
  readonly by?: string | undefined;
  readonly group?: string | undefined;
}

/** A post to the mailbox. */
export interface Sealed {
  /** The bytes of a form in base64url, or else sealed lines. */
  readonly body: string;
  /** With lines: the digest of the gateway's key. */
  readonly sealedTo?: string | undefined;
  /** The lines were stored for a relay, and are sealed as they leave. */
  readonly unsealed?: boolean | undefined;
}

/** The form of the epoch, from the step that stores it until that epoch is seen to have closed. */
export interface HeldForm {
  readonly epoch: number;
  /** The start of the epoch's public key that it was made under. */
  readonly key?: string | undefined;
  /** Absent once the mailbox has acknowledged it. */
  sealed?: Sealed | undefined;
  /** The ids of its answers, which wait until then. */
  readonly uses: readonly number[];
  /** Its answers, for the user to see. */
  said: readonly { readonly name: string; readonly value: string }[];
}

/** Why a flush could not do all that was due. */
export type Delay = "offline" | "unavailable" | "rate-limited" | "stale-keys";

export interface Setback {
  readonly cause: Delay;
  /** The origin and the status of an answer that waiting is unlikely to change, such as a 403 or a redirect. */
  readonly server?: string | undefined;
  readonly status?: number | undefined;
}

export interface BackOff extends Wait, Setback {
  readonly failures: number;
}

/** Counts by cause. */
export type Dropped = Record<string, number>;

export interface OutboxState {
  readonly collection: string;
  /** Random. A form is kept only in the outbox that it was made from, so no flush can undo `forget`. */
  readonly id: number;
  /** The oldest comes first. */
  answers: Answer[];
  /** The latest value of each question that gives a group. */
  groups: { readonly name: string; readonly value: string }[];
  /** Without questions: the one name, and when it was last recorded. */
  only?: { readonly name: string; readonly at: number } | undefined;
  form?: HeldForm | undefined;
  history: Span[];
  /** Until the epoch that has had its form, or has no quota left, is due to end. */
  rest?: Wait | undefined;
  /** The ε spent in one period of the device's own time, which no key holder can cut short. */
  spending?: { readonly period: number; readonly epsilon: number } | undefined;
  /** The epoch whose quota is used up. */
  quotaSpentIn?: number | undefined;
  backOff?: BackOff | undefined;
  sent: number;
  readonly dropped: Dropped;
}

export const newId = (): number => Math.floor(Math.random() * 2 ** 48);

export const emptyState = (collection: string): OutboxState => ({
  collection,
  id: newId(),
  answers: [],
  groups: [],
  history: [],
  sent: 0,
  dropped: {},
});

/** All that a store holds. */
export interface Stored {
  /** Absent until the user has chosen. */
  readonly consent?: "on" | "off" | undefined;
  /** What the store held when it was found damaged. Whatever the user had chosen is unknown, so nothing is collected. */
  readonly damaged?: string | undefined;
  /** One for each collection, the last used first. */
  readonly outboxes: readonly OutboxState[];
}

const MAX_OUTBOXES = 4;

/** A release that moves to a new collection takes along the answers to questions, and gives up the form that had them. */
export function outboxIn(
  { outboxes }: Stored,
  collection: string,
): { state: OutboxState; others: OutboxState[]; isNew: boolean } {
  const own = outboxes.find((each) => each.collection === collection);
  const others = outboxes.filter((each) => each !== own).slice(0, MAX_OUTBOXES - 1);
  if (own || others.length === 0) return { state: own ?? emptyState(collection), others, isNew: !own };
  const [last, ...older] = others;
  const [answers, left] = [true, undefined].map((asked) =>
    last.answers.filter((each) => each.asked === asked),
  );
  return {
    state: { ...emptyState(collection), answers, groups: last.groups },
    others: [{ ...last, answers: left, form: answers.length > 0 ? undefined : last.form }, ...older],
    isNew: true,
  };
}
