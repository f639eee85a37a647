// The sentences under a question's heading: whom it was asked of, what they said on the whole, and how it has changed.

import { spelled } from "../formats/results/display.js";
import { grouped, harmless } from "../words.js";
import { bucketed, medianIn, rangeText } from "./buckets.js";
import type { Calendar } from "./calendar.js";
import { answeredIn, askedIn, filledIn } from "./cohort.js";
import { leastOf, shareOf } from "./figures.js";
import type { Findings } from "./findings.js";
import { type Topic, versionsIn } from "./survey.js";
import { type Epoch, isLossy } from "./trend.js";
import type { Version } from "./version.js";
import { clientsText, countTexts, listed, shareTexts } from "./words.js";

/** The epochs that have figures, the one whose figures lead, and the one that changes are measured from. */
export interface Moment {
  readonly calendar: Calendar;
  readonly epochs: readonly Epoch[];
  readonly latest: Epoch;
  readonly base: Epoch | undefined;
  readonly findings: Findings;
}

function turnoutOf(topic: Topic, { calendar, epochs, latest }: Moment): string {
  const cohorts = topic.cohortsIn(latest);
  const [asked, answered] = [askedIn(cohorts), answeredIn(cohorts)];
  if (cohorts.length === 0) {
    const cause = topic.missingIn(latest)[0]?.cause;
    if (cause === "withheld") return "Too few clients were asked, so the key holder withheld their answers.";
    if (cause) return "The collector lacks the key to the answers.";
    const last = epochs.findLast((epoch) => versionsIn(topic, epoch).length > 0);
    return last ? `It was last asked in ${calendar.name(last.epoch)}.` : "It has no figures yet.";
  }
  if (!asked.count) return "Too few clients were asked to tell how many.";
  if (isLossy(latest)) return `${clientsText(asked)} asked.`;
  const [share] = shareTexts(shareOf(answered, asked), latest);
  return `${clientsText(asked)} asked, ${countTexts(answered)[0]} answered (${share}).`;
}

function* placesOf(topic: Topic, { latest }: Moment): Generator<string> {
  const cohorts = topic.cohortsIn(latest).filter(({ version }) => version.most > 1);
  if (cohorts.length === 0) return;
  yield `A client can give up to ${Math.max(...cohorts.map(({ version }) => version.most))} answers.`;
  const filled = filledIn(cohorts);
  // An estimate's interval never ends at 0, so there only a sure number is worth a warning.
  const isWorthSaying = filled.estimate === undefined ? filled.atMost > 0 : leastOf(filled) > 0;
  if (isWorthSaying) yield `${clientsText(filled)} filled every place, so shares may be low.`;
}

function* bucketsOf(topic: Topic, { calendar, latest, base, findings }: Moment): Generator<string> {
  // A median near a bound crosses it by chance, so only a finding tells that it has moved.
  const shift = findings.found.find((each) => each.topic === topic && each.otherEpoch === base);
  const now = isLossy(latest) ? undefined : medianIn(topic.cohortsIn(latest));
  const before = shift && medianIn(topic.cohortsIn(shift.otherEpoch));
  const hasMoved = base && now && before && (before[1] <= now[0] || now[1] <= before[0]);
  const earlier = hasMoved ? `, and was ${rangeText(...before)} in ${calendar.name(base.epoch)}` : "";
  if (now) yield `The median answer is ${rangeText(...now)}${earlier}.`;
  if (base && bucketed(topic.cohortsIn(latest)).length > 0)
    yield "A bucket's change is among those who answered.";
}

function difference(before: Version, after: Version): string {
  const { buckets, values } = after.question;
  const parts: string[] = [];
  if (buckets && String(buckets) !== String(before.question.buckets)) parts.push("new buckets");
  else if (values && before.question.values) {
    const lacking = (one: Version, other: Version): string =>
      [...(one.listed ?? [])].flatMap((text) => (other.listed?.has(text) ? [] : spelled(text))).join(", ");
    const [added, removed] = [lacking(after, before), lacking(before, after)];
    if (added) parts.push(`${added} added`);
    if (removed) parts.push(`${removed} removed`);
  } else if (!after.listed && !before.listed && after.room !== before.room)
    parts.push(`room for ${grouped(after.room)} bytes`);
  if (after.most !== before.most) parts.push(`up to ${after.most} from each client, not ${before.most}`);
  return parts.join(", and ") || "another kind of answer";
}

/** A version is dated by the first epoch in which it has figures. */
function* historyOf(topic: Topic, { calendar, epochs, latest }: Moment): Generator<string> {
  const firsts = new Map<string, { version: Version; epoch: Epoch }>();
  for (const epoch of epochs)
    for (const { version } of topic.cohortsIn(epoch))
      if (!firsts.has(version.meaning)) firsts.set(version.meaning, { version, epoch });
  const all = [...firsts.values()];
  // Of the versions that the first epoch already had, nothing tells which is the older.
  const changes = all.flatMap(({ version, epoch }, i) =>
    epoch === all[0].epoch
      ? []
      : `${calendar.name(epoch.epoch)} (${difference(all[i - 1].version, version)})`,
  );
  const first = epochs.find((epoch) => versionsIn(topic, epoch).length > 0);
  const inUse = new Set(topic.cohortsIn(latest).map(({ version }) => version.meaning)).size;
  if (first && first !== epochs[0]) yield `It was first asked in ${calendar.name(first.epoch)}.`;
  if (changes.length > 0) yield `The question changed in ${listed(changes)}.`;
  if (inUse > 1)
    yield `${inUse} versions are in use, and a share is of the clients whose version has that answer.`;
}

export function notesOn(topic: Topic, moment: Moment): string[] {
  const present = [turnoutOf(topic, moment), ...bucketsOf(topic, moment), ...placesOf(topic, moment)];
  return [present, [...historyOf(topic, moment)]].flatMap((sentences) => harmless(sentences.join(" ")) || []);
}
