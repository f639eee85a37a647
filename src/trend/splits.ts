// What two sets of cohorts are compared by. Each span holds all that could differ without any user having changed.

import { around } from "./buckets.js";
import type { Split } from "./chance.js";
import { answeredIn, type Cohort, countOf, filledIn } from "./cohort.js";
import { leastOf, type Point, type Span, sizeOrZero, total } from "./figures.js";
import { type Answer, NO_ANSWER, type Version } from "./version.js";

/** The multiple of its 95% interval by which an estimate may be off: as it is shown, and in a test of chance. */
export const [AS_SHOWN, IN_A_TEST] = [1, 2];

function spanOf(point: Point, { clients }: Cohort, reach: number, slack = 0): Span {
  const [size, low, high] = [sizeOrZero(point), leastOf(point), point.atMost];
  if (clients.estimate === undefined) return { low, high: high + slack };
  return { low: Math.max(0, size - reach * (size - low)), high: size + reach * (high - size) + slack };
}

const added = (spans: readonly Span[]): Span => ({
  low: total(spans, ({ low }) => low),
  high: total(spans, ({ high }) => high),
});

const less = (whole: Span, part: Span): Span => ({
  low: Math.max(0, whole.low - part.high),
  high: Math.max(0, whole.high - part.low),
});

const together = (splits: readonly Split[]): Split => ({
  yes: added(splits.map(({ yes }) => yes)),
  no: added(splits.map(({ no }) => no)),
});

/** Those of `all` who are not in `some`. */
export const without = (all: Split, some: Split): Split => ({
  yes: less(all.yes, some.yes),
  no: less(all.no, some.no),
});

function splitOf(part: Span, whole: Span): Split {
  const yes = { low: Math.min(part.low, whole.high), high: Math.min(part.high, whole.high) };
  return { yes, no: less(whole, yes) };
}

/** A form is counted whether or not it opens, but a version 1 client's lost report may have said that it is active. */
const askedSpan = (cohort: Cohort, reach: number): Span =>
  spanOf(cohort.clients, cohort, reach, cohort.version.isForm ? 0 : cohort.lost);

const answeredSpan = (cohort: Cohort, reach: number): Span => spanOf(answeredIn([cohort]), cohort, reach);

/** The clients who might have given the answer under one of the `peers`' versions, and did not under their own. */
function crowdedOut(cohort: Cohort, answer: Answer, peers: readonly Cohort[]): number {
  const { version } = cohort;
  const others = peers.map((peer) => peer.version).filter(({ meaning }) => meaning !== version.meaning);
  if (answer.text === NO_ANSWER || others.length === 0) return 0;
  const cutsElsewhere = version.cutsAnswers && others.some(({ room }) => room !== version.room);
  if (cutsElsewhere) return answeredIn([cohort]).atMost;
  // One place holds the newest answer under any list. With more, the list decides which answers share a place.
  const mayDiffer = version.most > 1 || others.some(({ most }) => most > 1);
  return mayDiffer ? filledIn([cohort]).atMost : 0;
}

export interface Comparing {
  /** The cohorts of both sides. */
  readonly peers: readonly Cohort[];
  readonly reach: number;
  readonly amongAnswered?: boolean;
}

/** The clients by whether they gave an answer. Those whose version lacks it could be on either side. */
export function byAnswer(cohorts: readonly Cohort[], answer: Answer, how: Comparing): Split {
  const { peers, reach, amongAnswered } = how;
  const splits = cohorts.map((cohort) => {
    const whole = (amongAnswered ? answeredSpan : askedSpan)(cohort, reach);
    if (!cohort.version.allows(answer)) return splitOf({ low: 0, high: whole.high }, whole);
    const slack = cohort.lost + crowdedOut(cohort, answer, peers);
    return splitOf(spanOf(countOf(cohort, answer.text), cohort, reach, slack), whole);
  });
  return together(splits);
}

/** The clients by whether they gave any answer, which means the same under every version. */
export const byAnswering = (cohorts: readonly Cohort[], reach: number): Split =>
  together(cohorts.map((cohort) => splitOf(answeredSpan(cohort, reach), askedSpan(cohort, reach))));

/**
 * The answers by whether they reach a bound of `model`'s buckets. With more than one place, other buckets make another
 * number of answers of the same values, so those could be on either side.
 */
export function byBound(cohorts: readonly Cohort[], bound: number, model: Version, reach = IN_A_TEST): Split {
  const splits = cohorts.map((cohort) => {
    const { meaning, most, question } = cohort.version;
    if (meaning !== model.meaning && !(question.buckets && most === 1 && model.most === 1)) {
      const any = { low: 0, high: model.most * answeredSpan(cohort, reach).high };
      return { yes: any, no: any };
    }
    const [yes, no] = around([cohort], bound).map((side) => spanOf(side, cohort, reach, cohort.lost));
    return { yes, no };
  });
  return together(splits);
}
