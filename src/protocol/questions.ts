// What an application asks. An answer is the measurement `[question, answer]`, in a flat collection.

import { ifPossible, StarError } from "../errors.js";
import { isInteger, isObject, type JsonObject } from "./json.js";
import { toMeasurement } from "./measurement.js";
import { parseAs } from "./own-files.js";
import { shortened } from "./stack.js";
import { utf8Length } from "./utf8.js";
import { VersionedFile } from "./versioned-file.js";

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
const MAX_ANSWER_BYTES = 4096;

/** The canonical text of a measurement. */
export const textOf = (value: unknown): string => toMeasurement(value, undefined, undefined).parts[0];

function rangesOf(buckets: readonly number[]): string[] {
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

/** The range that holds a number. A stored answer may be a range itself, which must then lie within one. */
function rangeOf(buckets: readonly number[], value: unknown): string | undefined {
  const ends = typeof value === "string" ? value.split("..") : [];
  if (ends.length !== 2 && typeof value !== "number") return undefined;
  const [low, high] =
    ends.length === 2 ? [Number(ends[0] || -Infinity), Number(ends[1] || Infinity)] : [value, value];
  const index = buckets.filter((bound) => bound <= (low as number)).length;
  return (high as number) <= (buckets[index] ?? Infinity) ? rangesOf(buckets)[index] : undefined;
}

/** What a recorded value answers to a question, if anything. Both are canonical text. */
export function answerTo(question: Question, value: string): string | undefined {
  const { values, buckets, stack } = question;
  const fits = (text: string): boolean => utf8Length(text) <= roomOf(question);
  if (stack) return textOf(shortened(JSON.parse(value), (crash) => fits(textOf(crash))) ?? OTHER);
  if (buckets) {
    const range = rangeOf(buckets, JSON.parse(value));
    return range && textOf(range);
  }
  if (!values) return fits(value) ? value : textOf(OTHER);
  // A script has only text, so "20" stands for a listed 20, and the reverse.
  const listed = values.map(textOf);
  const spelled = (text: string): string => text.replace(/^"(.*)"$/, "$1");
  return (
    listed.find((each) => each === value) ??
    listed.find((each) => spelled(each) === spelled(value)) ??
    textOf(OTHER)
  );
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

const isScalar = (value: unknown): boolean =>
  typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);

function findBadValues(values: unknown): string | undefined {
  if (!Array.isArray(values) || values.length === 0 || !values.every(isScalar))
    return '"values" must list at least one string, number or boolean, and nothing else';
  if (values.includes(OTHER))
    return `"values" cannot list "${OTHER}", which stands for every answer that is not listed`;
  const texts = ifPossible(() => values.map(textOf));
  if (!texts) return '"values" lists one that is too long, or is not well-formed text';
  return new Set(texts).size < values.length ? '"values" lists one value twice' : undefined;
}

const areRising = (buckets: unknown): boolean =>
  Array.isArray(buckets) &&
  buckets.length > 0 &&
  buckets.every((bound, index) => Number.isFinite(bound) && (index === 0 || bound > buckets[index - 1]));

function findBadMember({
  about,
  values,
  buckets,
  most = 1,
  bytes,
  stack,
  by,
  ...others
}: JsonObject): string | undefined {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined)
    return `${JSON.stringify(unknown)} is none of "about", "values", "buckets", "most", "bytes", "stack" and "by"`;
  if (typeof about !== "string" || about.trim() === "")
    return '"about" must say what is asked, in words for users';
  if (!isInteger(most, 1, MAX_PLACES - 1)) return `"most" must be a whole number from 1 to ${MAX_PLACES - 1}`;
  const [one, other] = Object.entries({ values, buckets, bytes }).filter(([, each]) => each !== undefined);
  if (other) return `"${one[0]}" and "${other[0]}" do not go together`;
  if (stack !== undefined && stack !== true) return '"stack" must be true, or be left out';
  if (stack && (values || buckets)) return `"stack" and "${one[0]}" do not go together`;
  if (bytes !== undefined && !isInteger(bytes, 8, MAX_ANSWER_BYTES))
    return `"bytes" must be a whole number from 8 to ${MAX_ANSWER_BYTES}`;
  if (by !== undefined && typeof by !== "string") return '"by" must name another question';
  if (buckets !== undefined && !areRising(buckets)) return '"buckets" must list rising numbers, at least one';
  return values === undefined ? undefined : findBadValues(values);
}

