import { gzipSync } from "node:zlib";
import { expect, test, vi } from "vitest";
import { StarError } from "../errors.js";
import { starWith } from "../testing/faults.js";
import { SAVED_AS } from "../testing/reading.js";
import { parseLines, sharedFile, toLines, Workspace } from "../testing/workspace.js";
import { createProgram } from "./program.js";

/** Runs a command in this process, with its output in a file. A worded error gives status 1. */
async function run(space, command, cwd = space.dir) {
  const args = command.match(/'.*?'|\S+/g).map((word) => word.replaceAll("'", ""));
  const home = process.cwd();
  const writing = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  const said = () => writing.mock.calls.map(([text]) => text).join("");
  process.chdir(cwd);
  try {
    const program = await createProgram(args[0]);
    await program.parseAsync([...args, "--quiet", "--output", space.path("output")], { from: "user" });
    return { status: process.exitCode ?? 0, stdout: space.read("output"), stderr: said() };
  } catch (error) {
    if (!(error instanceof StarError)) throw error;
    return { status: 1, stdout: "", stderr: `${said()}${error.message}\n${error.hint}` };
  } finally {
    process.exitCode = undefined;
    process.chdir(home);
    writing.mockRestore();
  }
}

async function ok(space, command) {
  const { status, stdout, stderr } = await run(space, command);
  expect(status, stderr).toBe(0);
  return stdout;
}

async function fails(space, command) {
  const { status, stderr } = await run(space, command);
  expect(status, stderr).toBe(1);
  return stderr;
}

// Threads load the built code, so commands that run here keep to one.
const ROUND = "encode -j 1 --lite --threshold 2";
const AGGREGATE = "aggregate -j 1";
const counts = async (output) =>
  (await parseLines(output)).map(({ measurement, count }) => [measurement, count]);

test("files of every format and form go through one round", async () => {
  const space = new Workspace();
  const record = { measurement: "é\u2028€" };
  const texts = {
    ndjson: toLines([record]),
    json: JSON.stringify([record], null, 2),
    csv: "sep=;\nTitle\nn; Measurement\n1; é\u2028€\n",
    tsv: "n\tmeasurement\n1\té\u2028€\n",
  };
  const forms = Object.values(SAVED_AS);
  for (const [format, text] of Object.entries(texts)) {
    for (const [i, save] of forms.entries()) space.write(`in/${i}.${format}`, save(text));
  }
  const files = (folder) =>
    space
      .list(folder)
      .map((name) => `${folder}/${name}`)
      .join(" ");
  const reports = (await ok(space, `${ROUND} ${files("in")}`)).split(/(?<=\n)/);
  for (const [i, save] of forms.entries())
    space.write(`out/${i}`, save(reports.slice(4 * i, 4 * i + 4).join("")));
  expect(await counts(await ok(space, `${AGGREGATE} --strict ${files("out")}`))).toEqual([
    ["é\u2028€", 4 * forms.length],
  ]);
});

test("flags pick, convert and decode", async () => {
  const space = new Workspace();
  space.write("m", Buffer.from('os:price:note\n"mac : 007 :\x80\n"mac:7:\x93\n', "latin1"));
  const flags = "--delimiter : --encoding cp1252 --measurement os,price --aux note --number price";
  expect(await ok(space, `tally --threshold 2 ${flags} --trim --literal-quotes m`)).toBe(
    '{"measurement":["\\"mac",7],"count":2,"aux":["“","€"]}\n',
  );
  space.write("romanian", Uint8Array.of(0xba));
  const romanian = "tally --threshold 1 --input-format lines --encoding iso-8859-16 romanian";
  expect(await ok(space, romanian)).toContain('"ș"');
  expect(await space.fails("star tally --encoding klingon", 2)).toContain("windows-1252");
  expect(await space.fails("star tally --input-format lines --aux a", 2)).toContain("no names");
});

test("losses and doubts get one warning each, even under --quiet", async () => {
  const space = new Workspace();
  space.write("m.csv", "measurement,aux\na,hush\n,hush\na,hush hush\n,\na,hush hush hush\nhush ,\nhush\n");
  const { stdout, stderr } = await run(
    space,
    "tally --threshold 3 --aux-bytes 6 --skip-invalid --no-strict m.csv",
  );
  expect(stdout).toBe('{"measurement":"a","count":3,"aux":["hush","hush","hush"]}\n');
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringContaining("skipped 2 bad records, first at m.csv line 3"),
    expect.stringMatching(/cut to 6 bytes in 2 records, first at m.csv line 4; --aux-bytes 16 /),
    expect.stringMatching(/m.csv line 7: .* outer spaces.*--trim/),
  ]);
  expect(stderr).not.toContain("hush");
  expect(await fails(space, `${ROUND} m.csv`)).toMatch(/m.csv line 3: .*\n.*--skip-invalid/);
  expect(await fails(space, `${ROUND} --aux-bytes 6 --skip-invalid --strict m.csv`)).toContain(
    "line 4: the aux is longer than the 6 bytes",
  );
  expect((await run(space, `${ROUND} --aux-bytes 0 --skip-invalid --no-strict m.csv`)).stderr).toContain(
    "aux was dropped in 3",
  );
});

