// Looks for a group that stands out from the other clients, and for buckets that have shifted over time.

import { groupBy } from "../group-by.js";
import { scalesOf } from "./buckets.js";
import { chanceOf, isBeyondChance, LEVEL, leastOdds, type Split } from "./chance.js";
import { answersPerClient, askedIn, type Cohort } from "./cohort.js";
import { type Span, sizeOf } from "./figures.js";
import { largestFirst } from "./line.js";
import { byAnswer, byAnswering, byBound, IN_A_TEST, without } from "./splits.js";
import { type AskedQuestion, isSurvey, type Topic } from "./survey.js";
import { type Epoch, isLossy, type Trend } from "./trend.js";
import { type Answer, NO_ANSWER } from "./version.js";

/** The latest epochs, which are searched. */
export const RECENT = 12;
/** Among many clients the least difference is beyond chance, such as that a new user's form covers less time. */
export const LEAST_ODDS = 1.5;
/** Odds that more use hardly ever gives to one answer, since it raises them all. */
export const FAR_OUT = 10;
/** Where clients give more answers each, the outer buckets gain, though no number has changed. */
const MOST_DRIFT = 1.25;

/** One set of clients against another. With neither a `bound` nor an `answer`, it is by who answered at all. */
export interface Comparison {
  /** A group against the other clients, or a question against its own past. */
  readonly topic: Topic;
  readonly epoch: Epoch;
  readonly own: Split;
  readonly otherEpoch: Epoch;
  readonly other: Split;
  /** How often chance alone would make the difference. */
  readonly chance: number;
  readonly bound?: number;
  readonly answer?: Answer;
  /** Whether it asks if `own` is the lower one. */
  readonly isLower?: boolean;
  /** The other groups as their own lines have them. */
  otherGroups?(): Split;
}

/** Where a group answered more often, `detail` is the answer that stands out most. */
export type Finding = Comparison & { readonly detail?: Comparison | undefined };

type Pairing = Pick<Comparison, "topic" | "epoch" | "otherEpoch">;

export interface Findings {
  /** The latest first, and then the surest. */
  readonly found: readonly Finding[];
  readonly comparisons: number;
}

/** A difference in odds of less than `odds` is never beyond chance. */
const chanceOfGap = (more: Split, less: Split, { odds = LEAST_ODDS, weight = 1 } = {}): number =>
  leastOdds(more, less) >= odds ? chanceOf(more, less, weight) : 1;

/**
 * A client's answers are not independent. This is the most by which they can raise the variance: the mean of m² over
 * that of m, where m² ≤ 1 + (m − 1)(most + 1) for a client with m answers.
 */
function weightOf(cohorts: readonly Cohort[]): number {
  const mean = answersPerClient(cohorts);
  return (1 + (mean - 1) * (Math.max(...cohorts.map(({ version }) => version.most)) + 1)) / mean;
}

function hasDrifted(one: readonly Cohort[], other: readonly Cohort[]): boolean {
  const drift = answersPerClient(one) / answersPerClient(other);
  return Math.max(drift, 1 / drift) > MOST_DRIFT;
}

const rivalsOf = ({ groups }: AskedQuestion, topic: Topic, epoch: Epoch): Topic[] =>
  groups.filter((other) => other !== topic && other.by === topic.by && other.cohortsIn(epoch).length > 0);

/** Whether another group has gained on this one since its largest epoch, as a release does on the one before. */
function isOvertaken(question: AskedQuestion, { topic, epoch }: Pairing, all: readonly Epoch[]): boolean {
  function size(group: Topic, when: Epoch): Span {
    const clients = sizeOf(askedIn(group.cohortsIn(when))) ?? when.threshold;
    return { low: clients, high: clients };
  }
  const earlier = all.filter((each) => each.epoch < epoch.epoch && topic.cohortsIn(each).length > 0);
  const [peak = epoch] = largestFirst(earlier, (each) => size(topic, each).low);
  return rivalsOf(question, topic, epoch).some((rival) => {
    const [now, then] = [epoch, peak].map((when) => ({ yes: size(rival, when), no: size(topic, when) }));
    return chanceOfGap(now, then) <= LEVEL;
  });
}

/**
 * The other clients are the question's first round less the group. That round also has the answers that a client gave
 * before it changed its group, so a release does not look worse because its successor's users have only just come.
 */
