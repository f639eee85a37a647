// What a client keeps, and how that is one text in a store. `outbox.ts` has every change that it can undergo.

import { ifPossible, StarError } from "../errors.js";
import { isObject, type JsonObject } from "../protocol/json.js";
import type { Measurement } from "../protocol/measurement.js";
import { VersionedFile } from "../protocol/versioned-file.js";
import type { History } from "./history.js";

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

export interface RecordedValue {
  readonly name: string;
  measurement: Measurement;
  /** Set while some flush is getting its randomness, so that another does not spend quota on it too. */
  claim?: (Wait & { readonly id: string }) | undefined;
}

export interface HeldReport {
  readonly epoch: number;
  /** A sealed line, unless `sealedTo` is absent. */
  readonly text: string;
  /** The digest of the gateway's key. A report that was made for a relay has none, and is sealed as it leaves. */
  readonly sealedTo?: string | undefined;
  /** The start of the epoch's public key that it was made under. */
  readonly key?: string;
  /** It stands in for a value that was dropped, and counts for nothing. */
  readonly cover?: true | undefined;
  /** If it answers a question, its measurement, for the user to see. */
  readonly answer?: string | undefined;
}

export const withoutCover = (reports: readonly HeldReport[]): HeldReport[] =>
  reports.filter(({ cover }) => !cover);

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
  /** The longest waiting comes first. */
  values: RecordedValue[];
  reports: HeldReport[];
  readonly history: History;
  /** With questions: the epoch that was last seen open, until it is due to end. */
  open?: Wait & { readonly epoch: number };
  /** The ε spent in one period of the device's own time, which no key holder can cut short. */
  spending?: { readonly period: number; readonly epsilon: number };
  /** The epoch whose quota is used up. */
  quotaSpentIn?: number | undefined;
  backOff?: BackOff | undefined;
  sent: number;
  readonly dropped: Dropped;
}

export const emptyState = (collection: string): OutboxState => ({
  collection,
  values: [],
  reports: [],
  history: { recent: [], past: [] },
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
const isValue = ({ name, measurement, claim }: JsonObject): boolean =>
  isText(name) && isMeasurement(measurement) && isWait(claim);
const isReport = ({ epoch, text, sealedTo = "", answer = "" }: JsonObject): boolean =>
  areNumbers(epoch) && areTexts([text, sealedTo, answer]);
const isRecent = ({ epoch, names, epsilon = 0 }: JsonObject): boolean =>
  areNumbers(epoch) && areTexts(names) && Number.isFinite(epsilon);

function isWhole(members: JsonObject): boolean {
  const { collection, values, reports, history, open, backOff, spending = {}, sent, dropped } = members;
  return (
    isText(collection) &&
    isListOf(values, isValue) &&
    isListOf(reports, isReport) &&
    isObject(history) &&
    isListOf(history.recent, isRecent) &&
    isListOf(history.past, ({ from, to }) => areNumbers(from, to)) &&
    [open, backOff].every(isWait) &&
    isListOf([spending], ({ period = 0, epsilon = 0 }) => areNumbers(period) && Number.isFinite(epsilon)) &&
    isObject(dropped) &&
    areNumbers(sent, ...Object.values(dropped))
  );
}

/** Versions 1 and 2 also have a relay's times, and private reports whose coin has yet to be read. */
function migrated(members: JsonObject): JsonObject {
  const {
    collection,
    values,
    reports,
    leaving = [],
    history,
    open,
    spending,
    spent,
    sent,
    dropped,
  } = members;
  const all = [reports, leaving].flat() as JsonObject[];
  const kept = all.filter(({ sampled }) => sampled !== false);
  return {
    collection,
    values,
    reports: kept.map(({ epoch, text, sealedTo, cover, answer }) => ({
      epoch,
      text,
      sealedTo,
      cover,
      answer,
    })),
    history,
    open,
    spending,
    quotaSpentIn: spent,
    sent: Number.isInteger(sent) && (sent as number) + all.length - kept.length,
    dropped,
  };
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
