import { expect, test } from "vitest";
import { readAs } from "../../testing/reading.js";

const read = (text, options = {}) => readAs("t.csv", text, { measurement: ["word"], ...options });

test("a table that comes in one large read keeps its quoted lines and its line numbers", async () => {
  const text = `n,word\n${'1,"é\nb"\n'.repeat(20_000)}2\n`;
  const { records, notes } = await readAs("t.csv", text, { measurement: ["word"], skipInvalid: true }, [
    1 << 20,
  ]);
  expect(records).toEqual(Array(20_000).fill('"é\\nb"'));
  expect(notes.skipped.first).toContain("t.csv line 40002:");
});

test.each([
  ["semicolons", "n;word\n1,5;a\n2,5;b\n"],
  ["bars", "n|word\n1|a\n2|b\n"],
  ["tabs under the name .csv", "n\tword\n1\ta\n2\tb\n"],
  ["a sep= line", "sep=:\nn:word\n1:a\n2:b\n"],
  ["a title", "Words, by number\nExported today\n\nn,word,x\n1,a,x\n2,b,x\n"],
  ["a title that is the column's name", "Word\n\nn,word\n1,a\n2,b\n"],
  ["a padded title", "Word,,\n,,\nn,word,\n1,a,\n,,\n2,b,\n"],
  ["PowerShell's type line", '#TYPE System.Object\n"n","word"\n"1","a"\n"2","b"\n'],
  ["another case and outer spaces", "n, WORD \n1,a\n2,b\n"],
  ["an exact name before a loose one", "Word,word\nx,a\nx,b\n"],
  ["a space after each comma", 'n, word\n1, "a"\n2, b\n'],
  ["a line break in a name", '"n\n(count)",word\n1,a\n2,b\n'],
  ["separators at the ends of rows", "n,word\n1,a,\n2,b,,\n"],
  ["a repeated header", "n,word\n1,a\nN,Word\n2,b\n"],
  ["a repeated sep= line", "sep=;\nn;word\n1;a\nsep=;\nn;word\n2;b\n"],
  ["bad bytes in a column that is not picked", Buffer.from("n,word\n\xe9,a\n2,b\n", "latin1")],
])("%s", async (_, text) => {
  expect(await read(text)).toEqual({ records: ['"a"', '"b"'], notes: { count: 2, withAux: 0 } });
});

test.each([
  ["data that repeats the name, under an unnamed index", ",word\n0,a\n1,word\n2,b\n", {}, ["a", "word", "b"]],
  ["data that repeats the name beside another separator", "word\na\nword;b\nc\n", {}, ["a", "word;b", "c"]],
  ["punctuation after a comma and a space", "n, word\n1, /a\n2, (b)\n3, _c\n", {}, ["/a", "(b)", "_c"]],
  ["quotes", 'word\n"a,""b""\r\nc"\n5" disk\n"x" y\n', {}, ['a,"b"\nc', '5" disk', '"x" y']],
  ["--literal-quotes", 'word\n"a\n"b"\n', { literalQuotes: true }, ['"a', '"b"']],
  ["--trim", 'n,word\n1, /a \n2, "b,c"\n', { trim: true }, ["/a", "b,c"]],
  ["a --delimiter of several bytes", "n§word\n1§ç\n", { delimiter: "§" }, ["ç"]],
  ["digits without --number", "word\n007\n1.0\n", {}, ["007", "1.0"]],
])("cells are exact: %s", async (_, text, options, words) => {
  expect((await read(text, options)).records).toEqual(words.map((word) => JSON.stringify(word)));
});

test("picks several columns, and leaves an empty aux out", async () => {
  const text = "a,b,n,aux\nx,y,1,\nx,z,,k\n";
  expect((await read(text, { measurement: ["b", "a"] })).records).toEqual(['["y","x"]', '["z","x"] "k"']);
  const options = { measurement: ["a"], aux: ["n", "b"], number: ["n"] };
  expect((await read(text, options)).records).toEqual(['"x" {"b":"y","n":1}', '"x" {"b":"z"}']);
});

test.each([
  ["007", "7"],
  [" +1.50 ", "1.5"],
  ["-.5", "-0.5"],
  ["-0", "0"],
  ["1E3", "1000"],
  ["9007199254740993", "9007199254740993"],
])("--number reads %j as %s", async (cell, expected) => {
  expect((await read(`word\n${cell}\n`, { number: ["word"] })).records).toEqual([expected]);
});

test.each(["1,5", "1,234.5", "1 000", "NaN", "0x10", "12%", "１２", ".", `${"0".repeat(500_000)}x`])(
  "--number refuses spelling %#",
  async (cell) => {
    await expect(read(`word\n"${cell}"\n`, { number: ["word"] })).rejects.toThrow(
      /line 2: .* is not a number/,
    );
  },
);

