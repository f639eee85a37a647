// Aux and measurements that the round has no room for.

import { expect, test } from "vitest";
import { encode, parseParameters } from "../library/index.js";
import { finished, parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const text = (bytes: number): string => "s".repeat(bytes - 2);
const LONG_AUX = { measurement: 1, aux: text(65) };
const LONG_VALUE = { measurement: text(64) };
const FITS = { measurement: text(63), aux: text(64) };

async function withKeys(): Promise<QuickWorkspace> {
  const work = new QuickWorkspace();
  await work.ok("star keygen --threshold 1");
  return work;
}

test.each(["encode", "encode --lite --skip-invalid", "blind --strict --state state"])(
  "%s refuses both, and writes nothing",
  async (command) => {
    const work = await withKeys();
    for (const [record, advice] of [
      [LONG_AUX, "--aux-bytes 65 "],
      [LONG_VALUE, "--pad-bytes 65 "],
    ]) {
      const said = await work.fails(`star ${command} -o out`, 1, toLines([FITS, record]));
      expect(said).toMatch(new RegExp(`line 2: .*\\n.*${advice}.*--no-strict`));
      expect(said).not.toContain("sss");
    }
    expect(work.list()).toEqual(["star.json", "star.key"]);
  },
);

test("--no-strict allows both, and encode --state needs no flag for them", async () => {
  const work = await withKeys();
  const script = "star blind --no-strict --state s | star eval | star encode --state s | star aggregate";
  const { stdout, stderr } = await work.run(script, toLines([LONG_AUX, LONG_VALUE]));
  expect(await parseLines(stdout)).toMatchObject([LONG_VALUE, { measurement: 1, aux: [text(64)] }]);
  expect(stderr).toMatch(/warning: aux was cut.*\n.*warning: the measurement outgrew/);
});

test("the lengths in the hint fit every file, to its end", async () => {
  const work = new QuickWorkspace();
  work.write("a", toLines([LONG_AUX, ...Array(20_000).fill(FITS), { measurement: text(90) }]));
  work.write("b", toLines([{ measurement: 1, aux: text(80) }]));
  const run = await work.run("star encode --lite a b");
  expect(run).toMatchObject({ status: 1, stdout: "" });
  expect(run.stderr).toContain("--pad-bytes 91 would have fitted; --aux-bytes 80 would have fitted");
  await work.ok("star encode --lite --threshold 2 --pad-bytes 91 --aux-bytes 80 a b -o reports");
});

test("a pipe is refused without waiting for its end", async () => {
  const child = new QuickWorkspace().start("star encode --lite");
  child.stdin.write(toLines(Array(2000).fill(LONG_AUX)));
  expect(await finished(child)).toMatchObject({ status: 1, stderr: expect.stringContaining("star plan") });
});

test.each([
  ["--layers 2 --pad-bytes 8", { measurement: [text(7), text(8)] }, "--pad-bytes 9 "],
  ["--aux-bytes 0", { measurement: 1, aux: 7 }, "dropped\nstar: hint: --aux-bytes 2 "],
  ["", { measurement: 1, aux: text(20_000) }, "--aux-bytes goes up to 16384"],
])("the hint under %j names a length that can be given", async (flags, record, advice) => {
  expect(await new QuickWorkspace().fails(`star encode --lite ${flags}`, 1, toLines([record]))).toContain(
    advice,
  );
});

test("tally refuses only what it would cut, and plan nothing", async () => {
  const work = new QuickWorkspace();
  work.write("aux", toLines([LONG_AUX]));
  work.write("value", toLines([LONG_VALUE]));
  expect(await work.fails("star tally aux")).toContain("--aux-bytes 65 ");
  for (const flags of ["value", "--no-aux aux", "--no-strict aux"])
    expect(await work.ok(`star tally --threshold 1 ${flags}`)).toContain('"count":1');
  expect(await work.ok("star plan --strict aux value")).toContain("--pad-bytes 72 --aux-bytes 72");
});

test.each([LONG_AUX, LONG_VALUE])("the library refuses misfit %#, unless strict is false", async (input) => {
  const parameters = parseParameters((await withKeys()).read("star.json"));
  const first = (options) => encode([FITS, input], { parameters, randomness: "lite", ...options }).next();
  await expect(first({})).rejects.toMatchObject({
    code: "BAD_INPUT",
    message: expect.stringMatching(/^input 1: /),
    hint: expect.stringMatching(/-bytes 65 .*strict: false/),
  });
  expect((await first({ strict: false })).value).toContain('"ciphertext"');
});
