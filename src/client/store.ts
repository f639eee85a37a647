// What a client keeps, and how that is one text in a store. `outbox.ts` has every change that it can undergo.

import { ifPossible, StarError } from "../errors.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import type { Measurement } from "../protocol/measurement.js";
import { VersionedFile } from "../protocol/versioned-file.js";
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

const VERSION = 3;

export const formatState = (state: OutboxState): string => JSON.stringify({ version: VERSION, ...state });

const ERASE = "forget() or star client forget erases it";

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

export function parseState(text: string, collection?: string): OutboxState {
  const file = new VersionedFile(text, "the client's store", ERASE, [1, 2, VERSION]);
  const { version, ...stored } = file.members;
  const members = version === VERSION ? stored : ifPossible(() => migrated(stored));
  if (!members || !isWhole(members)) throw file.damaged("a member is missing or has the wrong type");
  if (collection !== undefined && members.collection !== collection) {
    const hint = `give each collection a store of its own; ${ERASE}`;
    throw new StarError("USAGE", "the client's store belongs to another collection", hint);
  }
  return members as unknown as OutboxState;
}
