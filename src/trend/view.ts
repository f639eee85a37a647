// What a trend's chart and its page both show: lines of figures through time, in order, and how they changed.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { prefixOf } from "../protocol/measurement.js";
import { harmless } from "../words.js";
import { Calendar } from "./calendar.js";
import type { Epoch, Figure, Point, Trend, TrendValue } from "./trend.js";
import { describe, exactly, isLossy, isPrivate, lostOf, shareOf, sizeOf } from "./trend.js";

export interface Line {
  /** The attributes, less those that the line above or the question gives. */
  readonly names: readonly string[];
  pointOf(epoch: Epoch): Point | undefined;
  /** What its shares are of. A total has none. */
  wholeOf?(epoch: Epoch): Point | undefined;
  /** The most that rejected reports can have taken from its count. */
  lostIn?(epoch: Epoch): number;
  /** With layers, the prefix that it is a part of. */
  readonly parent?: Line | undefined;
  readonly children?: readonly Line[];
  /** Whether it stands for what the other lines leave over. */
  readonly isRest?: boolean;
}

/** A question's answers, or else all values. */
export interface Section {
  readonly about?: string;
  readonly lines: readonly Line[];
  /** The values that found no room. */
  readonly left: number;
  /** Whether a client gives one answer at most, so that the shares add up. */
  readonly isSingle?: boolean;
}

export interface Change {
  /** What is known of it, or 0 if not even its direction is. */
  readonly size: number;
  readonly kind: "exact" | "estimated" | "at least" | "unclear";
}

export type Mover = Change & { readonly line: Line; readonly about: string | undefined };

const MAX_MOVERS = 5;

/** A change of share as it is shown, in tenths of a point. A lower limit is never rounded up. */
export const tenthsOf = ({ size, kind }: Change): number =>
  Math.sign(size) * (kind === "at least" ? Math.floor : Math.round)(Number(Math.abs(1000 * size).toFixed(6)));

const parentOf = ({ attributes }: TrendValue): string => prefixOf(attributes.slice(0, -1), true);
export const wholeIn = ({ whole }: Epoch): Point | undefined => whole;
const reportsIn = ({ totals }: Epoch): Point | undefined => totals && exactly(totals.reports);
const lostLines = ({ lost }: Epoch): number => lost[0];
export const hasRejects = ({ totals }: Epoch): boolean => Boolean(totals?.rejected);
/** One more report can lift a whole group over the threshold, so any loss leaves a remainder open at both ends. */
export const lostOfRest = (epoch: Epoch): number =>
  hasRejects(epoch) || isLossy(epoch) ? Number.POSITIVE_INFINITY : 0;
export const layersOf = ({ rounds }: Epoch): number => Math.max(1, ...rounds.map(({ layers = 1 }) => layers));

function hiddenIn(epoch: Epoch, layer: number): Point | undefined {
  if (!epoch.totals || layer > layersOf(epoch)) return undefined;
  return exactly(epoch.totals.reports - (epoch.totals.revealed[layer - 1] ?? 0));
}

function lineOf(value: TrendValue, from: number): Line {
  return {
    names: value.attributes.slice(from).map(spelled),
    pointOf: (epoch) => epoch.pointOf(value),
    wholeOf: wholeIn,
    lostIn: (epoch) => lostOf(value, epoch),
    parent: value.depth > 1 ? lineOf(describe(parentOf(value), false, true), value.depth - 2) : undefined,
  };
}

/** A line's share in an epoch: of its whole, or of its parent. */
export function shareIn(line: Line, epoch: Epoch, of: "whole" | "parent" = "whole"): Figure | undefined {
  const point = line.pointOf(epoch);
  return point && shareOf(point, of === "whole" ? line.wholeOf?.(epoch) : line.parent?.pointOf(epoch));
}

