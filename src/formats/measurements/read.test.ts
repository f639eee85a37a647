import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { readAs, SAVED_AS } from "../../testing/reading.js";
import { toLines } from "../../testing/workspace.js";

const WORDS = ["café", "日本\u2028語 😀", "café"];
const RECORDS = WORDS.map((measurement) => ({ id: 1, measurement }));
const EXPECTED = WORDS.map((word) => `"${word}"`);
const table = (separator) =>
  `id${separator}measurement\n${WORDS.map((word) => `1${separator}${word}\n`).join("")}`;
const records = async (...args) => (await readAs(...args)).records;

describe.each([
  ["NDJSON", "m.ndjson", toLines(RECORDS), {}],
  ["bare values", "standard input", toLines(WORDS), {}],
  [
    "pretty-printed values",
    "standard input",
    RECORDS.map((each) => `${JSON.stringify(each, null, 2)}\n`).join(""),
    {},
  ],
  ["a JSON array", "m.json", `${JSON.stringify(RECORDS)}\n`, {}],
  ["a pretty-printed array", "M.JSON.GZ", `${JSON.stringify(RECORDS, null, "\t")}\n`, {}],
  ["CSV", "m.csv", table(","), {}],
  ["TSV", "m.tsv", table("\t"), {}],
  ["lines", "m.txt", `${WORDS.join("\n")}\n`, { inputFormat: "lines" }],
])("%s", (_, name, text, options) => {
  test.each(Object.keys(SAVED_AS))("saved as %s, whole and one byte at a time", async (form) => {
    for (const size of [65_536, 1]) {
      const { records, notes } = await readAs(name, SAVED_AS[form](text), options, [size]);
      expect(records).toEqual(EXPECTED);
      expect(notes).toEqual({ count: 3, withAux: 0 });
    }
  });

  test("joined by cat, with a byte order mark in mid-file", async () => {
    expect(await records(name, `\uFEFF${text}\uFEFF${text}`, options)).toEqual([...EXPECTED, ...EXPECTED]);
  });

  test("with holes of zero bytes, one of them longer than any line", async () => {
    const { records, notes } = await readAs(name, `${"\0".repeat(3 << 19)}${text}${"\0".repeat(9)}`, options);
    expect(records).toEqual(EXPECTED);
    expect([...notes.doubts.values()]).toEqual([{ count: 2, first: `${name} line 1` }]);
  });

  test("empty", async () => {
    for (const empty of ["", "\uFEFF", "\r\n", gzipSync("")])
      expect(await records(name, empty, options)).toEqual([]);
  });
});

