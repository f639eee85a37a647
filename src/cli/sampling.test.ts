import { expect, test } from "vitest";
import { encode, parseParameters } from "../library/index.js";
import { range } from "../testing/rounds.js";
import { linesIn } from "../testing/servers.js";
import { QuickWorkspace, toLines } from "../testing/workspace.js";

/** The rate is 0.249. */
async function privateKeys() {
  const space = new QuickWorkspace();
  await space.ok("star keygen --threshold 20 --epsilon 1 --delta 1e-8 --pad-bytes 8");
  space.write("in.ndjson", toLines(range(200).map((i) => i % 3)));
  return space;
}

/** Six standard deviations either way. */
const isSample = ({ length }) => length > 13 && length < 87;

test("encode gives a sample, and a retry from a state gives the same one", async () => {
  const space = await privateKeys();
  const direct = await space.run("star encode in.ndjson");
  expect(linesIn(direct.stdout)).toSatisfy(isSample);
  expect(direct.stderr).toContain("sampled 200 measurements at rate 0.249");

  await space.ok("star blind --per-client --state s in.ndjson | tee requests | star eval > responses");
  expect(JSON.parse(space.read("requests")).blinded).toHaveLength(200);
  const first = await space.ok("star encode --state s responses");
  expect(linesIn(first)).toSatisfy(isSample);
  expect(await space.ok("star encode --state s responses")).toBe(first);
});

test("aux and a second length are errors, whatever the coin", async () => {
  const space = await privateKeys();
  const input = toLines(["12345", { measurement: 1, aux: 0 }, "123456"]);
  expect(await space.fails("star blind --state s", 1, input)).toMatch(/line 2: .* no aux, which would tell/);
  expect(await space.fails("star encode --lite", 1, '"123456"')).toMatch(/line 1: .* allows 7, since/);
  const { stderr } = await space.run("star encode --lite --skip-invalid --seed s", input);
  for (const part of ["skipped 2 bad records", "sizes of hidden groups", "knows the sample"])
    expect(stderr).toContain(part);
  await space.ok("star ohttp keygen");
  const config = "star client config --server http://127.0.0.1:1 --mailbox --budget";
  expect(JSON.parse(await space.ok(`${config} 2.5`)).budget).toBe(2.5);
  expect(await space.fails(`${config} 0.5`, 2)).toContain("less than the epsilon of one report");

  const parameters = parseParameters(space.read("star.json"));
  async function encoded(inputs) {
    const reports = [];
    for await (const report of encode(inputs, { parameters, randomness: "lite" })) reports.push(report);
    return reports;
  }
  await expect(encoded([{ measurement: 1 }, { measurement: 1, aux: 0 }])).rejects.toThrow(
    "input 1: a private",
  );
  // Most of these runs have no report at all.
  const runs = [];
  for (const _ of range(60)) runs.push(await encoded([{ measurement: 1 }]));
  expect(new Set(runs.map(({ length }) => length))).toEqual(new Set([0, 1]));
  expect(runs.flat()).not.toContain("");
});
