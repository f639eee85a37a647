// What a trend makes of the results of forms, as their questions change.

import { parse } from "csv-parse/sync";
import fc from "fast-check";
import { expect, test } from "vitest";
import { writeForms } from "../testing/form-results.js";
import { fuzz } from "../testing/fuzz.js";
import { PRIVATE, times } from "../testing/results.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace } from "../testing/workspace.js";

const ACTIVE = ["", null];
const os = { about: "System", values: ["linux", "mac"] };
const seconds = { about: "Build time, in seconds", buckets: [5, 30] };
const plugin = { about: "Plugins", most: 3 };

/** So many users for each answer to one question. */
const answering = (name, ...pairs) => pairs.flatMap(([count, value]) => times(count, { [name]: value }));

/** Each epoch is a list of releases, and may end in its options. */
function withEpochs(...epochs) {
  const work = new QuickWorkspace();
  for (const [epoch, items] of epochs.entries()) {
    const options = items.find(({ questions }) => !questions);
    writeForms(
      work.path("app"),
      epoch,
      items.filter(({ questions }) => questions),
      options,
    );
  }
  return work;
}

const rowsOf = async (work, flags = "") =>
  parseLines(await work.ok(`star trend app --format ndjson ${flags}`));
const brief = (rows) => rows.map(({ answer, count, clients }) => [answer, count, clients]);

/** The chart and the page, each as one line of text. */
async function shown(work, flags = "") {
  const chart = await work.ok(`star trend app --html page ${flags}`);
  const page = work.read("page").replace(/<style>.*<\/style>|<.*?>/gs, " ");
  return [chart, page.replaceAll("period", "epoch")].map((text) => text.replace(/\s+/g, " "));
}

test("a share is of the question's clients, and a row counts those without an answer", async () => {
  const users = answering("os", [5, "linux"], [1, "bsd"], [4, undefined]);
  const work = withEpochs([{ questions: { os }, users }], [{ questions: { os }, users: users.slice(0, 5) }]);
  expect(await work.ok("star trend app --format csv")).toBe(
    `epoch,start,attribute1,attribute2,depth,count,share,atMost,shareAtMost,reports,final,clients,question,answer,rejected,by,group,otherThan,groupOtherThan,missing
0,,os,linux,1,5,0.5,5,0.5,10,true,10,os,linux,0,,,,,
0,,os,mac,1,,,1,0.1,10,true,10,os,mac,0,,,,,
0,,os,other,1,,,1,0.1,10,true,10,os,other,0,,,"{""values"":[""linux"",""mac""]}",,
0,,os,null,1,4,0.4,4,0.4,10,true,10,os,null,0,,,,,
1,,os,linux,1,5,1,5,1,5,true,5,os,linux,0,,,,,
1,,os,mac,1,,,0,0,5,true,5,os,mac,0,,,,,
1,,os,other,1,,,0,0,5,true,5,os,other,0,,,"{""values"":[""linux"",""mac""]}",,
1,,os,null,1,,,0,0,5,true,5,os,null,0,,,,,
`,
  );
  for (const text of await shown(work)) {
    expect(text).toContain("5 clients asked, 5 answered (100%).");
    expect(text).toMatch(/no answer .*0%/);
  }
  expect(await rowsOf(work, "--no-questions --prefix os,null")).toMatchObject([
    { measurement: ["os", null, 1], count: 4 },
    { count: null },
  ]);
});

test('versions add up where they allow the same answer, and "other" only under the same list', async () => {
  const more = { ...os, values: ["linux", "mac", "bsd"] };
  const users = answering("os", [4, "linux"], [3, "bsd"], [3, "plan9"]);
  const work = withEpochs([
    { questions: { os }, users },
    { questions: { os: { ...os, values: ["mac", "linux"] } }, users, key: 1 },
    { questions: { os: more }, users },
    { questions: { os: { ...os, values: ["unused"] } }, users: [] },
  ]);
  const rows = await rowsOf(work);
  expect(brief(rows)).toEqual([
    ["linux", 12, 30],
    ["bsd", 3, 10],
    ["mac", null, 30],
    ["other", 12, 20],
    ["other", 3, 10],
    [null, null, 30],
  ]);
  expect(rows[4].otherThan).toEqual({ values: ["bsd", "linux", "mac"] });
  for (const text of await shown(work))
    expect(text).toMatch(/other than linux, mac .*60\.0%.*other than bsd, linux, mac/);
});

