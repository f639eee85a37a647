import { describe, expect, test } from "vitest";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const copies = (count, measurement) => range(count).map(() => ({ measurement }));

test("the four lines of a round run as written", async () => {
  const work = new QuickWorkspace();
  work.write("measurements.ndjson", toLines([...copies(999, "rare"), ...copies(1000, "common")]));
  await work.ok("star keygen; star encode < measurements.ndjson > reports.ndjson");
  expect((await work.run("star aggregate reports.ndjson")).stderr).toContain("epoch 0 as still open");
  expect(await work.ok("star rotate")).toBe('{"epoch":1}\n');
  const { stdout, stderr } = await work.run("star aggregate --threshold 1000 reports.ndjson");
  expect(stdout).toMatch(
    /^\{"measurement":"common","count":1000,"epoch":0,"round":"1\.star\.f129\.1000\.none\.0\.[a-z0-9]{8}","aux":\[\]\}\n$/,
  );
  expect(stderr).toBe("star: 1,999 lines: 1,000 revealed as 1 value, 999 hidden\n");
});

test("a server that answers with another key is refused, and no report is written", async () => {
  const work = new QuickWorkspace();
  await work.ok("star keygen --collection web; star keygen --collection web --dir other; echo 1 > m");
  for (const script of [
    'star encode --eval-command "star eval --dir other" m',
    "star blind --state s m | star eval --dir other | star encode --state s",
  ]) {
    expect(await work.fails(`${script} > reports`)).toContain("proof does not verify");
    expect(work.read("reports")).toBe("");
  }
});

test("encode never falls back to STARLite, and holds flags against star.json", async () => {
  const work = new QuickWorkspace();
  expect(await work.fails("star encode", 1, "1\n")).toContain("star.json does not exist");
  await work.ok("star keygen --threshold 3; rm star.key");
  expect(await work.fails("star encode", 1, "1\n")).toMatch(/no source of randomness[\s\S]*--eval-command/);
  expect(await work.fails("star encode --lite --threshold 4", 2, "1\n")).toContain(
    "--threshold 4 contradicts star.json, which has 3",
  );
  expect(await work.fails("star encode --eval-command false --seed s", 2, "1\n")).toContain("test keys");
  expect((await work.run("star encode --lite", "1\n")).stderr).toContain("can be guessed");
});

test("equal measurements share an evaluation, unless --per-client", async () => {
  const work = new QuickWorkspace();
  work.write("m", toLines(range(1100).map((i) => i % 7)));
  await work.ok("star keygen");
  const sizes = async (flags) =>
    (await parseLines(await work.ok(`star blind --state s --force ${flags} m`))).map(
      ({ blinded }) => blinded.length,
    );
  expect([await sizes(""), await sizes("--per-client")]).toEqual([[7], [1024, 76]]);
});

test("threads, pipes, spilling and shards change nothing", async () => {
  const work = new QuickWorkspace();
  await work.ok(`star keygen --seed k --threshold 100
    star sample --count 40000 --support 300 --aux-bytes 12 --seed s > m
    star encode --seed e -j 1 m > r
    star encode --seed e -j 3 m | cmp - r`);
  const expected = await work.ok("star tally m");
  expect(expected.split("\n").length).toBeGreaterThan(40);
  for (const script of [
    "star aggregate -j 1 r",
    "tac r | star aggregate -j 3",
    "gzip -1 < r | star aggregate -j 2 --memory 64k",
  ]) {
    expect(await work.ok(`${script} --no-round`)).toBe(expected);
  }
  const shards = await work.ok(
    "for i in 0 1 2; do star filter --shard $i/3 r > r$i; test -s r$i; star aggregate --no-round r$i; done",
  );
  expect(shards.split("\n").sort()).toEqual(expected.split("\n").sort());
  expect(await work.ok("ls r? | star aggregate --files-from - --no-round")).toBe(expected);
  expect(work.list("../tmp")).toEqual([]);
});

