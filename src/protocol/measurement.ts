import { StarError } from "../errors.js";
import { canonicalize, MAX_DEPTH, MAX_MEASUREMENT_BYTES } from "./canonical.js";
import { parseExactJson } from "./json.js";
import type { Parameters } from "./parameters.js";
import { utf8Length } from "./utf8.js";

/** What one client has to say, as canonical text. */
export interface Measurement {
  /** One part for each layer: the attributes, coarse to fine, or the whole value in a flat round. */
  readonly parts: readonly string[];
  readonly aux?: string | undefined;
}

/** The canonical text of the measurement that the given first parts stand for. */
export function prefixOf(parts: readonly string[], layered: boolean): string {
  return layered ? `[${parts.join(",")}]` : parts[0];
}

/** The items of a canonical array, each as canonical text. It undoes `prefixOf` for a layered round. */
export function itemsOf(array: string): string[] {
  const items = parseExactJson(array) as unknown[];
  return items.map((item) => canonicalize(item, { normalize: false, depth: MAX_DEPTH }));
}

/** What each layer hides, outermost first: the measurement itself, or each prefix of a layered one. */
export function prefixesOf({ parts }: Measurement, layered: boolean): readonly string[] {
  return layered ? parts.map((_, layer) => prefixOf(parts.slice(0, layer + 1), true)) : parts;
}

function partsOf(value: unknown, layers: number | undefined): string[] {
  if (layers === undefined) return [canonicalize(value, { normalize: true, depth: MAX_DEPTH })];
  if (!Array.isArray(value) || value.length !== layers) {
    const found = Array.isArray(value) ? `an array of ${value.length}` : "not an array";
    throw new StarError(
      "BAD_INPUT",
      `the round has ${layers} layers, but the measurement is ${found}`,
      `give an array of ${layers} attributes, or name ${layers} members with --measurement a,b`,
    );
  }
  return Array.from(value, (attribute) => canonicalize(attribute, { normalize: true, depth: MAX_DEPTH - 1 }));
}

export function toMeasurement(value: unknown, aux: unknown, layers: number | undefined): Measurement {
  if (value === undefined || value === null) {
    throw new StarError("BAD_INPUT", "the measurement is missing or null", "give it a value");
  }
  const parts = partsOf(value, layers);
  const text = prefixOf(parts, layers !== undefined);
  // No code unit takes more than three bytes, so most measurements need no counting.
  if (3 * text.length > MAX_MEASUREMENT_BYTES && utf8Length(text) > MAX_MEASUREMENT_BYTES) {
    throw new StarError(
      "BAD_INPUT",
      `the measurement has ${utf8Length(text)} bytes, and the limit is ${MAX_MEASUREMENT_BYTES}`,
      "shorten it, or send a hash of it",
    );
  }
  if (aux === undefined || aux === null) return { parts };
  return { parts, aux: canonicalize(aux, { normalize: false, depth: MAX_DEPTH }) };
}

/** The least `padBytes` that holds each part, with its zero byte. */
export function paddingFor({ parts }: Measurement): number {
  return parts.reduce((most, part) => Math.max(most, utf8Length(part)), 0) + 1;
}

/** What a round has room for. A limit that is left out does not hold. */
export type Room = Partial<Pick<Parameters, "layers" | "padBytes" | "auxBytes" | "privacy">>;

/** Gives the bytes of the longest part, and of the aux, but each only if the round has no room for them. */
export function excessOf(
  measurement: Measurement,
  { padBytes = Number.POSITIVE_INFINITY, auxBytes = Number.POSITIVE_INFINITY }: Room,
): { readonly part: number | undefined; readonly aux: number | undefined } {
  const [padding, aux] = [paddingFor(measurement), utf8Length(measurement.aux ?? "")];
  return { part: padding > padBytes ? padding - 1 : undefined, aux: aux > auxBytes ? aux : undefined };
}

/** Why a private round cannot take the measurement. Nothing is cut or dropped to make it fit. */
export function privateMisfit(
  measurement: Measurement,
  { privacy, padBytes = Number.POSITIVE_INFINITY }: Room,
): StarError | undefined {
  if (!privacy) return undefined;
  if (measurement.aux !== undefined) {
    const message = "a private round takes no aux, which would tell its reports apart";
    return new StarError("BAD_INPUT", message, "leave the aux out");
  }
  const bytes = excessOf(measurement, { padBytes }).part;
  if (bytes === undefined) return undefined;
  return new StarError(
    "BAD_INPUT",
    `the measurement has ${bytes} bytes as JSON, and this private round allows ${padBytes - 1}, since a longer report would stand out`,
    "shorten it, or have the key holder raise --pad-bytes",
  );
}
