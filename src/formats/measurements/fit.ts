// What becomes of a measurement, or aux, that the round has no room for.

import type { StarError } from "../../errors.js";
import { cutAux } from "../../protocol/canonical.js";
import { excessOf, type Measurement, type Room } from "../../protocol/measurement.js";
import { MAX_AUX_BYTES, MAX_PAD_BYTES } from "../../protocol/parameters.js";
import { plural } from "../../words.js";
import { badInput } from "./entry.js";

/** How often something was seen, where first, and the most bytes that it had. */
export interface Seen {
  readonly count: number;
  readonly first: string;
  readonly longest?: number | undefined;
}

export function seenAgain(seen: Seen | undefined, place: () => string, bytes?: number): Seen {
  const { count = 0, first = place(), longest = 0 } = seen ?? {};
  return { count: count + 1, first, longest: bytes && Math.max(longest, bytes) };
}

export interface Misfits {
  cut?: Seen;
  /** Measurements that make longer reports. */
  long?: Seen;
}

/** Cuts the aux to the round's length, and notes whatever outgrows the round. */
export function fitted(
  measurement: Measurement,
  place: () => string,
  room: Room,
  misfits: Misfits,
): Measurement {
  const { parts, aux } = measurement;
  const excess = excessOf(measurement, room);
  if (excess.part) misfits.long = seenAgain(misfits.long, place, excess.part);
  if (aux === undefined || !excess.aux) return measurement;
  misfits.cut = seenAgain(misfits.cut, place, excess.aux);
  return { parts, aux: cutAux(aux, room.auxBytes ?? 0) };
}

function advice(flag: string, bytes: number, most: number): string {
  return bytes > most
    ? `the longest needs ${bytes} bytes, and ${flag} goes up to ${most}`
    : `${flag} ${bytes} would have fitted`;
}

export const auxAdvice = ({ longest = 0 }: Seen): string =>
  advice("--aux-bytes", Math.max(longest, 2), MAX_AUX_BYTES);

/** A zero byte ends the measurement. */
export const padAdvice = ({ longest = 0 }: Seen): string => advice("--pad-bytes", longest + 1, MAX_PAD_BYTES);

/** `wayOut` ends the hint. */
export function refusalOf(
  { cut, long }: Misfits,
  { padBytes = 0, auxBytes = 0 }: Room,
  wayOut: string,
): StarError {
  const causes = [
    long &&
      `${long.first}: the measurement outgrows the padding of ${plural(padBytes, "byte")}, so its report would stand out`,
    cut &&
      `${cut.first}: the aux is longer than the ${auxBytes} bytes that the round allows, so it would be ${auxBytes === 0 ? "dropped" : "cut"}`,
  ];
  const hints = [
    long && padAdvice(long),
    cut && auxAdvice(cut),
    "the lengths in star.json change with star rotate",
    wayOut,
  ];
  return badInput(causes.filter(Boolean).join("; "), hints.filter(Boolean).join("; "));
}
