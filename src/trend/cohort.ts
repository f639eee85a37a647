// The clients who were asked one version of a question in one epoch, or one group of those, and what they said.

import { leastOf, type Point, sizeOf, sizeOrZero, sumOf, total, unrevealed } from "./figures.js";
import { type Answer, NO_ANSWER, type Version } from "./version.js";

export interface Cohort {
  readonly name: string;
  readonly version: Version;
  /** In a breakdown. */
  readonly group?: Answer | undefined;
  /** It has no count if too few version 1 clients said that they were active. */
  readonly clients: Point;
  /** The revealed answers, by their text. */
  readonly answers: ReadonlyMap<string, Point>;
  /** The revealed empty places, by their number. */
  readonly empty: ReadonlyMap<number, Point>;
  /** The most clients that one measurement without a row can have, and that all of those can have together. */
  readonly limit: number;
  readonly hidden: number;
  /** The most reports that were unusable, and so are in no range. */
  readonly lost: number;
}

export function countOf({ answers, empty, limit }: Cohort, text: string): Point {
  return (text === NO_ANSWER ? empty.get(1) : answers.get(text)) ?? unrevealed(limit);
}

/** Some of the listed answers together. Those without a row share one hidden total. */
export function countOfListed(cohort: Cohort, isIn: (text: string) => boolean = () => true): Point {
  const { version, answers, limit, hidden } = cohort;
  const texts = [...(version.listed ?? [])].filter(isIn);
  const revealed = texts.flatMap((text) => answers.get(text) ?? []);
  return sumOf([...revealed, unrevealed(Math.min(hidden, limit * (texts.length - revealed.length)))]);
}

/** The clients who gave at least `place` answers. The answers limit that number, and a form's empty place tells it. */
function reaching(cohort: Cohort, place: number): Point {
  const { version, clients, answers, empty, limit, hidden, lost } = cohort;
  const given = version.listed ? countOfListed(cohort) : sumOf([...answers.values(), unrevealed(hidden)]);
  const isEstimate = clients.estimate !== undefined;
  // A private epoch has no count of its unusable reports, and its intervals never hold them.
  const unusable = isEstimate ? 0 : lost;
  const short = version.isForm ? (empty.get(place) ?? unrevealed(limit)) : unrevealed(clients.atMost);
  const commonest = [...answers.values()].reduce((most, each) => Math.max(most, leastOf(each)), 0);
  const byAnswers = place === 1 ? Math.max(commonest, Math.ceil(leastOf(given) / version.most)) : 0;

  const atMost = Math.max(
    0,
    Math.min(clients.atMost - leastOf(short), Math.floor((given.atMost + unusable) / place)),
  );
  const low = Math.min(atMost, Math.max(byAnswers, leastOf(clients) - short.atMost - unusable));
  if (!isEstimate) return { count: low || undefined, atMost };
  const likely = version.isForm ? sizeOrZero(clients) - sizeOrZero(short) : sizeOrZero(given) / place;
  const estimate = Math.min(atMost, Math.max(low, Math.round(likely))) || undefined;
  return { count: estimate, estimate, low, atMost };
}

/** Every line of a question asks for this, in every epoch. */
const answeredBy = new WeakMap<Cohort, Point>();

function answered(cohort: Cohort): Point {
  const point = answeredBy.get(cohort) ?? reaching(cohort, 1);
  answeredBy.set(cohort, point);
  return point;
}

export const askedIn = (cohorts: readonly Cohort[]): Point => sumOf(cohorts.map(({ clients }) => clients));

export const answeredIn = (cohorts: readonly Cohort[]): Point => sumOf(cohorts.map(answered));

/** How many answers they gave. */
export function answersIn(cohorts: readonly Cohort[]): Point {
  const places = (each: Cohort): Point[] =>
    Array.from({ length: each.version.most }, (_, i) => reaching(each, i + 1));
  return sumOf(cohorts.flatMap(places));
}

/** The clients who filled every place, and so may have had more to say. */
export function filledIn(cohorts: readonly Cohort[]): Point {
  const open = cohorts.filter(({ version }) => version.canOverflow);
  return sumOf(open.map((cohort) => reaching(cohort, cohort.version.most)));
}

/** The revealed answers for each client who gave any. */
export function answersPerClient(cohorts: readonly Cohort[]): number {
  const given = total(cohorts, ({ answers }) => total(answers.values(), sizeOf));
  const most = Math.max(...cohorts.map(({ version }) => version.most));
  return Math.min(most, Math.max(1, given / (sizeOf(answeredIn(cohorts)) ?? 1)));
}

export const allowing = (cohorts: readonly Cohort[], answer: Answer): Cohort[] =>
  cohorts.filter(({ version }) => version.allows(answer));