test("under --no-strict a long measurement gets a warning, which names the padding that fits", async () => {
  const space = new Workspace();
  space.write("m.ndjson", toLines(["12345", "hush12", "hushé hush"]));
  await space.ok("star keygen --pad-bytes 8");
  for (const command of ["encode --lite", "blind --state state"]) {
    const { status, stderr } = await run(space, `${command} -j 1 --no-strict m.ndjson`);
    expect([status, stderr]).toEqual([
      0,
      expect.stringMatching(
        /^star: warning: (?!.*hush).* 2 records, first at m.ndjson line 2.*--pad-bytes 14 .*\n$/,
      ),
    ]);
  }
  const { stdout, stderr } = await run(space, `${ROUND} --dir none --pad-bytes 14 m.ndjson`);
  expect([
    stderr,
    new Set(
      stdout
        .trimEnd()
        .split("\n")
        .map(({ length }) => length),
    ).size,
  ]).toEqual(["", 1]);
});

test("a run that skips every record fails, and leaves no file", async () => {
  const space = new Workspace();
  expect(await space.fails(`star ${ROUND} --skip-invalid -o reports`, 1, "{}\n")).toContain(
    "no record could be used",
  );
  expect(space.list()).toEqual([]);
});

test.each([3, 3000])("%i glued reports are refused with the command that splits them", async (count) => {
  const space = new Workspace();
  space.write("m", "1\n".repeat(count));
  space.write("glued", (await ok(space, `${ROUND} m`)).replaceAll("\n", ""));
  expect(await fails(space, `${AGGREGATE} glued`)).toContain("star filter --split");
  space.write("split", await ok(space, "filter -j 1 --split glued"));
  expect(await counts(await ok(space, `${AGGREGATE} --strict split`))).toEqual([[1, count]]);
});

test("near-equal values and big integers stay apart in every output format", async () => {
  const space = new Workspace();
  const big = ["9007199254740992", "9007199254740993"];
  const values = ['""', '"0"', '"a"', '"a\\u0000"', "0", ...big, "false", '{"__proto__":1}', "{}"];
  const input = values
    .flatMap((value) => big.map((aux) => `{"measurement":${value},"aux":${aux}}\n`))
    .join("");
  space.write("m", input);
  await space.ok("star keygen --threshold 2; star encode -o reports m");
  const rows = async (flags) =>
    (await ok(space, `${AGGREGATE} --no-round ${flags} reports`)).trimEnd().split("\n");

  const expected = values.map((value) => `{"measurement":${value},"count":2,"aux":[${big}]}`);
  expect(await rows("")).toEqual(expected);
  expect(await ok(space, "tally m")).toBe(`${expected.join("\n")}\n`);
  const cells = ['""', '"0"', "a", "a\\u0000", "0", ...big, "false", '"{""__proto__"":1}"', "{}"];
  expect((await rows("--format csv")).slice(1)).toEqual(cells.map((cell) => `${cell},2,"[${big}]"`));
  expect((await rows("--format csv --per-report")).slice(1)).toEqual(
    cells.flatMap((cell) => big.map((aux) => `${cell},2,${aux}`)),
  );
  expect((await rows("--format table")).slice(1).map((row) => row.split(/ {2,}/))).toEqual(
    values.map((value) => [value === '"a"' ? "a" : value, "2", "█".repeat(24), big.join(", ")]),
  );
});

test("text that comes one byte at a time is one exact record", async () => {
  const output = await new Workspace().ok("dd bs=1 2>/dev/null | star tally --threshold 1", '"é\u2028😀"');
  expect(output).toBe('{"measurement":"é\u2028😀","count":1,"aux":[]}\n');
});

/** A gzip of one line of 300 MiB, which is more than a run may hold, and then `rest`. */
const hugeLine = (start, rest) =>
  Buffer.concat([gzipSync(start), ...Array(300).fill(gzipSync("a".repeat(1 << 20))), gzipSync(`\n${rest}`)]);

test.each([
  ["ndjson", '"', '"next"\n'],
  ["csv", "measurement\n", "next\n"],
  ["lines", "", "next\n"],
])("a huge line of %s is skipped in flat memory", async (format, start, rest) => {
  const space = new Workspace();
  const script = `${starWith("peak-memory")} tally --threshold 1 --input-format ${format} --skip-invalid`;
  const { stdout, stderr } = await space.run(script, hugeLine(start, rest));
  expect(await counts(stdout)).toEqual([["next", 1]]);
  expect(stderr).toMatch(/skipped 1 bad record.*longer than 1 MiB/);
  expect(Number(space.read("peak"))).toBeLessThan(250);
});

