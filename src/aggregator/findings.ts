// What is found: rows, rejects, and a ledger of where every line went. Each task keeps findings of its own,
// and they add up to the same in any order.

import type { PublicParameters } from "../protocol/public-parameters.js";
import { type Fault, parseRound } from "../protocol/round.js";
import {
  addRejections,
  noteRejection,
  type Place,
  type Rejection,
  type Rejections,
} from "../reports/report-lines.js";
import type { Counts, RoundSummary, ShutGroup, Summary } from "../results/summary.js";
import { SortedStrings, type SortedStringsData, sortKey } from "../spill/sorted-strings.js";
import type { Scheme } from "./formats/format.js";
import type { Job } from "./job.js";

export interface Ledger {
  /** Index 0 counts lines. The others count the inner layers that were reached. */
  readonly depths: Counts[];
  values: number;
  layered: boolean;
  /** Whether a private round gave a row. */
  estimated: boolean;
  /** The revealed reports of layered rounds that stopped short of the last layer, which holds their aux. */
  sealed: number;
  largestHidden: number;
  readonly rejections: Rejections;
  /** By round label. */
  readonly rounds: Map<string, RoundTotals>;
  readonly shut: ShutGroup[];
  /** The largest group of each exposure. It stands apart from `rounds`, which made-up labels can fill. */
  readonly exposed: Map<Exposure, ExposedGroup>;
}

type RoundTotals = Required<Pick<RoundSummary, "reports" | "revealed" | "hidden">>;

/** Why a round protects its reports less than the aggregator expects. */
export type Exposure = "open-epoch" | "lower-threshold";

interface ExposedGroup extends Pick<Scheme, "label" | "epoch" | "threshold"> {
  readonly reports: number;
}

/** Senders choose labels and tags, so the lists of them keep only the first few in sorted order. */
const MAX_LISTED = 1000;

function newLedger(): Ledger {
  return {
    depths: [],
    values: 0,
    layered: false,
    estimated: false,
    sealed: 0,
    largestHidden: 0,
    rejections: new Map(),
    rounds: new Map(),
    shut: [],
    exposed: new Map(),
  };
}

export function countsAt({ depths }: Ledger, depth: number): Counts {
  while (depths.length <= depth)
    depths.push({ revealed: 0, hidden: 0, duplicates: 0, rejected: 0, unrecoverable: 0 });
  return depths[depth];
}

export function noteRound({ rounds }: Ledger, label: string, more: RoundTotals): void {
  const { reports = 0, revealed = 0, hidden = 0 } = rounds.get(label) ?? {};
  rounds.set(label, {
    reports: reports + more.reports,
    revealed: revealed + more.revealed,
    hidden: hidden + more.hidden,
  });
  if (rounds.size < 2 * MAX_LISTED) return;
  for (const extra of [...rounds.keys()].sort().slice(MAX_LISTED)) rounds.delete(extra);
}

export function noteExposed({ exposed }: Ledger, exposure: Exposure, group: ExposedGroup): void {
  const known = exposed.get(exposure) ?? group;
  const stays = known.reports - group.reports || (known.label < group.label ? 1 : -1);
  exposed.set(exposure, stays > 0 ? known : group);
}

function largestShut(shut: ShutGroup[]): ShutGroup[] {
  const name = ({ round, tag, depth }: ShutGroup): string => `${round} ${tag} ${depth}`;
  shut.sort((a, b) => b.reports - a.reports || (name(a) < name(b) ? -1 : 1)).splice(MAX_LISTED);
  return shut;
}

export function noteShut({ shut }: Ledger, group: ShutGroup): void {
  if (shut.push(group) >= 2 * MAX_LISTED) largestShut(shut);
}

