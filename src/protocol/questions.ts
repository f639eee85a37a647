// What an application asks. An answer is the measurement `[question, answer]`, in a flat collection.

import { toMeasurement } from "./measurement.js";
import { utf8Length } from "./utf8.js";

export interface Question {
  readonly about: string;
  /** The answers allowed. Any other is recorded as `OTHER`. */
  readonly values?: readonly unknown[] | undefined;
  /** Rising bounds. A number is recorded as its range, which holds its lower bound. */
  readonly buckets?: readonly number[] | undefined;
  /** The distinct answers that one client gives in an epoch, if more than one. */
  readonly most?: number | undefined;
  /** The room for an open answer, as JSON. A longer one counts as `OTHER`. */
  readonly bytes?: number | undefined;
  /** Whether an answer is a crash, of which only the error's name and top frames are kept. */
  readonly stack?: true | undefined;
  /** Another question, whose answer is the group that this one's answers are also counted in. */
  readonly by?: string | undefined;
}

/** By name, in NFC as every measurement is. */
export type Questions = ReadonlyMap<string, Question>;

export const OTHER = "other";
/** What a version 1 client, which sends no forms, reports with its first answer in an epoch. */
export const ACTIVE = '["",null]';
export const MAX_NAME_LENGTH = 128;
/** As many as a mailbox takes in one post. */
export const MAX_PLACES = 256;

/** The canonical text of a measurement. */
export const textOf = (value: unknown): string => toMeasurement(value, undefined, undefined).parts[0];

export function rangesOf(buckets: readonly number[]): string[] {
  return ["", ...buckets].map((low, index) => `${low}..${buckets[index] ?? ""}`);
}

/** The answers that a question allows, in their order and as canonical text. An open question has no list. */
export function answersOf({ values, buckets }: Question): string[] | undefined {
  return (buckets ? rangesOf(buckets) : values && [...values, OTHER])?.map(textOf);
}

/** The bytes of the longest answer. */
export function roomOf(question: Question): number {
  const longest = answersOf(question)?.reduce((most, each) => Math.max(most, utf8Length(each)), 0);
  return longest ?? question.bytes ?? (question.stack ? 256 : 64);
}

/** One round of a form. A breakdown is the second round of a question with `by`. */
export interface Section {
  readonly name: string;
  readonly question: Question;
  readonly places: number;
  /** In a breakdown: the question that gives the group. */
  readonly by?: Question | undefined;
}

/** A form's rounds, in the order of its places. */
export function sectionsOf(questions: Questions): Section[] {
  return [...questions.keys()].sort().flatMap((name) => {
    const question = questions.get(name) as Question;
    const { most: places = 1, by } = question;
    // A breakdown has one more place, which counts the group's clients.
    const breakdown =
      by === undefined ? [] : { name, question, places: places + 1, by: questions.get(by.normalize("NFC")) };
    return [{ name, question, places }, breakdown].flat();
  });
}

export const placesOf = (questions: Questions): number =>
  sectionsOf(questions).reduce((sum, { places }) => sum + places, 0);

/** The measurement of each of a round's places. The answers and the group are canonical text. */
export function measurementsOf(
  { name, question, by }: Section,
  answers: readonly string[],
  group = "null",
): string[] {
  const items = Array.from(
    { length: question.most ?? 1 },
    (_, index) => answers[index] ?? `null,${index + 1}`,
  );
  return (by ? [...items, "null,0"] : items).map(
    (item) => `[${textOf(name)},${item}${by ? `,${group}` : ""}]`,
  );
}

/** The most reports that a version 1 client sends in an epoch, with the one that says that it is active. */
export function mostReports(questions: Questions): number {
  const each = Array.from(questions.values(), (question) =>
    Math.min(question.most ?? 1, answersOf(question)?.length ?? Number.POSITIVE_INFINITY),
  );
  return each.reduce((sum, most) => sum + most, 1);
}
