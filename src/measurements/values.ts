// What --trim and --number make of a piece of text, whatever format it came from.

import { parseExactJson } from "../protocol/json.js";
import { badInput, type Doubt } from "./entry.js";

const OUTER_SPACES: Doubt = {
  what: "the measurement has outer spaces",
  advice: "they count as part of it, unless --trim removes them",
};

/** In a table or on a line, outer spaces may be data or layout, and they would split a group. */
export function spaceDoubt(value: unknown): Doubt | undefined {
  const spaced = (each: unknown): boolean => typeof each === "string" && each !== each.trim();
  return (Array.isArray(value) ? value.some(spaced) : spaced(value)) ? OUTER_SPACES : undefined;
}

/** Only spellings with one meaning: no thousands separator, and no decimal comma. Blank text is `null`. */
export function toNumber(text: string, name: string): unknown {
  if (text.trim() === "") return null;
  const [, sign, digits, fraction = "", exponent = ""] =
    /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?([eE][+-]?\d+)?$/.exec(text.trim()) ?? [];
  if (digits === undefined) {
    throw badInput(
      `the value of ${JSON.stringify(name)} is not a number`,
      "write it like -1234.5, with no thousands separator or decimal comma, or leave out --number",
    );
  }
  const whole = digits.replace(/^0+/, "") || "0";
  return parseExactJson(`${sign === "-" ? "-" : ""}${whole}${fraction && `.${fraction}`}${exponent}`);
}
