// Values across the epochs of one collection. The `trend-` files print and draw this.

import type { Summary } from "../formats/results/summary.js";
import { type Estimate, ratioOf } from "../kernels/privacy/estimate.js";
import { itemsOf, prefixOf } from "../protocol/measurement.js";
import type { Questions } from "../protocol/questions.js";
import type { Round } from "../protocol/round.js";
import { boundOf, type Found, publicBoundOf, type RoundResults } from "./bound.js";

export interface EpochResults {
  readonly summary: Summary &
    Pick<Epoch, "epoch" | "final" | "period" | "epsilon" | "delta"> & { readonly loss?: string | undefined };
  /** One, unless reports came under several sets of parameters. */
  readonly rounds: readonly RoundResults[];
}

/** A measurement or a prefix that some epoch revealed. Its texts are canonical. */
export interface TrendValue {
  readonly measurement: string;
  /** The items of an array, or else the measurement alone. Items past MAX_ITEMS are one attribute, an array. */
  readonly attributes: readonly string[];
  /** Its layer, or 1 if only flat rounds revealed it. */
  readonly depth: number;
  /** Whether a flat round revealed it. */
  readonly flat: boolean;
  /** The name of the question that it answers. */
  readonly question?: string;
}

/** A value in one epoch. */
export interface Point {
  /** `undefined` if it has no row. */
  readonly count: number | undefined;
  /** The count, and all that could be hidden. In a private epoch, the upper end of the clients' interval. */
  readonly atMost: number;
  /** In a private epoch: the clients if it has a row, and the lower end of their interval. */
  readonly estimate?: number | undefined;
  readonly low?: number;
}

/** A share or a size. `low` to `high` is what could be hidden, or a private epoch's 95% interval. */
export interface Figure {
  /** `undefined` if the point has no row. */
  readonly value: number | undefined;
  readonly low: number;
  readonly high: number;
}

/** Where an epoch's reports went. Replays and rejected lines are nobody's. */
export interface Totals {
  readonly reports: number;
  /** The reports that are in no row. */
  readonly unrevealed: number;
  /** The reports revealed in each layer, outermost first. */
  readonly revealed: readonly number[];
  /** In all layers. */
  readonly rejected: number;
  /** Whether bad shares kept a group shut. Its size is not for publishing. */
  readonly hasUnrecoverable: boolean;
}

export interface Epoch {
  readonly epoch: number;
  readonly start: string | undefined;
  readonly final: boolean;
  /** In seconds. */
  readonly period?: number | undefined;
  readonly epsilon?: number | undefined;
  readonly delta?: number | undefined;
  /** `undefined` in a private epoch, which is told from its rows and labels alone. */
  readonly totals: Totals | undefined;
  /** The reports, or in a private epoch the sum of the rows' estimates. */
  readonly sum: number;
  /** What shares are of: the reports, or with questions the active clients. Without those, a private epoch has none. */
  readonly whole: Point | undefined;
  /**
   * For each layer, the most that rejected reports can have taken from a value there: those of that layer and of the
   * ones around it. In a private epoch it is in clients. It is infinite if the epoch is lossy.
   */
  readonly lost: readonly number[];
  readonly rounds: readonly Round[];
  /** `undefined` if the epoch measured nothing of that shape, as when it had fewer layers, or if no limit is sure. */
  pointOf(value: TrendValue): Point | undefined;
}

export interface Trend {
  readonly collection: string;
  /** Those with results, in order. There is at least one. */
  readonly epochs: readonly Epoch[];
  /** The weightiest first. With questions, they come question by question, and buckets in their order. */
  readonly values: readonly TrendValue[];
  readonly questions?: Questions;
  /** The rows that answer none of the questions, and so are not among the values. */
  readonly strangers?: { readonly rows: number; readonly reports: number };
  readonly narrowing?: Narrowing;
}

export interface Narrowing {
  /** For each leading attribute, the canonical texts that it may have. */
  readonly prefix?: readonly (readonly string[])[];
  readonly depth?: number;
}

/** A sender chooses an array's length, and each attribute is a column in every CSV row and a level of the tree. */
const MAX_ITEMS = 64;

