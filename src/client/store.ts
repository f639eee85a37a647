// Where a client keeps its state, and how that is one text: a JSON object with `version` 3, the members of `Stored`,
// and `optedOut` if consent is "off". `migration.ts` reads versions 1 and 2.

import { ifPossible, StarError } from "../errors.js";
import { isInteger, isObject, type JsonObject, parseJson } from "../protocol/json.js";
import { migrated } from "./migration.js";
import type { Stored } from "./state.js";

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

const VERSION = 3;
const MAX_DAMAGED_LENGTH = 1 << 16;

/** An earlier release that shares the store knows a refusal only by `optedOut`, and would erase any other. */
export const formatStored = (stored: Stored): string =>
  JSON.stringify({ version: VERSION, ...stored, optedOut: stored.consent === "off" || undefined });

const isText = (value: unknown): boolean => typeof value === "string";
const areNumbers = (...values: unknown[]): boolean => values.every(Number.isSafeInteger);
const areTexts = (list: unknown): boolean => Array.isArray(list) && list.every(isText);
const isAbsentOr = (value: unknown, check: (item: JsonObject) => boolean): boolean =>
  value === undefined || (isObject(value) && check(value));
const isListOf = (list: unknown, check: (item: JsonObject) => boolean): boolean =>
  Array.isArray(list) && list.every((item) => isObject(item) && check(item));
const isMeasurement = (value: unknown): boolean =>
  isObject(value) && areTexts(value.parts) && (value.aux === undefined || isText(value.aux));
const isWait = ({ until, ms }: JsonObject): boolean => areNumbers(until, ms);
const isAnswer = ({ id, name, measurement, at, group = "" }: JsonObject): boolean =>
  areNumbers(id, at) && areTexts([name, group]) && isMeasurement(measurement);
const isNamedValue = ({ name, value }: JsonObject): boolean => areTexts([name, value]);
const isSealed = ({ body }: JsonObject): boolean => isText(body);
const isForm = ({ epoch, sealed, uses, said }: JsonObject): boolean =>
  areNumbers(epoch) && isAbsentOr(sealed, isSealed) && Array.isArray(uses) && isListOf(said, isNamedValue);
const isSpending = ({ period = 0, epsilon = 0 }: JsonObject): boolean =>
  areNumbers(period) && Number.isFinite(epsilon);

function isWhole(members: JsonObject): boolean {
  const { collection, id, answers, groups, form, history, rest, backOff, spending, sent, dropped } = members;
  return (
    isText(collection) &&
    isListOf(answers, isAnswer) &&
    isListOf(groups, isNamedValue) &&
    isAbsentOr(form, isForm) &&
    isListOf(history, ({ from, to }) => areNumbers(from, to)) &&
    [rest, backOff].every((wait) => isAbsentOr(wait, isWait)) &&
    isAbsentOr(spending, isSpending) &&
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
