import { expect, test } from "vitest";
import { drawChart } from "../formats/results/chart.js";
import { drawSvg } from "../formats/results/svg.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const sample = [
  ...range(6).map(() => ["US", "x"]),
  ...range(2).map(() => ["US", "y"]),
  ["FR", "a much longer name"],
];

test("plan counts what each threshold reveals, by depth with layers", async () => {
  const work = new QuickWorkspace();
  const rows = async (flags) =>
    parseLines(await work.ok(`star plan --format ndjson ${flags}`, toLines(sample)));
  expect(await rows("")).toEqual([
    { threshold: 2, values: 2, revealed: 8, hidden: 1 },
    { threshold: 5, values: 1, revealed: 6, hidden: 3 },
    { threshold: 10, values: 0, revealed: 0, hidden: 9 },
  ]);
  expect(await rows("--layers 2 --threshold 7")).toEqual([
    { threshold: 7, depth: 1, values: 1, revealed: 8, hidden: 1 },
    { threshold: 7, depth: 2, values: 0, revealed: 0, hidden: 9 },
  ]);
  await work.fails("star plan --threshold 5,0", 2);
});

test.each(["", "--layers 2 --field f255"])(
  "plan's lengths give every report the size that it says (%s)",
  async (flags) => {
    const work = new QuickWorkspace();
    work.write("m", toLines(sample.map((measurement, i) => ({ measurement, aux: "é".repeat(i) }))));
    const [, lengths, bytes] = /With (--pad-bytes \d+ --aux-bytes \d+),[^\d]*(\d+)\sbytes/.exec(
      await work.ok(`star plan ${flags} m`),
    );
    const reports = await work.ok(`star keygen ${flags} ${lengths}; star encode m`);
    expect(new Set(reports.split(/(?<=\n)/).map(({ length }) => length))).toEqual(new Set([Number(bytes)]));
  },
);

test("inspect shows group sizes and lengths, and warns of what gives values away", async () => {
  const work = new QuickWorkspace();
  work.write("m", toLines(sample));
  await work.ok(
    "star keygen --threshold 3 --collection c; star encode m > even; star encode --lite --dir none --pad-bytes 16 --no-strict m > uneven",
  );
  const even = await work.run("star inspect --format ndjson even even");
  expect(await parseLines(even.stdout)).toEqual([
    {
      round: "1.star.f129.3.none.0.c",
      reports: 9,
      duplicates: 9,
      groups: 3,
      groupSizes: { 1: 1, 2: 1, 6: 1 },
      ciphertextLengths: { 144: 9 },
    },
  ]);
  expect(even.stderr).toBe("");

  const { stdout, stderr } = await work.run("star inspect --svg i.svg even uneven");
  expect(stderr).toMatch(
    /is STARLite[\s\S]*lengths tell hidden groups apart: the length of 1 hidden report /,
  );
  expect(stdout).toMatch(/^ +2 +░+ +2 +1\n +3–4 +0 +0\n +5–9 +█+ +6 +1$/m);
  expect(work.read("i.svg")).toMatch(
    /^<svg [\s\S]*Round 1\.star\.f129\.3\.none\.0\.c: 9 reports in 3 groups[\s\S]*<\/svg>\n$/,
  );
  expect(await work.ok("star inspect")).toContain("no reports");
  await work.fails("star inspect m");
});

test("a chart fits any terminal, and text stays text in an image", () => {
  const bars = [
    { label: "100,000", revealed: 0.999, hidden: 0.001, figures: ["99.9%", "1,000,000", "1,000,000"] },
  ];
  const chart = {
    title: "a <b> & a long title ".repeat(9),
    panels: [{ title: "t", axis: "threshold", columns: ["a", "b", "c"], bars }],
    notes: [],
  };
  for (const columns of [30, 50, 200]) {
    const lines = drawChart(chart, columns).split("\n");
    expect(Math.max(...lines.map(({ length }) => length))).toBeLessThanOrEqual(columns);
    expect(lines.at(-2)).toMatch(/100,000 {2}█+░ {2}99\.9%/);
  }
  expect(drawSvg(chart)).toContain("a &#60;b&#62; &#38; a long");
});