describe("encodings", () => {
  const lines = { inputFormat: "lines" };

  test.each([
    ["windows-1252", "8020936594e9", '"€ “e”é"'],
    ["latin1", "80", '"€"'],
    ["shift_jis", "93fa967b", '"日本"'],
    ["windows-949", "8c63b0a1", '"똠가"'],
    ["big5-hkscs", "88628740", '"\u00ca\u0304䏰"'],
    ["gbk", "81308436", '"¥"'],
    ["koi8-u", "ae", '"ў"'],
    ["utf-16le", "e5652c67", '"日本"'],
    ["windows-1252", "efbbbfc3a9", '"é"'],
    ["utf-8", "fffee900", '"é"'],
    ["utf-16le", "feff00e9", '"é"'],
    ["utf-8", "61006200", '"a\\u0000b\\u0000"'],
    ["utf-16be", "4e004e00", '"一一"'],
    ["utf-16le", "004e004e", '"一一"'],
    ["utf-8", Buffer.from("BZh91AY&SY").toString("hex"), '"BZh91AY&SY"'],
    ["windows-1252", "d0cf11e0", '"ÐÏ\\u0011à"'],
  ])("%s reads %s", async (encoding, hex, expected) => {
    for (const size of [1, 100])
      expect(await records("m", Buffer.from(hex, "hex"), { ...lines, encoding }, [size])).toEqual([expected]);
  });

  test.each([
    ["m.ndjson", '"a"\n"caf\xe9"\n', {}],
    ["m.csv", "measurement\ncaf\xe9\n", {}],
    ["m.txt", "a\ncaf\xe9\n", lines],
  ])("bytes that are not UTF-8 in %s name the line and the flag", async (name, text, options) => {
    await expect(readAs(name, Buffer.from(text, "latin1"), options)).rejects.toMatchObject({
      message: `${name} line 2: the text is not UTF-8`,
      hint: expect.stringContaining("--encoding"),
    });
  });

  test("bytes that the named encoding lacks are refused", () =>
    expect(readAs("m", Buffer.from("b0ff", "hex"), { ...lines, encoding: "euc-kr" })).rejects.toThrow(
      "m is not valid euc-kr",
    ));

  test("a UTF-32 mark outranks the flag", () =>
    expect(
      readAs("m", Buffer.from("fffe000061000000", "hex"), { ...lines, encoding: "utf-8" }),
    ).rejects.toThrow("m is in UTF-32"));

  test.each(["BZh91Abc", "PAR1", "BMI,age", "BMI\0age"])(
    "%j only starts like another format",
    async (line) => {
      expect(await records("m", `${line}\n`, lines)).toEqual([JSON.stringify(line)]);
    },
  );

  const zipped = gzipSync('"a"\n'.repeat(100));
  test.each([
    ["cut short", zipped.subarray(0, -3)],
    ["damaged", Buffer.concat([zipped.subarray(0, -8), Buffer.alloc(8, 1)])],
    ["followed by other data", Buffer.concat([zipped, Buffer.from('\0"b"\n')])],
    ["Excel workbook", Buffer.from("PK\x03\x04 and more")],
    ["bzip2", Buffer.from("425a68393141592653598c8fb0b900000001", "hex")],
    ["zstd", Buffer.from("28b52ffd0000", "hex")],
    ["tar archive", gzipSync(`${"m.csv".padEnd(257, "\0")}ustar\x0000`.padEnd(1024, "\0"))],
    ["Parquet", Buffer.from("PAR1\x15\x00")],
    ["SQLite", Buffer.from("SQLite format 3\0")],
    ["twice", gzipSync(zipped)],
    ["UTF-32", Buffer.from("fffe000061000000", "hex")],
    ["not valid utf-16le", Buffer.from("fffe220000d82200", "hex")],
  ])("a file is refused by name, even with --skip-invalid: %s", async (why, bytes) => {
    await expect(readAs("m.gz", bytes, { skipInvalid: true })).rejects.toThrow(new RegExp(`m\\.gz .*${why}`));
  });
});

