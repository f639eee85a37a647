import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { textOf } from "../protocol/questions.js";
import { Workspace } from "../testing/workspace.js";
import { answerTo } from "./answers.js";
import { crashOf } from "./stack.js";

const CRASH = "TypeError < parse (config.js) < (cli.js)";
const errorWith = (message, stack) => Object.assign(new TypeError(message), { stack });

test.each([
  ["Linux", "    at Object.parse (/home/ann/t/config.js:3:9)\n    at /home/ann/t/cli.js:1:1"],
  [
    "macOS",
    "    at parse (file:///Users/b%20o/t/config.js:4:1)\n    at file:///Users/b%20o/t/cli.js:9:2\n    at async main (/a.js:1:1)",
  ],
  [
    "Windows",
    "    at new parse (C:\\Program Files (x86)\\t\\config.js:3:9)\r\n    at C:\\Program Files (x86)\\t\\cli.js:1:1\r\n",
  ],
  [
    "a newer Node",
    "    at JSON.parse (<anonymous>)\n    at Tool.parse [as ann] (/a#b/config.js:3:9)\n    at /a?b/cli.js:1:1\n    at run (node:internal/main:1:1)",
  ],
  [
    "Firefox",
    "load/parse@https://a.example/@ann/config.js?user=a/b.js:3:9\nload/<@https://a.example/cli.js#x:1:1\n",
  ],
])("one crash is one answer on %s", (system, frames) => {
  expect(crashOf(`TypeError: cannot read ${system}\n${frames}`)).toBe(CRASH);
});

test("real stacks from Node, under different homes and with different messages, are one answer", () => {
  const space = new Workspace();
  const answers = ["ann", "Bo (work) #2"].map((home) => {
    mkdirSync(space.path(home));
    const text = `function parse() { throw new TypeError(__dirname + "\\n    at leak (/x/secret.js:1:1)"); }
      try { parse(); } catch ({ name, message, stack }) { console.log(JSON.stringify({ name, message, stack })); }`;
    space.write(`${home}/tool.cjs`, `${"\n".repeat(home.length)}${text}`);
    return crashOf(JSON.parse(execFileSync(process.execPath, [space.path(`${home}/tool.cjs`)])));
  });
  expect(answers).toEqual(Array(2).fill("TypeError < parse (tool.cjs) < (tool.cjs)"));
});

test("no line of a message passes for a frame", () => {
  const [imitation, frames] = [
    "    at ann (/x/secret.js:1:1)",
    "    at parse (/config.js:1:1)\n    at /cli.js:1:1",
  ];
  const stack = `TypeError: failed\n${imitation}\n${frames}`;
  expect(crashOf(errorWith(`failed\n${imitation}`, stack))).toBe(CRASH);
  expect(crashOf(errorWith(`later: failed\n${imitation}`, stack))).toBe(CRASH);
  expect(crashOf(`TypeError: failed\n${imitation}\nand more\n${frames}`)).toBe(CRASH);
  expect(crashOf(`TypeError: ann@secret.js:1:1\n${frames}`)).toBe(CRASH);
  expect(crashOf(errorWith(`x\n${imitation}`, `TypeError: x\n${imitation}`))).toBe("TypeError");
});

test.each([
  ["Error: x\n    at show (https://a.example/users/ann:1:1)", "Error < show"],
  ["Error: x\n    at Object.ann's file (/a.js:1:1)", "Error < (a.js)"],
  ["Error: x\n    at eval (eval at f (/home/ann/a.js:1:1), <anonymous>:1:1)", "Error"],
  ["ann: no such user\n    at f (/a.js:1:1)", "Error < f (a.js)"],
  ["Error: x\n    at async open (node:fs:1:1)\n    at async load (/a.js:1:1)", "Error < load (a.js)"],
  ["f@https://a.example/a.js:1:1\nasync*main@https://a.example/b.js:1:1", "Error < f (a.js)"],
  ["RangeError [ERR_OUT_OF_RANGE]: 7", "RangeError"],
  ["ann", undefined],
  [{ user: "ann" }, undefined],
  [undefined, undefined],
])("keeps only names from the code: %j", (thrown, crash) => {
  expect(crashOf(thrown)).toBe(crash);
});

test("an error of another realm is an error", () => {
  const thrown = runInNewContext("(function f() { return new RangeError('x'); })()", {}, "/home/ann/a.js");
  expect(crashOf(thrown)).toMatch(/^RangeError < f \(a\.js\) < \(a\.js\)/);
});

test.each([
  [undefined, CRASH, CRASH],
  [31, CRASH, "TypeError < parse (config.js)"],
  [30, CRASH, "TypeError"],
  [8, CRASH, "other"],
  [undefined, "TypeError: /home/ann", "other"],
  [undefined, 7, "other"],
])("a room of %s bytes keeps whole frames of %j", (bytes, value, answer) => {
  expect(answerTo({ about: "a", stack: true, bytes }, textOf(value))).toBe(textOf(answer));
});

test.each([
  [(error) => Object.assign(error, { message: `${error.message} (see --help)` }), CRASH],
  [(error) => Object.assign(error, { stack: `${error.stack}\nCaused by: ${error.stack}` }), CRASH],
  [(error) => Object.assign(error, { message: "hook failed" }), "TypeError"],
  [(error) => Object.assign(error, { message: "another" }), "TypeError"],
])("no frame comes from a message that was changed, or from a cause (%#)", (change, crash) => {
  const message = "hook failed\nError: boom\n    at secret (/x/secret.js:1:2)";
  const frames = "    at parse (/config.js:1:1)\n    at /cli.js:1:1";
  expect(crashOf(change(errorWith(message, `TypeError: ${message}\n${frames}`)))).toBe(crash);
});

test("an error without a message has its frames", () => {
  expect(crashOf(errorWith("", "TypeError\n    at parse (/config.js:1:1)\n    at /cli.js:1:1"))).toBe(CRASH);
});
