import fc from "fast-check";
import { expect, test } from "vitest";
import { countPrefixes, tally } from "../analysis/tally.js";
import { Encoder } from "../encoder/encoder.js";
import { keptKernel } from "../kernels/native/wasm.js";
import { cutAux } from "../protocol/canonical.js";
import { toMeasurement } from "../protocol/measurement.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { liteSetup } from "../protocol/setup.js";
import { aggregated, printed, range, streamOf } from "../testing/rounds.js";
import { recordKernel } from "./records/kernel.js";

async function round(parameters, inputs) {
  const measurements = inputs.map(([value, aux]) => {
    const measurement = toMeasurement(value, aux, parameters.layers);
    return { ...measurement, aux: measurement.aux && cutAux(measurement.aux, parameters.auxBytes) };
  });
  const setup = liteSetup({ ...DEFAULTS, collection: "c", ...parameters });
  let reports = "";
  for await (const { bytes } of new Encoder({ jobs: 1, seed: "s" }).lite(setup, streamOf(measurements)))
    reports += Buffer.from(bytes);
  const root = await countPrefixes(streamOf(measurements), true);
  return { reports, expected: printed(tally(root, parameters.threshold, parameters.layers)) };
}

const json = fc.oneof(
  fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }),
  fc.bigInt(),
  fc.constantFrom("\ud800", "\uffff", "😀"),
);
const parameters = fc.record({
  threshold: fc.oneof(fc.integer({ min: 1, max: 6 }), fc.constantFrom(63, 64, 65)),
  field: fc.constantFrom("f129", "f255"),
  padBytes: fc.constantFrom(1, 7, 64),
  auxBytes: fc.constantFrom(0, 2, 9, 64),
});

/** Groups just below the threshold, at it and above it, in a random order. */
const around = (threshold, value) =>
  fc
    .tuple(
      fc.array(value, { minLength: 3, maxLength: 8 }),
      fc.array(json, { minLength: 1 }),
      fc.integer({ min: 1, max: 9 }),
    )
    .map(([values, auxes, extra]) =>
      values.flatMap((each, i) =>
        range(threshold + [-1, 0, extra][i % 3]).map((n) => [each, auxes[(n + i) % (auxes.length + 1)]]),
      ),
    )
    .chain((inputs) => fc.shuffledSubarray(inputs, { minLength: inputs.length }));

async function holdsToTally([chosen, inputs], memory) {
  const { reports, expected } = await round(chosen, inputs);
  const { rows, summary } = await aggregated(reports, { memory });
  expect(rows).toBe(expected);
  expect(summary).toMatchObject({ lines: inputs.length, duplicates: 0, rejected: 0, unrecoverable: 0 });
  const accounted = [...rows.matchAll(/"count":(\d+)(?:,"rest":(\d+))?,"aux"/g)].reduce(
    (sum, [, count, rest = count]) => sum + +rest,
    0,
  );
  expect(summary.revealed).toBe(accounted);
}

const memory = fc.constantFrom(0, 4096, 1 << 24);

test("aggregate prints what tally prints", async () => {
  const cases = parameters.chain((chosen) =>
    fc.tuple(
      fc.constant(chosen),
      around(
        chosen.threshold,
        json.filter((value) => value !== null),
      ),
    ),
  );
  await fc.assert(fc.asyncProperty(cases, memory, holdsToTally), { numRuns: 80 });
});

test("aggregate prints what tally prints, with layers", async () => {
  const attribute = fc.oneof({ weight: 4, arbitrary: fc.constantFrom("a", "ab", "b", 1, null) }, json);
  const cases = fc.tuple(parameters, fc.constantFrom(2, 3, 5, 16)).chain(([chosen, layers]) => {
    const value = fc.array(attribute, { minLength: layers, maxLength: layers });
    return fc.tuple(fc.constant({ ...chosen, layers }), around(chosen.threshold, value));
  });
  await fc.assert(fc.asyncProperty(cases, memory, holdsToTally), { numRuns: 40 });
});

test.each([
  ["one tag for every report", {}, (i) => ["same", `aux ${(i * 7919) % 15_000}`]],
  ["a tag for each report", { threshold: 1 }, (i) => [i % 4000, undefined]],
  ["layers", { layers: 3 }, (i) => [[i % 2, i % 3, Math.floor(Math.sqrt(i))], i]],
])("spilling changes nothing with %s", async (_name, changes, input) => {
  const { reports, expected } = await round(
    { threshold: 20, padBytes: 16, auxBytes: 16, ...changes },
    range(20_000).map(input),
  );
  const twice = `${reports}${reports.slice(0, 500_000)}\n`;
  const inMemory = await aggregated(twice);
  const spilled = await aggregated(twice, { memory: 100_000 });
  expect(inMemory).toMatchObject({ rows: expected, spilledBytes: 0 });
  expect(spilled.spilledBytes).toBeGreaterThan(2_000_000);
  expect({ ...spilled, spilledBytes: 0 }).toEqual(inMemory);
});

test("a group of more runs than are merged at once comes out whole", async () => {
  const inputs = range(4500).map((i) => ["same", i % 1000]);
  const { reports, expected } = await round({ threshold: 2, auxBytes: 16_000 }, inputs);
  expect((await aggregated(reports, { memory: 0 })).rows).toBe(expected);
});

test("the longest measurement and aux fit, at the widest padding and with all layers", async () => {
  const widest = { threshold: 1, field: "f255", padBytes: 16_383, auxBytes: 16_384 };
  const aux = "a".repeat(16_382);
  for (const [changes, value] of [
    [{}, "m".repeat(16_381)],
    [{ layers: 16, padBytes: 16_384 }, ["m".repeat(16_349), ...range(15).fill(0)]],
  ]) {
    const { reports, expected } = await round({ ...widest, ...changes }, [[value, aux]]);
    expect(expected).toContain(aux);
    expect((await aggregated(reports)).rows).toBe(expected);
  }
});

test("inner layers are written over dead ones, so the temporary file holds two depths at most", async () => {
  const inputs = range(3000).map((i) => [[0, 0, 0, 0, 0, i % 2]]);
  const { reports, expected } = await round({ threshold: 20, layers: 6, auxBytes: 4000 }, inputs);
  const { rows, spilledBytes } = await aggregated(reports, { memory: 0 });
  expect(rows).toBe(expected);
  // A record has three quarters of its line's bytes, and each depth has nearly as many as the one before.
  expect(spilledBytes / (0.75 * reports.length)).toBeLessThan(2.5);
});

test("no plaintext stays in a kernel's memory after a run", async () => {
  const { reports } = await round({ threshold: 1, layers: 2 }, [[["a secret", "value"], "a secret"]]);
  const kernels = [keptKernel("kernels/native/gcm.wasm"), recordKernel("sort 1")];
  expect((await aggregated(reports)).rows).toContain("a secret");
  for (const { memory } of kernels) expect(Buffer.from(memory.buffer).includes("a secret")).toBe(false);
});
