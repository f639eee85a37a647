// What the commands and the library make of a private round's reports.

import { expect, test } from "vitest";
import { estimateOf } from "../kernels/privacy/estimate.js";
import { aggregate } from "../library/aggregate.js";
import { PRIVATE, reportsOf, times, writeEpoch } from "../testing/results.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const SAMPLE = [...times(100, "a"), ...times(20, "b"), "c"];
const LABEL = "3.lite.f129.20.none.0.app.249.64";

function withReports(more = []) {
  const work = new QuickWorkspace();
  work.write("reports", [...reportsOf(SAMPLE, PRIVATE), ...more].join("\n"));
  return work;
}

test("rows have estimates, and no message takes dummies for clients", async () => {
  const work = withReports();
  const { stdout, stderr } = await work.run("star aggregate reports");
  expect(stdout.split("\n")[0]).toBe(
    `{"measurement":"a","count":100,"estimate":402,"low":337,"high":476,"epoch":0,"round":"${LABEL}","aux":[]}`,
  );
  expect(stderr).toMatch(/1 hidden or dummy\n.*publish the rows alone/);
  expect(await work.ok("star inspect reports")).toContain("3 groups, dummies");
  expect((await work.run("star inspect --format ndjson reports")).stderr).toContain("include dummies");
});

test("CSV and the table give estimates to the private round alone", async () => {
  const work = withReports(reportsOf(times(20, ["x", "y"]), { layers: 2 }));
  expect(await work.ok("star aggregate --threshold 3..20 --format csv --no-round --no-aux reports")).toBe(
    `measurement,count,rest,estimate,low,high
a,100,,402,337,476
b,20,,80,20,109
"[""x"",""y""]",20,20,,,
"[""x""]",20,0,,,
`,
  );
  expect(await work.ok("star aggregate --threshold 3..20 --format table reports")).toMatch(
    /count +rest\n.*count +estimate +95% interval\na +100 +402 +337–476 +█/s,
  );
});

test("the library's intervals are conditioned on the threshold that was applied", async () => {
  const { results } = await aggregate(reportsOf(SAMPLE, PRIVATE), { threshold: 100 });
  const { high } = estimateOf(100, 0.249, 100);
  expect(high).toBeLessThan(476);
  expect(results).toEqual([
    { measurement: "a", count: 100, estimate: 402, low: 100, high, epoch: 0, round: LABEL, aux: [] },
  ]);
});

test("tally says that it does not sample", async () => {
  const work = new QuickWorkspace();
  await work.ok("star keygen --threshold 20 --epsilon 1 --delta 1e-8");
  const { stdout, stderr } = await work.run("star tally --no-aux", '"a"\n'.repeat(20));
  expect(stdout).toBe('{"measurement":"a","count":20}\n');
  expect(stderr).toContain("true counts, unsampled");
});

async function withEpochs(hidden = []) {
  const work = new QuickWorkspace();
  await writeEpoch(work.path("app"), 0, reportsOf([...times(3, "c"), "a"], {}));
  await writeEpoch(work.path("app"), 1, reportsOf(["c", ...hidden], PRIVATE));
  await writeEpoch(work.path("app"), 2, reportsOf([...SAMPLE, ...hidden], PRIVATE));
  return work;
}

test("a trend has estimates in its private epochs alone", async () => {
  const work = await withEpochs();
  const rows = await parseLines(await work.ok("star trend app --format ndjson --prefix c"));
  const missing = { measurement: "c", count: null, share: null, atMost: 113, reports: null, final: true };
  const interval = { estimate: null, low: 0, high: 113, rejected: null, lossy: false };
  expect(rows).toEqual([
    {
      measurement: "c",
      epoch: 0,
      count: 3,
      share: 0.75,
      atMost: 3,
      shareAtMost: 0.75,
      reports: 4,
      final: true,
      rejected: 0,
    },
    { ...missing, ...interval, epoch: 1, shareAtMost: null, estimateSum: 0 },
    { ...missing, ...interval, epoch: 2, shareAtMost: 113 / 482, estimateSum: 482 },
  ]);
  expect(await work.ok("star trend app --format csv --prefix a | sed 3d")).toBe(
    `epoch,start,attribute1,depth,count,share,atMost,shareAtMost,reports,final,estimate,low,high,estimateSum,rejected,lossy
0,,a,1,,,1,0.25,4,true,,,,,0,
2,,a,1,100,${402 / 482},476,${476 / 482},,true,402,337,476,482,,false
`,
  );
  expect(await work.ok("star trend app")).toMatch(/^a +░·█ .* ~402 \(337–476\)$/m);
});

test("nothing that trend shows of a private epoch depends on its hidden groups", async () => {
  const script = "star trend app --html page; grep -v 'Made on' page; star trend app --format ndjson";
  const [few, many] = [await withEpochs(), await withEpochs([...times(17, "c"), "d", "e"])];
  expect(many.read("app/2.summary.json")).toContain('"largestHidden":18');
  expect(await many.ok(script)).toBe(await few.ok(script));
});
