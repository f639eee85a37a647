// A survey's sections: for each question its answers, and then its groups.

import { spelled } from "../formats/results/display.js";
import { groupBy } from "../group-by.js";
import { itemsOf } from "../protocol/measurement.js";
import { harmless, plural } from "../words.js";
import { around, bucketed, endsOf, medianIn, rangeText } from "./buckets.js";
import { allowing, answeredIn, answersIn, askedIn, type Cohort } from "./cohort.js";
import { type Point, sizeOrZero, total } from "./figures.js";
import { type Line, largestFirst, leading, type Section } from "./line.js";
import { type Moment, notesOn } from "./question-notes.js";
import { byAnswer, byAnswering, byBound } from "./splits.js";
import { type AskedQuestion, answerIn, missingFor, type Survey, type Topic } from "./survey.js";
import { type Epoch, isLossy } from "./trend.js";
import { type Answer, KINDS, kindOf, NO_ANSWER, type Version } from "./version.js";
import { clientsText } from "./words.js";

const [MAX_GROUPS, MAX_IN_GROUP] = [12, 8];
const MAX_LISTED = 6;
const MISSING = { withheld: "withheld", "no-key": "could not be opened" };

/** The values that an "other" is outside of. That of an open question has none. */
function listOf({ otherThan = "" }: Answer): string[] | undefined {
  const list = /^\{"values":(.*)\}$/s.exec(otherThan)?.[1];
  return list === undefined ? undefined : itemsOf(list);
}

/** Where a question has had several lists, each "other" names its own, or else what sets a long one apart. */
function nameOf(answer: Answer, all: readonly Answer[]): string {
  if (answer.text === NO_ANSWER) return "no answer";
  const others = answer.otherThan ? all.filter(({ otherThan }) => otherThan) : [];
  if (!answer.otherThan || others.length === 1) return spelled(answer.text);
  const list = listOf(answer);
  if (!list) return `other, over ${plural(JSON.parse(answer.otherThan).bytes, "byte")}`;
  const lists = others.map((other) => new Set(listOf(other) ?? list));
  const own = list.filter((text) => list.length <= MAX_LISTED || lists.some((each) => !each.has(text)));
  const common = own.length < list.length ? [plural(list.length - own.length, "shared value")] : [];
  return `other than ${[...common, ...own.map(spelled)].join(", ")}`;
}

const ifAny = (cohorts: readonly Cohort[], sum: typeof askedIn): Point | undefined =>
  cohorts.length > 0 ? sum(cohorts) : undefined;

function answerLine(topic: Topic, answer: Answer): Line {
  const role = kindOf(answer);
  const amongAnswered = role === "bucket";
  const cohortsIn = (epoch: Epoch): Cohort[] => allowing(topic.cohortsIn(epoch), answer);
  const answered = {
    names: ["those who answered"],
    pointOf: (epoch: Epoch) => ifAny(cohortsIn(epoch), answeredIn),
  };
  return {
    names: [amongAnswered ? rangeText(...endsOf(answer.text)) : nameOf(answer, topic.answers)],
    role: role === "other" || role === "unanswered" ? role : undefined,
    pointOf: (epoch) => answerIn(topic, answer, epoch)?.point,
    wholeOf: (epoch) => ifAny(cohortsIn(epoch), askedIn),
    gapIn(epoch) {
      if (cohortsIn(epoch).length > 0) return undefined;
      const cause = missingFor(topic, answer, epoch);
      if (cause) return MISSING[cause];
      return topic.group && topic.cohortsIn(epoch).length === 0 ? "no figure" : "not asked";
    },
    splitIn(epoch, other, reach) {
      const own = topic.cohortsIn(epoch);
      return byAnswer(own, answer, { peers: [...own, ...topic.cohortsIn(other)], reach, amongAnswered });
    },
    ...(amongAnswered && { parent: answered, judgedBy: "parent" }),
  };
}

/** Buckets in their order, the leading answers by size, and then "other" and no answer. Those no longer asked follow. */
function linesOf(topic: Topic, { latest }: Moment, limit: number): Line[] {
  const kinds = groupBy(topic.answers, kindOf);
  const size = (answer: Answer): number => sizeOrZero(answerIn(topic, answer, latest)?.point);
  kinds.set("value", largestFirst(leading(kinds.get("value") ?? [], limit, size), size));
  const lines = KINDS.flatMap((kind) => kinds.get(kind) ?? []).map((answer) => answerLine(topic, answer));
  return largestFirst(lines, (line) => (line.gapIn?.(latest) ? 0 : 1));
}

