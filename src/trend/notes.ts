// The sentences that a trend's reader needs beside its figures.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { composedDelta } from "../protocol/privacy.js";
import { grouped, harmless, plural } from "../words.js";
import type { Slot } from "./calendar.js";
import { findingText, methodOf, NO_FINDING } from "./finding-words.js";
import type { MissingRound } from "./replies.js";
import { isSurvey, strangersText } from "./survey.js";
import { type Epoch, hasLosses, isLossy, isPrivate, type Trend } from "./trend.js";
import type { View } from "./view.js";
import { listed, percent } from "./words.js";

/** It names what `--prefix` and `--depth` kept. */
function titleOf({ collection, narrowing: { prefix, depth } }: Trend): string {
  const start = prefix?.map((texts) => spelled(texts.at(-1) ?? "")).join(" › ");
  return [collection, start && `only ${start}`, depth && `to layer ${depth}`].filter(Boolean).join(", ");
}

function spanOf({ calendar }: View, slot: Slot): string {
  const length = slot.last - slot.first + 1;
  return calendar.span(slot) + (length > 1 ? ` (${plural(length, calendar.unit)})` : "");
}

/** Each epoch that has such rounds, with their questions. */
function missingOf({ trend, calendar }: View, cause: MissingRound["cause"]): string[] {
  return Array.from(isSurvey(trend) ? trend.replies : []).flatMap(([{ epoch }, { missing }]) => {
    const names = new Set(missing.flatMap((round) => (round.cause === cause ? harmless(round.name) : [])));
    return names.size > 0 ? `${calendar.name(epoch)} (${[...names].join(", ")})` : [];
  });
}

const TURNED_AWAY = [
  ["quota", "requests were turned away for the quota, so clients that share an address are undercounted"],
  ["unknown-form", "requests were turned away for an unknown form, so a release's clients are missing"],
] as const;

/** What is missing or unfinished, and when. */
function warningsOf(view: View): string[] {
  const { calendar, epochs, trend } = view;
  const found = [...calendar.slots, ...calendar.overdue()].flatMap((slot) =>
    slot.gap ? { what: slot.gap, when: spanOf(view, slot) } : [],
  );
  for (const each of epochs) {
    const { epoch, whole, totals } = each;
    const when = calendar.name(epoch);
    if (isSurvey(trend) && !whole?.count) found.push({ what: "too few clients for shares", when });
    if (totals?.rejected)
      found.push({ what: "reports rejected as unusable", when: `${grouped(totals.rejected)} for ${when}` });
    if (totals?.hasUnrecoverable) found.push({ what: "damaged reports kept a common value hidden", when });
    if (isLossy(each)) found.push({ what: "reports were lost or unusable, so figures may be too low", when });
  }
  for (const { epoch, final, turnedAway } of trend.epochs) {
    const when = calendar.name(epoch);
    if (!final) found.push({ what: "late reports may still change", when });
    for (const [cause, what] of TURNED_AWAY)
      if (turnedAway?.[cause]) found.push({ what, when: `about ${grouped(turnedAway[cause])} in ${when}` });
  }
  for (const when of missingOf(view, "no-key"))
    found.push({ what: "the collector lacks the key to some answers, whose clients are not counted", when });
  return [...groupBy(found, ({ what }) => what)].map(
    ([what, all]) => `${what[0].toUpperCase()}${what.slice(1)}: ${listed(all.map(({ when }) => when))}.`,
  );
}

/** What shares are of, and why some values are hidden. */
function* basicsOf({ calendar: { unit }, byShare, epochs, trend }: View, latest: Epoch): Generator<string> {
  const whole = isSurvey(trend) ? "clients who could have given that answer" : "reports, hidden or not";
  yield byShare ? `A share is of the ${unit}'s ${whole}.` : "The total is not known, so there are no shares.";
  if (trend.narrowing.prefix) yield "The totals also count the values that the filter leaves out.";
  yield `To protect those who send rare values, a value is hidden unless at least ${grouped(latest.threshold)} ${isPrivate(latest) ? "sampled " : ""}reports carry it in one ${unit}. A hidden value has only an upper limit.`;
  if (latest.layers > 1) yield "Each layer splits the values of the one before, so it can hide more.";
  if (epochs.some(hasLosses))
    yield "A lost or unusable report could have carried any value, so a change that such reports could explain is not claimed.";
}

