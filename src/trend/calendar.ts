// A trend's time axis: what its epochs are called, and which of them are gaps.

import { type Epoch, isLossy } from "./trend.js";

/** An epoch with figures, or a run of epochs that have none for the same reason. */
export interface Slot {
  readonly first: number;
  last: number;
  readonly epoch?: Epoch;
  readonly gap?: string;
}

const DAY = 86_400;
const UNITS: Partial<Record<number, string>> = { 3600: "hour", [DAY]: "day", [7 * DAY]: "week" };
/** A plot starts after a gap that is longer than this, or one stray epoch would squeeze out the rest. */
const LONGEST_GAP = 1000;

const monthFormat = (month: "short" | "long") => new Intl.DateTimeFormat("en-US", { month, timeZone: "UTC" });
const MONTHS = { short: monthFormat("short"), long: monthFormat("long") };

const isYear = (period: number): boolean => period >= 365 * DAY && period <= 366 * DAY;

/** In UTC, and with the time as finely as a step of `period` seconds needs it. */
export function dateText(date: Date, period: number, month: "short" | "long"): string {
  const day = `${date.getUTCDate()} ${MONTHS[month].format(date)} ${date.getUTCFullYear()}`;
  return period % DAY === 0 ? day : `${day} ${date.toISOString().slice(11, period % 60 === 0 ? 16 : 19)}`;
}

function gapIn(epoch: Epoch): string | undefined {
  const { totals, sum } = epoch;
  if (sum === 0 && isLossy(epoch)) return "the reports were lost or unusable";
  if (sum > 0) return undefined;
  if (epoch.hasWithheld && !totals?.rejected) return "too few clients, so their answers were withheld";
  // A private epoch's rows do not tell rare values from lost reports, so no limit would be sure.
  if (!totals) return "nothing was revealed";
  return totals.rejected > 0 ? "every report was rejected as unusable" : "no reports arrived";
}

export class Calendar {
  readonly slots: Slot[] = [];
  /** The slots that a plot draws, to scale. */
  readonly plotted: readonly Slot[];
  /** What one epoch is called. */
  readonly unit: string;
  /** The epochs that tell whether the collection had a period then. */
  private readonly telling: readonly Epoch[];

  /** `noun` is for an epoch that is no hour, day, week or year. */
  constructor(
    epochs: readonly Epoch[],
    private readonly noun: string,
  ) {
    this.telling = epochs.filter(({ period, rounds }) => period || rounds.length > 0);
    for (const [i, each] of epochs.entries()) {
      const { epoch } = each;
      if (i > 0 && epoch > epochs[i - 1].epoch + 1)
        this.slots.push({ first: epochs[i - 1].epoch + 1, last: epoch - 1, gap: "no result" });
      const [gap, before] = [gapIn(each), this.slots.at(-1)];
      if (gap && before?.gap === gap) before.last = epoch;
      else this.slots.push({ first: epoch, last: epoch, ...(gap ? { gap } : { epoch: each }) });
    }
    const cut = this.slots.findLastIndex(({ first, last }) => last - first >= LONGEST_GAP);
    this.plotted = this.slots.slice(Math.min(cut + 1, this.slots.length - 1));
    const period = this.periodOf(epochs[epochs.length - 1].epoch) ?? 0;
    this.unit = UNITS[period] ?? (isYear(period) ? "year" : noun);
  }

  private periodOf(epoch: number): number | undefined {
    return (this.telling.findLast((each) => each.epoch <= epoch) ?? this.telling[0])?.period;
  }

  /** For a column or an axis: when the epoch began, or the year that holds most of it. */
  label(epoch: number, month: "short" | "long" = "short"): string {
    const period = this.periodOf(epoch) ?? Number.NaN;
    const date = new Date(1000 * period * (isYear(period) ? epoch + 0.5 : epoch));
    if (Number.isNaN(date.getTime())) return `${this.noun} ${epoch}`;
    return isYear(period) ? String(date.getUTCFullYear()) : dateText(date, period, month);
  }

  /** For a sentence. */
  name(epoch: number): string {
    const [period, label] = [this.periodOf(epoch), this.label(epoch, "long")];
    if (period === undefined || period === DAY || isYear(period) || label.startsWith(this.noun)) return label;
    return `the ${UNITS[period] ?? this.noun} ${period === 7 * DAY ? "of" : "from"} ${label}`;
  }

  span({ first, last }: Slot, form: "name" | "label" = "name"): string {
    return first === last ? this[form](first) : `${this[form](first)} to ${this[form](last)}`;
  }

  /** The epochs after the last result that have ended by the clock. */
  overdue(): Slot[] {
    const first = this.slots[this.slots.length - 1].last + 1;
    const last = Math.floor(Date.now() / 1000 / (this.periodOf(first) ?? Number.NaN)) - 1;
    return first <= last ? [{ first, last, gap: "ended, with no result yet" }] : [];
  }
}
