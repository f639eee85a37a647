// What a trend's chart and its page are made of: lines of figures through time, in sections.

import type { Split } from "./chance.js";
import { type Figure, type Point, shareOf } from "./figures.js";
import type { Epoch } from "./trend.js";

export interface Line {
  /** The attributes, less those that the line above or the question gives. */
  readonly names: readonly string[];
  /** What else there is to say of the latest epoch. */
  readonly remark?: string | undefined;
  /** Where it is no value or answer like the others. `"rest"` is what those leave over. */
  readonly role?: "rest" | "other" | "unanswered" | "group" | undefined;
  /** What its count is of, if not of what the values count. */
  readonly unit?: string;
  pointOf(epoch: Epoch): Point | undefined;
  /** Why the question gives it no point. */
  gapIn?(epoch: Epoch): string | undefined;
  /** What its shares are of. A total has none. */
  wholeOf?(epoch: Epoch): Point | undefined;
  /** The most that rejected reports can have taken from its count. */
  lostIn?(epoch: Epoch): number;
  /** For an answer: the clients of `epoch` by whether they gave it, as far as they compare with those of `other`. */
  splitIn?(epoch: Epoch, other: Epoch, reach: number): Split;
  /** What it is a part of: a prefix with layers, and for a bucket those who answered. */
  readonly parent?: Line | undefined;
  /** Which share its changes are of, by default that of the whole. */
  readonly judgedBy?: "parent" | undefined;
  readonly children?: readonly Line[];
}

/** A question's answers, one of its breakdowns, or else all values. */
export interface Section {
  readonly question?: { readonly name: string; readonly about: string };
  readonly by?: string;
  readonly notes: readonly string[];
  readonly lines: readonly Line[];
  /** The values that found no room. */
  readonly left: number;
}

export interface Change {
  /** What is known of it, or 0 if not even its direction is. */
  readonly size: number;
  readonly kind: "exact" | "estimated" | "at least" | "unclear";
}

/** A change of share as it is shown, in tenths of a point. A lower limit is never rounded up. */
export const tenthsOf = ({ size, kind }: Change): number =>
  Math.sign(size) * (kind === "at least" ? Math.floor : Math.round)(Number(Math.abs(1000 * size).toFixed(6)));

/** A line's share in an epoch: of its whole, or of its parent. */
export function shareIn(line: Line, epoch: Epoch, of: "whole" | "parent" = "whole"): Figure | undefined {
  const point = line.pointOf(epoch);
  return point && shareOf(point, of === "whole" ? line.wholeOf?.(epoch) : line.parent?.pointOf(epoch));
}

export function largestFirst<T>(items: readonly T[], size: (item: T) => number): T[] {
  const sized = items.map((item) => ({ item, size: size(item) }));
  return sized.sort((a, b) => b.size - a.size).map(({ item }) => item);
}

/** Half of the room is for the largest of the latest figures, and the rest for the first of the items. */
export function leading<T>(items: readonly T[], limit: number, size: (item: T) => number): readonly T[] {
  if (items.length <= limit) return items;
  const kept = new Set(largestFirst(items, size).slice(0, limit / 2));
  for (const item of items) if (kept.size < limit) kept.add(item);
  return items.filter((item) => kept.has(item));
}
