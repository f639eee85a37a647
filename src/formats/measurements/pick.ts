// Applies --measurement, --aux and --number to a record of any format, and finds what is doubtful in it.

import type { StarError } from "../../errors.js";
import type { Doubt } from "../../platform/text/source.js";
import { parseExactJson } from "../../protocol/json.js";
import { badInput, type Picked, type Selection } from "./entry.js";

interface NamedValues {
  /** `undefined` if there is no such field. */
  get(name: string): unknown;
  names(): readonly string[];
  /** The way out for a missing name, where another name may not be one. */
  hintForMissing?(): string | undefined;
  /** The error for a missing name, where the record is not of a kind that has such names. */
  wrongKind?(name: string): StarError | undefined;
}

const NAMES_LISTED = 20;
export const NAME_LENGTH = 40;

export function listNames(names: readonly string[]): string {
  const listed = names.slice(0, NAMES_LISTED).map((name) => JSON.stringify(name.slice(0, NAME_LENGTH)));
  return listed.length === 0 ? "none" : listed.join(", ") + (names.length > NAMES_LISTED ? ", …" : "");
}

/** Names were split at their commas, but a field whose own name has commas comes first. */
export function resolveNames(names: readonly string[], exists: (name: string) => boolean): readonly string[] {
  return names.length > 1 && exists(names.join()) ? [names.join()] : names;
}

export function pick(
  fields: NamedValues,
  { measurement = ["measurement"], aux = ["aux"] }: Selection,
): Picked {
  const exists = (name: string): boolean => fields.get(name) !== undefined;
  const values = resolveNames(measurement, exists).map((name) => {
    const value = fields.get(name);
    if (value !== undefined && value !== null) return value;
    const wrongKind = value === undefined && fields.wrongKind?.(name);
    if (wrongKind) throw wrongKind;
    throw badInput(
      `${JSON.stringify(name)} is ${value === null ? "empty or null" : "missing"}; the record's names are ${listNames(fields.names())}`,
      value === null
        ? "give it a value"
        : (fields.hintForMissing?.() ?? "pick the right name with --measurement"),
    );
  });
  const value = values.length === 1 ? values[0] : values;

  const auxNames = resolveNames(aux, exists);
  if (auxNames.length === 1) return { value, aux: fields.get(auxNames[0]) };
  const present = auxNames
    .map((name) => [name, fields.get(name) ?? null])
    .filter(([, each]) => each !== null);
  return { value, aux: present.length === 0 ? undefined : Object.fromEntries(present) };
}

const OUTER_SPACES: Doubt = {
  what: "the measurement has outer spaces",
  advice: "they count as part of it, unless --trim removes them",
};

/** In a table or on a line, outer spaces may be data or layout, and they would split a group. */
export function spaceDoubt(value: unknown): Doubt | undefined {
  const spaced = (each: unknown): boolean => typeof each === "string" && each !== each.trim();
  return (Array.isArray(value) ? value.some(spaced) : spaced(value)) ? OUTER_SPACES : undefined;
}

const RETURN_INSIDE: Doubt = {
  what: "the text holds a carriage return",
  advice: "it counts as part of it; if it ends a line, pass the file through tr '\\r' '\\n'",
};
const ZERO_INSIDE: Doubt = {
  what: "the text holds a zero byte",
  advice: "it counts as part of it; if it ends a record, pass the file through tr '\\0' '\\n'",
};

/** Some programs end their records with these characters. */
export function controlDoubt(text: string): Doubt | undefined {
  if (text.includes("\0")) return ZERO_INSIDE;
  return text.includes("\r") ? RETURN_INSIDE : undefined;
}

const THOUSANDS: Doubt = {
  what: "a number has three digits after its point, and among semicolons 1.200 may be 1200",
  advice: "it counts as a decimal point, so remove any thousands separators, or leave out --number",
};

/** For tables with semicolons, which spreadsheets write where the decimal mark is a comma. */
export function thousandsDoubt(text: string): Doubt | undefined {
  return /^[+-]?[1-9]\d{0,2}\.\d{3}$/.test(text.trim()) ? THOUSANDS : undefined;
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
