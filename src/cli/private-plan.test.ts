import { expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const PLAN = "star plan --epsilon 1 --delta 1e-8";

/** The expected figures are from exact fractions. */
test("a private plan has the rate, the dummies and what can be expected to open", async () => {
  const work = new QuickWorkspace();
  work.write("m", toLines([...range(400).map(() => "a"), ...range(80).map(() => "b"), "c"]));
  const { stdout, stderr } = await work.run(`${PLAN} --threshold 2,20 --format ndjson --svg plan.svg m`);
  expect(await parseLines(stdout)).toEqual([
    { threshold: 2, values: 0, revealed: 0, hidden: 481, rate: null, dummies: null, opensAt: null },
    { threshold: 20, values: 2, revealed: 443, hidden: 38, rate: 0.249, dummies: 30, opensAt: 101 },
  ]);
  expect(stderr).toContain("A threshold of 2 or less allows no rate");
  expect(work.read("plan.svg")).toMatch(/>none<[\s\S]*>0\.249<[\s\S]*allows no rate/);
  expect(await work.ok(`${PLAN} m`)).toMatch(/^ +2 +none\n[\s\S]*^ +20 +█+░+ +0\.249 +92\.1% +2 +101 +30$/m);
  expect(await work.ok(PLAN)).toMatch(/^ +100 +0\.632 /m);
});

test("its lengths fit a private round", async () => {
  const work = new QuickWorkspace();
  work.write("m", toLines(range(200).map((i) => "é".repeat(i % 9))));
  const [, length, bytes] = /With (--pad-bytes \d+), a report takes at most (\d+)/.exec(
    await work.ok(`${PLAN} --threshold 20 m`),
  );
  const reports = await work.ok(
    `star keygen --epsilon 1 --delta 1e-8 --threshold 20 ${length}; star encode m`,
  );
  expect(new Set(reports.split(/(?<=\n)/).map(({ length }) => length))).toEqual(new Set([Number(bytes)]));
  expect(await work.ok(PLAN, toLines([{ measurement: "a", aux: 1 }]))).toContain("This sample has aux");
});

test("a private star.json alone does not change a plan", async () => {
  const work = new QuickWorkspace();
  await work.ok(
    "star keygen --dir plain --threshold 20; star keygen --threshold 20 --epsilon 1 --delta 1e-8",
  );
  const sample = toLines(range(9).map((i) => [i % 2, i % 3]));
  for (const flags of ["", "--layers 2"])
    expect(await work.ok(`star plan ${flags}`, sample)).toBe(
      await work.ok(`star plan --dir plain ${flags}`, sample),
    );
});

test.each([
  [`${PLAN} --layers 2`, /lone client[\s\S]*leave --layers out/],
  [`star keygen --quiet --layers 2; ${PLAN}`, /lone client[\s\S]*star\.json has layers/],
  ["star plan --epsilon 1", /go together/],
  ["star plan --epsilon 1 --delta 1", /Give a number from/],
])("%s is refused", async (command, reason) => {
  const { stderr, status } = await new QuickWorkspace().run(command);
  expect([stderr, status]).toEqual([expect.stringMatching(reason), 2]);
});
