// What a trend's chart and its page both show: lines of figures through time, in order, and how they changed.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { prefixOf } from "../protocol/measurement.js";
import { answerSections } from "./answer-lines.js";
import { Calendar } from "./calendar.js";
import { chanceOf, isBeyondChance, sharesOf } from "./chance.js";
import { exactly, type Figure, leastOf, type Point, sizeOf, total } from "./figures.js";
import { type Change, type Line, largestFirst, leading, type Section, shareIn, tenthsOf } from "./line.js";
import { AS_SHOWN, IN_A_TEST } from "./splits.js";
import { isSurvey } from "./survey.js";
import { describe, type Epoch, isLossy, isPrivate, lostOf, type Trend, type TrendValue } from "./trend.js";

export type Mover = Change & { readonly line: Line; readonly about: string | undefined };

const MAX_MOVERS = 5;

const parentOf = ({ attributes }: TrendValue): string => prefixOf(attributes.slice(0, -1), true);
const countOf = (lines: readonly Line[]): number =>
  total(lines, ({ children = [] }) => 1 + countOf(children));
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
    lostIn: (epoch) => lostOf(value.attributes, epoch),
    parent: value.depth > 1 ? lineOf(describe(parentOf(value), false, true), value.depth - 2) : undefined,
  };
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
  private comparisons: number | undefined;

  constructor(
    readonly trend: Trend,
    noun: string,
  ) {
    this.calendar = new Calendar(trend.epochs, noun);
    this.epochs = this.calendar.slots.flatMap(({ epoch }) => epoch ?? []);
    const hasShares = (epoch: Epoch | undefined): boolean => Boolean(epoch?.whole?.count);
    this.latest = (isSurvey(trend) ? this.epochs.findLast(hasShares) : undefined) ?? this.epochs.at(-1);
    this.byShare = hasShares(this.latest);
    const earlier = this.epochs.filter((epoch) => hasShares(epoch) === this.byShare).slice(0, -1);
    this.bases = [...new Set([...earlier.slice(-1), ...earlier.slice(0, 1)])];
  }

  /** What is drawn of a line in an epoch. */
  level(line: Line, epoch: Epoch | undefined): Figure | undefined {
    if (epoch && this.byShare && line.wholeOf) return shareIn(line, epoch);
    const point = epoch && line.pointOf(epoch);
    return point && { value: sizeOf(point), low: leastOf(point), high: point.atMost };
  }

  /** What the level could have been if no report had been rejected. A rejected line may also have been junk. */
  private possible(line: Line, epoch: Epoch, other: Epoch): Figure | undefined {
    if (line.splitIn) {
      const share = isLossy(epoch) ? undefined : shareIn(line, epoch, line.judgedBy);
      return share && { ...share, ...sharesOf(line.splitIn(epoch, other, AS_SHOWN)) };
    }
    const [level, lost] = [this.level(line, epoch), line.lostIn?.(epoch)];
    if (!level || !lost) return level;
    if (lost === Number.POSITIVE_INFINITY) return undefined;
    const whole = this.byShare ? line.wholeOf?.(epoch) : undefined;
    if (!whole?.count) return { ...level, high: level.high + lost };
    const fewest = whole.low ?? whole.count;
    const most = fewest + lostLines(epoch);
    // A lost report of this value would have added to the reports too.
    const high = (level.high * fewest + lost) / most;
    return { ...level, low: (level.low * fewest) / most, high };
  }

  /** A direction is claimed only where the two ranges do not overlap. */
  change(line: Line, base: Epoch): Change {
    const epochs = [base, this.latest as Epoch];
    const [before, after] = epochs.map((epoch, i) => this.possible(line, epoch, epochs[1 - i]));
    if (!before || !after) return { size: 0, kind: "unclear" };
    const [least, most] = [after.low - before.high, after.high - before.low];
    if (least === most) return { size: least, kind: "exact" };
    if (least <= 0 && most >= 0) return { size: 0, kind: "unclear" };
    if (before.value && after.value && epochs.some(isPrivate) && !epochs.some(hasRejects))
      return { size: after.value - before.value, kind: "estimated" };
    return { size: least > 0 ? least : most, kind: "at least" };
  }

  /** Clients come and go, so an answer's share moves a little in every epoch. A value's change is taken as it is. */
  isTelling(line: Line, base: Epoch): boolean {
    if (!line.splitIn) return true;
    const latest = this.latest as Epoch;
    const [before, after] = [line.splitIn(base, latest, IN_A_TEST), line.splitIn(latest, base, IN_A_TEST)];
    // Each line may have risen or fallen, since each base.
    this.comparisons ??= 2 * this.bases.length * total(this.everything(), ({ lines }) => countOf(lines));
    return isBeyondChance(Math.min(chanceOf(before, after), chanceOf(after, before)), this.comparisons);
  }

  /** Of all values, shown or not, those that rose most since `base`, and those that fell most. */
  movers(base: Epoch): [rising: Mover[], falling: Mover[]] {
    const all: (Mover & { tenths: number })[] = [];
    const visit = (line: Line, about: string | undefined, above: readonly string[], moved: number): void => {
      const [names, change] = [[...above, ...line.names], this.change(line, base)];
      const tenths = tenthsOf(change);
      // A part that moved with its parent, and no further, would only repeat it.
      const isRepeat = tenths * moved > 0 && Math.abs(tenths) <= Math.abs(moved);
      if (tenths !== 0 && !isRepeat && this.isTelling(line, base))
        all.push({ line: { ...line, names }, about, ...change, tenths });
      const isTheFilter = names.length <= (this.trend.narrowing?.prefix?.length ?? 0);
      for (const child of line.children ?? []) visit(child, about, names, isTheFilter ? 0 : tenths);
    };
    for (const { question, lines } of this.everything())
      if (!question?.by) for (const line of lines) visit(line, question?.about, [], 0);
    all.sort((a, b) => b.tenths - a.tenths || b.size - a.size);
    const [rising, falling] = [all.filter(({ size }) => size > 0), all.filter(({ size }) => size < 0)];
    return [rising.slice(0, MAX_MOVERS), falling.reverse().slice(0, MAX_MOVERS)];
  }

  /** The clients, the reports, and what stayed hidden down to each layer. */
  totals(): Line[] {
    const lines: Line[] = [];
    if (isSurvey(this.trend)) lines.push({ names: ["clients"], pointOf: wholeIn, lostIn: lostLines });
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

  /** Each has its leading values, up to `limit`, in the order of their latest figures. */
  sections(limit: number): Section[] {
    const { trend, calendar, epochs, bases } = this;
    if (isSurvey(trend))
      return answerSections(trend, { calendar, epochs, latest: this.latest as Epoch, base: bases[0] }, limit);
    const lines = this.tree(leading(trend.values, limit, this.latestSize));
    return [{ notes: [], lines, left: Math.max(0, trend.values.length - limit) }];
  }

  private everything(): readonly Section[] {
    this.allSections ??= this.sections(Number.POSITIVE_INFINITY);
    return this.allSections;
  }

  private readonly latestSize = (value: TrendValue): number =>
    sizeOf(this.latest?.pointOf(value) ?? exactly(0)) ?? 0;

  /** Puts each value under its parent, if that is among them. */
  private tree(values: readonly TrendValue[]): Line[] {
    const present = new Set(values.map(({ measurement }) => measurement));
    const families = groupBy(largestFirst(values, this.latestSize), (value) =>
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
