// Canonical values: RFC 8785, except that integers keep all their digits and lone surrogates stay escaped.

import { ifPossible, StarError } from "../errors.js";
import { findHiddenContent } from "./instances.js";
import { isObject, type JsonObject, parseExactJson } from "./json.js";
import { utf8Length } from "./utf8.js";

export const MAX_DEPTH = 32;
export const MAX_MEASUREMENT_BYTES = 16_383;

const ASCII = /^[ -~]*$/;
const PLAIN_STRING = /^"[ !#-[\]-~]*"$/;

interface Rules {
  /** Put string values, but not member names, in NFC. */
  readonly normalize: boolean;
  /** How many arrays or objects may still surround a part. */
  readonly depth: number;
}

function notJson(what: string, hint = "write that part as a string"): StarError {
  return new StarError("BAD_INPUT", `the value holds ${what}`, hint);
}

const tagOf = (value: unknown): string => Object.prototype.toString.call(value);

/** What an object's `toJSON` method gives, or else the value itself. */
function jsonOf(value: unknown, depth: number): unknown {
  if (!isObject(value) || typeof value.toJSON !== "function") return value;
  // A time to the millisecond singles a client out, and a Buffer is refused like any other Uint8Array.
  if (tagOf(value) === "[object Date]" || ArrayBuffer.isView(value)) return value;
  const json = value.toJSON();
  // Readers take a bare null for a damaged report.
  if (json === undefined || (json === null && depth === MAX_DEPTH))
    throw notJson(`an object whose toJSON gives ${json}`, "have toJSON return the object's content");
  return json;
}

/** NFC can take the square of a text's length, and leaves more than a byte for every two code units. */
function composed(text: string): string {
  return text.length > 2 * MAX_MEASUREMENT_BYTES || ASCII.test(text) ? text : text.normalize("NFC");
}

/** The canonical text of a JSON value, in which a `bigint` is an integer. */
export function canonicalize(given: unknown, { normalize, depth }: Rules): string {
  const value = jsonOf(given, depth);
  switch (typeof value) {
    case "string":
      return JSON.stringify(normalize ? composed(value) : value);
    case "number":
      if (Number.isNaN(value)) throw notJson("NaN, which is not JSON");
      // The parser makes Infinity of a number such as 1e999.
      if (!Number.isFinite(value)) throw notJson("Infinity, or a number that is too large for a double");
      // RFC 8785 §3.2.2.3 is ECMAScript's own spelling, which also turns -0 into 0.
      return String(value);
    case "bigint":
    case "boolean":
      return String(value);
    case "object":
      break;
    default:
      throw notJson(`${typeof value}, which is not JSON`);
  }
  if (value === null) return "null";
  if (depth === 0) {
    throw new StarError("BAD_INPUT", `the value is nested more than ${MAX_DEPTH} deep`, "flatten it");
  }
  const inner = { normalize, depth: depth - 1 };
  if (Array.isArray(value)) return `[${Array.from(value, (item) => canonicalize(item, inner)).join(",")}]`;
  // A Date or a Map has no members of its own, so all of them would pool as {}.
  const tag = tagOf(value);
  if (tag !== "[object Object]") throw notJson(`${tag}, which is not JSON`);
  const object = value as JsonObject;
  const hidden = findHiddenContent(object);
  if (hidden) {
    const hint = "give its class a toJSON method, or pass a plain object";
    throw notJson(`an instance that would lose its content, since it has ${hidden}`, hint);
  }
  // The default order is by UTF-16 code units, as §3.2.3 asks.
  const names = Object.keys(object)
    .filter((name) => object[name] !== undefined)
    .sort();
  return `{${names.map((name) => `${JSON.stringify(name)}:${canonicalize(object[name], inner)}`).join(",")}}`;
}

/** Whether `text` is the canonical text of some JSON value. Readers do not check NFC: it grows with Unicode. */
export function isCanonical(text: string, depth: number): boolean {
  if (PLAIN_STRING.test(text)) return true;
  return ifPossible(() => canonicalize(parseExactJson(text), { normalize: false, depth })) === text;
}

/** Fits canonical aux into `auxBytes`: whole, or as the longest prefix that fits as a JSON string. */
export function cutAux(aux: string, auxBytes: number): string | undefined {
  if (utf8Length(aux) <= auxBytes) return aux;
  if (auxBytes === 0) return undefined;
  let kept = "";
  let room = auxBytes - 2;
  for (const codePoint of aux.startsWith('"') ? (JSON.parse(aux) as string) : aux) {
    const escaped = JSON.stringify(codePoint).slice(1, -1);
    room -= utf8Length(escaped);
    if (room < 0) break;
    kept += escaped;
  }
  return `"${kept}"`;
}