describe("JSON", () => {
  const record = '{"a.b":"exact","a":{"b":"inner","c":[5,6]},"x,y":1,"x":2,"y":3,"n":" 07 ","no":null}';

  test.each([
    [{ measurement: ["a.b"] }, '"exact"'],
    [{ measurement: ["a.c.1"], aux: ["x"] }, "6 2"],
    [{ measurement: ["y", "x"] }, "[3,2]"],
    [{ measurement: ["x", "y"] }, "1"],
    [{ measurement: ["x"], aux: ["y", "a.c", "no", "absent"] }, '2 {"a.c":[5,6],"y":3}'],
    [{ measurement: ["n"], number: ["n"] }, "7"],
    [{ measurement: ["n"], trim: true }, '"07"'],
  ])("%j picks %s", async (options, expected) => {
    expect(await records("m.ndjson", record, options)).toEqual([expected]);
  });

  test.each(["toString", "__proto__", "a.c.length", "no"])("%s counts as missing", async (name) => {
    await expect(readAs("m.ndjson", record, { measurement: [name] })).rejects.toThrow(
      /names are "a\.b", "a", /,
    );
  });

  const events = [{ event: "Get" }, { event: "Put" }];
  test.each([
    [{ Records: events }, "event", "jq -c '.Records[]'"],
    [{ Records: events }, "Records.event", 'the list in "Records"'],
    [{ tags: ["a"], hits: { total: 2, hits: events } }, "event", "jq -c '.hits.hits[]'"],
    [{ "it's $(x)": events }, "event", `jq -c '."it\\u0027s $(x)"[]'`],
    [{ Records: Array(40_000).fill(events).flat() }, "event", "jq -c '.Records[]'"],
    [{ tags: ["a"], none: [] }, "event", "pick the right name"],
  ])("the hint points to a wrapped list of records, if there is one (%#)", async (wrapper, name, hint) => {
    await expect(readAs("m.json", JSON.stringify(wrapper), { measurement: [name] })).rejects.toMatchObject({
      hint: expect.stringContaining(hint),
    });
  });

  test.each([
    ["m.json", '["a","b"]', ['"a"', '"b"']],
    ["m.json", '["a"]\n["b"]\n', ['["a"]', '["b"]']],
    ["m.json", '[]\n[{"measurement":1}][]', ["1"]],
    ["m.json", "[]\n[]\n", []],
    ["m.ndjson", '["a","b"]', ['["a","b"]']],
    ["m.ndjson", '{"measurement":1}{"measurement":2}', ["1", "2"]],
  ])("%s holding %j", async (name, text, expected) => {
    expect(await records(name, text)).toEqual(expected);
  });

  test("an array of objects needs its format, and is doubted if only the file name gives it", async () => {
    const text = JSON.stringify(RECORDS);
    await expect(readAs("m.txt", text)).rejects.toMatchObject({
      hint: expect.stringContaining("--input-format"),
    });
    expect((await readAs("m.ndjson", text)).notes.doubts.size).toBe(1);
    expect((await readAs("m.ndjson", text, { inputFormat: "ndjson" })).notes).toEqual({
      count: 1,
      withAux: 0,
    });
  });

  test("an array larger than any record is streamed", async () => {
    const many = Array.from({ length: 200_000 }, (_, i) => `v${i}`);
    expect((await records("m.json", JSON.stringify(many))).join()).toBe(JSON.stringify(many).slice(1, -1));
  });

  test.each(['[{"measurement":1},\n{"measurement":2}', '[{"measurement":1},\n{"measurement" 2}]'])(
    "a broken array is beyond --skip-invalid: %j",
    async (text) => {
      await expect(readAs("m.json", text, { skipInvalid: true })).rejects.toThrow("m.json line 2");
    },
  );

  test.each([
    ['{"measurement":"hush', "not valid JSON"],
    ['{"measurement":', "not valid JSON"],
    ["404 hush", "not valid JSON"],
    ["# hush", "not valid JSON"],
    ['{"measurement":"hush"},', "a comma follows"],
    ["{'measurement':'hush'}", "double quotes"],
    ['{"measurement":"hush","aux":NaN}', "no NaN"],
    ['{"measurement":1e999}', "too large"],
    ["null", "missing or null"],
    [`"${"hush".repeat(4096)}"`, "the limit is 16383"],
    [`"${"hush".repeat(300_000)}"`, "longer than 1 MiB"],
    [`${"[".repeat(33)}${"]".repeat(33)}`, "nested more than 32"],
    [`${"[".repeat(100_000)}${"]".repeat(100_000)}`, "nested too deeply"],
  ])("bad line %# stops the run, or is skipped alone", async (line, why) => {
    for (const end of ["\n", "\r\n", "\r"]) {
      const text = ['"a"', line, '{"measurement":"b"}', '"c"'].join(end);
      const error = await readAs("m.ndjson", text).catch((thrown) => thrown);
      expect(error.message).toMatch(new RegExp(`^m.ndjson line 2: .*${why}`));
      expect(error.hint).toContain("--skip-invalid");
      expect(error.message + error.hint).not.toContain("hush");
      const { records, notes } = await readAs("m.ndjson", text, { skipInvalid: true });
      expect([records, notes.skipped.count]).toEqual([['"a"', '"b"', '"c"'], 1]);
    }
  });

  test("no part of a broken pretty-printed record is taken for a record", async () => {
    const text = '{\n  "measurement": oops oops,\n  "aux": [\n    "inner"\n  ]\n}\n"next"\n';
    expect(await records("m.ndjson", text, { skipInvalid: true })).toEqual(['"next"']);
  });
});

