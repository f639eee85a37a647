import fc from "fast-check";
import { expect, test } from "vitest";
import { StarError } from "../../errors.js";
import { jsonValues } from "../../platform/text/json-values.js";
import { lineChunks, linesOf } from "../../platform/text/lines.js";
import { withoutHoles } from "../../platform/text/repairs.js";
import { fuzz, readSizes, soup } from "../../testing/fuzz.js";
import { inPieces, readAs } from "../../testing/reading.js";

const JSON_SOUP = soup([
  ...'{}[],:"\\ \n\r\0\x1e1-e\uFEFFé',
  '"a"',
  "null",
  "\n  ",
  '{"measurement":',
  '"b"}\n',
]);
const CSV_SOUP = soup([...',;\t" \n\r\0\uFEFFé1', "measurement", "aux", "sep=", '""', "\r\n"]);

async function collect(items) {
  const all = [];
  for await (const item of items) all.push(item);
  return all;
}

test("lines are what splitting at newlines gives, however the bytes arrive", () =>
  fc.assert(
    fc.asyncProperty(
      soup([..."\n\n\r a€\u2028\uFEFF"], 60),
      readSizes,
      fc.nat(30),
      async (text, sizes, minBytes) => {
        const chunks = await collect(lineChunks(inPieces(text, sizes), minBytes, 12));
        const found = chunks.flatMap((chunk) => [...linesOf(chunk)]);
        const expected = text.split("\n").flatMap((line, index) => {
          if (Buffer.byteLength(line) > 12) return [[index + 1, null]];
          return /^\uFEFF?[ \r]*$/.test(line) ? [] : [[index + 1, line.replace(/^\uFEFF/, "")]];
        });
        expect(found.map(({ number, bytes, problem }) => [number, problem ? null : `${bytes}`])).toEqual(
          expected,
        );
      },
    ),
    fuzz(),
  ));

test("holes go and nothing else does, however the bytes arrive", () =>
  fc.assert(
    fc.asyncProperty(
      soup([..."\0\0\na"]),
      readSizes,
      fc.integer({ min: 1, max: 3 }),
      async (text, sizes, shortest) => {
        const holes = [];
        const kept = await collect(
          withoutHoles(inPieces(text, sizes), { shortest, onHole: (line) => holes.push(line) }),
        );
        const hole = new RegExp(`^\0{${shortest},}`);
        const lines = text.split("\n");
        expect(`${Buffer.concat(kept)}`).toBe(lines.map((line) => line.replace(hole, "")).join("\n"));
        expect(holes).toEqual(lines.flatMap((line, index) => (hole.test(line) ? index + 1 : [])));
      },
    ),
    fuzz(),
  ));

test("the splitter finds every JSON value, in any layout", () =>
  fc.assert(
    fc.asyncProperty(
      fc.array(fc.jsonValue({ maxDepth: 3, stringUnit: "binary" }), { maxLength: 4 }),
      fc.constantFrom(0, 2, "\t"),
      fc.boolean(),
      readSizes,
      async (values, indent, listed, sizes) => {
        const text = (listed ? [values] : values)
          .map((value) => JSON.stringify(value, null, indent))
          .join("\n");
        const pieces = (await collect(jsonValues(inPieces(text, sizes), listed))).flat();
        expect(JSON.stringify(pieces.map(({ bytes }) => JSON.parse(`${bytes}`)))).toBe(
          JSON.stringify(values),
        );
      },
    ),
    fuzz(),
  ));

test("the splitter makes the same of nonsense, however the bytes arrive", () =>
  fc.assert(
    fc.asyncProperty(JSON_SOUP, fc.boolean(), fc.boolean(), readSizes, async (text, lists, glued, sizes) => {
      const split = async (pieces) => (await collect(jsonValues(pieces, lists, glued))).flat();
      expect(await split(inPieces(text, sizes))).toEqual(await split(inPieces(text)));
    }),
    fuzz(),
  ));

test("a record cut anywhere costs no other record", () =>
  fc.assert(
    fc.asyncProperty(fc.jsonValue({ maxDepth: 3 }), fc.nat(), async (measurement, at) => {
      const line = JSON.stringify({ measurement });
      const cut = line.slice(0, 1 + (at % (line.length - 1)));
      const { records, notes } = await readAs("m.ndjson", `1\n${cut}\n{"measurement":2}\n3`, {
        skipInvalid: true,
      });
      expect([records, notes.skipped.count]).toEqual([["1", "2", "3"], 1]);
    }),
    fuzz(),
  ));

test("every cell of a well-formed table comes back exactly", () => {
  const cell = fc
    .oneof(soup([...',;|\t" \n\0/(_)é€àa'], 6), fc.string({ unit: "grapheme" }))
    .filter((text) => /\S/.test(text));
  return fc.assert(
    fc.asyncProperty(
      fc.array(fc.tuple(cell, cell), { maxLength: 5 }),
      fc.constantFrom(",", ";", "\t", "|", ", ", "; "),
      fc.constantFrom("\n", "\r\n"),
      fc.boolean(),
      async (rows, separator, end, quoteAll) => {
        const quoted = (text) =>
          quoteAll || /^\s|[",;|\t\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
        const text = [["measurement", "aux"], ...rows]
          .map((row) => row.map(quoted).join(separator))
          .join(end);
        const expected = rows.map(
          ([value, aux]) => `${JSON.stringify(value.normalize("NFC"))} ${JSON.stringify(aux)}`,
        );
        expect((await readAs("m.csv", text)).records).toEqual(expected);
      },
    ),
    fuzz(),
  );
});

test.each([
  ["ndjson", JSON_SOUP],
  ["json", JSON_SOUP],
  ["csv", fc.tuple(fc.constantFrom("", "measurement,aux\n"), CSV_SOUP).map((parts) => parts.join(""))],
  ["lines", fc.uint8Array({ maxLength: 30 })],
])("nonsense as %s gives records or a worded error, however the bytes arrive", (inputFormat, contents) =>
  fc.assert(
    fc.asyncProperty(contents, fc.boolean(), readSizes, async (content, skipInvalid, sizes) => {
      const outcome = (pieces) =>
        readAs("m", content, { inputFormat, skipInvalid }, pieces).catch((error) => {
          expect(error).toBeInstanceOf(StarError);
          return error.message;
        });
      expect(await outcome(sizes)).toEqual(await outcome(undefined));
    }),
    fuzz(),
  ),
);
