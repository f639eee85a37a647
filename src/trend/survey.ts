// A trend read as the answers to an application's questions, through all their versions.

import { groupBy } from "../group-by.js";
import { type Questions, textOf } from "../protocol/questions.js";
import { grouped, plural } from "../words.js";
import { endsOf } from "./buckets.js";
import { allowing, askedIn, type Cohort, countOf } from "./cohort.js";
import { type Point, sizeOf, sizeOrZero, sumOf, total } from "./figures.js";
import { type MissingRound, type Replies, repliesOf } from "./replies.js";
import {
  type Epoch,
  type EpochResults,
  epochOf,
  isKept,
  isLossy,
  type Narrowing,
  type Trend,
  weightOf,
} from "./trend.js";
import { type Answer, KINDS, keyOf, kindOf, NO_ANSWER, type Version } from "./version.js";

/** A question as all its clients answered it, or as one group of them did. */
export interface Topic {
  readonly name: string;
  /** In a breakdown: the question that gives the group, and its answer. */
  readonly by?: string | undefined;
  readonly group?: Answer | undefined;
  /** Buckets in their order, or else the weightiest first. Then come "other" and no answer. */
  readonly answers: readonly Answer[];
  /** An epoch that did not ask has none. */
  cohortsIn(epoch: Epoch): readonly Cohort[];
  missingIn(epoch: Epoch): readonly MissingRound[];
}

export interface AskedQuestion extends Topic {
  /** As the latest version has it. */
  readonly about: string;
  readonly groups: readonly Topic[];
}

export interface Survey extends Trend {
  readonly questions: readonly AskedQuestion[];
  readonly replies: ReadonlyMap<Epoch, Replies>;
}

export const isSurvey = (trend: Trend): trend is Survey => "questions" in trend;

export const hasForms = ({ summary }: EpochResults): boolean => summary.questions !== undefined;

/** The clients who gave an answer, and those who could have. `undefined` if nobody could, or no limit is sure. */
export function answerIn(
  topic: Topic,
  answer: Answer,
  epoch: Epoch,
): { point: Point; whole: Point } | undefined {
  const cohorts = allowing(topic.cohortsIn(epoch), answer);
  const point = sumOf(cohorts.map((cohort) => countOf(cohort, answer.text)));
  if (cohorts.length === 0 || (isLossy(epoch) && !point.count)) return undefined;
  return { point, whole: askedIn(cohorts) };
}

/** Why some or all of the clients who could have given an answer are not counted. */
export const missingFor = (topic: Topic, answer: Answer, epoch: Epoch): MissingRound["cause"] | undefined =>
  topic.missingIn(epoch).find(({ version }) => version.allows(answer))?.cause;

type Rounds = Pick<Topic, "cohortsIn" | "missingIn">;

export const versionsIn = (topic: Rounds, epoch: Epoch): Version[] =>
  [...topic.cohortsIn(epoch), ...topic.missingIn(epoch)].map(({ version }) => version);

/** Every answer that was revealed. A listed one has its place even if it never was. */
function answersOf(topic: Rounds, epochs: readonly Epoch[]): Answer[] {
  const found = new Map<string, { answer: Answer; weight: number }>();
  function add(answer: Answer, weight = 0): void {
    found.set(keyOf(answer), { answer, weight: weight + (found.get(keyOf(answer))?.weight ?? 0) });
  }
  for (const [i, epoch] of epochs.entries()) {
    const weight = weightOf(i, epochs.length) / (sizeOf(askedIn(topic.cohortsIn(epoch))) ?? epoch.sum);
    for (const { version, answers } of topic.cohortsIn(epoch))
      for (const [text, point] of answers) add(version.answer(text), weight * sizeOrZero(point));
    for (const version of versionsIn(topic, epoch)) {
      for (const text of version.listed ?? []) add(version.answer(text));
      if (version.isForm) add({ text: NO_ANSWER });
    }
  }
  const ranked = Array.from(found.values(), ({ answer, weight }) => {
    const [first, second] = answer.isBucket ? endsOf(answer.text) : [-weight, 0];
    return { answer, kind: KINDS.indexOf(kindOf(answer)), first, second };
  });
  // Two infinite ends differ by NaN, which passes the choice on as 0 does.
  ranked.sort((a, b) => a.kind - b.kind || a.first - b.first || a.second - b.second);
  return ranked.map(({ answer }) => answer);
}

