// Input whose reports were made for several thresholds.

import { expect, test } from "vitest";
import { aggregate } from "../library/index.js";
import { reportsOf, times } from "../testing/results.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const real = reportsOf([...times(30, "real"), ...times(29, "rare")], { threshold: 30 });
const forged = reportsOf(times(2, "forged"), { threshold: 2 });
const mix = [...real, ...forged];

test("without --threshold a mix is an error, which leaves every output as it was", async () => {
  const work = new QuickWorkspace();
  work.write("mix", mix.join("\n"));
  work.write("summary", "old");
  const run = await work.run("star aggregate --summary summary --rejects rejects mix");
  expect(run).toMatchObject({ status: 1, stdout: "" });
  expect(run.stderr).toMatch(/several thresholds \(2, 30\).*\n.*--threshold A\.\.B/);
  expect([work.list(), work.read("summary")]).toEqual([["mix", "summary"], "old"]);
});

test.each([
  ["30", 30, ["real"], {}],
  ["2..30", [2, 30], ["real", "forged"], {}],
  ["3..30", [3, 30], ["real"], { "lower-threshold": 2 }],
  ["2..29", [2, 29], ["forged"], { "higher-threshold": 59 }],
] as const)("--threshold %s takes a mix, as the library does", async (flag, threshold, values, reasons) => {
  const work = new QuickWorkspace();
  const rows = await parseLines(
    await work.ok(`star aggregate --threshold ${flag} --summary s`, mix.join("\n")),
  );
  const { results, summary } = await aggregate(mix, { threshold });
  expect(rows.map(({ measurement }) => measurement)).toEqual(values);
  expect([results, summary]).toEqual([rows, JSON.parse(work.read("s"))]);
  expect(summary.reasons).toEqual(reasons);
});

test("the library refuses a mix, even behind more rounds than a summary lists", async () => {
  const flood = range(2500).map((epoch) => forged[0].replace(".0.app", `.${epoch}.app`));
  for (const reports of [mix, [...flood, ...mix]])
    await expect(aggregate(reports)).rejects.toMatchObject({ code: "BAD_INPUT" });
});

test("a malformed line of another threshold is no mix", async () => {
  const { summary } = await aggregate([...real, forged[0].replace('"tag":"', '"tag":"AAAA')]);
  expect(summary).toMatchObject({ values: 1, reasons: { "bad-tag": 1 } });
});

test.each([[[30, 2]], [[2]], [[2, undefined]], [[undefined, 30]], [[0, 30]], ["2..30"]])(
  "the library refuses the range %j",
  (threshold) => expect(aggregate(mix, { threshold })).rejects.toMatchObject({ code: "USAGE" }),
);
