// A trend for programs: one row for each value in each epoch, as NDJSON or tidy CSV.

import { cell } from "../formats/results/row.js";
import { textOf } from "../protocol/questions.js";
import { type Point, shareOf, sizeOf, unrevealed } from "./figures.js";
import { answerIn, isSurvey, missingFor, type Survey, type Topic } from "./survey.js";
import { type Epoch, isLossy, isPrivate, lostOf, partOfSum, type Trend } from "./trend.js";
import type { Answer } from "./version.js";

const FIGURES = ["count", "share", "atMost", "shareAtMost", "reports", "final"] as const;
/** Only a private epoch has these. */
const ESTIMATES = ["estimate", "low", "high", "estimateSum"] as const;
/** Only an answer in a private epoch has these. */
const INTERVAL = ["shareLow", "shareHigh"] as const;

/** Only the results of forms have these. */
const OF_FORMS = ["by", "group", "otherThan", "groupOtherThan", "missing"] as const;

type Name = (typeof FIGURES | typeof ESTIMATES | typeof INTERVAL)[number] | "clients" | "rejected" | "lossy";
type Figures = Partial<Record<Name, number | boolean | null>>;

/** What a row is about, in canonical text. */
interface Subject {
  readonly measurement: string;
  readonly attributes: readonly string[];
  readonly depth: number;
  readonly members?: Partial<Record<"question" | "answer" | (typeof OF_FORMS)[number], string | undefined>>;
}

type Row = [Epoch, Subject, Figures];

function figuresOf(point: Point, epoch: Epoch): Figures {
  const { count = null, atMost, estimate = null, low = 0 } = point;
  const { totals, sum, final } = epoch;
  const share = (size: number | undefined): number | null =>
    size === undefined || sum === 0 ? null : partOfSum(size, epoch);
  const reports = totals?.reports ?? null;
  const figures = { count, share: share(sizeOf(point)), atMost, shareAtMost: share(atMost), reports, final };
  return isPrivate(epoch) ? { ...figures, estimate, low, high: atMost, estimateSum: sum } : figures;
}

/** Without a point, the answer's round is missing, and nothing is known. */
function answerFiguresOf(epoch: Epoch, point?: Point, whole?: Point): Figures {
  const { value: share = null, low = null, high = null } = (point && shareOf(point, whole)) ?? {};
  const known = figuresOf(point ?? unrevealed(0), epoch);
  const unknown = isPrivate(epoch) ? { atMost: null, low: null, high: null } : { atMost: null };
  const clients = (whole && sizeOf(whole)) ?? null;
  const figures = { ...known, ...(!point && unknown), share, shareAtMost: high, clients };
  return isPrivate(epoch) ? { ...figures, shareLow: low, shareHigh: high } : figures;
}

const mayBeLossy = (epoch: Epoch): boolean => isPrivate(epoch) || isLossy(epoch);

function lossOf({ attributes }: Subject, epoch: Epoch): Figures {
  if (!mayBeLossy(epoch)) return { rejected: lostOf(attributes, epoch) };
  return { rejected: epoch.totals?.rejected ?? null, lossy: isLossy(epoch) };
}

function subjectOf({ name, by, group }: Topic, { text, otherThan }: Answer): Subject {
  const attributes = [textOf(name), text];
  return {
    measurement: `[${[...attributes, ...(group ? [group.text] : [])].join()}]`,
    attributes,
    depth: 1,
    members: {
      question: attributes[0],
      answer: text,
      by: by && textOf(by),
      group: group?.text,
      otherThan,
      groupOtherThan: group?.otherThan,
    },
  };
}

function* answerRows({ epochs, questions }: Survey): Generator<Row> {
  const subjects = questions
    .flatMap((question) => [question, ...question.groups])
    .flatMap((topic) => topic.answers.map((answer) => ({ topic, answer, own: subjectOf(topic, answer) })));
  for (const epoch of epochs) {
    for (const { topic, answer, own } of subjects) {
      const [found, missing] = [answerIn(topic, answer, epoch), missingFor(topic, answer, epoch)];
      if (!found && !missing) continue;
      const subject = missing ? { ...own, members: { ...own.members, missing: `"${missing}"` } } : own;
      const figures = answerFiguresOf(epoch, found?.point, found?.whole);
      yield [epoch, subject, { ...figures, ...lossOf(own, epoch) }];
    }
  }
}

function* valueRows({ epochs, values }: Trend): Generator<Row> {
  for (const epoch of epochs) {
    for (const value of values) {
      const point = epoch.pointOf(value);
      if (point) yield [epoch, value, { ...figuresOf(point, epoch), ...lossOf(value, epoch) }];
    }
  }
}

const rowsOf = (trend: Trend): Generator<Row> => (isSurvey(trend) ? answerRows(trend) : valueRows(trend));

/** A measurement is JSON already, and never passes through a double. */
export function* trendNdjson(trend: Trend): Generator<string> {
  for (const [{ epoch, start }, { measurement, members = {} }, figures] of rowsOf(trend)) {
    const texts = Object.entries(members).map(([name, text]) => (text ? `"${name}":${text},` : ""));
    yield `{"measurement":${measurement},${texts.join("")}${JSON.stringify({ epoch, start, ...figures }).slice(1)}\n`;
  }
}

const hasFormRounds = ({ replies }: Survey): boolean =>
  [...replies.values()].some(({ cohorts, missing }) =>
    [...cohorts, ...missing].some((each) => each.version.isForm),
  );

const cellOf = (text: string | undefined): string => (text === undefined ? "" : cell(text, false));

/** Scripts read columns by their places, so a new one goes at the end. */
export function* trendCsv(trend: Trend): Generator<string> {
  const asks = isSurvey(trend);
  const least = asks ? 2 : 1;
  const width = trend.values.reduce((most, { attributes }) => Math.max(most, attributes.length), least);
  const columns = Array.from({ length: width }, (_, i) => `attribute${i + 1}`);
  const anyPrivate = trend.epochs.some(isPrivate);
  const names: Name[] = [...FIGURES, ...(anyPrivate ? ESTIMATES : [])];
  if (asks) names.push("clients", ...(anyPrivate ? INTERVAL : []));
  const losses: Name[] = trend.epochs.some(mayBeLossy) ? ["rejected", "lossy"] : ["rejected"];
  const answer = asks ? ["question", "answer"] : [];
  const ofForms = asks && hasFormRounds(trend) ? OF_FORMS : [];
  yield `${["epoch", "start", ...columns, "depth", ...names, ...answer, ...losses, ...ofForms].join()}\n`;

  const known = new WeakMap<Subject["attributes"], string>();
  for (const [{ epoch, start }, { attributes, depth, members }, figures] of rowsOf(trend)) {
    const cells = known.get(attributes) ?? columns.map((_, i) => cellOf(attributes[i])).join();
    known.set(attributes, cells);
    const row = [epoch, start, cells, depth, ...names.map((name) => figures[name]), ...(asks ? [cells] : [])];
    const last = [...losses.map((name) => figures[name]), ...ofForms.map((name) => cellOf(members?.[name]))];
    yield `${[...row, ...last].join()}\n`;
  }
}
