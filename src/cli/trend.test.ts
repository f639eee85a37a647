import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { reportsOf, times, writeEpoch } from "../testing/results.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const BIG = 2n ** 64n + 1n;

async function withResults() {
  const work = new QuickWorkspace();
  const of = (values) => reportsOf(values, { layers: 2 });
  const folder = work.path("results/app");
  await writeEpoch(folder, 1, of([...times(3, ["US", BIG]), ...times(3, ["=1+1\x1b", "a,b"])]));
  await writeEpoch(folder, 3, of([...times(2, ["US", BIG]), ["US", 1], ["FR", 1]]), { final: false });
  return work;
}

test("rows have shares, ranges and exact integers, and CSV cells stay text", async () => {
  const work = await withResults();
  expect(await work.ok("star trend results --format csv")).toBe(
    `epoch,start,attribute1,attribute2,depth,count,share,atMost,shareAtMost,reports,final,rejected
1,,US,,1,3,0.5,3,0.5,6,true,0
1,,'=1+1\\u001b,,1,3,0.5,3,0.5,6,true,0
1,,'=1+1\\u001b,"a,b",2,3,0.5,3,0.5,6,true,0
1,,US,${BIG},2,3,0.5,3,0.5,6,true,0
3,,US,,1,3,0.75,3,0.75,4,false,0
3,,'=1+1\\u001b,,1,,,1,0.25,4,false,0
3,,'=1+1\\u001b,"a,b",2,,,1,0.25,4,false,0
3,,US,${BIG},2,,,2,0.5,4,false,0
`,
  );
  expect(await work.ok(`star trend results/app --format ndjson --prefix US,${BIG} | tail -n 1`)).toBe(
    `{"measurement":["US",${BIG}],"epoch":3,"count":null,"share":null,"atMost":2,"shareAtMost":0.5,"reports":4,"final":false,"rejected":0}\n`,
  );
  const narrowed = await parseLines(
    await work.ok(`star trend results --format ndjson --prefix '["US"]' --depth 1`),
  );
  expect(narrowed.map(({ measurement }) => measurement)).toEqual([["US"], ["US"]]);
});

test("the chart marks ranges, gaps and what is not final", async () => {
  const chart = await (await withResults()).ok("star trend results");
  expect(chart).toMatch(new RegExp(`^└─ ${BIG} +█·░ +3 50.0% +0–2 ≤50.0% +≤66.7%$`, "m"));
  expect(chart).toContain("epoch 3*");
  expect(chart).toMatch(/^hidden at layer 1 .* 1 +25.0%\nhidden at layer 2 .* 4 +100%$/m);
  expect(chart).toContain("No result: epoch 2.");
  expect(chart).not.toContain("\x1b");
});

test("the chart dates an epoch without a valid report, and points out what rose and fell", async () => {
  const work = new QuickWorkspace();
  const days = [[...times(9, "old"), "new"], undefined, [...times(4, "old"), ...times(6, "new")]];
  for (const [i, values] of days.entries()) {
    const epoch = 20_000 + i;
    await writeEpoch(work.path("app"), epoch, values ? reportsOf(values, { epoch }) : ["{"], {
      period: 86_400,
    });
  }
  const chart = await work.ok("star trend app");
  expect(chart).toMatch(/^new +░·█ .* 60.0%\nold +█·▄ .* 40.0%$/m);
  expect(chart).toContain("Rising since 4 October 2024: new ▲ ≥50.0 points.");
  expect(chart).toContain("Falling since 4 October 2024: old ▼ 50.0 points.");
  expect(chart).toContain("Every report was rejected as unusable: 5 October 2024.");
  expect(chart).toContain("Ended, with no result yet: 7 October 2024 to ");
});

test("risers and fallers come from every layer, unless they only repeat their parent", async () => {
  const work = new QuickWorkspace();
  const counts = [
    { "US win": 4, "US mac": 16, "FR mac": 10, "DE bsd": 10 },
    { "US win": 16, "US mac": 4, "FR mac": 14, "DE bsd": 6 },
  ];
  for (const [epoch, each] of counts.entries()) {
    const values = Object.entries(each).flatMap(([name, count]) => times(count, name.split(" ")));
    await writeEpoch(work.path("app"), epoch, reportsOf(values, { epoch, layers: 2 }));
  }
  const chart = await work.ok("star trend app");
  expect(chart).toContain("Rising since epoch 0: US › win ▲ 30.0 points; FR ▲ 10.0 points.");
  expect(chart).toContain("Falling since epoch 0: US › mac ▼ 30.0 points; DE ▼ 10.0 points.");
  expect(chart).not.toContain("filter");
  const narrowed = (await work.ok("star trend app --prefix FR")).replaceAll("\n", " ");
  expect(narrowed).toContain("FR ▲ 10.0 points; FR › mac ▲ 10.0 points.");
  expect(narrowed).toContain("The totals also count the values that the filter leaves out.");
});

