import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { keyPair, parseKeys } from "../key-holder/keys.js";
import { evaluate } from "../key-holder/tasks.js";
import { partiesOf } from "../testing/plain.js";
import { blind, finalize, isSent, liteRandomness, makeReport, seededCoin, seededX } from "./client.js";
import { isObject, parseExactJson } from "./json.js";
import { toMeasurement } from "./measurement.js";
import { DEFAULTS } from "./parameters.js";
import { parseParameters } from "./public-parameters.js";
import { requestOf } from "./randomness.js";
import { liteSetup, starSetup } from "./setup.js";

test.each([1, 2, 3].flatMap((format) => [`format${format}-star`, `format${format}-lite`]))(
  "makes the reports of %s",
  (name) => {
    const read = (file) => readFileSync(new URL(`../../fixtures/${name}/${file}`, import.meta.url), "utf8");
    const published = parseParameters(read("star.json"));
    const lite = name.endsWith("lite");
    const setup = lite ? liteSetup(published) : starSetup(published);

    function randomnessOf(measurement) {
      if (lite) return liteRandomness(setup, measurement);
      const { secretKey } = keyPair(parseKeys(read("star.key"), "star.key").seeds[published.epoch]);
      const stored = JSON.parse(JSON.stringify(blind(setup, measurement)));
      return finalize(setup, stored, evaluate({ request: requestOf(setup.round, stored), secretKey }));
    }

    const records = read("measurements.ndjson").trimEnd().split("\n").map(parseExactJson);
    const reports = records.map((record, i) => {
      const measurement = toMeasurement(
        isObject(record) ? record.measurement : record,
        record.aux,
        published.layers,
      );
      if (!isSent(setup, seededCoin("fixture", setup.round, i))) return "";
      return `${makeReport(setup, measurement, randomnessOf(measurement), seededX("fixture", i))}\n`;
    });
    expect(reports.join("")).toBe(read("reports.ndjson"));
  },
);

const { setup, ask, randomnessOf } = partiesOf({ ...DEFAULTS, collection: "c", auxBytes: 4 }, "star");
const measurement = { parts: ['"hush"'] };
const withCode = (code) => expect.objectContaining({ code });

test("two clients with one measurement share the tag, and nothing else", () => {
  const [first, second] = [blind(setup, measurement), blind(setup, measurement)];
  expect(first.blinded).not.toEqual(second.blinded);
  const [a, b] = [first, second].map((query) =>
    JSON.parse(makeReport(setup, measurement, finalize(setup, query, ask(requestOf(setup.round, query))))),
  );
  expect(Object.keys(a).filter((name) => a[name] === b[name])).toEqual(["round", "tag"]);
});

test("refuses a bad key, a refusal, and a response that the published key did not make", () => {
  expect(() => blind({ ...setup, publicKey: "A".repeat(43) }, measurement)).toThrow(withCode("BAD_FILE"));
  const query = blind(setup, measurement);
  const request = requestOf(setup.round, query);
  const otherServer = partiesOf({ ...DEFAULTS, collection: "other" }, "star");
  for (const [response, code] of [
    [otherServer.ask(request), "BAD_PROOF"],
    [{ ...ask(request), evaluated: [null] }, "BAD_PROOF"],
    [ask(requestOf(setup.round, blind(setup, measurement))), "BAD_PROOF"],
    [{ error: "epoch-closed" }, "BAD_RESPONSE"],
  ]) {
    expect(() => finalize(setup, query, response)).toThrow(withCode(code));
  }
});

test("makes no report with aux that does not fit, with a layer too many, or at x = 0", () => {
  const randomness = randomnessOf(measurement);
  expect(() => makeReport(setup, { ...measurement, aux: '"é"' }, randomness)).not.toThrow();
  expect(() => makeReport(setup, { ...measurement, aux: '"éa"' }, randomness)).toThrow(withCode("BAD_INPUT"));
  expect(() => makeReport(setup, { parts: ["1", "2"] }, randomness)).toThrow("has 1 layer");
  expect(() => makeReport(setup, measurement, randomness, () => new Uint8Array(12))).toThrow("not zero");
});