/** The member `questions` of a file of questions, or of a config. */
export function questionsIn(file: VersionedFile): Questions {
  const { questions: members } = file.members;
  if (!isObject(members) || Object.keys(members).length === 0)
    throw file.damaged('"questions" must be an object that names at least one question');
  const questions = new Map<string, Question>();
  for (const [spelled, question] of Object.entries(members)) {
    const name = spelled.normalize("NFC");
    const bad = (why: string): StarError =>
      file.damaged(`in the question ${JSON.stringify(name.slice(0, MAX_NAME_LENGTH))}, ${why}`);
    if (name === "" || name.length > MAX_NAME_LENGTH)
      throw bad(`the name must have 1 to ${MAX_NAME_LENGTH} characters`);
    if (questions.has(name)) throw bad("the name is another spelling of an earlier one");
    const problem = isObject(question) ? findBadMember(question) : 'there must be an object with "about"';
    if (problem) throw bad(problem);
    questions.set(name, question as Question);
  }
  for (const [name, { by }] of questions) {
    if (by !== undefined && (by.normalize("NFC") === name || !questions.has(by.normalize("NFC"))))
      throw file.damaged(`in the question ${JSON.stringify(name)}, "by" must name another question`);
  }
  const reports = mostReports(questions);
  if (reports <= MAX_PLACES) return questions;
  throw file.damaged(
    `each "most" together allows ${reports} reports an epoch, and the limit is ${MAX_PLACES}`,
  );
}

const lineAt = (text: string, position: number): number =>
  text.slice(0, position + 1).split(/\n(?=.)/s).length;

/** `JSON.parse` keeps the later of two members with one name, so a copied question would replace its model. */
function findRepeatedName(json: string): string | undefined {
  const objects: Set<string>[] = [];
  for (const { 0: token, 1: spelled, 2: colon, index } of json.matchAll(/("(?:[^"\\]|\\.)*")(\s*:)?|[{}]/g)) {
    if (token === "{") objects.unshift(new Set());
    if (token === "}") objects.shift();
    if (!colon) continue;
    const name = JSON.stringify(JSON.parse(spelled).slice(0, MAX_NAME_LENGTH));
    if (objects[0].has(name)) {
      const question = objects.length === 3 ? `in the question ${[...objects[1]].at(-1)}, ` : "";
      return `${question}${name} is given a second time at line ${lineAt(json, index)}`;
    }
    objects[0].add(name);
  }
  return undefined;
}

/** `name` is what errors call the file. */
export function parseQuestions(text: string, name: string): Questions {
  return parseAs("questions", checkedQuestions, text, name);
}

function checkedQuestions(text: string, name: string): Questions {
  try {
    JSON.parse(text.replace(/^\uFEFF/, ""));
  } catch (error) {
    // People write this file by hand. The engine's own message may quote it, and it may be the wrong file.
    const [, position] = /at position (\d+)/.exec(String(error)) ?? [];
    const place = position ? ` at line ${lineAt(text, Number(position))}` : "";
    const hint = "correct the file; JSON allows no comments, and no comma after a last item";
    throw new StarError("BAD_FILE", `${name} cannot be used: it is not valid JSON${place}`, hint);
  }
  const file = new VersionedFile(text, name, "correct the file", [1]);
  const questions = questionsIn(file);
  const repeat = findRepeatedName(text);
  if (repeat) throw file.damaged(repeat);
  return questions;
}
