// What an application asks. An answer is the measurement `[question, answer]`, in a flat collection.

import { StarError } from "../errors.js";
import { isInteger, isObject, type JsonObject, parseJson } from "./json.js";
import { toMeasurement } from "./measurement.js";
import { parseAs } from "./own-files.js";
import { VersionedFile } from "./versioned-file.js";

export interface Question {
  readonly about: string;
  /** The answers allowed. Any other is recorded as `OTHER`. */
  readonly values?: readonly unknown[] | undefined;
  /** Rising bounds. A number is recorded as its range, which holds its lower bound. */
  readonly buckets?: readonly number[] | undefined;
  /** The distinct answers that one client gives in an epoch, if more than one. */
  readonly most?: number | undefined;
}

/** By name, in NFC as every measurement is. */
export type Questions = ReadonlyMap<string, Question>;

export const OTHER = "other";
/** The measurement that a client sends with its first answer in an epoch. Every share is of these. */
export const ACTIVE = '["",null]';
export const MAX_NAME_LENGTH = 128;
/** As many as a client's store holds, and a mailbox takes in one post. */
const MAX_REPORTS = 256;

/** The canonical text of a measurement. */
const textOf = (value: unknown): string => toMeasurement(value, undefined, undefined).parts[0];

function rangesOf(buckets: readonly number[]): string[] {
  return ["", ...buckets].map((low, index) => `${low}..${buckets[index] ?? ""}`);
}

/** How the measurement of every answer to this question starts. */
export const startOfAnswers = (name: string): string => `[${textOf(name)},`;

/** A flush checks every waiting answer in each of its steps, and a list can be long. */
const lists = new WeakMap<Question, readonly string[] | undefined>();

/** The measurements of all the answers that a question allows, in their order. An open question has no list. */
export function listedAnswers(name: string, question: Question): readonly string[] | undefined {
  if (!lists.has(question)) {
    const { values, buckets } = question;
    const answers = buckets ? rangesOf(buckets) : values && [...values, OTHER];
    lists.set(
      question,
      answers?.map((answer) => textOf([name, answer])),
    );
  }
  return lists.get(question);
}

/** The measurement that answers a question with `value`. */
export function answerTo(name: string, question: Question, value: unknown): string {
  const { values, buckets } = question;
  if (value === undefined || value === null)
    throw new StarError(
      "BAD_INPUT",
      `the answer to ${JSON.stringify(name)} is missing or null`,
      "give it a value",
    );
  if (buckets) {
    if (typeof value !== "bigint" && !Number.isFinite(value)) {
      const message = `${JSON.stringify(name)} has buckets, and the answer is not a finite number`;
      throw new StarError("BAD_INPUT", message, 'give a JSON number; text such as "7" is not one');
    }
    return textOf([name, rangesOf(buckets)[buckets.filter((bound) => bound <= (value as number)).length]]);
  }
  const answer = textOf([name, value]);
  return !values || listedAnswers(name, question)?.includes(answer) ? answer : textOf([name, OTHER]);
}

/** The name of the question that a measurement answers, unless a client with these questions cannot have sent it. */
export function questionAnsweredBy(measurement: string, questions: Questions): string | undefined {
  const parsed: unknown = measurement.startsWith("[") && parseJson(measurement);
  if (!Array.isArray(parsed) || parsed.length !== 2 || parsed[1] === null) return undefined;
  const [name] = parsed;
  const question = questions.get(name);
  return question && (listedAnswers(name, question)?.includes(measurement) ?? true) ? name : undefined;
}

/** The most reports that one client sends in an epoch, with the one that says that it is active. */
export function mostReports(questions: Questions): number {
  const each = Array.from(questions, ([name, question]) =>
    Math.min(question.most ?? 1, listedAnswers(name, question)?.length ?? Number.POSITIVE_INFINITY),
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
  return new Set(values.map(textOf)).size < values.length ? '"values" lists one value twice' : undefined;
}

const areRising = (buckets: unknown): boolean =>
  Array.isArray(buckets) &&
  buckets.length > 0 &&
  buckets.every((bound, index) => Number.isFinite(bound) && (index === 0 || bound > buckets[index - 1]));

function findBadMember({ about, values, buckets, most = 1, ...others }: JsonObject): string | undefined {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined)
    return `${JSON.stringify(unknown)} is none of "about", "values", "buckets" and "most"`;
  if (typeof about !== "string" || about.trim() === "")
    return '"about" must say what is asked, in words for users';
  if (!isInteger(most, 1, MAX_REPORTS - 1))
    return `"most" must be a whole number from 1 to ${MAX_REPORTS - 1}`;
  if (values !== undefined && buckets !== undefined) return '"values" and "buckets" do not go together';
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
  const reports = mostReports(questions);
  if (reports <= MAX_REPORTS) return questions;
  throw file.damaged(
    `each "most" together allows ${reports} reports an epoch, and the limit is ${MAX_REPORTS}`,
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