test("a newcomer leads though a gap follows, a faller is named though it is not drawn, and rejects have a line", async () => {
  const work = new QuickWorkspace();
  const steady = range(40).flatMap((i) => times(10, `v${i}`));
  const days = [[...steady, ...times(20, "gone")], steady, steady, [...steady, ...times(11, "new")], []];
  for (const [epoch, values] of days.entries())
    await writeEpoch(work.path("app"), epoch, [...reportsOf(values, { epoch }), ...times(epoch, "{")]);
  const chart = await work.ok("star trend app --html page.html");
  expect(chart).toMatch(/^rejected as unusable .* 2 +3\n\nnew /m);
  expect(chart).toContain("Falling since epoch 0: gone ▼ ≥4.0 points.");
  expect(chart).not.toMatch(/^gone /m);
  expect(work.read("page.html")).toContain("most common: <b><bdi>new</bdi>");
});

test("the chart of one epoch has one scale, and no two names look alike", async () => {
  const work = new QuickWorkspace();
  const long = ["a", "b"].map((middle) => "x".repeat(60) + middle + "x".repeat(60));
  const values = [...times(8, "a b"), ...times(4, "a  b"), ...long.flatMap((name) => times(3, name))];
  await writeEpoch(work.path("app"), 0, reportsOf(values, {}));
  const chart = await work.ok("star trend app");
  expect(chart).toMatch(/^a b +█ .*\n"a␣␣b" +▄ /m);
  for (const name of long) expect(chart).toContain(`${name}\n`);
});

test("an epoch whose rows are not its summary's is named and left out", async () => {
  const work = await withResults();
  work.write("results/app/3.ndjson", work.read("results/app/1.ndjson"));
  const { status, stdout, stderr } = await work.run("star trend -q results --format ndjson");
  expect([status, stderr]).toEqual([0, expect.stringContaining("epoch 3 is left out")]);
  expect(new Set((await parseLines(stdout)).map(({ epoch }) => epoch))).toEqual(new Set([1]));
});

test("a wrong folder, collection or output is explained", async () => {
  const work = await withResults();
  expect(await work.fails("star trend .")).toContain("holds no results");
  expect(await work.fails("star trend results --html results/app/1.ndjson", 2)).toContain("an input");
  await writeEpoch(work.path("results/web"), 0, reportsOf(["a"], {}));
  expect(await work.fails("star trend results", 2)).toContain("one of app, web");
  expect(await work.fails("star trend results/app --collection web", 2)).toContain("results of app");
  expect(await work.ok("star trend results --collection web")).toMatch(/^hidden +█ +1 100%$/m);
});

test("a collection without a result yet has no rows, and a missing one is an error", async () => {
  const work = await withResults();
  await work.ok(`star keygen --collection web
    for results in results new; do star collect --store store --accept star.json --results $results; done`);
  for (const folder of ["new", "new/web", "results --collection web"])
    expect(await work.run(`star trend -q ${folder} --format ndjson`)).toMatchObject({
      status: 0,
      stdout: "",
      stderr: "",
    });
  expect(
    await work.ok("star trend new --html new/page; star trend new --html new/page --format csv"),
  ).toMatch(/^epoch,start,.*\n$/);
  expect(await work.ok("star trend results")).toMatch(/^app: /);
  expect(await work.fails("star trend new --collection app", 2)).toContain("no collection app");
  expect(await work.fails("star trend typo")).toContain("typo");
});

test("long arrays need little memory, and add few columns to the other rows", async () => {
  const work = new QuickWorkspace();
  const zeros = (count) => times(count, 0);
  const long = range(12).map((first) => [first, ...zeros(7999)]);
  // Each of these is the parent of the next.
  const chain = range(70, 1).map((length) => times(length, "a"));
  await writeEpoch(work.path("results/app"), 0, reportsOf([...long, ...chain, "firefox"], { threshold: 1 }));
  const trend = (flags) => work.ok(`NODE_OPTIONS=--max-old-space-size=64 star trend results ${flags}`);

  expect(await trend("--html page.html")).toContain("53 more values");
  expect(work.read("page.html")).toContain("firefox");
  expect(await parseLines(await trend("--format ndjson --prefix 7,0"))).toMatchObject([
    { measurement: long[7] },
  ]);
  const rows = parse(await trend("--format csv"), { columns: true });
  expect(rows).toHaveLength(83);
  expect(rows[0]).not.toHaveProperty("attribute66");
  expect(rows.find(({ attribute1 }) => attribute1 === "7")).toMatchObject({
    attribute64: "0",
    attribute65: JSON.stringify(zeros(8000 - 64)),
  });
});
