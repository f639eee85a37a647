import fc from "fast-check";
import { expect, test } from "vitest";
import { fromBase64urlPooled } from "../formats/reports/report-lines.js";
import { fuzz, mutated, soup, withOtherMember } from "../testing/fuzz.js";
import { fromBase64url, toBase64url } from "./base64url.js";
import { canonicalize, cutAux, isCanonical, MAX_DEPTH } from "./canonical.js";
import { parseExactJson, parseJson } from "./json.js";
import { formatReport, parseReport } from "./report.js";
import { parseRound } from "./round.js";
import { utf8Length } from "./utf8.js";

const RULES = { normalize: false, depth: MAX_DEPTH };
const LABEL = "1.star.f129.1000.scrypt:14.7.web";
const json = fc.jsonValue({ maxDepth: 3, stringUnit: "binary" });

test("canonical text means the same value, and is a fixed point", () =>
  fc.assert(
    fc.property(json, (value) => {
      const text = canonicalize(parseExactJson(JSON.stringify(value, null, 1)), RULES);
      expect(JSON.parse(text)).toEqual(JSON.parse(JSON.stringify(value)));
      expect(isCanonical(text, MAX_DEPTH)).toBe(true);
      expect(isCanonical(` ${text}`, MAX_DEPTH)).toBe(false);
      expect(text).not.toContain("\0");
    }),
    fuzz(),
  ));

test("an integer keeps its digits, and digits in a string stay a string", () =>
  fc.assert(
    fc.property(fc.bigInt(), soup([...'"\\1', "9007199254740993"], 5), (integer, string) => {
      const text = `{"a":[${JSON.stringify(string)},${integer}],"b":"${integer}"}`;
      expect(canonicalize(parseExactJson(text), RULES)).toBe(text);
    }),
    fuzz(),
  ));

test("the exact parser accepts just what JSON.parse does", () =>
  fc.assert(
    fc.property(
      mutated('[9007199254740993,{"__proto__":-12345678901234567.5e1,"\\"":"12345678901234567"}]'),
      (text) => {
        const rounded = (_, value) => (typeof value === "bigint" ? Number(value) : value);
        expect(JSON.stringify(parseExactJson(text), rounded)).toBe(JSON.stringify(parseJson(text)));
      },
    ),
    fuzz(),
  ));

test("cut aux is the longest prefix that fits", () =>
  fc.assert(
    fc.property(json, fc.integer({ min: 2, max: 30 }), (value, room) => {
      const aux = canonicalize(value, RULES);
      const points = [...(typeof value === "string" ? value : aux)].slice(0, room);
      const prefixes = ["", ...points].map((_, length) => JSON.stringify(points.slice(0, length).join("")));
      expect(cutAux(aux, room)).toBe([...prefixes, aux].findLast((text) => Buffer.byteLength(text) <= room));
    }),
    fuzz(),
  ));

test("base64url has one spelling for any bytes", () =>
  fc.assert(
    fc.property(fc.uint8Array(), soup([..."AQgwEBz9-_+/= \né"], 9), (bytes, text) => {
      expect(fromBase64url(toBase64url(bytes), bytes.length)).toEqual(bytes);
      expect(Buffer.from(bytes).toString("base64url")).toBe(toBase64url(bytes));
      const valid = /^([\w-]{4})*([\w-][AQgw]|[\w-]{2}[AEIMQUYcgkosw048])?$/.test(text);
      expect(fromBase64url(text) !== undefined).toBe(valid);
      expect(fromBase64urlPooled(text)).toEqual(valid ? Buffer.from(fromBase64url(text)) : undefined);
    }),
    fuzz(),
  ));

test("the length of text in UTF-8 is Node's", () =>
  fc.assert(
    fc.property(soup([..."a\x7f\x80\u07ff\u0800\ud7ff\ue000\uffff😀"]), (text) => {
      expect(utf8Length(text)).toBe(Buffer.byteLength(text));
    }),
    fuzz(),
  ));

function isLabel(label) {
  const [, version, threshold, kind, cost = 1, epoch, layers, rate, padBytes] =
    /^([123])\.(?:star|lite)\.f(?:129|255)\.([1-9]\d*)\.(?:none|(pbkdf2|scrypt):([1-9]\d*))\.(0|[1-9]\d*)\.[a-z0-9-]{1,32}(\.(?:[2-9]|1[0-6]))?(?:\.([1-9]\d{0,2})\.([1-9]\d*))?$/.exec(
      label,
    ) ?? [];
  const inRange = threshold <= 100_000 && cost <= (kind === "scrypt" ? 20 : 1e7) && epoch < 2 ** 32;
  return (
    inRange &&
    (version === "2") === (layers !== undefined) &&
    (version === "3" ? padBytes >= 2 && padBytes <= 16_384 : rate === undefined)
  );
}

test("a label is accepted exactly when the grammar allows it", () =>
  fc.assert(
    fc.property(
      fc.oneof(
        mutated(LABEL),
        mutated("2.lite.f255.100000.none.4294967295.a-1.16"),
        mutated("3.star.f129.20.none.7.a.999.16384"),
      ),
      (label) => {
        expect(parseRound(label).label).toBe(isLabel(label) ? label : undefined);
      },
    ),
    fuzz(1000),
  ));

test("a changed report is refused with a reason, or read as just what it says", () => {
  const body = {
    tag: new Uint8Array(48).fill(7),
    share: new Uint8Array(29).fill(9, 0, 28),
    ciphertext: new Uint8Array(18).fill(3),
  };
  const line = formatReport(LABEL, body);
  expect(parseReport(line)).toMatchObject(body);
  return fc.assert(
    fc.property(fc.oneof(mutated(line), withOtherMember(JSON.parse(line)).map(JSON.stringify)), (text) => {
      const report = parseReport(text);
      if ("kind" in report) return /^[ -~]+$/.test(report.reason);
      expect(JSON.parse(text)).toMatchObject(JSON.parse(formatReport(report.round.label, report)));
      expect([report.tag.length, report.share.length]).toEqual([48, 29]);
    }),
    fuzz(1000),
  );
});
