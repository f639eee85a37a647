// What a client keeps, and how that is one text in a store. `outbox.ts` has every change that it can undergo.

import type { Packed } from "../delivery/delivery.js";
import { StarError } from "../errors.js";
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

export interface HeldReport extends Packed {
  readonly epoch: number;
  /** The start of the epoch's public key that it was made under. */
  readonly key?: string;
  /** Mail is due at once. Any other report has no time until its epoch is known to be closed. A claim moves it. */
  send?: Wait;
  /** In a private round, its coin. Nothing reads the coin until `send` is over. */
  readonly sampled?: boolean;
  /** It stands in for a value that was dropped, and counts for nothing. */
  readonly cover?: true;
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

/** The two lists that reports are sent from. */
export type Queue = "reports" | "sample";

/** Counts by cause. */
export type Dropped = Record<string, number>;

export interface OutboxState {
  readonly collection: string;
  /** The longest waiting comes first. */
  values: RecordedValue[];
  reports: HeldReport[];
  /**
   * The private reports whose time has come, and whose coin said to send them. They give their coins away, so
   * they have no say in what is asked of the server or the static host, or in when the next flush is.
   */
  sample: HeldReport[];
  readonly history: History;
  /** Until `star.json` is to be fetched again. */
  nextRefresh?: Wait | undefined;
  /** That time, or the end of the device's period if it comes first. Unlike that wait, no step clears it. */
  presumedOpenUntil?: number;
  /** With questions: the epoch that was last seen open, until it is due to end. */
  open?: Wait & { readonly epoch: number };
  /** The ε spent in one period of the device's own time, which no key holder can cut short. */
  spending?: { readonly period: number; readonly epsilon: number };
  /** The gateway's key as the static host last gave it, in base64url. */
  gateway?: string | undefined;
  /** The epoch whose quota is used up. */
  quotaSpentIn?: number | undefined;
  /** The randomness server has one, and so has each queue. */
  readonly backOffs: Partial<Record<"server" | Queue, BackOff | undefined>>;
  sent: number;
  readonly dropped: Dropped;
}

export const emptyState = (collection: string): OutboxState => ({
  collection,
  values: [],
  reports: [],
  sample: [],
  history: { recent: [], past: [] },
  backOffs: {},
  sent: 0,
  dropped: {},
});

/** Some members have other names in the text, which docs/files.md describes. */
export function formatState(state: OutboxState, version: number): string {
  const { sample, nextRefresh, quotaSpentIn, backOffs, ...same } = state;
  return JSON.stringify({
    version: same.reports.some(({ sealedTo }) => sealedTo) ? 2 : version,
    ...same,
    leaving: sample,
    look: nextRefresh,
    spent: quotaSpentIn,
    backOffs: { server: backOffs.server, relay: backOffs.reports, leaving: backOffs.sample },
  });
}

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
const isReport = ({ epoch, text, send, sampled = true, sealedTo = "", answer = "" }: JsonObject): boolean =>
  areNumbers(epoch) && areTexts([text, sealedTo, answer]) && isWait(send) && typeof sampled === "boolean";
const isRecent = ({ epoch, names, epsilon = 0 }: JsonObject): boolean =>
  areNumbers(epoch) && areTexts(names) && Number.isFinite(epsilon);

function isWhole(members: JsonObject): boolean {
  const { collection, values, reports, leaving = [], history, look, backOffs, sent, dropped } = members;
  const { presumedOpenUntil = 0, spending = {} } = members;
  return (
    isText(collection) &&
    isListOf(values, isValue) &&
    isListOf(reports, isReport) &&
    isListOf(leaving, isReport) &&
    isObject(history) &&
    isListOf(history.recent, isRecent) &&
    isListOf(history.past, ({ from, to }) => areNumbers(from, to)) &&
    [look, members.open].every(isWait) &&
    isListOf([spending], ({ period = 0, epsilon = 0 }) => areNumbers(period) && Number.isFinite(epsilon)) &&
    isObject(backOffs) &&
    isListOf(Object.values(backOffs), (backOff) => isWait(backOff) && areNumbers(backOff.failures)) &&
    isObject(dropped) &&
    areNumbers(sent, presumedOpenUntil, ...Object.values(dropped))
  );
}

export function parseState(text: string, collection?: string): OutboxState {
  const file = new VersionedFile(text, "the client's store", ERASE, [1, 2]);
  if (!isWhole(file.members)) throw file.damaged("a member is missing or has the wrong type");
  if (collection !== undefined && file.members.collection !== collection) {
    const hint = `give each collection a store of its own; ${ERASE}`;
    throw new StarError("USAGE", "the client's store belongs to another collection", hint);
  }
  const { version: _, leaving = [], look, spent, backOffs, ...same } = file.members;
  const { server, relay: reports, leaving: sample } = backOffs as JsonObject;
  const renamed = { sample: leaving, nextRefresh: look, quotaSpentIn: spent };
  return { ...same, ...renamed, backOffs: { server, reports, sample } } as OutboxState;
}
