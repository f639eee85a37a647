// Looks for a group that stands out from the other clients, and for buckets that have shifted over time.

import { groupBy } from "../group-by.js";
import { scalesOf } from "./buckets.js";
import { chanceOf, isBeyondChance, leastOdds, type Split } from "./chance.js";
import { answersPerClient, askedIn, type Cohort } from "./cohort.js";
import { byAnswer, byAnswering, byBound, IN_A_TEST, without } from "./splits.js";
import type { AskedQuestion, Survey, Topic } from "./survey.js";
import { type Epoch, isLossy } from "./trend.js";
import { type Answer, NO_ANSWER } from "./version.js";

/** The latest epochs, which are searched. */
export const RECENT = 12;
/** Among many clients the least difference is beyond chance, such as that a new user's form covers less time. */
export const LEAST_ODDS = 1.5;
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
  readonly bound?: number;
  readonly answer?: Answer;
  /** Whether it asks if `own` is the lower one. */
  readonly isLower?: boolean;
  /** How many answers go together as one. */
  readonly weight?: number;
}

export interface Finding extends Comparison {
  /** Where a group answered more often, the answer that stands out most. */
  readonly detail?: Comparison | undefined;
}

export interface Findings {
  /** The latest first, and then the surest. */
  readonly found: readonly Finding[];
  readonly comparisons: number;
}

/**
 * A client's answers are not independent. This is the most by which they can raise the variance: the mean of m² over
 * that of m, where m² ≤ 1 + (m − 1)(most + 1) for a client with m answers.
 */
function weightOf(...sides: (readonly Cohort[])[]): number {
  const weights = sides.map((cohorts) => {
    const mean = answersPerClient(cohorts);
    return (1 + (mean - 1) * (Math.max(...cohorts.map(({ version }) => version.most)) + 1)) / mean;
  });
  return Math.max(...weights);
}

const meaningLike = ([model]: readonly Cohort[], cohorts: readonly Cohort[]): Cohort[] =>
  cohorts.filter(({ version }) => version.meaning === model.version.meaning);

/**
 * The other clients are the question's first round less the group. That round also has the answers that a client gave
 * before it changed its group, so a release does not look worse because its successor's users have only just come.
 */
function* ofGroup(
  question: AskedQuestion,
  topic: Topic,
  epoch: Epoch,
  otherEpoch: Epoch,
): Generator<Comparison> {
  const own = topic.cohortsIn(epoch);
  const all = question.cohortsIn(otherEpoch).filter(({ version }) => version.by === topic.by);
  const inGroup = topic.cohortsIn(otherEpoch);
  function compared(split: (cohorts: readonly Cohort[]) => Split): Comparison {
    return { topic, epoch, own: split(own), otherEpoch, other: without(split(all), split(inGroup)) };
  }

  const scales = scalesOf(own);
  for (const scale of scales) {
    const others = meaningLike(scale, all);
    if (others.length === 0) continue;
    const weight = weightOf(scale, others);
    for (const bound of scale[0].version.question.buckets ?? [])
      yield {
        ...compared((cohorts) => byBound(meaningLike(scale, cohorts), bound, scale[0].version)),
        bound,
        weight,
      };
  }
  if (scales.length > 0) return;

  yield compared((cohorts) => byAnswering(cohorts, IN_A_TEST));
  const how = { peers: [...own, ...all], reach: IN_A_TEST };
  for (const answer of topic.answers)
    if (own.some(({ answers }) => answers.has(answer.text)))
      yield { ...compared((cohorts) => byAnswer(cohorts, answer, how)), answer };
}

function* betweenGroups(question: AskedQuestion, epochs: readonly Epoch[]): Generator<Comparison> {
  const groups = question.groups.filter(({ group }) => group?.text !== NO_ANSWER);
  const present = epochs.map((epoch) => groups.filter((topic) => topic.cohortsIn(epoch).length > 0));
  for (const [i, epoch] of epochs.entries()) {
    for (const topic of present[i]) {
      // Once every client has one release, the last epoch with another is the one to compare with.
      const last = present.findLastIndex(
        (topics, j) => j <= i && topics.some((other) => other !== topic && other.by === topic.by),
      );
      yield* ofGroup(question, topic, epoch, epochs[last] ?? epoch);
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
      if (!askedIn(before).count) continue;
      const drift = answersPerClient(now) / answersPerClient(before);
      if (Math.max(drift, 1 / drift) > MOST_DRIFT) continue;
      const weight = weightOf(now, before);
      for (const bound of version.question.buckets ?? []) {
        const [own, other] = [now, before].map((cohorts) => byBound(cohorts, bound, version));
        for (const isLower of [false, true])
          yield { topic, epoch, own, otherEpoch, other, bound, isLower, weight };
      }
    }
  }
}

export function findingsOf({ questions, epochs: all }: Survey): Findings {
  const epochs = all.slice(-RECENT).filter((epoch) => epoch.whole?.count && !isLossy(epoch));
  if (epochs.length === 0) return { found: [], comparisons: 0 };
  const made = questions.flatMap((each) => [...betweenGroups(each, epochs), ...overTime(each, epochs)]);
  const clear = made.flatMap((comparison) => {
    const { own, other, isLower, weight } = comparison;
    const [more, less] = isLower ? [other, own] : [own, other];
    const chance = leastOdds(more, less) >= LEAST_ODDS ? chanceOf(more, less, weight) : 1;
    return isBeyondChance(chance, made.length) ? { ...comparison, chance } : [];
  });
  clear.sort(
    (a, b) => b.epoch.epoch - a.epoch.epoch || b.otherEpoch.epoch - a.otherEpoch.epoch || a.chance - b.chance,
  );

  // Each group or question gets one finding, from the latest epoch that shows it.
  const found = Array.from(groupBy(clear, ({ topic }) => topic).values(), (own): Finding => {
    const latest = own.filter(({ epoch }) => epoch === own[0].epoch);
    const overall = latest.find(({ answer }) => !answer);
    return overall ? { ...overall, detail: latest.find(({ answer }) => answer) } : latest[0];
  });
  return { found, comparisons: made.length };
}