export class View {
  readonly calendar: Calendar;
  /** The epochs that are no gap. */
  readonly epochs: readonly Epoch[];
  /** The epoch whose figures lead. There is none if all are gaps. */
  readonly latest: Epoch | undefined;
  /** What changes are measured from: the last epoch that compares with the latest, and then the first. */
  readonly bases: readonly Epoch[];
  /** Whether lines are drawn and compared by share. Without a true denominator, they are by size. */
  readonly byShare: boolean;
  /** With every value, shown or not. */
  private allSections: readonly Section[] | undefined;

  constructor(
    readonly trend: Trend,
    noun: string,
  ) {
    this.calendar = new Calendar(trend.epochs, noun);
    this.epochs = this.calendar.slots.flatMap(({ epoch }) => epoch ?? []);
    const hasShares = (epoch: Epoch | undefined): boolean => Boolean(epoch?.whole?.count);
    this.latest = (trend.questions && this.epochs.findLast(hasShares)) ?? this.epochs.at(-1);
    this.byShare = hasShares(this.latest);
    const earlier = this.epochs.filter((epoch) => hasShares(epoch) === this.byShare).slice(0, -1);
    this.bases = [...new Set([...earlier.slice(-1), ...earlier.slice(0, 1)])];
  }

  /** What is drawn of a line in an epoch. */
  level(line: Line, epoch: Epoch | undefined): Figure | undefined {
    if (epoch && this.byShare && line.wholeOf) return shareIn(line, epoch);
    const point = epoch && line.pointOf(epoch);
    return point && { value: sizeOf(point), low: point.low ?? point.count ?? 0, high: point.atMost };
  }

  /** What the level could have been if no report had been rejected. A rejected line may also have been junk. */
  private possible(line: Line, epoch: Epoch): Figure | undefined {
    const [level, lost] = [this.level(line, epoch), line.lostIn?.(epoch)];
    if (!level || !lost) return level;
    if (lost === Number.POSITIVE_INFINITY) return undefined;
    const whole = this.byShare ? line.wholeOf?.(epoch) : undefined;
    if (!whole?.count) return { ...level, high: level.high + lost };
    const fewest = whole.low ?? whole.count;
    const most = fewest + lostLines(epoch);
    // A lost report of this value would have added to the reports too, but a lost answer not to the active clients.
    const high = (level.high * fewest + lost) / (this.trend.questions ? fewest : most);
    return { ...level, low: (level.low * fewest) / most, high };
  }

  /** A direction is claimed only where the two ranges do not overlap. */
  change(line: Line, base: Epoch): Change {
    const epochs = [base, this.latest as Epoch];
    const [before, after] = epochs.map((epoch) => this.possible(line, epoch));
    if (!before || !after) return { size: 0, kind: "unclear" };
    const [least, most] = [after.low - before.high, after.high - before.low];
    if (least === most) return { size: least, kind: "exact" };
    if (least <= 0 && most >= 0) return { size: 0, kind: "unclear" };
    if (before.value && after.value && epochs.some(isPrivate) && !epochs.some(hasRejects))
      return { size: after.value - before.value, kind: "estimated" };
    return { size: least > 0 ? least : most, kind: "at least" };
  }

  /** Of all values, shown or not, those that rose most since `base`, and those that fell most. */
  movers(base: Epoch): [rising: Mover[], falling: Mover[]] {
    const all: (Mover & { tenths: number })[] = [];
    const visit = (line: Line, about: string | undefined, above: readonly string[], moved: number): void => {
      const [names, change] = [[...above, ...line.names], this.change(line, base)];
      const tenths = tenthsOf(change);
      // A part that moved with its parent, and no further, would only repeat it.
      const isRepeat = tenths * moved > 0 && Math.abs(tenths) <= Math.abs(moved);
      if (tenths !== 0 && !isRepeat) all.push({ line: { ...line, names }, about, ...change, tenths });
      const isTheFilter = names.length <= (this.trend.narrowing?.prefix?.length ?? 0);
      for (const child of line.children ?? []) visit(child, about, names, isTheFilter ? 0 : tenths);
    };
    this.allSections ??= this.sections(Number.POSITIVE_INFINITY);
    for (const { about, lines } of this.allSections) for (const line of lines) visit(line, about, [], 0);
    all.sort((a, b) => b.tenths - a.tenths || b.size - a.size);
    const [rising, falling] = [all.filter(({ size }) => size > 0), all.filter(({ size }) => size < 0)];
    return [rising.slice(0, MAX_MOVERS), falling.reverse().slice(0, MAX_MOVERS)];
  }