test.each([
  ["outer spaces", "n,word\n1,a\n2,a \n", 3],
  ["equals the header", "word\na\nword\nb\n", 3],
  ["above the header", "key,value\nos,linux\nword,a\nb,c\n", 4],
])("doubts are noted: %s", async (what, text, line) => {
  const [[doubt, seen]] = (await read(text)).notes.doubts;
  expect(doubt.what).toContain(what);
  expect(seen).toEqual({ count: 1, first: `t.csv line ${line}` });
});

test.each([
  ["3,", "empty or null"],
  ["Total", "the row has 1 cell, and the header has 2"],
  ["3,hush,hush", "the row has 3 cells"],
  [`3,${"hush".repeat(300_000)}`, "longer than 1 MiB"],
])("bad row %# is located past a cell of two lines, and can be skipped", async (row, why) => {
  const text = `Title\nn,word\n"1\n2",a\n${row}\n4,b\n`;
  await expect(read(text)).rejects.toThrow(new RegExp(`^t.csv line 5: (?!.*hush).*${why}`));
  const { records, notes } = await read(text, { skipInvalid: true });
  expect([records, notes.skipped.count]).toEqual([['"a"', '"b"'], 1]);
});

test.each([
  ['n,word\n1,"hush\n2,b\n', /line 2: a quote that opens here/],
  ['n,word\n1,"hush\n2,b\n3,"c"\n4,d\n', /line 2: a quote that opens here/],
  ["n,word\n1,hush\nword,n\nhush,2\n", /line 3: .* columns in another order/],
  ["word,word\nhush,hush\n", /2 columns are named "word"/],
  [",name\n0,hush\n1,b\n", /line 1: no column is named "word"; the columns are "", "name"/],
  ["hush,linux\nb,linux\n", /seems to have no header row/],
  ["17,hush\n18,b\n", /seems to have no header row/],
  ["hush\nb\nhush\n", /seems to have no header row/],
])("%j is refused, even with --skip-invalid", async (text, why) => {
  const error = await read(text, { skipInvalid: true }).catch((thrown) => thrown);
  expect(error.message).toMatch(why);
  expect(error.message).not.toContain("hush");
});

/** The records, and each doubt as its line and its words. */
async function doubted(text, options) {
  const { records, notes } = await read(text, options);
  const doubts = [...(notes.doubts ?? [])].map(
    ([{ what, advice }, { first }]) => `${first}: ${what}; ${advice}`,
  );
  return { values: records.map((record) => JSON.parse(record)), doubts };
}

test.each([
  "word,n\na,1\nword,n,x\nb,2,y\nc,3,y\n",
  "word,n\n\na,1\n\nword,n,x\n\nb,2,y\n",
  "word,n\na,1\nb,2\nword,x,y\nc,3,y\n",
  "word\na\nb\nword,n\nc,3\n",
  "word,n,x\na,1,y\nword,n\nb,2\n",
])("rows above a header of another width count, and those below are reported: %j", async (text) => {
  await expect(read(text)).rejects.toThrow(/line \d: a header comes again, with other columns/);
  const { records, notes } = await read(text, { skipInvalid: true });
  expect(records[0]).toBe('"a"');
  expect(records.length + notes.skipped.count).toBe(text.trim().split(/\n+/).length - 1);
});

test.each(["word,n\na,1\nm,word\n2,b\n", "word,x\na,y\nx,z,word\ny,y,b\n", "word,n\na,1\nn,word,\n2,b,\n"])(
  "a header that moves the picked column stops the run: %j",
  (text) => expect(read(text, { skipInvalid: true })).rejects.toThrow(/line 3: .* another order/),
);

test.each([
  ["word,n\na,1\nb,2\n\nland,n\nc,3\n", 5, "another table"],
  ["word,n\na,1\n,\nLands,\nland,size\nc,3\n", 5, "another table"],
  ["word,n\na,1\nland,n\nc,3\n", 3, "another table"],
  ["word,x\na,y\n\nland,x\nc,y\n", 4, "another table"],
  ["word,x\na,y\nland,x\nc,y\n", 3, "another table"],
  ["word,x\na,y\nz,word\ny,b\n", 3, "another table"],
  ["word\na\nb\nword;n\nc;1\n", 4, "another table"],
  ["a,1\nword,n\nb,2\n", 3, "above the header"],
  ["a,1\nb,2\nword,n\n", 4, "above the header"],
  ["x,y\n1,2\n3,4\n\nword,n,m\na,1,2\n", 6, "above the header"],
  ["word\na\n\nword,n\nb,1\n", 5, "above the header"],
  ['n\tword\n1\t"a\n2\tb"\n', 2, "--literal-quotes"],
  ['word,n\n"a,1\nb,2\nc",3\n', 2, "--literal-quotes"],
  ['n,word\n1,"a \\"b\\" c"\n', 2, "--backslash-escapes"],
  ["n,word\n1,\\N\n", 2, "--backslash-escapes"],
  ["n\tword\n1\tD:\\\\x\n", 2, "--backslash-escapes"],
  ["n\tword\n1\ta\\nb\n", 2, "--backslash-escapes"],
  ["n,word\n1,a\rb\rc\rd\re\n2,f\n", 2, "carriage return"],
  [`n,word\n1,a\n${"\0".repeat(9)}2,b\n`, 3, "zero bytes"],
])("%j is doubted at line %i", async (text, line, why) => {
  expect((await doubted(text)).doubts).toEqual([expect.stringMatching(`^t.csv line ${line}: .*${why}`)]);
});