/** The words of a survey that its reader may not know. */
function* termsOf({ trend, latest, calendar: { unit } }: View): Generator<string> {
  if (!isSurvey(trend) || !latest) return;
  const cohorts = [...trend.replies.values()].flatMap((each) => each.cohorts);
  const hasEarlier = cohorts.some(({ version, clients }) => !version.isForm && clients.count);
  yield `A client is one installation that reported in that ${unit}. It sends a report for each place that a question has for an answer.${hasEarlier ? " A client from before forms counts only if it answered some question." : ""}`;
  yield '"other" stands for every answer that is not on the question\'s list, or is too long.';
  yield "An answer is named as rising or falling only if chance cannot explain the change.";
}

/** What all of a client's reports cost together. */
function costOf({ trend, calendar: { unit } }: View, epsilon: number, delta: number): string {
  if (!isSurvey(trend)) return "A client's guarantee weakens with each further report that it sends.";
  const sampled = [...trend.replies].filter(([epoch]) => isPrivate(epoch));
  const places = Math.max(...sampled.map(([, replies]) => replies.places));
  const whole = `ε = ${Number((places * epsilon).toPrecision(12))} and δ = ${composedDelta({ epsilon, delta }, places).toPrecision(2)}`;
  return `A client sends at most ${plural(places, "report")} in one ${unit}, and its whole guarantee is ${whole}.`;
}

function* guaranteeOf(view: View): Generator<string> {
  const sampled = view.epochs.filter(isPrivate);
  if (sampled.length === 0) return;
  const [epsilon, delta] = (["epsilon", "delta"] as const).map((name) =>
    sampled.reduce((weakest, epoch) => Math.max(weakest, epoch[name] ?? Number.NaN), 0),
  );
  yield "A figure with ~ is estimated from a random sample. Its 95% interval is in brackets, and a hidden value's range is such an interval too.";
  yield Number.isNaN(epsilon + delta)
    ? "The sample is for differential privacy, but not every result records its ε and δ."
    : `The estimates are differentially private, with ε = ${epsilon} and δ = ${delta}: adding or removing one report makes no result more than ${Math.ceil(100 * Math.exp(epsilon)) / 100} times as likely, apart from a chance of δ. ${costOf(view, epsilon, delta)}`;
  if (sampled.length < view.epochs.length) yield "The figures without a sample have no such guarantee.";
}

function rulesOf({ rounds }: Epoch): string {
  const each = rounds.map(
    ({ threshold, layers, sampling }) =>
      `a threshold of ${grouped(threshold)}${layers ? ` and ${plural(layers, "layer")}` : ""}${sampling ? ` on a sample of ${percent(sampling.rate)}` : ""}`,
  );
  return [...new Set(each)].join(", and ");
}

export interface Notes {
  readonly title: string;
  readonly span: string;
  readonly warnings: readonly string[];
  readonly findings: readonly string[];
  /** What stands in their place, if any were looked for. */
  readonly noFinding: string | undefined;
  readonly basics: readonly string[];
  readonly method: readonly string[];
}

export function notesOf(view: View): Notes {
  const { calendar, epochs, findings, latest, trend } = view;
  // An epoch without reports shows no rules.
  const changes = epochs
    .filter(({ rounds }) => rounds.length > 0)
    .filter((each, i, known) => i === 0 || rulesOf(each) !== rulesOf(known[i - 1]))
    .map((each, i) => `${rulesOf(each)} ${i === 0 ? "at first" : `from ${calendar.name(each.epoch)}`}`);
  const [withheld, strangers] = [missingOf(view, "withheld"), isSurvey(trend) && strangersText(trend)];
  const method = [...termsOf(view), ...guaranteeOf(view)];
  if (findings.comparisons > 0) method.push(methodOf(findings, calendar));
  if (changes.length > 1) method.push(`The rules changed: ${listed(changes)}.`);
  if (withheld.length > 0)
    method.push(
      `The key holder withheld a version of a question that too few clients had: ${listed(withheld)}.`,
    );
  if (strangers) method.push(`Left out: ${strangers}.`);
  return {
    title: titleOf(trend),
    span: spanOf(view, { first: trend.epochs[0].epoch, last: trend.epochs[trend.epochs.length - 1].epoch }),
    warnings: warningsOf(view),
    findings: findings.found.map((finding) => findingText(finding, calendar)),
    noFinding: findings.comparisons > 0 && findings.found.length === 0 ? NO_FINDING : undefined,
    basics: latest ? [...basicsOf(view, latest)] : [],
    method,
  };
}
