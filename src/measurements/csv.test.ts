import { expect, test } from "vitest";
import { readAs } from "../testing/reading.js";

const read = (text, options = {}) => readAs("t.csv", text, { measurement: ["word"], ...options });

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
