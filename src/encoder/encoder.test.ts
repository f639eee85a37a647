import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { deriveSharing } from "../protocol/adss.js";
import { isSent, makeReport, seededCoin, seededX } from "../protocol/client.js";
import { prefixesOf } from "../protocol/measurement.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { liteSetup } from "../protocol/setup.js";
import { fuzz } from "../testing/fuzz.js";
import { KINDS, partiesOf, smallRounds } from "../testing/plain.js";
import { aggregated, range, streamOf } from "../testing/rounds.js";
import { LIMITS } from "./batches.js";
import { Encoder } from "./encoder.js";
import { askEach } from "./exchange.js";

vi.mock("../protocol/adss.js", { spy: true });

test.each(KINDS)("makes the plain client's bytes: $mode, $field, layers $layers", (kind) => {
  const threshold = fc.oneof(fc.integer({ min: 1, max: 5 }), fc.constantFrom(63, 64, 65, 1000));
  const property = fc.asyncProperty(
    smallRounds(kind, threshold),
    fc.string(),
    async ([parameters, measurements], seed) => {
      const { setup, ask, randomnessOf } = partiesOf(parameters, kind.mode);
      const expected = measurements.map(
        (each, i) => `${makeReport(setup, each, randomnessOf(each), seededX(seed, i))}\n`,
      );

      /** Returns how many values of r the run needed. */
      async function encode(limits, perClient) {
        const encoder = new Encoder({ jobs: 1, seed, perClient }, limits);
        const input = streamOf(measurements);
        const batches =
          kind.mode === "lite"
            ? encoder.lite(setup, input)
            : encoder.finish(setup, askEach(setup, encoder.blind(setup, input), ask));
        let reports = "";
        for await (const { bytes } of batches) reports += Buffer.from(bytes);
        expect(reports).toBe(expected.join(""));
        return encoder.evaluations;
      }

      const prefixes = measurements.flatMap((each) => prefixesOf(each, kind.layers !== undefined));
      const distinct = new Set(prefixes).size;
      expect(await encode(LIMITS, false)).toBe(distinct);
      expect(await encode(LIMITS, true)).toBe(prefixes.length);
      // With so few slots they start afresh again and again, and values that were known are asked for anew.
      const layers = kind.layers ?? 1;
      expect(await encode({ slots: 3 * layers + 1, layersPerBatch: layers }, false)).toBeGreaterThan(
        distinct,
      );
    },
  );
  return fc.assert(property, fuzz(kind.mode === "star" ? 2 : 6));
});

test.each(["star", "lite"])("samples as the plain client does, and asks for all: %s", (mode) => {
  const values = fc.array(fc.nat(3), { minLength: 20, maxLength: 40 });
  const rates = fc.constantFrom(0.001, 0.249, 0.632);
  const property = fc.asyncProperty(
    values,
    rates,
    fc.string({ unit: "grapheme" }),
    async (picked, rate, seed) => {
      const privacy = { epsilon: 1, delta: 1e-8, rate, dummySizes: 2, dummyWeight: 1 };
      const parameters = { ...DEFAULTS, collection: "plain", threshold: 3, auxBytes: 0, privacy };
      const { setup, ask, randomnessOf } = partiesOf(parameters, mode);
      const measurements = picked.map((value) => ({ parts: [String(value)] }));
      const expected = measurements
        .map((each, i) => `${makeReport(setup, each, randomnessOf(each), seededX(seed, i))}\n`)
        .filter((_, i) => isSent(setup, seededCoin(seed, setup.round, i)));

      const encoder = new Encoder({ jobs: 1, seed, perClient: true }, { slots: 64, layersPerBatch: 7 });
      const input = streamOf(measurements);
      const batches =
        mode === "lite"
          ? encoder.lite(setup, input)
          : encoder.finish(setup, askEach(setup, encoder.blind(setup, input), ask));
      let reports = "";
      for await (const { bytes } of batches) reports += Buffer.from(bytes);
      expect([reports, encoder.evaluations]).toEqual([expected.join(""), measurements.length]);

      const r = randomnessOf(measurements[0]);
      expect(() => makeReport(setup, { parts: ["1"], aux: "1" }, r)).toThrow("takes no aux");
      expect(() => makeReport(setup, { parts: ["1".repeat(64)] }, r)).toThrow("would stand out");
    },
  );
  return fc.assert(property, fuzz(mode === "star" ? 2 : 12));
});

test("what a run derived from its randomness goes with the run", async () => {
  const setup = liteSetup({ ...DEFAULTS, collection: "c" });
  const encoder = () => new Encoder({ jobs: 1 });
  async function derivations(each) {
    deriveSharing.mockClear();
    for await (const _ of each.lite(setup, streamOf([{ parts: ["1"] }])));
    return deriveSharing.mock.calls.length;
  }
  const first = encoder();
  expect([await derivations(first), await derivations(first), await derivations(encoder())]).toEqual([
    1, 0, 1,
  ]);
});

test("shares that are made ahead are each used once", async () => {
  const setup = liteSetup({ ...DEFAULTS, collection: "c", threshold: 70 });
  const measurements = range(4000).map((i) => ({ parts: [String((i * i) % 7)] }));
  const encoder = new Encoder({ jobs: 1 }, { slots: 64, layersPerBatch: 5 });
  let reports = "";
  for await (const { bytes } of encoder.lite(setup, streamOf(measurements))) reports += Buffer.from(bytes);
  expect((await aggregated(reports)).summary).toMatchObject({ revealed: 4000, values: 4, duplicates: 0 });
  expect(new Set(reports.match(/"share":".{16}/g)).size).toBe(4000);
});
