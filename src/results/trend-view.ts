// What a trend's chart and its page have in common: the time axis, the tree, and the words.

import { groupBy } from "../group-by.js";
import { prefixOf } from "../protocol/measurement.js";
import { grouped, harmless, plural } from "../words.js";
import { shown } from "./display.js";
import {
  type Epoch,
  exactly,
  isPrivate,
  type Point,
  partOfSum,
  shareOf,
  type Trend,
  type TrendValue,
} from "./trend.js";
import { strangersText } from "./trend-questions.js";

/** One line of figures through time. */
export type Series = (epoch: Epoch) => Point | undefined;

export const REPORTS: Series = ({ totals }) => totals && exactly(totals.reports);
export const HIDDEN: Series = ({ totals }) => totals && exactly(totals.unrevealed);
/** The clients whose values have a row: the one total that a private epoch can give. */
export const REVEALED: Series = ({ totals, sum }) =>
  totals ? exactly(totals.revealed[0]) : { ...exactly(sum), estimate: sum };
export const CLIENTS: Series = ({ whole }) => whole;

/** Whether the series is shown as it is, and not as a share. */
export const isTotal = (series: Series): boolean => [REPORTS, REVEALED, CLIENTS].includes(series);

export const seriesOf =
  (value: TrendValue): Series =>
  (epoch) =>
    epoch.pointOf(value);

/** A longer gap is drawn at this length, so that one stray epoch does not squeeze out the rest. */
const LONGEST_GAP = 30;

/** The epochs in order, with `undefined` for those in between that have no results. */
export function timeline(epochs: readonly Epoch[]): (Epoch | undefined)[] {
  return epochs.flatMap((each, i) => {
    const gap = i === 0 ? 0 : each.epoch - epochs[i - 1].epoch - 1;
    return [...Array.from({ length: Math.min(gap, LONGEST_GAP) }, () => undefined), each];
  });
}

export interface Branch {
  readonly value: TrendValue;
  /** How many of its attributes its parent has, which its name leaves out. */
  readonly inherited: number;
  readonly children: readonly Branch[];
}

export const nameOf = ({ attributes }: TrendValue, from = 0): string =>
  attributes.slice(from).map(shown).join(" › ");

/** Puts each value under its parent, if that is among them. Siblings keep their order. */
export function treeOf(values: readonly TrendValue[]): Branch[] {
  const present = new Set(values.map(({ measurement }) => measurement));
  const families = groupBy(values, ({ attributes }) => {
    const parent = prefixOf(attributes.slice(0, -1), true);
    return attributes.length > 1 && present.has(parent) ? parent : undefined;
  });
  const below = (parent?: TrendValue): Branch[] =>
    (families.get(parent?.measurement) ?? []).map((value) => ({
      value,
      inherited: parent?.attributes.length ?? 0,
      children: below(value),
    }));
  return below();
}

/** Each question under its `about`, with at most `limit` answers unless they are buckets. */
export function sectionsOf(
  { questions, values, narrowing }: Trend,
  limit: number,
): { about: string; branches: Branch[]; left: number }[] {
  const answers = groupBy(values, ({ question }) => question);
  return [...(questions ?? [])]
    .filter(([name]) => !narrowing?.prefix || answers.has(name))
    .map(([name, { about, buckets }]) => {
      const all = answers.get(name) ?? [];
      const branches = (buckets ? all : all.slice(0, limit)).map((value) => ({
        value,
        inherited: 1,
        children: [],
      }));
      return { about: harmless(about), branches, left: all.length - branches.length };
    });
}

/** Nothing above zero reads as 0%, and nothing short of all as 100%. */
export function percent(share: number, round = Math.round): string {
  if (share === 0 || share === 1) return `${share * 100}%`;
  const tenths = round(Number((share * 1000).toFixed(6)));
  return tenths === 0 ? "<0.1%" : tenths === 1000 && share < 1 ? ">99.9%" : `${(tenths / 10).toFixed(1)}%`;
}

export function countText({ count = 0, atMost, estimate }: Point): string {
  if (estimate !== undefined) return `~${grouped(estimate)}`;
  return count === atMost ? grouped(count) : `${grouped(count)}–${grouped(atMost)}`;
}

/** What goes behind an estimate. Without one, `countText` is a range already. */
export function intervalText({ estimate, low, atMost }: Point): string {
  return estimate === undefined || low === undefined ? "" : `(${grouped(low)}–${grouped(atMost)})`;
}