test('under long lists, each "other" names what sets its own apart', async () => {
  const under = (values) => ({ questions: { n: { about: "N", values } }, users: times(3, { n: "x" }) });
  for (const text of await shown(withEpochs([under(range(50)), under(range(51))])))
    expect(text).toMatch(/other than 50 shared values [^,].*other than 50 shared values, 50 /);
});

test("every true count lies in its range, of exactly the clients who could have given the answer", async () => {
  const release = fc.record({
    values: fc.subarray([..."abc"], { minLength: 1 }),
    most: fc.integer({ min: 1, max: 3 }),
    users: fc.array(fc.shuffledSubarray([..."abcd"]), { minLength: 3, maxLength: 12 }),
  });
  let ranges = 0;
  const property = fc.asyncProperty(fc.array(release, { minLength: 1, maxLength: 3 }), async (releases) => {
    const work = withEpochs(
      releases.map(({ users, ...question }) => ({
        questions: { q: { about: "Q", ...question } },
        users: users.map((q) => ({ q })),
      })),
    );
    for (const { answer, otherThan, count, atMost, clients } of await rowsOf(work)) {
      const said = releases
        .filter(({ values }) =>
          otherThan ? String(values) === String(otherThan.values) : [...values, null].includes(answer),
        )
        .flatMap(({ values, most, users }) =>
          users.map((all) =>
            [...new Set(all.map((each) => (values.includes(each) ? each : "other")))].slice(0, most),
          ),
        );
      const truth = said.filter((each) =>
        answer === null ? each.length === 0 : each.includes(answer),
      ).length;
      expect([clients, truth >= count, truth <= atMost]).toEqual([said.length, true, true]);
      if (count !== atMost) ranges++;
    }
  });
  await fc.assert(property, fuzz(25));
  expect(ranges).toBeGreaterThan(0);
});

const STEADY = range(400).map((i) => ({
  os: ["linux", "mac", "bsd", "plan9"][i % 4],
  seconds: i < 100 ? 7 : i < 200 ? 20 : 50,
  plugin: i % 6 === 0 ? [..."abcd"].reverse() : [..."abcd"],
}));

test.each([
  ["splits a bucket", { seconds: { ...seconds, buckets: [5, 10, 30] } }, "changed in epoch 1 (new buckets)"],
  ["adds a question", { shell: { about: "Shell" } }, "first asked in epoch 1"],
  ["adds a value", { os: { ...os, values: ["linux", "mac", "bsd"] } }, "changed in epoch 1 (bsd added)"],
  ["removes a value", { os: { ...os, values: ["linux"] } }, "changed in epoch 1 (mac removed)"],
  ["raises most", { plugin: { ...plugin, most: 4 } }, "changed in epoch 1 (up to 4 from each client, not 3)"],
  ["lowers most", { plugin: { ...plugin, most: 1 } }, "changed in epoch 1 (up to 1 from each client, not 3)"],
])("nothing rises or falls when a release %s, as it rolls out or after", async (_, changed, note) => {
  const old = { os, seconds, plugin };
  const next = { ...old, ...changed };
  // The first to upgrade are not like the others.
  const upgraded = (count) => [
    { questions: next, users: STEADY.slice(0, count) },
    { questions: old, users: STEADY.slice(count) },
  ];
  for (const counts of [
    [0, 400],
    [0, 100, 400],
    [0, 100, 300],
  ])
    for (const text of await shown(withEpochs(...counts.map(upgraded)))) {
      expect(text).toContain(note);
      // Only the numbers of reports follow the form's places.
      expect(text.replace(/How much is known.*/, "")).not.toMatch(/[▲▼]|Finding|stands out most/);
    }
});

