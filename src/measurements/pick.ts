// Applies --measurement and --aux to a record, whatever format it came from.

import { badInput, type Picked, type Selection } from "./entry.js";

export interface Fields {
  /** `undefined` if there is no such field. */
  get(name: string): unknown;
  names(): readonly string[];
}

const NAMES_LISTED = 20;
const NAME_LENGTH = 40;

export function listNames(names: readonly string[]): string {
  const listed = names.slice(0, NAMES_LISTED).map((name) => JSON.stringify(name.slice(0, NAME_LENGTH)));
  return listed.length === 0 ? "none" : listed.join(", ") + (names.length > NAMES_LISTED ? ", …" : "");
}

/** Names were split at their commas, but a field whose own name has commas comes first. */
export function resolveNames(names: readonly string[], exists: (name: string) => boolean): readonly string[] {
  return names.length > 1 && exists(names.join()) ? [names.join()] : names;
}

export function pick(fields: Fields, { measurement = ["measurement"], aux = ["aux"] }: Selection): Picked {
  const exists = (name: string): boolean => fields.get(name) !== undefined;
  const values = resolveNames(measurement, exists).map((name) => {
    const value = fields.get(name);
    if (value !== undefined && value !== null) return value;
    throw badInput(
      `${JSON.stringify(name)} is ${value === null ? "empty or null" : "missing"}; the record's names are ${listNames(fields.names())}`,
      value === null ? "give it a value" : "pick the right name with --measurement",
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
