// Values across the epochs of one collection. The other files of this folder print and draw this.

import type { EpochSummary } from "../collector/results.js";
import type { Summary } from "../formats/results/summary.js";
import { itemsOf, prefixOf } from "../protocol/measurement.js";
import { ACTIVE } from "../protocol/questions.js";
import type { Round } from "../protocol/round.js";
import { boundOf, publicBoundOf, type RoundResults } from "./bound.js";
import { exactly, type Point, sizeOf, sizeOrZero, sumOf, total, unrevealed } from "./figures.js";

export interface EpochResults {
  readonly summary: EpochSummary;
  /** One for each question of a form. Otherwise one, unless reports came under several sets of parameters. */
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
}

/** Where an epoch's reports went. Replays and rejected lines are nobody's. */
export interface Totals {
  readonly reports: number;
  /** The reports revealed in each layer, outermost first. */
  readonly revealed: readonly number[];
  /** In all layers. */
  readonly rejected: number;
  /** Whether bad shares kept a group shut. Its size is not for publishing. */
  readonly hasUnrecoverable: boolean;
}

export interface Epoch extends Pick<EpochSummary, "epoch" | "final" | "period" | "turnedAway"> {
  readonly start: string | undefined;
  readonly epsilon?: number | undefined;
  readonly delta?: number | undefined;
  /** `undefined` in a private epoch, which is told from its rows and labels alone. */
  readonly totals: Totals | undefined;
  /** The reports, or in a private epoch the sum of the rows' estimates. */
  readonly sum: number;
  /** What shares are of: the reports, or with questions the clients. Without those, a private epoch has none. */
  readonly whole: Point | undefined;
  /**
   * For each layer, the most that rejected reports can have taken from a value there: those of that layer and of the
   * ones around it. In a private epoch it is in clients. It is infinite if the epoch is lossy.
   */
  readonly lost: readonly number[];
  readonly rounds: readonly Round[];
  /** The highest of its rounds, since `collect` holds the others to that. */
  readonly threshold: number;
  /** The most of any round. */
  readonly layers: number;
  /** Whether the key holder kept back a question's round that had too few clients. */
  readonly hasWithheld: boolean;
  /** `undefined` if the epoch measured nothing of that shape, as when it had fewer layers, or if no limit is sure. */
  pointOf(value: TrendValue): Point | undefined;
}