/** A group that never revealed an answer would have nothing but limits. */
function answersOfGroup(topic: Topic, { epochs }: Moment): Answer[] {
  const hasAny = epochs.some((epoch) => topic.cohortsIn(epoch).some(({ answers }) => answers.size > 0));
  return hasAny ? topic.answers.filter(({ text }) => text !== NO_ANSWER) : [];
}

/** Its figures are of the group's clients who answered. */
function groupLine(topic: Topic, groups: readonly Answer[], moment: Moment): Line {
  const latest = topic.cohortsIn(moment.latest);
  const median = medianIn(latest);
  const remark = `${clientsText(askedIn(latest))} asked${median ? `; median ${rangeText(...median)}` : ""}`;
  const group = topic.group as Answer;
  return {
    names: [group.text === NO_ANSWER ? `no ${harmless(topic.by ?? "")}` : nameOf(group, groups)],
    remark: latest.length > 0 ? remark : undefined,
    role: "group",
    pointOf: (epoch) => (isLossy(epoch) ? undefined : ifAny(topic.cohortsIn(epoch), answeredIn)),
    wholeOf: (epoch) => ifAny(topic.cohortsIn(epoch), askedIn),
    gapIn: (epoch) => (topic.cohortsIn(epoch).length > 0 ? undefined : "no figure"),
    splitIn: (epoch, _, reach) => byAnswering(topic.cohortsIn(epoch), reach),
    children: linesOf({ ...topic, answers: answersOfGroup(topic, moment) }, moment, MAX_IN_GROUP),
  };
}

/** With buckets, groups differ in their high answers, and not in how many answered. */
function fromBound(line: Line, topic: Topic, bound: number, model: Version): Line {
  const cohortsIn = (epoch: Epoch): Cohort[] => (isLossy(epoch) ? [] : bucketed(topic.cohortsIn(epoch)));
  return {
    ...line,
    names: [...line.names, rangeText(bound)],
    unit: "answers",
    pointOf: (epoch) => ifAny(cohortsIn(epoch), (cohorts) => around(cohorts, bound)[0]),
    wholeOf: (epoch) => ifAny(cohortsIn(epoch), answersIn),
    splitIn: (epoch, _, reach) => byBound(topic.cohortsIn(epoch), bound, model, reach),
  };
}

function breakdownsOf(question: AskedQuestion, moment: Moment): Section[] {
  const model = bucketed(question.cohortsIn(moment.latest)).at(-1)?.version;
  const bounds = model?.question.buckets ?? [];
  const size = (topic: Topic): number => sizeOrZero(askedIn(topic.cohortsIn(moment.latest)));
  return [...groupBy(question.groups, ({ by }) => by as string)].map(([by, topics]) => {
    const finding = moment.findings.found.find(({ topic }) => topics.includes(topic));
    const bound = finding?.bound ?? bounds[Math.floor(bounds.length / 2)];
    const names = topics.map(({ group }) => group as Answer);
    const shown = largestFirst(topics, size).slice(0, MAX_GROUPS);
    const lines = shown.map((topic) => {
      const line = groupLine(topic, names, moment);
      return model ? fromBound(line, topic, bound, model) : line;
    });
    const all = total(topics, (topic) => 1 + answersOfGroup(topic, moment).length);
    const left = all - total(lines, ({ children = [] }) => 1 + children.length);
    const note = model
      ? `A group's own figures are for ${rangeText(bound)}, as a share of its answers. The shares within it are of its clients.`
      : "A group's own figures count its clients who answered. Every share is of that group.";
    return { question, by: harmless(by), notes: [note], lines, left };
  });
}

/** The questions with a finding come first. Each shows up to `limit` answers, besides its buckets. */
export function answerSections({ questions }: Survey, moment: Moment, limit: number): Section[] {
  const named = new Set(moment.findings.found.map(({ topic }) => topic.name));
  return largestFirst(questions, ({ name }) => Number(named.has(name))).flatMap((asked) => {
    const question = { ...asked, name: harmless(asked.name), about: harmless(asked.about) };
    const lines = linesOf(asked, moment, limit);
    const left = asked.answers.length - lines.length;
    return [{ question, notes: notesOn(asked, moment), lines, left }, ...breakdownsOf(question, moment)];
  });
}