  /** The active clients, the reports, and what stayed hidden down to each layer. */
  totals(): Line[] {
    const lines: Line[] = [];
    if (this.trend.questions) lines.push({ names: ["active clients"], pointOf: wholeIn, lostIn: lostLines });
    if (this.epochs.every(isPrivate)) return lines;
    lines.push({ names: ["reports"], pointOf: reportsIn, lostIn: lostLines });
    const layers = this.epochs.reduce((most, epoch) => Math.max(most, layersOf(epoch)), 1);
    for (let layer = 1; layer <= layers; layer++) {
      const name = layers > 1 ? `hidden at layer ${layer}` : "hidden";
      lines.push({
        names: [name],
        pointOf: (epoch) => hiddenIn(epoch, layer),
        wholeOf: reportsIn,
        lostIn: lostOfRest,
      });
    }
    if (this.epochs.some(hasRejects))
      lines.push({
        names: ["rejected as unusable"],
        pointOf: ({ totals }) => totals && exactly(totals.rejected),
      });
    return lines;
  }

  /** Each has its leading values, up to `limit`, in the order of their latest figures. Buckets are all there, in theirs. */
  sections(limit: number): Section[] {
    const { values, questions, narrowing } = this.trend;
    if (!questions)
      return [{ lines: this.tree(this.leading(values, limit)), left: Math.max(0, values.length - limit) }];
    const answers = groupBy(values, ({ question }) => question);
    return [...questions]
      .filter(([name]) => !narrowing?.prefix || answers.has(name))
      .map(([name, { about, buckets, most = 1 }]) => {
        const all = answers.get(name) ?? [];
        const lines = (buckets ? all : this.ordered(this.leading(all, limit))).map((value) => ({
          ...lineOf(value, 1),
          ...(buckets && { names: [rangeText(JSON.parse(value.attributes[1]))] }),
        }));
        return { about: harmless(about), lines, left: all.length - lines.length, isSingle: most === 1 };
      });
  }

  /** Half of the room is for the largest of the latest figures, and the rest for the weightiest values. */
  private leading(values: readonly TrendValue[], limit: number): readonly TrendValue[] {
    if (values.length <= limit) return values;
    const kept = new Set(this.ordered(values).slice(0, limit / 2));
    for (const value of values) if (kept.size < limit) kept.add(value);
    return values.filter((value) => kept.has(value));
  }

  private ordered(values: readonly TrendValue[]): TrendValue[] {
    const sized = values.map((value) => ({
      value,
      size: sizeOf(this.latest?.pointOf(value) ?? exactly(0)) ?? 0,
    }));
    return sized.sort((a, b) => b.size - a.size).map(({ value }) => value);
  }

  /** Puts each value under its parent, if that is among them. */
  private tree(values: readonly TrendValue[]): Line[] {
    const present = new Set(values.map(({ measurement }) => measurement));
    const families = groupBy(this.ordered(values), (value) =>
      value.depth > 1 && present.has(parentOf(value)) ? parentOf(value) : undefined,
    );
    const below = (parent?: TrendValue): Line[] =>
      (families.get(parent?.measurement) ?? []).map((value) => ({
        ...lineOf(value, parent?.attributes.length ?? 0),
        children: below(value),
      }));
    return below();
  }
}

/** A bucket holds its lower bound, and not its upper one. */
function rangeText(range: string): string {
  const [low, high] = range.split("..");
  return low === "" ? `under ${high}` : high === "" ? `${low} or more` : `${low} to under ${high}`;
}
