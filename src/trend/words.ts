// A trend's figures as text, and the sentences that its reader needs beside them.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { mostReports } from "../protocol/questions.js";
import { grouped, plural } from "../words.js";
import type { Slot } from "./calendar.js";
import { strangersText } from "./questions.js";
import { type Epoch, type Figure, isLossy, isPrivate, type Point, type Trend } from "./trend.js";
import { type Change, hasRejects, layersOf, tenthsOf, type View } from "./view.js";

/** A sentence names no more than this many epochs or changes. */
const MAX_NAMED = 5;

/** Nothing above zero reads as 0%, and nothing short of all as 100%. */
export function percent(share: number, round = Math.round): string {
  if (share === 0 || share === 1) return `${share * 100}%`;
  const tenths = round(Number((share * 1000).toFixed(6)));
  return tenths === 0 ? "<0.1%" : tenths === 1000 && share < 1 ? ">99.9%" : `${(tenths / 10).toFixed(1)}%`;
}

/** A figure, and its interval if it is an estimate. */
export type Texts = readonly [figure: string, interval: string];

export function countTexts({ count = 0, atMost, estimate, low = 0 }: Point): Texts {
  if (estimate !== undefined) return [`~${grouped(estimate)}`, `(${grouped(low)}–${grouped(atMost)})`];
  return [count === atMost ? grouped(count) : `${grouped(count)}–${grouped(atMost)}`, ""];
}

export function shareTexts(share: Figure | undefined, epoch: Epoch): Texts {
  if (!share) return ["", ""];
  const { value, low, high } = share;
  if (low === high) return [percent(high), ""];
  if (value && isPrivate(epoch))
    return [`~${percent(value)}`, `(${percent(low).slice(0, -1)}–${percent(high)})`];
  return [`≤${percent(high, Math.ceil).replace(">99.9", "100")}`, ""];
}

export function changeText({ size, kind }: Change, byShare: boolean): string {
  if (kind === "unclear") return kind;
  const tenths = Math.abs(tenthsOf({ size, kind }));
  if (tenths === 0) return kind === "exact" ? "no change" : "unclear";
  const amount = byShare ? `${(tenths / 10).toFixed(1)} points` : grouped(Math.abs(size));
  return `${size > 0 ? "▲" : "▼"} ${{ exact: "", estimated: "~", "at least": "≥" }[kind]}${amount}`;
}

/** It names what `--prefix` and `--depth` kept. */
function titleOf({ collection, narrowing: { prefix, depth } = {} }: Trend): string {
  const start = prefix?.map((texts) => spelled(texts.at(-1) ?? "")).join(" › ");
  return [collection, start && `only ${start}`, depth && `to layer ${depth}`].filter(Boolean).join(", ");
}

function spanOf({ calendar }: View, slot: Slot): string {
  const length = slot.last - slot.first + 1;
  return calendar.span(slot) + (length > 1 ? ` (${plural(length, calendar.unit)})` : "");
}

function listed(items: readonly string[]): string {
  const left = items.length - MAX_NAMED;
  return items.slice(-MAX_NAMED).join("; ") + (left > 0 ? `; and ${grouped(left)} earlier` : "");
}

/** What is missing or unfinished, and when. */
function warningsOf(view: View): string[] {
  const { calendar, epochs, trend } = view;
  const found = [...calendar.slots, ...calendar.overdue()].flatMap((slot) =>
    slot.gap ? { what: slot.gap, when: spanOf(view, slot) } : [],
  );
  for (const each of epochs) {
    const { epoch, whole, totals } = each;
    const when = calendar.name(epoch);
    if (trend.questions && !whole?.count) found.push({ what: "too few active clients for shares", when });
    if (totals?.rejected)
      found.push({ what: "reports rejected as unusable", when: `${grouped(totals.rejected)} for ${when}` });
    if (totals?.hasUnrecoverable) found.push({ what: "damaged reports kept a common value hidden", when });
    if (isLossy(each)) found.push({ what: "reports were lost or unusable, so figures may be too low", when });
  }
  for (const { epoch, final } of trend.epochs)
    if (!final) found.push({ what: "late reports may still change", when: calendar.name(epoch) });
  return [...groupBy(found, ({ what }) => what)].map(
    ([what, all]) => `${what[0].toUpperCase()}${what.slice(1)}: ${listed(all.map(({ when }) => when))}.`,
  );
}

