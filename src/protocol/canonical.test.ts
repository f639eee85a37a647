import { runInNewContext } from "node:vm";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { isJson, parseExactJson } from "./json.js";
import { toMeasurement } from "./measurement.js";

const textOf = (value) => toMeasurement(value, undefined, undefined).parts[0];

/** As an application's build would leave it. In a realm of its own, as under Jest or from a frame. */
const built = (source, options = {}) =>
  runInNewContext(transformSync(`globalThis.value = ${source}`, options).code);

class Version {
  #text;
  constructor(text) {
    this.#text = text;
  }
  toJSON() {
    return this.#text;
  }
}

test("toJSON is used for a measurement, its parts, an attribute and aux", () => {
  expect(textOf(new Version("1.0"))).toBe('"1.0"');
  expect(
    textOf({ b: [new Version(null)], a: new Version({ z: 2n ** 64n, y: new Version("e\u0301") }) }),
  ).toBe('{"a":{"y":"é","z":18446744073709551616},"b":[null]}');
  expect(textOf({ hidden: 1, toJSON: () => "shown" })).toBe('"shown"');
  expect(textOf(new URL("https://example.invalid"))).toBe('"https://example.invalid/"');
  expect(toMeasurement([new Version(1), new Version(null)], new Version(3), 2)).toEqual({
    parts: ["1", "null"],
    aux: "3",
  });
});

test("a member named toJSON in parsed JSON is data", () => {
  const text = '{"constructor":"this.#x","toJSON":{"toJSON":"x"}}';
  expect(textOf(parseExactJson(text))).toBe(text);
});

test.each([
  "{ a: 1 }",
  "Object.assign(Object.create(null), { a: 1 })",
  "{ get a() { return 1 } }",
  "new (class { a = 1; b; method() {} })",
  "new (class extends (class { a = 1 }) {})",
  "new (class { a = 1; get twice() { return [2 * this.a] } get none() { return this.b.c } })",
  "new (class { a = 1; get lazy() { return (this.cache ??= 2) } })",
  "new (class { a = this.#one(); #one() { return '#fff;'.length - 4 } })",
  "new (class { a = 1; static #made = 0; static count() { return this.#made } })",
  "new (class { a = 1; toJSON() { return this } })",
])("%s keeps its public fields", (source) => {
  expect(textOf(built(source))).toBe('{"a":1}');
});

test.each(["{}", "Object.create(null)", "new (class {})", "new (class { a; method() {} })"])(
  "%s is empty",
  (source) => expect(textOf(built(source))).toBe("{}"),
);

const WITH_GETTER = "new (class { a = 1; #b = 'hush'; get b() { return this.#b } })";
const WITH_METHOD = "new (class { #b = 'hush'; toString() { return this.#b } })";

test.each([
  [WITH_GETTER, {}, "private fields"],
  [WITH_GETTER, { minify: true }, "private fields"],
  [WITH_GETTER, { target: "es2020" }, "a getter for what no public field holds"],
  [WITH_METHOD, {}, "private fields"],
  [WITH_METHOD, { target: "es2020" }, "no public field"],
  ["new (class extends (class { #b; set(b) { this.#b = b } }) { a = 1 })", {}, "private fields"],
  ["new (class { get b() { return 'hush' } })", {}, "getters and no public field"],
  ["new (class { [Symbol()] = 'hush' })", {}, "no public field"],
  ["Object.create({ b: 'hush' })", {}, "no public field"],
])("%s, built with %j, is refused", (source, options, cause) => {
  expect(() => textOf({ value: built(source, options) })).toThrow(
    expect.objectContaining({
      code: "BAD_INPUT",
      message: `the value holds an instance that would lose its content, since it has ${cause}`,
      hint: expect.stringContaining("toJSON"),
    }),
  );
});

test.each([
  [Number.NaN, "holds NaN, which is not JSON"],
  [Number.NEGATIVE_INFINITY, "holds Infinity"],
  [new Date(0), "[object Date]"],
  [new Map(), "[object Map]"],
  [Buffer.of(1), "[object Uint8Array]"],
  [new Version(null), "toJSON gives null"],
  [[new Version(undefined)], "toJSON gives undefined"],
  [Object.create({ toJSON: () => new Version(1) }), "private fields"],
])("the error for a value that is not JSON names the cause (%#)", (value, cause) => {
  expect(() => textOf(value)).toThrow(cause);
});

test("a toJSON that never ends is nested too deep", () => {
  const endless = { toJSON: () => [endless] };
  expect(() => textOf(endless)).toThrow("nested more than 32 deep");
});

test("isJson knows every kind of value, with spaces around it too", () => {
  const values = ["0", "-1.5E+3", "1e999", '"a"', "[]", "{}", "true", "false", "null"];
  const others = ["", "a", "2.1.0", "0x10", "Infinity", "nullable", "[", "007"];
  for (const pad of ["", " ", "\t\r\n"])
    expect([...values, ...others].filter((text) => isJson(pad + text + pad))).toEqual(values);
});