function attributesOf(measurement: string): string[] {
  const items = measurement.startsWith("[") ? itemsOf(measurement) : [];
  if (items.length > MAX_ITEMS) return [...items.slice(0, MAX_ITEMS), prefixOf(items.slice(MAX_ITEMS), true)];
  return items.length === 0 ? [measurement] : items;
}

export const isPrivate = ({ totals }: Epoch): boolean => totals === undefined;

/** Whether the epoch's figures have no upper end: a mailbox lost mail, or a private epoch had many rejects. */
export const isLossy = ({ lost }: Epoch): boolean => lost[0] === Number.POSITIVE_INFINITY;

export const lostOf = ({ attributes }: TrendValue, { lost }: Epoch): number =>
  lost[Math.min(attributes.length, lost.length) - 1];

/** The clients that were revealed, as well as they are known. */
export const sizeOf = ({ estimate, count }: Point): number | undefined => estimate ?? count;

export const exactly = (count: number): Point => ({ count, atMost: count });

/** A limit can reach beyond the sum. */
export const partOfSum = (size: number, { sum }: Epoch): number => (sum > 0 ? Math.min(size / sum, 1) : 0);

/** `undefined` unless the whole is known. A ratio of two estimates can be above 1. */
export function shareOf(point: Point, whole: Point | undefined): Figure | undefined {
  if (!whole?.count) return undefined;
  const { count, atMost, estimate, low = 0 } = point;
  const { estimate: all = whole.count, low: fewest = all } = whole;
  if (count === undefined) return { value: undefined, low: 0, high: Math.min(atMost / fewest, 1) };
  if (estimate === undefined) return { value: count / all, low: count / all, high: atMost / all };
  const ratio = ratioOf({ estimate, low, high: atMost }, { estimate: all, low: fewest, high: whole.atMost });
  return { value: ratio.estimate, low: ratio.low, high: ratio.high };
}

/** A plain round's count is exact, even in an epoch that also has a private one. */
const clientsOf = ({ count, clients }: Found): Estimate =>
  clients ?? { estimate: count, low: count, high: count };

function measures({ layers }: Round, { measurement, attributes, flat, question }: TrendValue): boolean {
  if (layers === undefined) return flat;
  return question === undefined && attributes[0] !== measurement && attributes.length <= layers;
}

/** `bounds` has one for each round. */
function pointOf(
  value: TrendValue,
  rounds: readonly RoundResults[],
  bounds: readonly ((attributes: readonly string[]) => number)[],
): Point | undefined {
  let [count, estimate, low, atMost] = [0, 0, 0, 0];
  let measured = rounds.length === 0;
  for (const [i, { round, rows }] of rounds.entries()) {
    if (!measures(round, value)) continue;
    measured = true;
    const found = rows.get(value.measurement);
    const clients = found ? clientsOf(found) : { estimate: 0, low: 0, high: bounds[i](value.attributes) };
    count += found?.count ?? 0;
    estimate += clients.estimate;
    low += clients.low;
    atMost += clients.high;
  }
  return measured ? { count: count || undefined, atMost, estimate: estimate || undefined, low } : undefined;
}

type Figures = Pick<Epoch, "totals" | "sum" | "whole" | "lost" | "pointOf">;

function plainFigures({ summary, rounds }: EpochResults, threshold: number): Figures {
  const bounds = rounds.map((round) => boundOf(summary, round, threshold));
  const layers = [summary, ...summary.innerLayers];
  const unrevealed = summary.hidden + summary.unrecoverable;
  const reports = summary.revealed + unrevealed;
  const revealed = layers.map((layer) => layer.revealed);
  const hasUnrecoverable = layers.some((layer) => layer.unrecoverable > 0);
  let rejected = 0;
  const lost = layers.map((layer) => {
    rejected += layer.rejected;
    return rejected;
  });
  const deepest = Math.max(1, ...rounds.map(({ round }) => round.layers ?? 1));
  return {
    totals: { reports, unrevealed, revealed, rejected, hasUnrecoverable },
    sum: reports,
    whole: exactly(reports),
    lost,
    pointOf(value) {
      const point = pointOf(value, rounds, bounds);
      if (!point) return undefined;
      // Each of several rounds has a bound of its own, but they share one hidden total.
      const hidden = reports - (revealed[Math.min(value.attributes.length, deepest) - 1] ?? 0);
      return { count: point.count, atMost: Math.min(point.atMost, (point.count ?? 0) + hidden, reports) };
    },
  };
}