test("outer spaces on a line are kept and doubted, or trimmed", async () => {
  const kept = await readAs("m", "a \nb\n", { inputFormat: "lines" });
  expect(kept.records).toEqual(['"a "', '"b"']);
  expect([...kept.notes.doubts.values()]).toEqual([{ count: 1, first: "m line 1" }]);
  expect(await records("m", "a \nb\n", { inputFormat: "lines", trim: true })).toEqual(['"a"', '"b"']);
});

test.each([
  ["1\r2\r3\r4\nok\n", ["1\r2\r3\r4", "ok"], "carriage return", 1],
  ["1\r2\r3\n", ["1", "2", "3"], "ends with LF", 3],
  ["ab\0cd\0", ["ab\0cd\0"], "zero byte", 1],
  ["a\n\\N\n", ["a", "\\N"], "backslashes", 2],
])("the lines of %j are doubted", async (text, values, why, line) => {
  const { records, notes } = await readAs("m", text, { inputFormat: "lines" });
  expect(records).toEqual(values.map((value) => JSON.stringify(value)));
  expect([...notes.doubts]).toEqual([
    [expect.objectContaining({ what: expect.stringContaining(why) }), { count: 1, first: `m line ${line}` }],
  ]);
});

test("--backslash-escapes applies to lines", async () => {
  const options = { inputFormat: "lines", backslashEscapes: true, skipInvalid: true };
  expect(await records("m", "é\\tb\n\\N\n", options)).toEqual(['"é\\tb"']);
});

test("an escaped line break is refused in lines, and read by the flags that the hint names", async () => {
  const text = "a\\\\\nb\\\nc\n";
  await expect(records("m", text, { inputFormat: "lines", backslashEscapes: true })).rejects.toMatchObject({
    message: expect.stringContaining("m line 2: the line ends with a backslash"),
    hint: expect.stringContaining("--input-format tsv --no-header --literal-quotes"),
  });
  const table = { inputFormat: "tsv", header: false, literalQuotes: true, backslashEscapes: true };
  expect(await records("m", text, table)).toEqual(['"a\\\\"', '"b\\nc"']);
});

test("in a JSON text sequence, a value that is cut short costs no other", async () => {
  const text = '\x1e"a"\n\x1e{"measurement":"cu\x1e"b"\x1e12\x1e{\n"measurement": 3}\n';
  for (const size of [1, 100]) {
    const { records, notes } = await readAs("m.json", text, { skipInvalid: true }, [size]);
    expect([records, notes.skipped.count]).toEqual([['"a"', '"b"', "3"], 2]);
  }
});

test.each([
  ['{"v":{"n":"7","s":"7"}}', { measurement: ["v"], number: ["v.n"] }, '{"n":7,"s":"7"}'],
  ['{"measurement":1,"aux":[{"n":"07"}]}', { number: ["aux.0.n"] }, '1 [{"n":7}]'],
  ['["7"]', { number: ["measurement.0"] }, "[7]"],
  ['{"a,b":"7"}', { measurement: ["a", "b"], number: ["a", "b"] }, "7"],
  ['{"measurement":1,"other":"n/a"}', { number: ["other"] }, "1"],
  ['{"log":"{\\"n\\":\\"7\\"}\\n"}', { measurement: ["log.n"], number: ["log.n"] }, "7"],
])("names reach inside %s", async (text, options, expected) => {
  const { records, notes } = await readAs("m.ndjson", text, options);
  expect([records, notes.unmatched]).toEqual([[expected], undefined]);
});

test("a name that matches in no record is noted", async () => {
  const text = '{"measurement":{"n":"1"},"a":1}\n{"measurement":2,"b":"2"}\n';
  const { notes } = await readAs("m.ndjson", text, { number: ["n", "b"], aux: ["a", "b", "c"] });
  expect(notes.unmatched).toEqual(['--number "n"', '--aux "c"']);
});

test("skipping every record is an error", () =>
  expect(readAs("m.ndjson", "{}\n{}\n", { skipInvalid: true })).rejects.toMatchObject({
    message: expect.stringMatching(/^no record could be used.* line 1: "measurement" is missing/),
    hint: expect.stringContaining("--measurement"),
  }));