test("each epoch keeps its own answers, and one that did not ask has no figure", async () => {
  const users = answering("seconds", [4, 2000]);
  const under = (buckets) => [{ questions: { seconds: { ...seconds, buckets } }, users }];
  const work = withEpochs(under([1000]), under([1000, 12_000.5]));
  expect((await rowsOf(work)).flatMap(({ epoch, answer }) => (answer ? `${epoch} ${answer}` : []))).toEqual([
    "0 ..1000",
    "0 1000..",
    "1 ..1000",
    "1 1000..12000.5",
    "1 12000.5..",
  ]);
  const [chart, page] = await shown(work);
  expect(chart).toContain("Build time, in seconds (seconds)");
  expect(chart).toMatch(/1,000 to under 12,000\.5 ·█ · 4 100%.* 1,000 or more █· 4 100% ·/);
  expect(page).toContain("1,000 or more not asked");
});

test("a withheld round says so, beside the versions that are counted or alone", async () => {
  const few = { questions: { os, seconds }, users: times(2, { os: "mac" }), key: 1 };
  const work = withEpochs([few], [few, { questions: { os }, users: times(3, { os: "mac" }) }]);
  const rows = await rowsOf(work);
  expect(rows.filter(({ answer }) => answer === "mac")).toMatchObject([
    { count: null, atMost: null, clients: null, share: null, missing: "withheld" },
    { count: 3, clients: 3, share: 1, missing: "withheld" },
  ]);
  for (const text of await shown(work)) {
    expect(text).toContain("Too few clients, so their answers were withheld: epoch 0.");
    expect(text).toContain("Too few clients were asked, so the key holder withheld their answers.");
  }
});

test("a row adds to no question but its round's, and no share is above 100%", async () => {
  const forge = ({ name }, all) =>
    name === "plugin" ? [...times(12, '["plugin","git"]'), ...times(3, '["os","linux"]')] : all;
  const work = withEpochs([{ questions: { os, plugin }, users: times(5, { os: "mac" }) }, { forge }]);
  const { stdout, stderr } = await work.run("star trend app --format ndjson");
  expect(stderr).toContain("1 row with 3 of the reports fits none of the questions");
  const rows = await parseLines(stdout);
  expect(rows.find(({ answer }) => answer === "linux")).toMatchObject({ count: null, atMost: 0 });
  expect(rows.find(({ answer }) => answer === "git")).toMatchObject({ count: 12, share: 1, shareAtMost: 1 });
  for (const text of await shown(work)) expect(text).not.toMatch(/\d{3}\.\d%/);
});

test("the chart and the page say what was turned away, and how many clients filled every place", async () => {
  const users = answering("plugin", [6, [..."abcd"]], [4, "a"]);
  const summary = { turnedAway: { quota: 30, "unknown-form": 2 } };
  for (const text of await shown(withEpochs([{ questions: { plugin }, users }, { summary }]))) {
    expect(text).toMatch(/turned away for the quota, .*?: about 30 in epoch 0\./);
    expect(text).toMatch(/turned away for an unknown form, .*?: about 2 in epoch 0\./);
    expect(text).toContain("6 clients filled every place, so shares may be low.");
  }
});

test("a row of a question's round that looks like a version 1 client's makes no epoch lossy", async () => {
  const options = {
    summary: { turnedAway: { quota: 30 } },
    forge: (_, all) => [...all, ...times(3, '["",null]')],
  };
  const rows = await rowsOf(
    withEpochs([{ questions: { os }, users: answering("os", [5, "linux"]) }, options]),
  );
  expect(rows[0]).toMatchObject({ answer: "linux", count: 5 });
  expect(rows[0]).not.toHaveProperty("lossy");
});

test("buckets are judged among those who answered", async () => {
  const asked = (...pairs) => [{ questions: { seconds }, users: answering("seconds", ...pairs) }];
  const work = withEpochs(
    asked([540, 4], [360, 20], [100, undefined]),
    asked([240, 8], [160, 40], [600, undefined]),
  );
  const [chart, page] = await shown(work);
  for (const text of [chart, page]) {
    expect(text).toContain(
      "1,000 clients asked, 400 answered (40.0%). The median answer is 5 to under 30, and was under 5 in epoch 0.",
    );
    expect(text).toContain(
      "seconds is higher than in epoch 0. In epoch 1, 100% of the answers were 5 or more, against 40.0% then.",
    );
  }
  expect(chart).toContain("5 to under 30 (Build time, in seconds) ▲ 20.0 points among those who answered");
  expect(page).toMatch(/5 to under 30 60\.0% of those who answered 24\.0% 240 clients ▲ 20\.0 points/);
});

