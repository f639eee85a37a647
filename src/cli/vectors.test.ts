// Known answers. Those for format 1 come from a separate implementation.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parseExactJson } from "../protocol/json.js";
import { toMeasurement } from "../protocol/measurement.js";
import { parseLines, QuickWorkspace, ROOT, sharedFile, toLines } from "../testing/workspace.js";

const path = join(ROOT, "src/testing/format1.vectors");
const vectors = JSON.parse(readFileSync(path, "utf8"));
const original = sharedFile("vectors/format1.json");

test.skipIf(!original)("the copy of the vectors is unchanged", () => {
  expect(readFileSync(path, "utf8")).toBe(readFileSync(original, "utf8"));
});

test.each(vectors.canonicalMeasurements)("canonical bytes of $json", ({ json, hex }) => {
  expect(
    Buffer.from(toMeasurement(parseExactJson(json), undefined, undefined).parts[0]).toString("hex"),
  ).toBe(hex);
});

describe.each(vectors.rounds)("$name", ({ seed, parameters, publicKey, measurements, reports, results }) => {
  const { mode, collection, threshold, field, padBytes, auxBytes, harden, epoch } = parameters;
  const flags = `--collection ${collection} --threshold ${threshold} --field ${field} --pad-bytes ${padBytes} --aux-bytes ${auxBytes} --harden ${harden} --epoch ${epoch} --seed ${seed}`;
  const expected = `${reports.join("\n")}\n`;

  test("reports, by every way to randomness", async () => {
    const work = new QuickWorkspace();
    work.write("m", toLines(measurements));
    if (mode === "lite")
      return expect(await work.ok(`star encode --lite --no-strict ${flags} m`)).toBe(expected);

    await work.ok(`star keygen ${flags}`);
    expect(JSON.parse(work.read("star.json")).publicKeys[epoch]).toBe(publicKey);
    const ways = [
      `star encode --no-strict --seed ${seed} m`,
      `star encode --no-strict --seed ${seed} --per-client --eval-command "star eval" m`,
      `star blind --no-strict --seed ${seed} --state s m | star eval | star encode --state s`,
    ];
    expect(await Promise.all(ways.map((way) => work.ok(way)))).toEqual(ways.map(() => expected));
  });

  test("results", async () => {
    expect(await parseLines(await new QuickWorkspace().ok("star aggregate", expected))).toEqual(results);
  });
});
