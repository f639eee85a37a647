// From the values that wait to what a form says. A value is kept as it was recorded, and the release that makes the
// form applies its own questions, so that an upgrade loses none.

import { StarError } from "../errors.js";
import { type Measurement, toMeasurement } from "../protocol/measurement.js";
import { MAX_PAD_BYTES } from "../protocol/parameters.js";
import {
  MAX_NAME_LENGTH,
  OTHER,
  type Question,
  type Questions,
  rangesOf,
  roomOf,
  type Section,
  sectionsOf,
  textOf,
} from "../protocol/questions.js";
import { utf8Length } from "../protocol/utf8.js";
import type { Config } from "./config.js";
import { misfit } from "./policy.js";
import { crashOf, shortened } from "./stack.js";
import type { Answer, OutboxState } from "./state.js";

/** Checks the arguments of `record`. It throws if the value could never be reported. */
export function toAnswer(
  { parameters, questions }: Config,
  given: string,
  value: unknown,
  aux: unknown,
): Pick<Answer, "name" | "measurement"> {
  if (typeof given !== "string" || given === "" || given.length > MAX_NAME_LENGTH)
    throw new StarError(
      "USAGE",
      `the name must be a string of 1 to ${MAX_NAME_LENGTH} characters`,
      "correct the argument",
    );
  if (!questions) {
    const measurement = toMeasurement(value, aux, parameters.layers);
    const error = misfit(measurement, parameters);
    if (error) throw error;
    return { name: given, measurement };
  }
  const name = given.normalize("NFC");
  const question = questions.get(name);
  if (!question) {
    const hint = `give one of ${[...questions.keys()].map((each) => JSON.stringify(each)).join(", ")}`;
    throw new StarError("USAGE", "the name is not that of one of the config's questions", hint);
  }
  if (aux !== undefined && aux !== null)
    throw new StarError("BAD_INPUT", "an answer to a question takes no aux", "leave the aux out");
  if (question.buckets && typeof value !== "bigint" && !Number.isFinite(value)) {
    const message = `${JSON.stringify(name)} has buckets, and the answer is not a finite number`;
    throw new StarError("BAD_INPUT", message, 'give a JSON number; text such as "7" is not one');
  }
  return { name, measurement: toMeasurement(keptOf(question, value), undefined, undefined) };
}

/** A stack is reduced at once, so that no folder or message reaches the store. No value at all is no crash. */
function keptOf({ stack }: Question, value: unknown): unknown {
  if (stack && value !== undefined && value !== null) return crashOf(value) ?? OTHER;
  return typeof value === "string" && utf8Length(JSON.stringify(value)) >= MAX_PAD_BYTES ? OTHER : value;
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

export const groupNameOf = ({ by }: Question): string | undefined => by?.normalize("NFC");

/** What one round of a form says, as canonical text. */
export interface Said {
  readonly section: Section;
  readonly answers: readonly string[];
  readonly group?: string | undefined;
}

/** The newest different answers that the question has places for, oldest first. */
function newest(question: Question, answers: readonly Answer[]): string[] {
  const all = answers.flatMap(({ measurement }) => answerTo(question, measurement.parts[0]) ?? []);
  return [...new Set(all.reverse())].slice(0, question.most ?? 1).reverse();
}

export function sayings(
  questions: Questions,
  answers: readonly Answer[],
  groups: OutboxState["groups"],
): Said[] {
  return sectionsOf(questions).map((section) => {
    const { name, question, by } = section;
    const own = answers.filter((each) => each.name === name);
    if (!by) return { section, answers: newest(question, own) };
    const groupOf = (value: string | undefined): string | undefined => value && answerTo(by, value);
    const group = groupOf(groups.find((each) => each.name === groupNameOf(question))?.value);
    // An answer of another group stays out, so that a crash of one release is never put down to the next.
    const isInGroup = (each: Answer): boolean =>
      each.by === groupNameOf(question) && (each.group === undefined || groupOf(each.group) === group);
    return { section, answers: newest(question, own.filter(isInGroup)), group };
  });
}

/** What a form is made from, and the ids of the answers that it uses up. */
export interface Draft {
  /** For each round of the questions, or else the one measurement of a config without any. */
  readonly content: readonly Said[] | Measurement;
  readonly uses: readonly number[];
}

/** With questions there is always a form, even an empty one, so that no request shows whether anything was recorded. */
export function draftOf(
  { questions, parameters }: Config,
  answers: readonly Answer[],
  groups: OutboxState["groups"],
): Draft | undefined {
  if (!questions) {
    const first = answers.find(({ measurement, asked }) => !asked && !misfit(measurement, parameters));
    return first && { content: first.measurement, uses: [first.id] };
  }
  const own = answers.filter(({ name, asked }) => asked && questions.has(name));
  return { content: sayings(questions, own, groups), uses: own.map(({ id }) => id) };
}