test("a breakdown's rows have their group, and its clients", async () => {
  const questions = { os, crash: { about: "Crashes", most: 2, by: "os" } };
  const users = [
    ...times(4, { os: "linux", crash: "E" }),
    ...times(6, { os: "linux" }),
    ...times(3, { crash: "E" }),
    ...times(2, { os: "mac", crash: "E" }),
  ];
  const work = withEpochs([{ questions, users }]);
  const rows = await rowsOf(work, "--prefix crash,E");
  expect(
    rows.map(({ measurement, by, group, count, clients }) => [measurement, by, group, count, clients]),
  ).toEqual([
    [["crash", "E"], undefined, undefined, 9, 15],
    [["crash", "E", null], "os", null, 3, 3],
    [["crash", "E", "linux"], "os", "linux", 4, 10],
  ]);
  expect(
    parse(await work.ok("star trend app --format csv --prefix crash,null,linux"), { columns: true }),
  ).toMatchObject([
    { question: "crash", answer: "null", by: "os", group: "linux", count: "6", share: "0.6" },
  ]);
  for (const text of await shown(work))
    expect(text).toMatch(/crash by os .* linux .*10 clients asked .* no os /);
});

test("earlier clients are one more version, and need their questions", async () => {
  const earlier = [...times(10, ACTIVE), ...times(6, ["os", "linux"])];
  const forms = { questions: { os, plugin }, users: answering("os", [3, "linux"], [3, undefined]) };
  const work = withEpochs(
    [{ earlier }],
    [forms, { earlier }],
    [forms, { earlier: [ACTIVE, ...times(3, ["os", "linux"])] }],
  );
  work.write("q.json", JSON.stringify({ version: 1, questions: { os } }));
  const rows = await rowsOf(work, "--questions q.json");
  const of = (question, answer) =>
    brief(rows.filter((row) => row.question === question && row.answer === answer));
  expect(of("os", "linux")).toEqual([
    ["linux", 6, 10],
    ["linux", 9, 16],
    ["linux", 3, 6],
  ]);
  expect(of("os", null)).toEqual(times(2, [null, 3, 6]));
  expect(of("plugin", null)).toEqual(times(2, [null, 6, 6]));

  for (const flags of ["", "--format csv --html page"])
    expect(await work.fails(`star trend app ${flags}`, 2)).toMatch(/epoch 0 .*\n.*give --questions/);
  expect(work.list()).toEqual(["app", "q.json"]);
  expect(await work.run("star trend app --format csv")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("give --questions"),
  });
  expect(await work.ok("star trend app --no-questions")).toContain('"" › null');
  // Anyone can send such reports beside the forms, which must not stop a page.
  expect(await work.run("rm app/0.*; star trend app")).toMatchObject({
    status: 0,
    stderr: expect.stringContaining("give --questions"),
  });
});

test("a private epoch has intervals, leaves out a form that nobody sent, and gives a form's whole cost", async () => {
  let coin = 0;
  const random = () => (coin++ * Math.SQRT2) % 1;
  const users = answering("os", [3000, "linux"], [1000, undefined]);
  const releases = [
    { questions: { os, plugin }, users },
    { questions: { os }, users: [], key: 1 },
  ];
  const work = withEpochs([...releases, { ...PRIVATE, random }]);
  const [linux, mac, , none] = await rowsOf(work, "--prefix os");
  expect(linux.clients / 4000).toBeCloseTo(1, 1);
  for (const [{ shareLow, share, shareHigh }, truth] of [
    [linux, 0.75],
    [none, 0.25],
  ]) {
    expect(share).toBeCloseTo(truth, 1);
    expect([shareLow < truth, truth < shareHigh]).toEqual([true, true]);
  }
  expect(mac).toMatchObject({ share: null, shareLow: 0, atMost: 113 });
  for (const text of await shown(work)) {
    expect(text).toMatch(/~[\d,]+ clients asked, ~[\d,]+ answered \(~7\d\.\d%\)/);
    expect(text).toContain("at most 4 reports in one");
    expect(text).toContain("whole guarantee is ε = 4 and δ = 3.1e-7.");
  }
});