/** A size as a part of the epoch's whole. A private epoch without questions has only its sum. */
export const partOf = (size: number, epoch: Epoch): number =>
  epoch.whole ? (shareOf(exactly(size), epoch.whole)?.share ?? 0) : partOfSum(size, epoch);

export function shareText(point: Point, epoch: Epoch): string {
  const found = shareOf(point, epoch.whole ?? exactly(epoch.sum));
  if (!found) return "";
  const { share, low, high } = found;
  if (point.estimate !== undefined && share !== undefined)
    return percent(share) + (epoch.whole ? ` (${percent(low)}–${percent(high)})` : "");
  return low === high ? percent(high) : `≤${percent(high, Math.ceil).replace(">99.9", "100")}`;
}

/** Names epochs by their dates, as finely as tells them apart, or by number if any has no date. */
export function labeller(epochs: readonly Epoch[]): (epoch: Epoch) => string {
  const tellsApart = (length: number): boolean =>
    epochs.every(
      ({ start }, i) => start && start.slice(0, length) !== epochs[i - 1]?.start?.slice(0, length),
    );
  const length = ["2000-01-01".length, "2000-01-01T00:00".length].find(tellsApart);
  return ({ epoch, start }) =>
    length && start ? start.slice(0, length).replace("T", " ") : `epoch ${epoch}`;
}

/** A sentence names no more than this many epochs or changes. */
const MAX_NAMED = 5;

function listed(items: readonly string[]): string {
  const left = items.length - MAX_NAMED;
  return items.slice(-MAX_NAMED).join(", ") + (left > 0 ? `, and ${grouped(left)} earlier` : "");
}

export function rulesOf({ rounds }: Epoch): string {
  const each = rounds.map(
    ({ threshold, layers, sampling }) =>
      `threshold ${grouped(threshold)}${layers ? ` with ${plural(layers, "layer")}` : ""}${sampling ? ` on a private sample of ${percent(sampling.rate)}` : ""}`,
  );
  return [...new Set(each)].join(" and ");
}

/** What a reader must know before comparing epochs. */
export function caveatsOf(trend: Trend): string[] {
  const { epochs, questions } = trend;
  const strangers = strangersText(trend);
  const label = labeller(epochs);
  const gaps = epochs.slice(1).flatMap(({ epoch }, i) => {
    const first = epochs[i].epoch + 1;
    if (first === epoch) return [];
    const after = label(epochs[i]).startsWith("epoch") ? "" : ` (after ${label(epochs[i])})`;
    return (first === epoch - 1 ? `epoch ${first}` : `epochs ${first} to ${epoch - 1}`) + after;
  });
  const changes = epochs
    .filter(({ rounds }) => rounds.length > 0)
    .filter((each, i, all) => i === 0 || rulesOf(each) !== rulesOf(all[i - 1]))
    .map((each, _, all) => rulesOf(each) + (all.length > 1 ? ` from ${label(each)}` : ""));
  const open = epochs.filter(({ final }) => !final).map(label);
  const latest = epochs[epochs.length - 1];
  const reached = (latest.totals?.revealed ?? []).map(
    (count, i) => `layer ${i + 1} for ${percent(partOfSum(count, latest))}`,
  );
  const anyPrivate = epochs.some(isPrivate);
  return [
    changes.length > 0 && `Collected at ${listed(changes)}.`,
    questions !== undefined &&
      "Shares are of the active clients. An epoch with too few of those has no shares.",
    strangers !== undefined && `Left out: ${strangers}.`,
    anyPrivate && "A private epoch shows estimated clients (~) with 95% intervals.",
    anyPrivate &&
      !questions &&
      "Its shares are of the clients whose values it revealed, since its other totals hold dummies and are withheld.",
    anyPrivate &&
      !questions &&
      !epochs.every(isPrivate) &&
      "The other epochs' shares are of all their reports, so the two kinds do not compare.",
    reached.length > 1 &&
      `The hidden share is of the first layer: ${label(latest)} revealed ${reached.join(", ")} of its reports.`,
    gaps.length > 0 && `No results for ${listed(gaps)}.`,
    open.length > 0 && `Late reports may still change ${listed(open)}.`,
  ].filter((sentence) => sentence !== false);
}

export function spanOf({ epochs }: Trend): string {
  const ends = new Set([epochs[0], epochs[epochs.length - 1]].map(labeller(epochs)));
  return `${plural(epochs.length, "epoch")}, ${[...ends].join(" to ")}`;
}
