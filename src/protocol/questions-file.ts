// Checks the questions that people write, in a file of their own or as a config or a form holds them.

import { ifPossible, StarError } from "../errors.js";
import { isInteger, isObject, type JsonObject } from "./json.js";
import { parseAs } from "./own-files.js";
import { MAX_NAME_LENGTH, MAX_PLACES, OTHER, type Question, type Questions, textOf } from "./questions.js";
import { VersionedFile } from "./versioned-file.js";

const MAX_ANSWER_BYTES = 4096;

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

function findBadMember(question: JsonObject): string | undefined {
  const { about, values, buckets, most = 1, bytes, stack, by, ...others } = question;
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
  return questions;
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
