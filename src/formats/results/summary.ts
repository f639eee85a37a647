// The account of an aggregation, as `--summary` writes it and the library returns it.

import type { Question } from "../../protocol/questions.js";
import { parseRound, type Round } from "../../protocol/round.js";
import { grouped } from "../../words.js";

export interface Counts {
  /** Counted in a row. */
  revealed: number;
  /** Below the threshold. A private round's dummies are among them. */
  hidden: number;
  /** Replays of a report that is counted elsewhere. */
  duplicates: number;
  /** Malformed, made for a higher threshold, or invalid once decrypted. */
  rejected: number;
  /** In a group that had enough distinct shares and stayed shut. */
  unrecoverable: number;
}

export interface ShutGroup {
  readonly round: string;
  /** In base64url, as in its reports. */
  readonly tag: string;
  readonly reports: number;
  /** Which layer the group is in, in a layered round. */
  readonly depth?: number;
}

export interface RoundSummary {
  readonly round: string;
  /** Well-formed, replays included. */
  readonly reports: number;
  /** These are present if totals were asked for. */
  readonly revealed?: number;
  readonly hidden?: number;
  /** When the epoch began and ended by the clock, in ISO 8601, if the collection's period is known. */
  readonly start?: string;
  readonly end?: string;
}

/** One round of an epoch's forms, as the summary of a result lists it. */
export interface AskedRound {
  /** The label. */
  readonly round: string;
  readonly name: string;
  readonly question: Question;
  /** In a breakdown: the question that gives the group. */
  readonly by?: Question | undefined;
  readonly places: number;
  /** Its lines, divided by its places. A private epoch estimates them, with a 95% interval. */
  readonly clients?: number;
  readonly low?: number;
  readonly high?: number;
  /** Why it has no `clients`. */
  readonly missing?: "withheld" | "no-key";
}

/** Where every line went: `lines = revealed + hidden + duplicates + rejected + unrecoverable`. */
export interface Summary extends Readonly<Counts> {
  readonly version: 1;
  /** The lines that are not blank. */
  readonly lines: number;
  /** The rows revealed. */
  readonly values: number;
  /** The distinct shares of the largest group that stayed below the threshold. */
  readonly largestHidden: number;
  /** The rejected lines, by kind of fault. */
  readonly reasons: Readonly<Record<string, number>>;
  /** The well-formed reports of each round. */
  readonly rounds: readonly RoundSummary[];
  readonly unrecoverableGroups: readonly ShutGroup[];
  /** What became of the inner layers, from depth 2 down. Empty if no layered report opened. */
  readonly innerLayers: readonly (Readonly<Counts> & { readonly depth: number })[];
}

/** In Unix time. Senders choose epochs, and ISO 8601 has four digits for the year. */
const YEAR_10000 = Date.UTC(10_000, 0) / 1000;

const isoDate = (seconds: number): string => new Date(seconds * 1000).toISOString().replace(".000", "");

export function datesOfEpoch(epoch: number, period: number | undefined): Pick<RoundSummary, "start" | "end"> {
  if (period === undefined || (epoch + 1) * period >= YEAR_10000) return {};
  return { start: isoDate(epoch * period), end: isoDate((epoch + 1) * period) };
}

export const isPrivateRound = (label: string): boolean => (parseRound(label) as Round).sampling !== undefined;

export const hasPrivateRound = ({ rounds }: Summary): boolean =>
  rounds.some(({ round }) => isPrivateRound(round));

/** The hidden reports in words. Nothing tells a private round's dummies from them. */
export function hiddenText(summary: Summary): string {
  return `${grouped(summary.hidden)} hidden${hasPrivateRound(summary) ? " or dummy" : ""}`;
}