/**
 * All that is told of a private epoch's summary. Rejected reports were sampled like any others, so they are treated as
 * one more value, which shows only from the threshold on. An unrecoverable group has reached the threshold too.
 */
const hasLostMany = ({ rejected, unrecoverable }: Summary, threshold: number): boolean =>
  rejected >= threshold || unrecoverable > 0;

/** It is not given the summary, so that what follows from it is as fit to publish as the rows. */
function privateFigures(rounds: readonly RoundResults[], threshold: number): Figures {
  const bounds = rounds.map(({ round }) => publicBoundOf(round, threshold));
  let sum = 0;
  for (const { round, rows } of rounds)
    for (const found of rows.values()) sum += round.layers ? found.rest : clientsOf(found).estimate;
  return {
    totals: undefined,
    sum,
    whole: undefined,
    lost: [Math.max(0, ...bounds.map((bound) => bound()))],
    pointOf: (value) => pointOf(value, rounds, bounds),
  };
}

/** Nothing limits a value that a lossy epoch did not reveal. */
function lossy(figures: Figures): Figures {
  function pointOf(value: TrendValue): Point | undefined {
    const point = figures.pointOf(value);
    return point?.count ? point : undefined;
  }
  return { ...figures, lost: [Number.POSITIVE_INFINITY], pointOf };
}

function epochOf(results: EpochResults): Epoch {
  const { epoch, final, epsilon, delta } = results.summary;
  // A summary without a `period` has it in the dates of its rounds, if it has any.
  const { start, end } = results.summary.rounds[0] ?? {};
  const period = start && end ? (Date.parse(end) - Date.parse(start)) / 1000 : results.summary.period;
  const rounds = results.rounds.map(({ round }) => round);
  // `collect` holds a round with a lower threshold to the epoch's own.
  const threshold = Math.max(1, ...rounds.map((round) => round.threshold));
  // An epoch without a valid report has no label, and only its ε shows that it is private.
  const figures =
    epsilon !== undefined || rounds.some(({ sampling }) => sampling)
      ? privateFigures(results.rounds, threshold)
      : plainFigures(results, threshold);
  const hasLost = results.summary.loss || (!figures.totals && hasLostMany(results.summary, threshold));
  return { epoch, start, final, period, epsilon, delta, rounds, ...(hasLost ? lossy(figures) : figures) };
}

export function describe(measurement: string, flat: boolean, layered: boolean): TrendValue {
  const attributes = attributesOf(measurement);
  return { measurement, attributes, depth: layered ? attributes.length : 1, flat };
}

export function trendOf(collection: string, results: readonly EpochResults[]): Trend {
  const epochs = results.map(epochOf);
  const seen = new Map<string, { weight: number; flat: boolean; layered: boolean }>();
  for (const [i, { rounds }] of results.entries()) {
    // The latest epoch weighs as much as all the others, so that a newcomer is not lost behind history.
    const weight = i === results.length - 1 ? Math.max(1, i) : 1;
    for (const { round, rows } of rounds) {
      for (const [measurement, found] of rows) {
        const known = seen.get(measurement) ?? { weight: 0, flat: false, layered: false };
        known.weight += weight * partOfSum(clientsOf(found).estimate, epochs[i]);
        known[round.layers === undefined ? "flat" : "layered"] = true;
        seen.set(measurement, known);
      }
    }
  }
  const values = [...seen]
    .map(([measurement, { weight, flat, layered }]) => ({
      weight,
      value: describe(measurement, flat, layered),
    }))
    .sort(
      (a, b) =>
        b.weight - a.weight ||
        a.value.depth - b.value.depth ||
        (a.value.measurement < b.value.measurement ? -1 : 1),
    )
    .map(({ value }) => value);
  return { collection, epochs, values };
}

export function narrowed(trend: Trend, narrowing: Narrowing): Trend {
  const { prefix = [], depth = Number.POSITIVE_INFINITY } = narrowing;
  const values = trend.values.filter(
    (value) => value.depth <= depth && prefix.every((texts, i) => texts.includes(value.attributes[i])),
  );
  return { ...trend, values, narrowing };
}
