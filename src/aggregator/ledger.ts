// The account of where every line went. It is the sum of the groups' outcomes, in any order.

import { addRejections, type Rejections } from "../formats/reports/report-lines.js";
import {
  type Counts,
  datesOfEpoch,
  type RoundSummary,
  type ShutGroup,
  type Summary,
} from "../formats/results/summary.js";
import { toBase64url } from "../protocol/base64url.js";
import { isOpen, type PublicParameters } from "../protocol/public-parameters.js";
import { parseRound } from "../protocol/round.js";
import type { Scheme } from "./formats/format.js";
import { type Group, tagOf } from "./records/record.js";

/** What became of one group. */
export interface Outcome {
  readonly group: Group;
  readonly scheme: Scheme;
  /** The label of the outermost layer, which has depth 0. */
  readonly label: string;
  readonly depth: number;
  /** The least count that is revealed. `--threshold` can raise it above the scheme's own threshold. */
  readonly minCount: number;
  readonly counts: Counts;
  /** How many rows it gave. */
  values: number;
  /** How many of the layers inside its reports were malformed. */
  brokenLayers: number;
  /** Counted only if the group stayed shut. */
  distinctX: number;
}

/** Plain data, without methods, so that it can be sent whole. */
export class Ledger {
  /** Index 0 counts lines. The others count the inner layers that were reached. */
  readonly depths: Counts[] = [];
  values = 0;
  layered = false;
  /** Whether a private round gave a row. */
  estimated = false;
  /** Revealed reports whose aux stayed shut in their last layer. Oblivious HTTP's sealing is unrelated. */
  auxShut = 0;
  largestHidden = 0;
  readonly rejections: Rejections = new Map();
  /** By round label. */
  readonly rounds = new Map<string, RoundTotals>();
  /** Of every group, since `rounds` is cut short and an inner layer of Brave's names a threshold of its own. */
  readonly thresholds = new Set<number>();
  /** The highest that a line named, which bounds the cost of opening before any group is known. */
  highestThreshold = 0;
  readonly shut: ShutGroup[] = [];
  /** The largest group of each exposure. It stands apart from `rounds`, which made-up labels can fill. */
  readonly exposed = new Map<Exposure, ExposedGroup>();
}

type RoundTotals = Required<Pick<RoundSummary, "reports" | "revealed" | "hidden">>;

/** Why a round protects its reports less than the aggregator expects. */
type Exposure = "open-epoch" | "lower-threshold";

interface ExposedGroup extends Pick<Scheme, "label" | "epoch" | "threshold"> {
  readonly reports: number;
}

/** Senders choose labels and tags, so the lists of them keep only the first few in sorted order. */
export const MAX_LISTED = 1000;

export const noCounts = (): Counts => ({
  revealed: 0,
  hidden: 0,
  duplicates: 0,
  rejected: 0,
  unrecoverable: 0,
});

export function countsAt({ depths }: Ledger, depth: number): Counts {
  while (depths.length <= depth) depths.push(noCounts());
  return depths[depth];
}

function addCounts(counts: Counts, more: Counts): void {
  counts.revealed += more.revealed;
  counts.hidden += more.hidden;
  counts.duplicates += more.duplicates;
  counts.rejected += more.rejected;
  counts.unrecoverable += more.unrecoverable;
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

function noteExposed({ exposed }: Ledger, exposure: Exposure, group: ExposedGroup): void {
  const known = exposed.get(exposure) ?? group;
  const stays = known.reports - group.reports || (known.label < group.label ? 1 : -1);
  exposed.set(exposure, stays > 0 ? known : group);
}

function largestShut(shut: ShutGroup[]): ShutGroup[] {
  const name = ({ round, tag, depth }: ShutGroup): string => `${round} ${tag} ${depth}`;
  shut.sort((a, b) => b.reports - a.reports || (name(a) < name(b) ? -1 : 1)).splice(MAX_LISTED);
  return shut;
}

function noteShut({ shut }: Ledger, group: ShutGroup): void {
  if (shut.push(group) >= 2 * MAX_LISTED) largestShut(shut);
}

export function addOutcome(ledger: Ledger, outcome: Outcome, published: PublicParameters | undefined): void {
  const { group, scheme, label, depth, counts } = outcome;
  const { epoch, threshold, layered, round } = scheme;
  const { revealed, hidden, unrecoverable } = counts;
  addCounts(countsAt(ledger, depth), counts);
  if (outcome.brokenLayers > 0) countsAt(ledger, depth + 1).rejected += outcome.brokenLayers;
  ledger.thresholds.add(threshold);
  ledger.values += outcome.values;
  ledger.layered ||= revealed > 0 && layered;
  ledger.estimated ||= revealed > 0 && round?.sampling !== undefined;
  // A revealed report's aux counts as shut until its last layer is revealed too.
  if (round?.layers && depth === 0) ledger.auxShut += revealed;
  if (depth + 1 === round?.layers) ledger.auxShut -= revealed;
  if (unrecoverable > 0) {
    const tag = toBase64url(tagOf(group.head));
    noteShut(ledger, { round: label, tag, reports: unrecoverable, ...(layered && { depth: depth + 1 }) });
  }
  if (depth > 0) return;

  const { reports } = group;
  noteRound(ledger, label, { reports, revealed, hidden });
  if (hidden > 0) ledger.largestHidden = Math.max(ledger.largestHidden, outcome.distinctX);
  if (round && published && isOpen(round, published))
    noteExposed(ledger, "open-epoch", { label, epoch, threshold, reports });
  if (threshold < outcome.minCount)
    noteExposed(ledger, "lower-threshold", { label, epoch, threshold, reports });
}

export function addLedger(ledger: Ledger, more: Ledger): void {
  for (const [depth, counts] of more.depths.entries()) addCounts(countsAt(ledger, depth), counts);
  ledger.values += more.values;
  ledger.layered ||= more.layered;
  ledger.estimated ||= more.estimated;
  ledger.auxShut += more.auxShut;
  ledger.largestHidden = Math.max(ledger.largestHidden, more.largestHidden);
  ledger.highestThreshold = Math.max(ledger.highestThreshold, more.highestThreshold);
  addRejections(ledger.rejections, more.rejections);
  for (const [label, totals] of more.rounds) noteRound(ledger, label, totals);
  for (const threshold of more.thresholds) ledger.thresholds.add(threshold);
  for (const group of more.shut) noteShut(ledger, group);
  for (const [exposure, group] of more.exposed) noteExposed(ledger, exposure, group);
}

const byName = ([a]: [string, unknown], [b]: [string, unknown]): number => (a < b ? -1 : 1);

function datesOf(
  label: string,
  published: PublicParameters | undefined,
): Pick<RoundSummary, "start" | "end"> {
  const round = parseRound(label);
  if ("kind" in round || round.collection !== published?.collection) return {};
  return datesOfEpoch(round.epoch, published.period);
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