test.each([
  "word,n\na,1\nb,2\n\nc,n/a\n\nd,4\n",
  "word,n\n\na,1\n\nb,many\n",
  "word,x\na,y\nb,y\n\nc,z\n",
  'n,word\n1,"Main Street\nLeeds, England"\n',
  "n\tword\n1\tC:\\temp\\new\n2\t\\\\host\\share\n",
  'n,word\n1,"{""a"":""\\""b""}"\n',
  "# made today\nword\na\n",
  'n,word\r1,"a\nb"\r2,c\r',
])("%j is not doubted", async (text) => {
  expect((await doubted(text)).doubts).toEqual([]);
});

test("a row that reads like a sep= line is data, unless the header follows", async () => {
  expect((await doubted("word\nsep=;\nSEP=1\na\nsep=|\n")).values).toEqual(["sep=;", "SEP=1", "a", "sep=|"]);
  await expect(read("n,word\n1,a\nsep=;\n2,b\n")).rejects.toThrow("line 3: the row has 1 cell");
});

test("a point before three digits is doubted only among semicolons", async () => {
  const number = { number: ["word"] };
  expect(await doubted("n;word\n1;0.125\n2;1.25\n3;-12.500\n", number)).toEqual({
    values: [0.125, 1.25, -12.5],
    doubts: [expect.stringMatching("line 4: .*thousands")],
  });
  expect((await doubted("n,word\n1,12.500\n", number)).doubts).toEqual([]);
});

test("--backslash-escapes reads what databases write, and keeps count of the lines", async () => {
  const cells = ['"a \\"b\\""', "c\\,d", "e\\\nf", "\\\\N", "i\\t\\r\\0\\Z\\é", '"g\\\\"', '"h""i"'];
  const text = `n,word\n${cells.map((cell) => `\\N,${cell}\n`).join("")}\\N,\\N\n`;
  const options = { backslashEscapes: true, skipInvalid: true, aux: ["n"] };
  expect(await doubted(text, options)).toEqual({
    values: ['a "b"', "c,d", "e\nf", "\\N", "i\t\r\0\x1aé", "g\\", 'h"i'],
    doubts: [],
  });
  expect((await read(text, options)).notes.skipped).toEqual({
    count: 1,
    first: expect.stringContaining("line 10"),
  });
  for (const row of ["1,a\\,b", '1,"a\\"\n'])
    await expect(read(`n,word\n${row}\n2,"b\n`)).rejects.toMatchObject({
      hint: expect.stringContaining("--backslash-escapes"),
    });
});

test.each([
  ["x,a\nx,a\n\uFEFFx,a\n2,1\n", ["2"], ["a", "a", "a", "1"]],
  ["\n1,5;a\n2;b\n3;c\n", ["2"], ["a", "b", "c"]],
  [
    "a\tb\t\nc\td\te\n",
    ["2", "1"],
    [
      ["b", "a"],
      ["d", "c"],
    ],
  ],
  ["a\nb\n", undefined, ["a", "b"]],
])("--no-header numbers the columns of %j", async (text, measurement, values) => {
  expect(await doubted(text, { header: false, measurement })).toEqual({ values, doubts: [] });
});

test("--no-header is asked for, and does not guess between separators", async () => {
  expect((await doubted("x,2\ny,3\n", { measurement: ["2"] })).doubts).toEqual([
    expect.stringContaining("--no-header"),
  ]);
  await expect(read("hush,7\nb,8\n")).rejects.toMatchObject({
    message: expect.not.stringContaining("hush"),
    hint: expect.stringContaining("--no-header"),
  });
  await expect(read("1,5;a\n2,5;b\n", { header: false })).rejects.toThrow('any of ",", ";"');
});

test.each([" ", "\t"])("a W3C log with %j in its rows follows each #Fields line", async (space) => {
  const text = `#Version: 1.0\n#Fields: word n\na${space}1\n#Date: today\n#Fields: n x word\n2${space}-${space}b\n`;
  for (const delimiter of [undefined, space])
    expect(await doubted(text, { delimiter })).toEqual({ values: ["a", "b"], doubts: [] });
  await expect(read(`${text}#Fields: n\n3\n`, { skipInvalid: true })).rejects.toThrow(
    'line 7: no column is named "word"',
  );
});
