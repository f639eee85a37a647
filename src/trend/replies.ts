// Sorts one epoch's rows into cohorts. A row belongs to its round's question, so it can add to no other.

import type { AskedRound } from "../formats/results/summary.js";
import { groupBy } from "../group-by.js";
import { itemsOf } from "../protocol/measurement.js";
import { ACTIVE, mostReports, type Questions, textOf } from "../protocol/questions.js";
import { boundOf, type Found, publicBoundOf, type RoundResults } from "./bound.js";
import type { Cohort } from "./cohort.js";
import { exactly, type Point, sizeOf, total, unrevealed } from "./figures.js";
import { type Epoch, type EpochResults, isPrivate } from "./trend.js";
import { NO_ANSWER, Version } from "./version.js";

/** A round that was asked, and has no figures. */
export interface MissingRound {
  readonly name: string;
  readonly version: Version;
  readonly isBreakdown: boolean;
  readonly cause: NonNullable<AskedRound["missing"]>;
}

export interface Replies {
  readonly cohorts: readonly Cohort[];
  readonly missing: readonly MissingRound[];
  /** The rows that answer no question. */
  readonly strangers: { readonly rows: number; readonly reports: number };
  /** No client sent more reports than this. */
  readonly places: number;
}

interface Row {
  readonly items: readonly string[];
  readonly found: Found;
}

/** What a row of a question's round says: an answer, or else that the place of this number was empty. */
interface Said {
  readonly found: Found;
  readonly answer: string;
  readonly place: number | undefined;
  readonly group: string | undefined;
}

/** The place of a breakdown that counts the group's clients. */
const GROUP_PLACE = 0;

const rowsOf = ({ rows }: RoundResults): Row[] =>
  Array.from(rows, ([text, found]) => ({ items: text.startsWith("[") ? itemsOf(text) : [], found }));

/** `undefined` unless a client of this version could have sent the row. `groups` is given for a breakdown. */
function saidBy({ items, found }: Row, version: Version, groups?: Version): Said | undefined {
  const [, answer, ...others] = items;
  const group = groups && others.pop();
  if (groups && (group === undefined || !groups.allows(groups.answer(group)))) return undefined;
  if (answer === undefined || !version.allows(version.answer(answer))) return undefined;
  if (answer !== NO_ANSWER)
    return others.length === 0 ? { found, answer, place: undefined, group } : undefined;
  const place = others.length === 1 ? Number(others[0]) : Number.NaN;
  const isPlace = Number.isInteger(place) && place >= (groups ? GROUP_PLACE : 1) && place <= version.most;
  return isPlace ? { found, answer, place, group } : undefined;
}

class Sorting {
  readonly cohorts: Cohort[] = [];
  /** The rows that have found their place. */
  readonly used = new Set<Found>();

  constructor(
    private readonly results: EpochResults,
    private readonly epoch: Epoch,
  ) {}

  addForms({ round: label, name, question, by, places, clients = 0, low, high = clients }: AskedRound): void {
    const round = this.results.rounds.find((each) => each.round.label === label);
    // A form stays registered after its last user has gone. In a private round, its lines are then all dummies.
    if (!round || clients === 0 || (low === 0 && round.rows.size === 0)) return;
    const [version, groups, text] = [new Version(question), by && new Version(by), textOf(name)];
    const all = rowsOf(round).flatMap((row) => (row.items[0] === text && saidBy(row, version, groups)) || []);
    const limit = this.limitIn(round);

    const add = (said: readonly Said[], own: Point, group?: string): void => {
      const unopened = isPrivate(this.epoch)
        ? own.atMost * places
        : Math.max(0, own.atMost * places - total(said, ({ found }) => found.count));
      this.cohorts.push({
        name,
        version,
        group: group === undefined ? undefined : groups?.answer(group),
        clients: own,
        ...this.countsOf(said),
        limit: Math.min(limit, unopened, own.atMost),
        hidden: unopened,
        lost: Math.min(this.epoch.lost[0], unopened),
      });
    };
    if (!groups) {
      const estimated = { count: clients, estimate: clients, low, atMost: high };
      add(all, low === undefined ? exactly(clients) : estimated);
      return;
    }
    for (const { found } of all) this.used.add(found);
    for (const [group, said] of groupBy(all, (each) => each.group)) {
      const size = said.find(({ place }) => place === GROUP_PLACE);
      if (size) add(said, size.found, group);
    }
  }

  /** Version 1 clients answer all the questions in the collection's own round, and say there that they are active. */
  addEarlier(round: RoundResults, questions: Questions): void {
    const [limit, active] = [this.limitIn(round), round.rows.get(ACTIVE)];
    if (active) this.used.add(active);
    const { totals } = this.epoch;
    const byName = groupBy(rowsOf(round), ({ items }) => items[0]);
    for (const [name, question] of questions) {
      const version = new Version(question, false);
      const rows = byName.get(textOf(name)) ?? [];
      const counts = this.countsOf(rows.flatMap((row) => saidBy(row, version) ?? []));
      // Such rows can come from another version than the file's, and so stand for any of its answers.
      const misfits = rows.filter(({ found }) => !this.used.has(found));
      this.cohorts.push({
        name,
        version,
        clients: active ?? unrevealed(limit),
        ...counts,
        limit,
        hidden: totals ? totals.reports - totals.revealed[0] : Number.POSITIVE_INFINITY,
        lost: this.epoch.lost[0] + total(misfits, ({ found }) => sizeOf(found)),
      });
    }
  }

  private countsOf(said: readonly Said[]): Pick<Cohort, "answers" | "empty"> {
    const [answers, empty] = [new Map<string, Point>(), new Map<number, Point>()];
    for (const { found, answer, place } of said) {
      this.used.add(found);
      if (place === undefined) answers.set(answer, found);
      else empty.set(place, found);
    }
    return { answers, empty };
  }

  private limitIn(round: RoundResults): number {
    const { threshold } = this.epoch;
    if (isPrivate(this.epoch)) return publicBoundOf(round.round, threshold);
    return boundOf(this.results.summary, round, threshold)([]);
  }
}

/** A result does not say which rounds make up a form, so this takes the largest version of each. */
function mostPlaces(asked: readonly AskedRound[]): number {
  const alike = groupBy(asked, ({ name, by }) => `${Boolean(by)} ${name}`);
  return total(alike.values(), (rounds) => Math.max(...rounds.map(({ places }) => places)));
}

/** `earlier` are the questions of the version 1 clients, which no result holds. */
export function repliesOf(results: EpochResults, epoch: Epoch, earlier: Questions | undefined): Replies {
  const asked = results.summary.questions ?? [];
  const sorting = new Sorting(results, epoch);
  const own = results.rounds.filter(({ round }) => !round.question && !round.layers);
  if (earlier) for (const round of own) sorting.addEarlier(round, earlier);
  for (const round of asked) sorting.addForms(round);

  // With layers a prefix's count includes its children's, and its `rest` does not.
  const left = results.rounds.flatMap(({ round, rows }) =>
    [...rows.values()].flatMap((found) =>
      sorting.used.has(found) ? [] : round.layers ? found.rest : found.count,
    ),
  );
  return {
    cohorts: sorting.cohorts,
    missing: asked.flatMap(({ name, question, by, missing: cause }) =>
      cause ? { name, version: new Version(question), isBreakdown: by !== undefined, cause } : [],
    ),
    strangers: { rows: left.length, reports: total(left, (reports) => reports) },
    places: Math.max(mostPlaces(asked), earlier && own.length > 0 ? mostReports(earlier) : 0),
  };
}
