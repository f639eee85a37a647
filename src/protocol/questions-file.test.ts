import { expect, test } from "vitest";
import { formOf } from "./form.js";
import { parseQuestions } from "./questions-file.js";

test.each([
  [{}, '"questions" must'],
  [{ "": { about: "a" } }, 'question "", the name'],
  [{ q: "a" }, 'question "q", there must be an object'],
  [{ q: {} }, 'question "q", "about"'],
  [{ q: { about: "a", bucket: [1] } }, 'question "q", "bucket" is none'],
  [{ q: { about: "a", most: 0 } }, 'question "q", "most"'],
  [{ q: { about: "a", values: [] } }, 'question "q", "values" must'],
  [{ q: { about: "a", values: ["other"] } }, 'question "q", "values" cannot list "other"'],
  [{ q: { about: "a", values: ["é", "e\u0301"] } }, 'question "q", "values" lists one value twice'],
  [{ q: { about: "a", buckets: [1, 1] } }, 'question "q", "buckets" must'],
  [{ q: { about: "a", buckets: [1], values: [1] } }, 'question "q", "values" and "buckets"'],
  [{ q: { about: "a", bytes: 7 } }, 'question "q", "bytes" must'],
  [{ q: { about: "a", bytes: 9, values: [1] } }, '"values" and "bytes" do not'],
  [{ q: { about: "a", stack: 1 } }, '"stack" must be true'],
  [{ q: { about: "a", stack: true, values: [1] } }, '"stack" and "values" do not'],
  [{ q: { about: "a", by: "q" } }, '"by" must name another'],
  [{ q: { about: "a", by: "r" } }, '"by" must name another'],
])("the questions %j are refused: %s", (questions, why) => {
  expect(() => parseQuestions(JSON.stringify({ version: 1, questions }), "q.json")).toThrow(why);
});

test.each([
  ['"q": {"about": "a"},\n"\\u0071": {"about": "b"}', '"q" is given a second time at line 3'],
  [
    '"q": {"about": "a", "most": 2,\n\n"most" : 3}',
    'in the question "q", "most" is given a second time at line 4',
  ],
])("a name that one object of the file has twice is refused (%#)", (members, why) => {
  expect(() => parseQuestions(`{"version": 1, "questions": {\n${members}}}`, "q.json")).toThrow(why);
});

test("a form has up to 256 places", () => {
  const formWith = (most) => {
    const questions = { q: { about: "a", most: 255 }, r: { about: "a", most } };
    return formOf(parseQuestions(JSON.stringify({ version: 1, questions }), "q.json"), new Uint8Array());
  };
  expect(formWith(1).places).toBe(256);
  expect(() => formWith(2)).toThrow("257 places");
});

test("a name may come again in another object, or within a text", () => {
  const questions = { about: { about: '}"about": {' }, version: { about: "about", values: ["a\\", "{"] } };
  expect(parseQuestions(JSON.stringify({ version: 1, questions }), "q.json").size).toBe(2);
});

test("a file of questions that is not JSON is refused with its line, and is not quoted", () => {
  const text = '{\n"version": 1,\n"questions": {"secret": {"about": "a"},\n}}';
  expect(() => parseQuestions(text, "q.json")).toThrow(
    /^q.json cannot be used: it is not valid JSON at line 4$/,
  );
});
