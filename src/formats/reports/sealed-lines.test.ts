import fc from "fast-check";
import { expect, test } from "vitest";
import { FIELDS } from "../../protocol/fields.js";
import { decodeReport, formatReport } from "../../protocol/report.js";
import { damaged } from "../../testing/wire.js";
import { plainReport } from "./sealed-lines.js";

const filled = (length) => new Uint8Array(length).fill(1, 0, 1);
const LINE = formatReport("1.star.f129.20.none.7.demo", {
  tag: filled(48),
  share: filled(FIELDS.f129.shareBytes),
  ciphertext: filled(80),
});

test("a line that follows a good one gets the parser's verdict", () => {
  const spliced = fc
    .tuple(
      fc.nat(LINE.length),
      fc.nat(2),
      fc.constantFrom("", "A", "B", "8", "=", "+", " ", "\n", '"', "\\u0041", "é"),
    )
    .map(([at, cut, text]) => Buffer.from(LINE.slice(0, at) + text + LINE.slice(at + cut)));
  const property = fc.property(fc.oneof(spliced, damaged(new TextEncoder().encode(LINE))), (bytes) => {
    expect(plainReport(Buffer.from(LINE)).text).toBe(LINE);
    const report = decodeReport(bytes);
    const { round, ciphertext } = report;
    expect(plainReport(bytes)).toEqual(
      round ? { round, text: formatReport(round.label, report), ciphertextBytes: ciphertext.length } : report,
    );
  });
  fc.assert(property, { numRuns: 2000 });
});