const topicKey = ({ name, version, group }: Cohort): string =>
  JSON.stringify(group ? [name, version.by, keyOf(group)] : [name]);

/** Answers whose clients are not known would lift the others' share, so they show only if there are no others. */
function counted(cohorts: readonly Cohort[]): readonly Cohort[] {
  const known = cohorts.filter(({ clients }) => clients.count);
  return known.length > 0 ? known : cohorts;
}

/** In the order of `earlier`, and otherwise by name. */
function questionsOf(replies: Survey["replies"], narrowing: Narrowing, earlier?: Questions): AskedQuestion[] {
  const epochs = [...replies.keys()];
  const sorted = new Map(Array.from(replies, ([epoch, { cohorts }]) => [epoch, groupBy(cohorts, topicKey)]));

  function topicOf(key: string, name: string, by?: string, group?: Answer): Topic {
    const isOwn = (round: MissingRound): boolean =>
      round.name === name && (round.isBreakdown ? by !== undefined && round.version.by === by : !by);
    const rounds: Rounds = {
      cohortsIn: (epoch) => counted(sorted.get(epoch)?.get(key) ?? []),
      missingIn: (epoch) => replies.get(epoch)?.missing.filter(isOwn) ?? [],
    };
    const isWanted = ({ text }: Answer): boolean =>
      isKept([textOf(name), text, ...(group ? [group.text] : [])], narrowing);
    return { name, by, group, answers: answersOf(rounds, epochs).filter(isWanted), ...rounds };
  }

  const rounds = [...replies.values()].flatMap(({ cohorts, missing }) => [...missing, ...cohorts]);
  const byName = groupBy(rounds, ({ name }) => name);
  const names = new Set([...(earlier?.keys() ?? []), ...[...byName.keys()].sort()]);
  return [...names].flatMap((name) => {
    const own = byName.get(name);
    if (!own) return [];
    // The groups of the latest epochs come first.
    const cohorts = own.filter((each): each is Cohort => "group" in each && !!each.group).reverse();
    const groups = Array.from(groupBy(cohorts, topicKey), ([key, [{ version, group }]]) =>
      topicOf(key, name, version.by, group),
    ).filter(({ answers }) => answers.length > 0);
    const { about } = own[own.length - 1].version.question;
    const question = { ...topicOf(JSON.stringify([name]), name), about, groups };
    return narrowing.prefix && question.answers.length + groups.length === 0 ? [] : question;
  });
}

/** The clients of the question that was asked of the most. */
function clientsIn({ cohorts }: Replies): Point | undefined {
  const known = cohorts.filter(({ group, clients }) => !group && clients.count);
  const asked = Array.from(groupBy(known, ({ name }) => name).values(), askedIn);
  return asked.sort((a, b) => sizeOrZero(b) - sizeOrZero(a))[0];
}

/** `earlier` are the questions of the version 1 clients. */
export function surveyOf(
  collection: string,
  results: readonly EpochResults[],
  narrowing: Narrowing,
  earlier?: Questions,
): Survey {
  const replies = new Map(
    results.map((each): [Epoch, Replies] => {
      const epoch = epochOf(each);
      const own = repliesOf(each, epoch, earlier);
      return [{ ...epoch, whole: clientsIn(own) }, own];
    }),
  );
  const questions = questionsOf(replies, narrowing, earlier);
  return { collection, epochs: [...replies.keys()], values: [], narrowing, questions, replies };
}

/** It counts the rows that answer no question and quotes none, since anyone can have sent them. */
export function strangersText({ replies }: Survey): string | undefined {
  const rows = total(replies.values(), ({ strangers }) => strangers.rows);
  const reports = total(replies.values(), ({ strangers }) => strangers.reports);
  if (rows === 0) return undefined;
  return `${plural(rows, "row")} with ${grouped(reports)} of the reports ${rows === 1 ? "fits" : "fit"} none of the questions`;
}