test("a huge line and a run of brackets cost aggregate and eval those lines alone", async () => {
  const space = new Workspace();
  const brackets = `${"[".repeat(100_000)}${"]".repeat(100_000)}\n`;
  space.write("m", "1\n1\n");
  const output = await space.ok(
    `${starWith("peak-memory")} aggregate --rejects rejects`,
    hugeLine("", brackets + (await ok(space, `${ROUND} m`))),
  );
  expect(await counts(output)).toEqual([[1, 2]]);
  expect((await parseLines(space.read("rejects"))).map(({ line }) => line)).toEqual([1, 2]);
  expect(Number(space.read("peak"))).toBeLessThan(250);

  await space.ok("star keygen");
  const request = await ok(space, "blind -j 1 --state state m");
  const responses = await parseLines(
    await space.ok(`${starWith("peak-memory")} eval`, hugeLine("", brackets + request)),
  );
  expect(responses.map(({ error }) => error)).toEqual(["bad-request", "bad-request", undefined]);
  expect(Number(space.read("peak"))).toBeLessThan(250);
});

test("a gzip that never ends its line is refused without waiting for the end", async () => {
  const stderr = await new Workspace().fails("star tally < <(tr '\\0' a < /dev/zero | gzip -1)");
  expect(stderr).toContain("standard input line 1: the record is longer than 1 MiB");
});

const birdstrikes = sharedFile("data/birdstrikes.csv.gz");

test.skipIf(!birdstrikes)("the bird strike data reveals 27 species, covering 9,893 rows", async () => {
  const space = new Workspace();
  const flags = `-j 1 --lite --threshold 20 --measurement 'Wildlife Species' '${birdstrikes}'`;
  space.write("reports", await ok(space, `encode ${flags}`));
  const rows = await parseLines(await ok(space, `${AGGREGATE} reports`));
  expect([rows.length, rows.reduce((sum, { count }) => sum + count, 0)]).toEqual([27, 9893]);
});

const faults = sharedFile("faults");
const T = "tally --threshold 1 --no-aux";

test.skipIf(!faults).each([
  [`${T} --measurement os wider-header.csv`, undefined, /line 5: a header comes again/],
  [`${T} --measurement os renamed-header.csv`, undefined, /line 4: a header comes again/],
  [`${T} --measurement browser two-tables.csv`, expect.anything(), /line 5: .*another table/],
  [`${T} sep-as-value.csv`, { a: 1, "sep=;": 1, "SEP=1": 1, b: 1 }, /^$/],
  [`${T} --measurement q stray-quotes.tsv`, expect.anything(), /line 2: .*--literal-quotes/],
  [`${T} --measurement err mysql.csv`, expect.anything(), /line 2: .*--backslash-escapes/],
  [`${T} --measurement err --backslash-escapes mysql.csv`, { 'no "cfg" file': 1 }, /^$/],
  [`${T} --measurement os postgres.tsv`, expect.anything(), /line 3.*--backslash-escapes/],
  [
    `${T} --measurement os --skip-invalid --backslash-escapes postgres.tsv`,
    { bsd: 1, "C:\\tmp": 1 },
    /skipped 2/,
  ],
  [`${T} --measurement os --aux tabs --number tabs thousands-point.csv`, { bsd: 2 }, /line 2: .*may be 1200/],
  [`${T} --measurement v --number v.n nested-number.ndjson`, { '{"n":7}': 2 }, /^$/],
  [`${T} --measurement v --number n nested-number.ndjson`, expect.anything(), /--number "n" matches no/],
  [`${T} --input-format lines nul-padded.txt`, { fig: 3 }, /line 1: .*zero bytes/],
  [`${AGGREGATE} --strict nul-padded-reports.ndjson`, { fig: 3 }, /^$/],
  [`${T} --input-format lines progress.txt`, { "a\rb\rc\rd\re": 1, ready: 2 }, /line 1: .*carriage return/],
  [`${T} --input-format lines --encoding windows-949 korean.txt`, { 똠: 1 }, /^$/],
  [`${AGGREGATE} reports.tar.gz`, undefined, /is a tar archive/],
  [`${ROUND} --skip-invalid --input-format csv events.parquet`, undefined, /is a Parquet file\n.*convert it/],
  [`${T} sequence.json`, { a: 2 }, /^$/],
  [`${T} --no-header --measurement 2 headerless.csv`, { beos: 2, bsd: 1 }, /^$/],
  [`${T} --delimiter ' ' --measurement method w3c.log`, { GET: 1, PUT: 1 }, /^$/],
  [`${T} --measurement log.os docker.ndjson`, { bsd: 1 }, /^$/],
  [`${AGGREGATE} glued-reports.ndjson`, undefined, /star filter --split/],
])("star %s", async (command, expected, message) => {
  const { status, stdout, stderr } = await run(new Workspace(), command, faults);
  const rows = (await counts(stdout)).map(([value, count]) => [
    typeof value === "string" ? value : JSON.stringify(value),
    count,
  ]);
  expect([status, Object.fromEntries(rows)]).toEqual(expected ? [0, expected] : [1, {}]);
  expect(stderr).toMatch(message);
});