function addLedger(ledger: Ledger, more: Ledger): void {
  more.depths.forEach((counts, depth) => {
    for (const name of Object.keys(counts) as (keyof Counts)[]) countsAt(ledger, depth)[name] += counts[name];
  });
  ledger.values += more.values;
  ledger.layered ||= more.layered;
  ledger.estimated ||= more.estimated;
  ledger.sealed += more.sealed;
  ledger.largestHidden = Math.max(ledger.largestHidden, more.largestHidden);
  addRejections(ledger.rejections, more.rejections);
  for (const [label, totals] of more.rounds) noteRound(ledger, label, totals);
  for (const group of more.shut) noteShut(ledger, group);
  for (const [exposure, group] of more.exposed) noteExposed(ledger, exposure, group);
}

const byName = ([a]: [string, unknown], [b]: [string, unknown]): number => (a < b ? -1 : 1);

/** In Unix time. Senders choose epochs, and ISO 8601 has four digits for the year. */
const YEAR_10000 = Date.UTC(10_000, 0) / 1000;

const isoDate = (seconds: number): string => new Date(seconds * 1000).toISOString().replace(".000", "");

function datesOf(
  label: string,
  published: PublicParameters | undefined,
): Pick<RoundSummary, "start" | "end"> {
  const round = parseRound(label);
  if (published?.period === undefined || "kind" in round || round.collection !== published.collection)
    return {};
  const start = round.epoch * published.period;
  const end = start + published.period;
  return end < YEAR_10000 ? { start: isoDate(start), end: isoDate(end) } : {};
}

/** With `totals`, each round also has its revealed and hidden reports, and its dates if `published` gives them. */
export function summarize(
  ledger: Ledger,
  totals?: { readonly published?: PublicParameters | undefined },
): Summary {
  const counts = countsAt(ledger, 0);
  return {
    version: 1,
    lines: Object.values(counts).reduce((sum, count) => sum + count),
    ...counts,
    values: ledger.values,
    largestHidden: ledger.largestHidden,
    reasons: Object.fromEntries(
      [...ledger.rejections].sort(byName).map(([kind, { count }]) => [kind, count]),
    ),
    rounds: [...ledger.rounds]
      .sort(byName)
      .slice(0, MAX_LISTED)
      .map(([round, each]) =>
        totals ? { round, ...each, ...datesOf(round, totals.published) } : { round, reports: each.reports },
      ),
    unrecoverableGroups: largestShut(ledger.shut),
    innerLayers: ledger.depths.map((each, index) => ({ depth: index + 1, ...each })).slice(1),
  };
}

export interface FindingsData {
  readonly ledger: Ledger;
  readonly rows: SortedStringsData;
  readonly rejects: SortedStringsData;
}

/** All that a task, or the whole run, has found. Rows and rejects spill like the reports themselves. */
export class Findings {
  readonly ledger = newLedger();
  readonly rows: SortedStrings;
  private readonly rejects: SortedStrings;

  constructor(private readonly job: Job) {
    this.rows = new SortedStrings(job.scratch, job.sortBytes);
    this.rejects = new SortedStrings(job.scratch, job.sortBytes);
  }

  get data(): FindingsData {
    return { ledger: this.ledger, rows: this.rows.data, rejects: this.rejects.data };
  }

  adopt({ ledger, rows, rejects }: FindingsData): void {
    addLedger(this.ledger, ledger);
    this.rows.adopt(rows);
    this.rejects.adopt(rejects);
  }

  reject(fault: Fault, place: Place): void {
    countsAt(this.ledger, 0).rejected++;
    noteRejection(this.ledger.rejections, { ...fault, ...place });
    if (!this.job.rejects) return;
    this.rejects.add([sortKey(place.source), sortKey(place.line), fault.reason].join("\0"));
  }

  /** In the order of the input. */
  *rejected(): Generator<Omit<Rejection, "kind">> {
    for (const [packed, copies] of this.rejects) {
      const [source, line, reason] = packed.split("\0");
      for (let i = 0; i < copies; i++) yield { source: Number(source), line: Number(line), reason };
    }
  }
}