function* ofGroup(question: AskedQuestion, pairing: Pairing, coversMore: boolean): Generator<Comparison> {
  const { topic, epoch, otherEpoch } = pairing;
  const group = topic.cohortsIn(epoch);
  const all = question.cohortsIn(otherEpoch).filter(({ version }) => version.by === topic.by);
  const rivals = rivalsOf(question, topic, otherEpoch).flatMap((rival) => rival.cohortsIn(otherEpoch));
  function compared(split: (cohorts: readonly Cohort[]) => Split, how = {}): Comparison {
    const [own, other] = [split(group), without(split(all), split(topic.cohortsIn(otherEpoch)))];
    return { ...pairing, own, other, chance: chanceOfGap(own, other, how), otherGroups: () => split(rivals) };
  }

  const scales = scalesOf(group);
  for (const scale of scales) {
    const [{ version: model }] = scale;
    const alike = (cohorts: readonly Cohort[]): Cohort[] =>
      cohorts.filter(({ version }) => version.meaning === model.meaning);
    if (alike(all).length === 0 || (coversMore && hasDrifted(scale, alike(rivals)))) continue;
    const weight = Math.max(weightOf(scale), weightOf(alike(all)));
    for (const bound of model.question.buckets ?? [])
      yield { ...compared((cohorts) => byBound(alike(cohorts), bound, model), { weight }), bound };
  }
  if (scales.length > 0) return;

  // Forms that cover more runs have more of every answer, so one must then be far out even among those who answered.
  if (!coversMore) yield compared((cohorts) => byAnswering(cohorts, IN_A_TEST));
  const how = { peers: [...group, ...all], reach: IN_A_TEST, odds: coversMore ? FAR_OUT : LEAST_ODDS };
  for (const answer of topic.answers.filter(({ text }) => group.some(({ answers }) => answers.has(text)))) {
    const [ofAll, ofAnswered] = [false, coversMore].map((amongAnswered) =>
      compared((cohorts) => byAnswer(cohorts, answer, { ...how, amongAnswered }), how),
    );
    yield { ...ofAll, answer, chance: Math.max(ofAll.chance, ofAnswered.chance) };
  }
}

function* betweenGroups(
  question: AskedQuestion,
  epochs: readonly Epoch[],
  recent: readonly Epoch[],
): Generator<Comparison> {
  const isNamed = ({ group }: Topic): boolean => group?.text !== NO_ANSWER;
  for (const topic of question.groups.filter(isNamed)) {
    // Once every client has one release, the last epoch with another is the one to compare with.
    let last: Epoch | undefined;
    for (const epoch of recent) {
      if (rivalsOf(question, topic, epoch).some(isNamed)) last = epoch;
      if (topic.cohortsIn(epoch).length === 0) continue;
      const pairing = { topic, epoch, otherEpoch: last ?? epoch };
      // A new client's form covers one run. All are new in the first epoch, and few in a group that is overtaken.
      const coversMore = (last === epochs[0] && last !== epoch) || isOvertaken(question, pairing, epochs);
      yield* ofGroup(question, pairing, coversMore);
    }
  }
}

/** It compares all the clients of each epoch, since the first to take a new version need not be like the others. */
function* overTime(topic: Topic, epochs: readonly Epoch[]): Generator<Comparison> {
  const epoch = epochs[epochs.length - 1];
  const now = topic.cohortsIn(epoch);
  for (const [{ version }] of scalesOf(now)) {
    for (const otherEpoch of epochs.slice(0, -1)) {
      const before = topic.cohortsIn(otherEpoch);
      if (!askedIn(before).count || hasDrifted(now, before)) continue;
      const weight = Math.max(weightOf(now), weightOf(before));
      for (const bound of version.question.buckets ?? []) {
        const [own, other] = [now, before].map((cohorts) => byBound(cohorts, bound, version));
        const sides = { topic, epoch, own, otherEpoch, other, bound };
        yield { ...sides, chance: chanceOfGap(own, other, { weight }) };
        yield { ...sides, chance: chanceOfGap(other, own, { weight }), isLower: true };
      }
    }
  }
}

export function findingsOf(trend: Trend): Findings {
  const epochs = trend.epochs.filter((epoch) => epoch.whole?.count && !isLossy(epoch));
  const recent = trend.epochs.slice(-RECENT).filter((epoch) => epochs.includes(epoch));
  const questions = isSurvey(trend) && recent.length > 0 ? trend.questions : [];
  const made = questions.flatMap((each) => [
    ...betweenGroups(each, epochs, recent),
    ...overTime(each, recent),
  ]);
  const clear = made.filter(({ chance }) => isBeyondChance(chance, made.length));
  clear.sort(
    (a, b) => b.epoch.epoch - a.epoch.epoch || b.otherEpoch.epoch - a.otherEpoch.epoch || a.chance - b.chance,
  );

  // Each group or question gets one finding, from the latest epoch that shows it. An answer that stands out says more.
  const found = Array.from(groupBy(clear, ({ topic }) => topic).values(), (own): Finding => {
    const detail = own.find(({ answer }) => answer);
    const overall = own.find(({ answer, epoch }) => !answer && epoch === detail?.epoch);
    return overall ? { ...overall, detail } : (detail ?? own[0]);
  });
  return { found, comparisons: made.length };
}
