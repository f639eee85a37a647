import { existsSync, rmSync, statSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { linesIn } from "../testing/servers.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const COLLECT = "star collect --results results";

async function pipeline(keygen = "--threshold 2") {
  const space = new QuickWorkspace();
  await space.ok(`star keygen --collection web ${keygen}`);
  const encode = (file, values, flags = "") => space.ok(`star encode ${flags} -o ${file}`, toLines(values));
  const counts = async (epoch, collection = "web") =>
    (await parseLines(space.read(`results/${collection}/${epoch}.ndjson`))).map(
      (row) => `${row.measurement} ${row.count}`,
    );
  /** Gives what it says. */
  async function collect(words, input) {
    const { status, stderr } = await space.run(`${COLLECT} ${words}`, input);
    expect(status, stderr).toBe(0);
    return stderr;
  }
  return { space, encode, counts, collect };
}

test("each closed epoch in the files gets the rows of aggregate, and trend reads them", async () => {
  const { space, encode, counts, collect } = await pipeline();
  for (const [file, values] of Object.entries({
    zero: ["a", "a", "b"],
    one: ["a", "a", "a"],
    two: ["c", "c"],
  })) {
    if (file !== "zero") await space.ok("star rotate");
    await encode(file, values);
  }
  const [first, ...others] = linesIn(space.read("zero"));
  // The last of two members holds, so this line is of epoch 0.
  const respelled = `{"round":"${JSON.parse(linesIn(space.read("one"))[0]).round}", ${first.slice(1)}`;
  space.write("x.gz", gzipSync(`${space.read("two")}${respelled}\n{"torn\n`));
  expect(linesIn(await collect("x.gz <(cat one) -", others.join("\n")))).toEqual([
    "star: rejected 1 line, first at x.gz line 4: not JSON, or cut short",
    "star: warning: web epoch 2 is not final, and collect keeps none of its reports; give them again once it is",
    "star: web epoch 0: 2 revealed as 1 value, 1 hidden; final",
    "star: web epoch 1: 3 revealed as 1 value, 0 hidden; final",
    "star: web epoch 2 is open until the key holder rotates; left its 2 reports for a later run",
  ]);
  expect(space.read("results/web/0.ndjson")).toBe(await space.ok("star aggregate zero"));
  expect([await counts(1), existsSync(space.path("results/web/2.ndjson"))]).toEqual([["a 3"], false]);
  expect(await parseLines(await space.ok("star trend results --format ndjson"))).toMatchObject([
    { measurement: "a", epoch: 0, count: 2 },
    { measurement: "a", epoch: 1, count: 3 },
  ]);
});

test("later files of a known round are counted, sorted and checked like the first", async () => {
  const { space, encode, counts, collect } = await pipeline();
  for (const file of ["first", "whole", "torn", "mixed"]) await encode(file, ["a", "a"]);
  await space.ok("star rotate");
  for (const file of ["open", "more", "most"]) await encode(file, ["b", "b"]);
  space.write("torn", `${space.read("torn")}{"torn\n`);
  space.write("mixed", space.read("mixed") + space.read("more"));
  const said = await collect("first open whole torn mixed most");
  expect(said).toContain("rejected 1 line, first at torn line 3");
  expect(said).toContain("left its 6 reports");
  expect(await counts(0)).toEqual(["a 8"]);
});

test("a result is written once: the same reports leave it alone, and others are an error", async () => {
  const { space, encode, counts, collect } = await pipeline();
  await encode("x", ["a", "b"]);
  await encode("y", ["a"]);
  await encode("late", ["c"]);
  await space.ok("star rotate");
  await collect("x y");
  const stamps = () =>
    ["ndjson", "summary.json"].map((ending) => statSync(space.path(`results/web/0.${ending}`)).ino);
  const written = stamps();
  for (const files of ["x y", "y x x"])
    expect(await collect(files)).toContain("epoch 0 already has the result");
  expect(await collect("--quiet -", space.read("x") + space.read("y"))).toBe("");

  await encode("next", ["d", "d"]);
  await space.ok("star rotate");
  for (const files of ["x y late next", "x"])
    expect(await space.fails(`${COLLECT} ${files}`)).toContain(
      "0.summary.json is final, and was made from other reports",
    );
  expect([stamps(), await counts(1)]).toEqual([written, ["d 2"]]);

  rmSync(space.path("results/web/0.ndjson"));
  await space.fails(`${COLLECT} x`);
  await collect("x y");
  expect(await counts(0)).toEqual(["a 2"]);
});

test("--late waits for late files, and an epoch without reports gets a warning", async () => {
  const { space, encode, collect } = await pipeline();
  await encode("x", ["a", "a"]);
  await space.ok("star rotate");
  expect(await collect("--late 1 x")).toContain("epoch 0 still takes late reports");
  await space.ok("star rotate");
  expect([await collect("--quiet --late 1 x"), space.list("results/web")]).toEqual([
    "",
    ["0.ndjson", "0.summary.json"],
  ]);
  expect(await collect("--quiet --late 1 x")).toBe("");
  for (const file of ["x", "-"])
    expect(await collect(`--quiet ${file}`)).toMatch(
      /^star: warning: web epoch 1 shows no clients, though epoch 0/,
    );
});

test("several thresholds need --threshold, and a wrong one writes no result", async () => {
  const { space, encode, counts, collect } = await pipeline("--threshold 3");
  await encode("real", ["a", "a", "a"]);
  await encode("forged", ["b", "b"], "--lite --dir none --collection web --threshold 2");
  await space.ok("star rotate");
  expect(await space.fails(`${COLLECT} real forged`)).toContain(
    "web epoch 0 were made for thresholds from 2 to 3",
  );
  expect(await space.fails(`${COLLECT} real --threshold 2`)).toContain("which --threshold rejects");
  expect(await collect("real forged --quiet --threshold 3..9")).toContain("leaves out 2 reports");
  expect(await counts(0)).toEqual(["a 3"]);
});

test("a collection needs its star.json, unless there is none and all reports are STARLite's", async () => {
  const { space, encode, counts, collect } = await pipeline();
  await space.ok("star keygen --dir app --collection app --threshold 2");
  await encode("w", ["a", "a"]);
  await encode("p", ["b", "b"], "--dir app");
  await encode("l", ["c", "c"], "--lite --dir none --threshold 2 --epoch 4");
  space.write("stale.json", space.read("star.json"));
  await space.ok("star rotate; star rotate --dir app");
  await encode("ahead", ["a"]);

  expect(await space.fails(`${COLLECT} --dir none w`)).toContain("nothing shows which epochs are closed");
  expect(await collect("--quiet --accept stale.json ahead")).toContain(
    "web epoch 1, which star.json has not come to",
  );
  expect(await collect("--quiet w p")).toContain("warning: left out 2 reports of app");
  expect(space.list("results")).toEqual(["web"]);
  await collect("--accept star.json --accept app/star.json w p");
  await collect("--dir none l");
  expect([await counts(0), await counts(0, "app"), await counts(4, "lite")]).toEqual([
    ["a 2"],
    ["b 2"],
    ["c 2"],
  ]);
});

test("a private epoch's result has its estimates and its guarantee", async () => {
  const { space, encode, collect } = await pipeline("--threshold 3 --epsilon 2 --delta 0.1");
  await encode("x", Array(200).fill("a"));
  await space.ok("star rotate; star dummies --epoch 0 -o dummies");
  await collect("x dummies");
  expect(space.read("results/web/0.ndjson")).toBe(await space.ok("star aggregate x dummies"));
  expect(space.read("results/web/0.ndjson")).toContain('"estimate"');
  expect(JSON.parse(space.read("results/web/0.summary.json"))).toMatchObject({
    epsilon: 2,
    delta: 0.1,
    final: true,
  });
});

test("a result never replaces its input, and input that is no reports or too many rounds gives none", async () => {
  const { space, encode } = await pipeline();
  await encode("x", ["a", "a"]);
  await space.ok("star rotate");
  const [line] = linesIn(space.read("x"));
  space.write(
    "many",
    Array.from({ length: 1001 }, (_, i) => line.replace("none", `pbkdf2:${i + 1}`)).join("\n"),
  );
  expect(await space.fails(`${COLLECT} many`)).toContain("more than 1,000 rounds");
  expect(await space.fails(`${COLLECT} -`, 1, '{"measurement":"a"}\n')).toContain("no valid report");
  space.write("results/web/0.ndjson", space.read("x"));
  expect(await space.fails(`${COLLECT} results/web/0.ndjson`, 2)).toContain("which is an input");
  expect([space.list("results/web"), space.read("results/web/0.ndjson")]).toEqual([
    ["0.ndjson"],
    space.read("x"),
  ]);
});

test.each([
  "x --purge",
  "x --store s --accept a",
  "x --mailbox http://127.0.0.1:1",
  "--threshold 2 --store s --accept a",
  "",
])("collect %s is a usage error", async (words) => {
  const space = new QuickWorkspace();
  await space.fails(`${COLLECT} ${words}`, 2);
  expect(space.list()).toEqual([]);
});
