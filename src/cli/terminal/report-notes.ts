// Tells a person what became of the reports.

import { type Ledger, summarize } from "../../aggregator/ledger.js";
import { StarError } from "../../errors.js";
import type { Rejection, Rejections } from "../../formats/reports/report-lines.js";
import { hasPrivateRound, hiddenText, type Summary } from "../../formats/results/summary.js";
import { findPublished } from "../../formats/store/key-folder.js";
import type { Source } from "../../platform/text/source.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";
import { SPLIT_ADVICE } from "../../protocol/report.js";
import { parseRound } from "../../protocol/round.js";
import { grouped, megabytes, plural } from "../../words.js";
import { note, warn } from "./messages.js";
import type { Meter, Status } from "./progress.js";

const LISTED = 3;

const firstOf = ({ source, line, reason }: Rejection, sources: readonly Source[]): string =>
  `${sources[source].name} line ${line}: ${reason}`;

const commonestFirst = (rejections: Rejections): { first: Rejection; count: number }[] =>
  [...rejections.values()].sort((a, b) => b.count - a.count || (a.first.kind < b.first.kind ? -1 : 1));

export const readingStatus = (meter: Meter): Status | undefined =>
  meter.status(`read ${megabytes(meter.bytes)} of reports`);

/** One line for each kind of fault. */
export function noteRejections(rejections: Rejections, sources: readonly Source[]): void {
  for (const { first, count } of commonestFirst(rejections)) {
    const message = `rejected ${plural(count, "line")}, first at ${firstOf(first, sources)}`;
    (first.kind.endsWith("-threshold") ? warn : note)(message);
  }
}

/** The error for input that has lines, but not one report to use. By default the hint fits the commonest fault. */
export function noReports(rejections: Rejections, sources: readonly Source[], hint?: string): StarError {
  const [{ first: rejection }] = commonestFirst(rejections);
  const { kind } = rejection;
  const hints: Record<string, string> = {
    "higher-threshold": "give the --threshold that the reports were made for",
    "lower-threshold": "give the --threshold that the reports were made for",
    "unknown-version": "upgrade star",
    "other-format": "give that flag to star aggregate or star inspect",
    "not-base64": "give one base64 message on each line, or leave --input-format out",
    ...(rejection.reason.endsWith(SPLIT_ADVICE) && {
      [kind]: "run star filter --split FILE | star aggregate",
    }),
  };
  return new StarError(
    "NO_REPORTS",
    `the input has no valid report; ${firstOf(rejection, sources)}`,
    hint ?? hints[kind] ?? "give the lines that star encode writes; it turns measurements into reports",
  );
}

/** Aggregation needs no star.json, so a damaged one must not stop it. */
export function publishedIfUsable(dir: string): PublicParameters | undefined {
  try {
    return findPublished(dir);
  } catch (error) {
    if (!(error instanceof StarError)) throw error;
    warn(`cannot tell whether the epoch is closed: ${error.message}`);
    return undefined;
  }
}

function warnOfExposures({ exposed }: Ledger, threshold: number | undefined): void {
  const open = exposed.get("open-epoch");
  if (open) {
    warn(
      `star.json shows epoch ${open.epoch} as still open; run star rotate first, since its key lets anyone test guesses against these reports`,
    );
  }
  const lower = exposed.get("lower-threshold");
  if (lower) {
    warn(
      `round ${lower.label} was made for threshold ${lower.threshold}, below --threshold ${threshold}; rows under ${threshold} are left out, but only ${lower.threshold} protects them`,
    );
  }
}

/** The label of Brave's messages is their format, their threshold and perhaps their epoch. */
function thresholdOf(label: string): number {
  const round = parseRound(label);
  return "kind" in round ? Number(label.split(".")[1]) : round.threshold;
}

function explainNothing(summary: Summary, threshold: number | undefined): void {
  const { rounds } = summary;
  const needed = threshold ?? Math.min(...rounds.map(({ round }) => thresholdOf(round)));
  if (summary.lines === 0) note("the input is empty");
  if (summary.hidden === 0) return;
  note(
    `nothing was revealed: a value needs ${plural(needed, "report")} in one round, and the largest hidden group has ${grouped(summary.largestHidden)}`,
  );
  if (hasPrivateRound(summary))
    note("in a private round only a sample of the clients report, and any hidden group may be dummies");
  if (summary.duplicates > 0) note("a report that is sent again counts only once");
  if (rounds.length > 1)
    note(`the reports come from ${plural(rounds.length, "round")}, and rounds are never pooled`);
  note(
    "collect more reports in one epoch, or choose a lower threshold for the next; star plan shows what each would reveal",
  );
}

function warnOfShutGroups({ unrecoverableGroups: groups }: Summary): void {
  for (const { round, tag, reports, depth } of groups.slice(0, LISTED)) {
    warn(
      `too many bad shares: the group of ${plural(reports, "report")} with tag ${tag}${depth ? ` at depth ${depth}` : ""} of round ${round} stayed shut`,
    );
  }
  if (groups.length > LISTED) warn("more groups stayed shut; --summary lists them");
}

/** Without this note, the count of hidden reports would suggest that every other report shows its aux. */
export function noteSealed(sealed: number): void {
  if (sealed > 0)
    note(
      `any aux of ${plural(sealed, "revealed report")} stayed sealed, since aux opens only with the last layer`,
    );
}

export function describeAggregation(ledger: Ledger, threshold: number | undefined, showAux = true): void {
  const summary = summarize(ledger);
  const { lines, revealed, values, duplicates, rejected, unrecoverable } = summary;
  warnOfExposures(ledger, threshold);
  warnOfShutGroups(summary);

  const faults = [
    duplicates > 0 && plural(duplicates, "duplicate"),
    rejected > 0 && `${grouped(rejected)} rejected`,
    unrecoverable > 0 && `${grouped(unrecoverable)} unrecoverable`,
  ];
  const parts = [
    `${grouped(revealed)} revealed as ${plural(values, "value")}`,
    hiddenText(summary),
    ...faults,
  ];
  note(`${plural(lines, "line")}: ${parts.filter(Boolean).join(", ")}`);
  if (hasPrivateRound(summary))
    note(
      "of a private round, publish the rows alone: this account and the summary are the aggregator's view",
    );
  if (showAux) noteSealed(ledger.auxShut);
  for (const layer of summary.innerLayers) {
    if (layer.rejected > 0)
      note(
        `layer ${layer.depth} is broken in ${plural(layer.rejected, "report")}; the layers above it count`,
      );
  }
  if (values === 0) explainNothing(summary, threshold);
}
