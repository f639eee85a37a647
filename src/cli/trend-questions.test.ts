// The results of clients that send no forms, read with --questions.

import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { PRIVATE, reportsOf, times, writeEpoch } from "../testing/results.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const ACTIVE = ["", null];
const questions = {
  plugin: { about: "Plugins <used>", most: 3 },
  seconds: { about: "How long a build took", buckets: [5, 30] },
  command: { about: "Subcommands", values: ["build"] },
};
const TREND = "star trend app --questions q.json";

async function withEpochs(...epochs) {
  const work = new QuickWorkspace();
  work.write("q.json", JSON.stringify({ version: 1, questions }));
  for (const [epoch, reports] of epochs.entries()) await writeEpoch(work.path("app"), epoch, reports);
  return work;
}

test("shares are of the active clients, question by question, and strangers' rows are only counted", async () => {
  const answers = [
    ...times(10, ACTIVE),
    ...times(6, ["plugin", "=git"]),
    ...times(5, ["seconds", "30.."]),
    ...times(3, ["seconds", "..5"]),
    ["seconds", "5..30"],
  ];
  const strangers = ["spam", ["spam", 1], ["command", "spam"], ["seconds", 7]].flatMap((row) =>
    times(3, row),
  );
  const work = await withEpochs(
    reportsOf([ACTIVE, ...times(3, ["plugin", "=git"])], {}),
    reportsOf([...answers, ...strangers], {}),
  );

  const { stdout, stderr } = await work.run(`${TREND} --format ndjson`);
  expect(stderr).toContain("4 rows with 12 of the reports fit none of the questions");
  const rows = await parseLines(stdout);
  expect(rows[0]).toMatchObject({ answer: "=git", count: 3, clients: null, share: null, shareAtMost: null });
  expect(
    rows.slice(6).map((row) => [row.question, row.answer, row.clients, row.share, row.shareAtMost]),
  ).toEqual([
    ["plugin", "=git", 10, 0.6, 0.6],
    ["seconds", "..5", 10, 0.3, 0.3],
    ["seconds", "5..30", 10, null, 0.1],
    ["seconds", "30..", 10, 0.5, 0.5],
    ["command", "build", 10, null, 0.1],
    ["command", "other", 10, null, 0.1],
  ]);
  expect(await work.ok(`${TREND} --format csv --prefix plugin | sed 2d`)).toBe(
    `epoch,start,attribute1,attribute2,depth,count,share,atMost,shareAtMost,reports,final,clients,question,answer,rejected
1,,plugin,'=git,1,6,0.6,6,0.6,37,true,10,plugin,'=git,0
`,
  );

  const chart = await work.ok(`${TREND} --html page.html`);
  expect(chart).toMatch(
    /^Plugins <used> \(plugin\)\n10 clients asked, 6–7 answered .*=git .* 6 +60.0%.*How long.*30.0%.*≤10.0%.*50.0%/ms,
  );
  expect(work.read("page.html")).toMatch(/Plugins &#60;used&#62;.*60.0%/s);
  for (const text of [chart, work.read("page.html")]) {
    expect(text).toMatch(/4\srows\swith\s12/);
    expect(text).not.toContain("spam");
  }
});

test("the page counts what is hidden in reports, since one client sends several", async () => {
  const work = await withEpochs(reportsOf([ACTIVE, ["plugin", "a"], ["plugin", "b"]], {}));
  await work.ok(`${TREND} --html page.html`);
  expect(work.read("page.html").replace(/<.*?>|\s/g, "")).toContain("hidden100%3reports");
});

test("the two active rows of a rekeyed epoch add up", async () => {
  const work = await withEpochs();
  work.write("m", [...times(3, '["",null]'), ...times(2, '["plugin","git"]')].join("\n"));
  await work.ok(`star keygen --threshold 2 --collection app --period 1w; epoch=$(node -p 'require("./star.json").epoch')
    mkdir -p store/app/$epoch; star encode m > store/app/$epoch/a.ndjson
    star rotate --rekey; star encode m > store/app/$epoch/b.ndjson
    star rotate; star rotate; star collect --late 1 --store store --accept star.json --results .`);
  expect((await work.ok("cat app/*.ndjson")).match(/\["",null\]/g)).toHaveLength(2);
  expect(await parseLines(await work.ok(`${TREND} --format ndjson --prefix plugin`))).toMatchObject([
    { count: 4, clients: 6, share: 4 / 6 },
  ]);
});

test("a private share has an interval, and never exceeds 100%", async () => {
  const work = await withEpochs(
    reportsOf([...times(100, ACTIVE), ...times(110, ["plugin", "git"])], PRIVATE),
  );
  const [git, hidden] = parse(await work.ok(`${TREND} --format csv`), { columns: true, cast: true });
  expect(git).toMatchObject({ estimate: 442, clients: 402, share: 1, shareAtMost: 1 });
  expect([git.shareLow, git.shareHigh]).toEqual([expect.closeTo(0.87), 1]);
  expect(hidden).toMatchObject({ share: "", shareLow: 0, shareHigh: 113 / 337 });
  expect(await work.ok(TREND)).toMatch(/^git .*~100% \(86\.\d–100%\)/m);
});

test("a file of questions that is missing, wrong or an output is explained", async () => {
  const work = await withEpochs(reportsOf([ACTIVE], {}));
  work.write("bad.json", '{"version":1,"questions":{"os":{}}}');
  expect(await work.fails("star trend app --questions none.json")).toContain("none.json does not exist");
  expect(await work.fails("star trend app --questions bad.json")).toContain('the question "os"');
  expect(await work.fails(`${TREND} --html q.json`, 2)).toContain("an input");
});
