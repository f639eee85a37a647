// The lines of a trend's values, and of the totals that stand beside those or beside a survey's answers.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { prefixOf } from "../protocol/measurement.js";
import { exactly, type Point, sizeOrZero, total } from "./figures.js";
import { type Line, largestFirst, leading, type Section } from "./line.js";
import { isSurvey } from "./survey.js";
import {
  describe,
  type Epoch,
  hasLosses,
  hasRejects,
  isPrivate,
  lostOf,
  type Trend,
  type TrendValue,
} from "./trend.js";

const parentOf = ({ attributes }: TrendValue): string => prefixOf(attributes.slice(0, -1), true);
const wholeIn = ({ whole }: Epoch): Point | undefined => whole;
const reportsIn = ({ totals }: Epoch): Point | undefined => totals && exactly(totals.reports);
const lostLines = ({ lost }: Epoch): number => lost[0];

/** One more report can lift a whole group over the threshold, so any loss leaves a remainder open at both ends. */
const lostOfRest = (epoch: Epoch): number => (hasLosses(epoch) ? Number.POSITIVE_INFINITY : 0);

/** Every value has one while risers are sought, so it works out nothing until it is asked. */
class ValueLine implements Line {
  readonly wholeOf = wholeIn;

  /** The line above gives the attributes before `from`. */
  constructor(
    private readonly value: TrendValue,
    private readonly from: number,
    readonly children: readonly Line[] = [],
  ) {}

  get names(): string[] {
    return this.value.attributes.slice(this.from).map(spelled);
  }

  get parent(): Line | undefined {
    const { depth } = this.value;
    return depth > 1 ? new ValueLine(describe(parentOf(this.value), false, true), depth - 2) : undefined;
  }

  pointOf(epoch: Epoch): Point | undefined {
    return epoch.pointOf(this.value);
  }

  lostIn(epoch: Epoch): number {
    return lostOf(this.value.attributes, epoch);
  }
}

/** The leading values in the order of their latest figures, each under its parent if that is among them. */
export function valueSection({ values: all }: Trend, latest: Epoch, limit: number): Section {
  const size = (value: TrendValue): number => sizeOrZero(latest.pointOf(value));
  const values = largestFirst(leading(all, limit, size), size);
  const present = new Set(values.map(({ measurement }) => measurement));
  const families = groupBy(values, (value) =>
    value.depth > 1 && present.has(parentOf(value)) ? parentOf(value) : undefined,
  );
  const below = (parent?: TrendValue): Line[] =>
    (families.get(parent?.measurement) ?? []).map(
      (value) => new ValueLine(value, parent?.attributes.length ?? 0, below(value)),
    );
  return { notes: [], lines: below(), left: all.length - values.length };
}

/** What is left of a line once its children are taken away. Estimates leave nothing sure. */
export function restOf(whole: Line, children: readonly Line[]): Line {
  function pointOf(epoch: Epoch): Point | undefined {
    const count = isPrivate(epoch) ? undefined : whole.pointOf(epoch)?.count;
    const taken = total(children, (child) => child.pointOf(epoch)?.count);
    return count === undefined ? undefined : exactly(Math.max(0, count - taken));
  }
  const { parent } = children[0];
  return {
    names: ["hidden or not listed"],
    role: "rest",
    parent,
    pointOf,
    wholeOf: wholeIn,
    lostIn: lostOfRest,
  };
}

function hiddenIn({ totals, layers }: Epoch, layer: number): Point | undefined {
  return totals && layer <= layers ? exactly(totals.reports - (totals.revealed[layer - 1] ?? 0)) : undefined;
}

/** The clients, the reports, and what stayed hidden down to each layer. `epochs` are those that are no gap. */
export function totalLines(trend: Trend, epochs: readonly Epoch[]): Line[] {
  const lines: Line[] = [];
  if (isSurvey(trend)) lines.push({ names: ["clients"], pointOf: wholeIn, lostIn: lostLines });
  if (epochs.every(isPrivate)) return lines;
  lines.push({ names: ["reports"], pointOf: reportsIn, lostIn: lostLines });
  const layers = epochs.reduce((most, epoch) => Math.max(most, epoch.layers), 1);
  for (let layer = 1; layer <= layers; layer++) {
    const names = [layers > 1 ? `hidden at layer ${layer}` : "hidden"];
    lines.push({ names, pointOf: (epoch) => hiddenIn(epoch, layer), wholeOf: reportsIn, lostIn: lostOfRest });
  }
  if (epochs.some(hasRejects))
    lines.push({
      names: ["rejected as unusable"],
      pointOf: ({ totals }) => totals && exactly(totals.rejected),
    });
  return lines;
}
