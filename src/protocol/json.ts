import { ifPossible } from "../errors.js";

/** A JSON value. A `bigint` is an integer that keeps all its digits. */
export type JsonValue =
  | string
  | number
  | bigint
  | boolean
  | null
  | readonly JsonValue[]
  | { readonly [name: string]: JsonValue | undefined };

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isInteger(value: unknown, min: number, max: number): value is number {
  return Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
}

/** `JSON.parse`, with `undefined` for an error. The error itself would quote the input. */
export const parseJson = (text: string): unknown => ifPossible(() => JSON.parse(text));

/** For users' text, most of which is turned down before the parser, whose every failure costs an exception. */
export function isJson(text: string): boolean {
  const mayBe = /^\s*([[{"]|true|false|null)/.test(text) || !Number.isNaN(Number(text));
  return mayBe && parseJson(text) !== undefined;
}

/** Every integer of up to 15 digits is a double. */
const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /^-?\d{16,}$/;

/** No input can hold this mark, since it is random and never leaves `parseExactJson`. */
let secretMark: string | undefined;

/** Like `parseJson`, but an integer that a double cannot be trusted with comes back as a `bigint`. */
export function parseExactJson(text: string): unknown {
  const value = parseJson(text);
  if (value === undefined || !LONG_DIGITS.test(text)) return value;
  // Node 20 does not show a reviver the source text, so long integers cross the parser as marked strings.
  // Staying with `JSON.parse` keeps its rules for `__proto__` and for repeated names.
  secretMark ??= crypto.getRandomValues(new Uint32Array(4)).join();
  const mark = secretMark;
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    LONG_INTEGER.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  const revive = (_name: string, member: unknown): unknown =>
    typeof member === "string" && member.startsWith(mark) ? BigInt(member.slice(mark.length)) : member;
  // A reviver recurses, and thousands of brackets overflow the stack.
  return ifPossible(() => JSON.parse(marked, revive));
}
