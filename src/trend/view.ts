// What a trend's chart and its page both show: lines of figures through time, in order, and how they changed.

import { answerSections } from "./answer-lines.js";
import { Calendar } from "./calendar.js";
import { chanceOf, isBeyondChance, sharesOf } from "./chance.js";
import { type Figure, leastOf, sizeOf, total } from "./figures.js";
import { type Findings, findingsOf } from "./findings.js";
import { type Change, type Line, type Section, shareIn, tenthsOf } from "./line.js";
import { AS_SHOWN, IN_A_TEST } from "./splits.js";
import { isSurvey } from "./survey.js";
import { type Epoch, hasRejects, isLossy, isPrivate, type Trend } from "./trend.js";
import { valueSection } from "./value-lines.js";

export interface Mover extends Change {
  readonly line: Line;
  /** The lines that it stands under, outermost first. */
  readonly above: readonly Line[];
  readonly about: string | undefined;
}

export const namesOf = ({ above, line }: Pick<Mover, "above" | "line">): string[] =>
  [...above, line].flatMap(({ names }) => names);

const MAX_MOVERS = 5;

const countOf = (lines: readonly Line[]): number =>
  total(lines, ({ children = [] }) => 1 + countOf(children));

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
  readonly findings: Findings;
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
    this.findings = findingsOf(trend);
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
    const most = fewest + epoch.lost[0];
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
    const visit = (line: Line, about: string | undefined, above: readonly Line[], moved: number): void => {
      const change = this.change(line, base);
      const tenths = tenthsOf(change);
      // A part that moved with its parent, and no further, would only repeat it.
      const isRepeat = tenths * moved > 0 && Math.abs(tenths) <= Math.abs(moved);
      if (tenths !== 0 && !isRepeat && this.isTelling(line, base))
        all.push({ line, above, about, ...change, tenths });
      if (!line.children?.length) return;
      const isTheFilter = namesOf({ above, line }).length <= (this.trend.narrowing.prefix?.length ?? 0);
      for (const child of line.children) visit(child, about, [...above, line], isTheFilter ? 0 : tenths);
    };
    for (const { question, by, lines } of this.everything())
      if (!by) for (const line of lines) visit(line, question?.about, [], 0);
    all.sort((a, b) => b.tenths - a.tenths || b.size - a.size);
    const [rising, falling] = [all.filter(({ size }) => size > 0), all.filter(({ size }) => size < 0)];
    return [rising.slice(0, MAX_MOVERS), falling.reverse().slice(0, MAX_MOVERS)];
  }

  /** Each has its leading values, up to `limit`, in the order of their latest figures. */
  sections(limit: number): Section[] {
    const { trend, calendar, epochs, bases, findings } = this;
    const latest = this.latest as Epoch;
    if (!isSurvey(trend)) return [valueSection(trend, latest, limit)];
    return answerSections(trend, { calendar, epochs, latest, base: bases[0], findings }, limit);
  }

  private everything(): readonly Section[] {
    this.allSections ??= this.sections(Number.POSITIVE_INFINITY);
    return this.allSections;
  }
}