export interface Trend {
  readonly collection: string;
  /** Those with results, in order. */
  readonly epochs: readonly Epoch[];
  /** The weightiest first. A survey has answers instead. */
  readonly values: readonly TrendValue[];
  readonly narrowing: Narrowing;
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

export const hasRejects = ({ totals }: Epoch): boolean => Boolean(totals?.rejected);

/** Whether the epoch's figures have no upper end: a mailbox lost mail, or a private epoch had many rejects. */
export const isLossy = ({ lost }: Epoch): boolean => lost[0] === Number.POSITIVE_INFINITY;

export const hasLosses = (epoch: Epoch): boolean => hasRejects(epoch) || isLossy(epoch);

export const lostOf = (attributes: readonly string[], { lost }: Epoch): number =>
  lost[Math.min(attributes.length, lost.length) - 1];

/** A limit can reach beyond the sum. */
export const partOfSum = (size: number, { sum }: Epoch): number => (sum > 0 ? Math.min(size / sum, 1) : 0);

function measures({ layers }: Round, { measurement, attributes, flat }: TrendValue): boolean {
  if (layers === undefined) return flat;
  return attributes[0] !== measurement && attributes.length <= layers;
}

/** `bound` gives the limit in the round at that index, for a value without a row. */
function pointOf(
  value: TrendValue,
  rounds: readonly RoundResults[],
  bound: (index: number) => number,
): Point | undefined {
  const points: Point[] = [];
  for (let i = 0; i < rounds.length; i++)
    if (measures(rounds[i].round, value))
      points.push(rounds[i].rows.get(value.measurement) ?? unrevealed(bound(i)));
  return points.length > 0 || rounds.length === 0 ? sumOf(points) : undefined;
}

type Figures = Pick<Epoch, "totals" | "sum" | "whole" | "lost" | "pointOf">;

function plainFigures({ summary, rounds }: EpochResults, threshold: number, deepest: number): Figures {
  const bounds = rounds.map((round) => boundOf(summary, round, threshold));
  const layers = [summary, ...summary.innerLayers];
  const reports = summary.revealed + summary.hidden + summary.unrecoverable;
  const revealed = layers.map((layer) => layer.revealed);
  const hasUnrecoverable = layers.some((layer) => layer.unrecoverable > 0);
  const lost = layers.map((_, i) => total(layers.slice(0, i + 1), ({ rejected }) => rejected));
  return {
    totals: { reports, revealed, rejected: lost[lost.length - 1], hasUnrecoverable },
    sum: reports,
    whole: exactly(reports),
    lost,
    pointOf(value) {
      const point = pointOf(value, rounds, (i) => bounds[i](value.attributes));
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
  const sum = total(rounds, ({ round, rows }) =>
    total(rows.values(), (found) => (round.layers ? found.rest : sizeOf(found))),
  );
  return {
    totals: undefined,
    sum,
    whole: undefined,
    lost: [Math.max(0, ...bounds)],
    pointOf: (value) => pointOf(value, rounds, (i) => bounds[i]),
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

/** Whether version 1 clients answered questions, which the result then does not hold. */
export const hasEarlierClients = ({ rounds }: EpochResults): boolean =>
  rounds.some(({ round, rows }) => !round.question && !round.layers && rows.has(ACTIVE));

/** A form is refused whole, but a quota takes some of a version 1 client's answers and not the rest. */
const hasPartsOfClients = (results: EpochResults): boolean =>
  Boolean(results.summary.turnedAway?.quota) && hasEarlierClients(results);

export function epochOf(results: EpochResults): Epoch {
  const { epoch, final, epsilon, delta, turnedAway, questions } = results.summary;
  // A summary without a `period` has it in the dates of its rounds, if it has any.
  const { start, end } = results.summary.rounds[0] ?? {};
  const period = start && end ? (Date.parse(end) - Date.parse(start)) / 1000 : results.summary.period;
  const rounds = results.rounds.map(({ round }) => round);
  const threshold = Math.max(1, ...rounds.map((round) => round.threshold));
  const layers = Math.max(1, ...rounds.map((round) => round.layers ?? 1));
  // An epoch without a valid report has no label, and only its ε shows that it is private.
  const figures =
    epsilon !== undefined || rounds.some(({ sampling }) => sampling)
      ? privateFigures(results.rounds, threshold)
      : plainFigures(results, threshold, layers);
  const hasLost =
    results.summary.loss ||
    hasPartsOfClients(results) ||
    (!figures.totals && hasLostMany(results.summary, threshold));
  const hasWithheld = questions?.some(({ missing }) => missing === "withheld") ?? false;
  const facts = { epoch, start, final, period, epsilon, delta, turnedAway, hasWithheld };
  return { ...facts, rounds, threshold, layers, ...(hasLost ? lossy(figures) : figures) };
}

export function describe(measurement: string, flat: boolean, layered: boolean): TrendValue {
  const attributes = attributesOf(measurement);
  return { measurement, attributes, depth: layered ? attributes.length : 1, flat };
}

/** The latest epoch weighs as much as all the others, so that a newcomer is not lost behind history. */
export const weightOf = (index: number, epochs: number): number =>
  index === epochs - 1 ? Math.max(1, index) : 1;

export const isKept = (attributes: readonly string[], { prefix = [] }: Narrowing): boolean =>
  prefix.every((texts, i) => texts.includes(attributes[i]));

export function trendOf(
  collection: string,
  results: readonly EpochResults[],
  narrowing: Narrowing = {},
): Trend {
  const epochs = results.map(epochOf);
  const seen = new Map<string, { weight: number; flat: boolean; layered: boolean }>();
  for (const [i, { rounds }] of results.entries()) {
    const weight = weightOf(i, results.length);
    for (const { round, rows } of rounds) {
      for (const [measurement, found] of rows) {
        const known = seen.get(measurement) ?? { weight: 0, flat: false, layered: false };
        known.weight += weight * partOfSum(sizeOrZero(found), epochs[i]);
        known[round.layers === undefined ? "flat" : "layered"] = true;
        seen.set(measurement, known);
      }
    }
  }
  const { depth = Number.POSITIVE_INFINITY } = narrowing;
  const values = Array.from(seen, ([text, { weight, flat, layered }]) => ({
    weight,
    ...describe(text, flat, layered),
  }))
    .filter((value) => value.depth <= depth && isKept(value.attributes, narrowing))
    .sort((a, b) => b.weight - a.weight || a.depth - b.depth || (a.measurement < b.measurement ? -1 : 1));
  return { collection, epochs, values, narrowing };
}
