import { describe, expect, test } from "vitest";
import { parseLines, sharedFile, Workspace } from "../testing/workspace.js";

describe("public data", () => {
  const shakespeare = sharedFile("data/shakespeare-words.ndjson.gz");
  const birdstrikes = sharedFile("data/birdstrikes.csv.gz");
  const sum = (rows) => rows.reduce((total, { count }) => total + count, 0);

  async function round(keygen, input) {
    const work = new Workspace();
    const rows = await work.ok(
      `star keygen ${keygen}; star encode ${input} > r; star aggregate --no-round r`,
    );
    expect(rows === (await work.ok(`star tally ${input}`))).toBe(true);
    return parseLines(rows);
  }

  test.skipIf(!shakespeare).each([
    [50, 434, 141_440],
    [1000, 30, 69_998],
  ])("Shakespeare's words at threshold %i", async (threshold, words, reports) => {
    const rows = await round(`--threshold ${threshold}`, shakespeare);
    expect([rows.length, sum(rows)]).toEqual([words, reports]);
    expect([rows[0].measurement, rows[0].count, rows[0].aux.length]).toEqual(["the", 6285, 6285]);
  });

  test.skipIf(!birdstrikes)("wildlife strikes in four layers", async () => {
    const rows = await round(
      "--threshold 20 --layers 4",
      `--measurement "Origin State,Airport Name,Phase of flight,Wildlife Species" ${birdstrikes}`,
    );
    const byDepth = [1, 2, 3, 4].map((depth) =>
      rows.filter(({ measurement }) => measurement.length === depth),
    );
    expect(byDepth.map((each) => [each.length, sum(each)])).toEqual([
      [29, 10_000],
      [50, 10_000],
      [151, 8972],
      [115, 4850],
    ]);
  });
});
