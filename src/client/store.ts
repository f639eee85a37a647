// What a client keeps, and how that is one text in a store. `outbox.ts` has every change that it can undergo.

import { ifPossible, StarError } from "../errors.js";
import { isInteger, isObject, type JsonObject, parseJson } from "../protocol/json.js";
import type { Measurement } from "../protocol/measurement.js";
import type { Span } from "./history.js";
import { migrated } from "./migration.js";

/** Holds one text. */
export interface Store {
  /**
   * Replaces the text by what `change` makes of it, with no other update in between, and resolves once
   * that is durable. `undefined` stands for no text. If `change` throws, the text stays and this rejects.
   * A store that finds a conflict may call `change` again, with the newer text. A store that waits for
   * another's update may reject once `signal` aborts.
   */
  update(change: (text: string | undefined) => string | undefined, signal?: AbortSignal): Promise<void>;
}

/** Forgets everything when the program ends, so it is for tests. */
export function memoryStore(): Store {
  let stored: string | undefined;
  return {
    async update(change) {
      stored = change(stored);
    },
  };
}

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

const VERSION = 3;
const MAX_DAMAGED_LENGTH = 1 << 16;

/** An earlier release that shares the store knows a refusal only by `optedOut`, and would erase any other. */
export const formatStored = (stored: Stored): string =>
  JSON.stringify({ version: VERSION, ...stored, optedOut: stored.consent === "off" || undefined });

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

const isText = (value: unknown): boolean => typeof value === "string";
const areNumbers = (...values: unknown[]): boolean => values.every(Number.isSafeInteger);
const areTexts = (list: unknown): boolean => Array.isArray(list) && list.every(isText);
const isWait = (wait: unknown): boolean =>
  wait === undefined || (isObject(wait) && areNumbers(wait.until, wait.ms));
const isListOf = (list: unknown, check: (item: JsonObject) => boolean): boolean =>
  Array.isArray(list) && list.every((item) => isObject(item) && check(item));
const isMeasurement = (value: unknown): boolean =>
  isObject(value) && areTexts(value.parts) && (value.aux === undefined || isText(value.aux));
const isAnswer = ({ id, name, measurement, at, group = "" }: JsonObject): boolean =>
  areNumbers(id, at) && areTexts([name, group]) && isMeasurement(measurement);
const isNamedValue = ({ name, value }: JsonObject): boolean => areTexts([name, value]);
const isForm = ({ epoch, sealed = { body: "" }, uses, said }: JsonObject): boolean =>
  areNumbers(epoch) &&
  isObject(sealed) &&
  isText(sealed.body) &&
  Array.isArray(uses) &&
  isListOf(said, isNamedValue);

function isWhole(members: JsonObject): boolean {
  const {
    collection,
    id,
    answers,
    groups,
    form,
    history,
    rest,
    backOff,
    spending = {},
    sent,
    dropped,
  } = members;
  return (
    isText(collection) &&
    isListOf(answers, isAnswer) &&
    isListOf(groups, isNamedValue) &&
    (form === undefined || isListOf([form], isForm)) &&
    isListOf(history, ({ from, to }) => areNumbers(from, to)) &&
    [rest, backOff].every(isWait) &&
    isListOf([spending], ({ period = 0, epsilon = 0 }) => areNumbers(period) && Number.isFinite(epsilon)) &&
    isObject(dropped) &&
    areNumbers(id, sent, ...Object.values(dropped))
  );
}

/** It fails only for a store of a later release, which must not be taken for damaged and lost. */
export function parseStored(text: string | undefined): Stored {
  if (text === undefined) return { outboxes: [] };
  const parsed = parseJson(text.replace(/^\uFEFF/, ""));
  const { version, ...members } = isObject(parsed) ? parsed : ({} as JsonObject);
  if (isInteger(version, VERSION + 1, 1000)) {
    const message = `the client's store has format version ${version}, and this release reads 1, 2 and ${VERSION}`;
    throw new StarError(
      "UNKNOWN_VERSION",
      message,
      "upgrade star; optOut() or star client opt-out replaces the store",
    );
  }
  const stored =
    version === VERSION ? members : (version === 1 || version === 2) && ifPossible(() => migrated(members));
  const { consent = "on", damaged = "", outboxes } = stored || {};
  if ((consent === "on" || consent === "off") && isText(damaged) && isListOf(outboxes, isWhole))
    return stored as unknown as Stored;
  // A refusal holds, whatever else is wrong.
  if (members.consent === "off" || members.optedOut === true) return { consent: "off", outboxes: [] };
  return { damaged: text.slice(0, MAX_DAMAGED_LENGTH), outboxes: [] };
}