/** What shares are of, and why some values are hidden. */
function basicsOf({ calendar: { unit }, byShare, epochs, trend }: View, latest: Epoch): string[] {
  const threshold = grouped(Math.max(...latest.rounds.map((round) => round.threshold)));
  const whole = trend.questions ? "active clients: all that gave an answer" : "reports, hidden or not";
  return [
    byShare ? `A share is of the ${unit}'s ${whole}.` : "The total is not known, so there are no shares.",
    ...(trend.narrowing?.prefix ? ["The totals also count the values that the filter leaves out."] : []),
    `To protect those who send rare values, a value is hidden unless at least ${threshold} ${isPrivate(latest) ? "sampled " : ""}reports carry it in one ${unit}. A hidden value has only an upper limit.`,
    ...(layersOf(latest) > 1 ? ["Each layer splits the values of the one before, so it can hide more."] : []),
    ...(epochs.some((epoch) => hasRejects(epoch) || isLossy(epoch))
      ? [
          "A lost or unusable report could have carried any value, so a change that such reports could explain is not claimed.",
        ]
      : []),
  ];
}

function guaranteeOf({ epochs, trend: { questions }, calendar: { unit } }: View): string[] {
  const sampled = epochs.filter(isPrivate);
  if (sampled.length === 0) return [];
  const [epsilon, delta] = (["epsilon", "delta"] as const).map((name) =>
    sampled.reduce((weakest, epoch) => Math.max(weakest, epoch[name] ?? Number.NaN), 0),
  );
  const most = questions ? ` A client sends at most ${mostReports(questions)} in one ${unit}.` : "";
  return [
    `A figure with ~ is estimated from a random sample. Its 95% interval is in brackets, and a hidden value's range is such an interval too.${questions ? " An estimated share can exceed 100%." : ""}`,
    Number.isNaN(epsilon + delta)
      ? "The sample is for differential privacy, but not every result records its ε and δ."
      : `The estimates are differentially private, with ε = ${epsilon} and δ = ${delta}: adding or removing one report makes no result more than ${Math.ceil(100 * Math.exp(epsilon)) / 100} times as likely, apart from a chance of δ. A client's guarantee weakens with each further report that it sends.${most}`,
    ...(sampled.length < epochs.length ? ["The figures without a sample have no such guarantee."] : []),
  ];
}

function rulesOf({ rounds }: Epoch): string {
  const each = rounds.map(
    ({ threshold, layers, sampling }) =>
      `a threshold of ${grouped(threshold)}${layers ? ` and ${plural(layers, "layer")}` : ""}${sampling ? ` on a sample of ${percent(sampling.rate)}` : ""}`,
  );
  return [...new Set(each)].join(", and ");
}

export function notesOf(view: View) {
  const { calendar, epochs, latest, trend } = view;
  const changes = epochs
    .filter((each, i) => i === 0 || rulesOf(each) !== rulesOf(epochs[i - 1]))
    .map((each) => `${rulesOf(each)} from ${calendar.name(each.epoch)}`);
  const method = guaranteeOf(view);
  if (changes.length > 1) method.push(`The rules changed: ${listed(changes)}.`);
  if (trend.strangers?.rows) method.push(`Left out: ${strangersText(trend)}.`);
  return {
    title: titleOf(trend),
    span: spanOf(view, { first: trend.epochs[0].epoch, last: trend.epochs[trend.epochs.length - 1].epoch }),
    warnings: warningsOf(view),
    basics: latest ? basicsOf(view, latest) : [],
    method,
  };
}
