import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { groupBy } from "../group-by.js";
import { parseLines, QuickWorkspace, sharedFile, toLines } from "../testing/workspace.js";

const COSTS = "a,b,cost\nx,p,10\nx,p,9\nx,p,\nx,q,500\ny,p,1\n";
const PICK = "--threshold 2 --layers 2 --measurement a,b --aux cost --number cost costs.csv";

test("--totals gives each round its totals and dates, and the summary is otherwise the same", async () => {
  const work = new QuickWorkspace();
  work.write("costs.csv", COSTS);
  work.write("m", toLines(["a", "a", "b", "c"]));
  await work.ok(`star keygen --threshold 2 --layers 2 --collection web --period 1d --epoch 20000
    star encode --lite ${PICK} > r; star encode --dir none --lite --threshold 2 m > flat
    star aggregate --summary plain r flat flat
    star aggregate --summary totals --totals r flat flat
    cat r flat flat | sort | star aggregate --summary sorted --totals --jobs 2`);
  const totals = JSON.parse(work.read("totals"));
  const dates = { start: "2024-10-04T00:00:00Z", end: "2024-10-05T00:00:00Z" };
  expect(totals.rounds).toEqual([
    { round: "1.lite.f129.2.none.0.lite", reports: 8, revealed: 2, hidden: 2 },
    { round: "2.lite.f129.2.none.20000.web.2", reports: 5, revealed: 4, hidden: 1, ...dates },
  ]);
  expect(work.read("sorted")).toBe(work.read("totals"));
  const rounds = totals.rounds.map(({ round, reports }) => ({ round, reports }));
  expect(work.read("plain")).toBe(toLines([{ ...totals, rounds }]));
});

test("aggregate and tally print the same statistics, and count the aux that stayed sealed", async () => {
  const work = new QuickWorkspace();
  work.write("costs.csv", COSTS);
  await work.ok(`star encode --lite ${PICK} > r`);
  const printed = {};
  for (const format of ["csv", "table"]) {
    const aggregated = await work.run(`star aggregate --no-round --aux-stats --format ${format} r`);
    const tallied = await work.run(`star tally --aux-stats --format ${format} ${PICK}`);
    expect(tallied.stdout).toBe(aggregated.stdout);
    for (const { stderr } of [aggregated, tallied])
      expect(stderr).toContain("1 hidden\nstar: any aux of 1 revealed report stayed sealed");
    printed[format] = aggregated.stdout;
  }
  expect(printed.csv.split("\n")).toEqual([
    "measurement,count,auxCount,auxMean,auxLeast,auxP25,auxP50,auxP75,auxP90,auxP95,auxP99,auxGreatest,auxNotNumbers,auxSealed,rest",
    '"[""x""]",4,0,,,,,,,,,,0,1,1',
    '"[""x"",""p""]",3,2,9.5,9,9,9,10,10,10,10,10,0,0,3',
    "",
  ]);
  expect(printed.table).toMatch(/ 1 sealed\n.* mean 9.5 of 2, median 9, 9 to 10\n$/);
  expect((await work.run("star aggregate --no-aux r")).stderr).not.toContain("sealed");
});

test("text is not a number, and a warning points to --number if nothing is one", async () => {
  const work = new QuickWorkspace();
  const tally = (...values) =>
    work.run(
      "star tally --threshold 1 --aux-stats",
      toLines(values.map((aux, measurement) => ({ measurement, aux }))),
    );
  const { stdout, stderr } = await tally("7");
  expect(await parseLines(stdout)).toMatchObject([{ auxStats: { count: 0, mean: null, notNumbers: 1 } }]);
  expect(stderr).toContain("--number");
  expect((await tally("7", 7)).stderr).not.toContain("--number");
});

test.each([
  ["tally --aux-stats --no-aux", /--aux-stats.*--no-aux/],
  ["aggregate --aux-stats --per-report", /--aux-stats.*--per-report/],
  ["aggregate --totals", /add --summary/],
])("star %s is refused", async (command, message) => {
  expect(await new QuickWorkspace().fails(`star ${command}`, 2)).toMatch(message);
});

const birdstrikes = sharedFile("data/birdstrikes.csv.gz");

test.skipIf(!birdstrikes)("the costs of bird strikes, of which layers keep a part sealed", async () => {
  const names = ["Origin State", "Wildlife Species"];
  const cost = "Cost Total $";
  const input = `--measurement '${names}' --aux '${cost}' --number '${cost}' '${birdstrikes}'`;
  const { stdout, stderr } = await new QuickWorkspace().run(
    `star tally --aux-stats --threshold 20 --layers 2 ${input}`,
  );

  const strikes = parse(gunzipSync(readFileSync(birdstrikes)), { columns: true });
  const groups = groupBy(strikes, (strike) => names.map((name) => strike[name]).join());
  const rows = await parseLines(stdout);
  let sealed = strikes.length;
  for (const [key, group] of groups) {
    if (group.length < 20) continue;
    sealed -= group.length;
    const costs = group.map((strike) => Number(strike[cost])).sort((a, b) => a - b);
    const at = (percent) => costs.find((_, index) => (index + 1) * 100 >= percent * costs.length);
    expect(rows.find(({ measurement }) => measurement.join() === key).auxStats).toEqual({
      ...{
        count: costs.length,
        mean: costs.reduce((a, b) => a + b) / costs.length,
        notNumbers: 0,
        sealed: 0,
      },
      ...{ least: at(0), greatest: at(100) },
      ...Object.fromEntries([25, 50, 75, 90, 95, 99].map((percent) => [`p${percent}`, at(percent)])),
    });
  }
  expect(rows.reduce((sum, { auxStats }) => sum + auxStats.sealed, 0)).toBe(sealed);
  expect(stderr).toContain(` 0 hidden\nstar: any aux of ${sealed.toLocaleString("en-US")} revealed reports`);
});