test("threads write inner layers over each other's spilled ones", async () => {
  const work = new QuickWorkspace();
  work.write("m", toLines(range(4000).map((i) => [i % 2, 0, i % 3, 0, i % 50])));
  await work.ok("star encode --lite --threshold 20 --layers 5 --aux-bytes 4000 m > r");
  const expected = await work.ok("star tally --threshold 20 --layers 5 m");
  expect(expected.split("\n").length).toBeGreaterThan(100);
  expect(await work.ok("star aggregate -j 3 --memory 0 --no-round r")).toBe(expected);
});

test("filter passes lines unchanged, and holds open epochs back", async () => {
  const work = new QuickWorkspace();
  await work.ok(
    "star keygen --collection web; echo 1 | star encode | sed 's/,/, /' > old; star rotate; echo 1 | star encode > new",
  );
  const { stdout, stderr } = await work.run("echo junk | star filter --closed new - old");
  expect(stdout).toBe(work.read("old"));
  expect(stderr).toMatch(
    /rejected 1 line, first at standard input line 1[\s\S]*passed 1 of 2 reports; held back 1/,
  );
  expect(await work.ok("star filter --epoch 1 --collection web old new")).toBe(work.read("new"));
  expect(await work.ok("star filter --collection app old new")).toBe("");
  await work.fails("star filter --shard 2/2 old", 2);
});

test("sample follows Zipf's law, with aux of the exact length", async () => {
  const work = new QuickWorkspace();
  const lines = await parseLines(
    await work.ok("star sample --count 20000 --support 3 --exponent 1 --aux-bytes 9 --seed s"),
  );
  expect(lines).toHaveLength(20_000);
  expect(
    lines.every(
      ({ measurement, aux }) => /^[\w-]{43}$/.test(measurement) && JSON.stringify(aux).length === 9,
    ),
  ).toBe(true);
  const shares = [...new Set(lines.map(({ measurement }) => measurement))].map(
    (value) => lines.filter(({ measurement }) => measurement === value).length / 20_000,
  );
  expect(shares.sort().reverse()).toEqual(
    [6 / 11, 3 / 11, 2 / 11].map((share) => expect.closeTo(share, 1.5)),
  );
});

describe("layers", () => {
  const nested = [
    ...copies(2, ["ab", "c"]),
    ...copies(2, ["a", "bc"]),
    ...copies(2, ["US", "x"]),
    ...copies(2, ["FR", "x"]),
    ...copies(3, ["US", "y"]),
  ];

  test("reveal the longest prefix that enough clients share, beside flat reports", async () => {
    const work = new QuickWorkspace();
    work.write("m", toLines(nested.map((each, aux) => ({ ...each, aux }))));
    await work.ok(`star keygen --threshold 3 --layers 2
      star blind --state s m | star eval | star encode --state s > r
      star rotate --no-layers
      star encode m >> r
      star rotate`);
    expect(await parseLines(await work.ok("star filter --closed r | star aggregate --no-round"))).toEqual([
      { measurement: ["US"], count: 5, rest: 2, aux: [] },
      { measurement: ["US", "y"], count: 3, aux: [10, 8, 9] },
      { measurement: ["US", "y"], count: 3, rest: 3, aux: [10, 8, 9] },
    ]);
    expect(
      await work.ok("star filter --epoch 0 r | star aggregate --format table --no-aux --no-round"),
    ).toMatch(/^US +5 +2 +█+\n└─ y +3 +3 +█/m);
  });

  test("show nothing of an inner layer from outside, and grow linearly", async () => {
    const work = new QuickWorkspace();
    const encode = async (values) =>
      parseLines(await work.ok(`star encode --lite --layers ${values[0].length}`, toLines(values)));
    const [a, b] = await encode([
      ["US", "x"],
      ["US", "a longer one"],
    ]);
    expect([a.tag, a.ciphertext.length]).toEqual([b.tag, b.ciphertext.length]);
    const sizes = await Promise.all(
      [2, 3, 16].map(
        async (layers) => Buffer.from((await encode([range(layers)]))[0].ciphertext, "base64url").length,
      ),
    );
    expect(sizes).toEqual([2, 3, 16].map((layers) => 144 + 158 * (layers - 1)));
    expect(await work.fails("star encode --lite --layers 3", 1, "[1,2]\n")).toMatch(
      /line 1: the round has 3 layers, but the measurement is an array of 2/,
    );
  });
});
