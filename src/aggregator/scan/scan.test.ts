// Holds the WebAssembly scanner against each format's own parser, which is the rule.

import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readReport } from "../../formats/reports/report-lines.js";
import { read } from "../../platform/spill/scratch.js";
import { linesOf } from "../../platform/text/lines.js";
import { formatReport } from "../../protocol/report.js";
import { flatMessage, nestedMessage } from "../../testing/brave.js";
import { forger, liteRound } from "../../testing/forge.js";
import { fuzz } from "../../testing/fuzz.js";
import { damaged } from "../../testing/wire.js";
import { Findings } from "../findings.js";
import { constellationFormat, staFormat } from "../formats/brave.js";
import { createJob } from "../job.js";
import { extentOf } from "../records/blocks.js";
import { LINES, recordKernel } from "../records/kernel.js";
import { PageWriter, recordsIn } from "../records/record.js";
import { scan } from "../tasks.js";

const rounds = [
  liteRound(),
  liteRound({ field: "f255", harden: "pbkdf2:1", collection: "a-much-longer-name" }),
  liteRound({ layers: 2 }),
];
const bytes = (min, max = min) =>
  fc.oneof(
    fc.uint8Array({ minLength: min, maxLength: max, size: "max" }),
    fc
      .tuple(fc.integer({ min, max }), fc.constantFrom(0, 0xff))
      .map(([length, byte]) => new Uint8Array(length).fill(byte)),
  );

/** Lengths and values on both sides of every limit. */
const report = fc.constantFrom(...rounds).chain((round) =>
  fc
    .record({
      tag: fc.oneof({ weight: 9, arbitrary: bytes(48) }, bytes(47, 49)),
      share: fc
        .tuple(
          bytes(12),
          bytes(round.field === "f129" ? 16 : 31),
          fc.constantFrom([0], [0], [0], [1], [2], [0x7e], [0x7f], [0x80], [], [0, 0]),
        )
        .map((parts) => Buffer.concat(parts.map((part) => Buffer.from(part)))),
      ciphertext: fc.oneof(
        { weight: 50, arbitrary: bytes(16, 90) },
        fc.constantFrom(49_166, 49_167).map((length) => Buffer.alloc(length)),
      ),
    })
    .map((body) => formatReport(round.label, body)),
);
const character = fc.oneof(
  fc.constantFrom(...'"\\{},: \r\t\n=+/-_@[`AZaz09\0', "", "\\u0041", "\xef\xbb\xbf"),
  fc.nat(255).map(String.fromCharCode),
);
const edit = fc.tuple(fc.nat(400), fc.constantFrom(0, 1, 1, 1, 999), character);
const line = fc
  .tuple(report, fc.array(edit, { maxLength: 2 }), fc.constantFrom("\n", "\n", "\r\n"))
  .map(
    ([text, edits, end]) =>
      edits.reduce((all, [at, cut, put]) => all.slice(0, at) + put + all.slice(at + cut), text) + end,
  );

const sorted = (page) => Array.from(recordsIn([page]), (record) => record.toString("hex")).sort();

test("accepts and rejects just what parseReport does", () => {
  fc.assert(
    fc.property(fc.array(line, { maxLength: 12 }), (lines) => {
      const job = createJob({ rejects: true, memory: 1 << 20 }, 1);
      const chunk = { bytes: Buffer.from(lines.join(""), "latin1"), firstLine: 7 };
      const expected = { records: new PageWriter(48), rejects: [] };
      for (const each of linesOf(chunk)) {
        const result = readReport(each);
        const place = { source: 3, line: each.number };
        if ("kind" in result) expected.rejects.push({ ...place, reason: result.reason });
        else
          expected.records.add(
            result.round.label,
            Buffer.concat([result.tag, result.share, result.ciphertext]),
            place,
          );
      }

      const scanned = scan({ job, source: 3, chunk });
      const findings = new Findings(job);
      findings.adopt(scanned.findings);
      expect(sorted(read(job.scratch, extentOf(scanned.block)))).toEqual(sorted(expected.records.take()));
      expect([...findings.rejected()]).toEqual(expected.rejects);
    }),
    { numRuns: Number(process.env.FUZZ_RUNS ?? 1500) },
  );
});

test("takes the writer's own spelling without help from JSON.parse", () => {
  const make = forger(rounds[0], "1");
  const lines = [0, 1, 2].map(
    (extra) => `${formatReport(rounds[0].label, make({ x: 1, plaintext: "1\0".padEnd(2 + extra, "\0") }))}\n`,
  );
  const others = [];
  const host = {
    lines: LINES.reports,
    limitsOf: () => [29, 1, 18, 49_166],
    otherLine: (_line, index) => others.push(index),
  };
  const records = recordKernel("scan").scan(Buffer.from([...lines, ` ${lines[0]}`].join("")), 0, 1, host);
  expect([...recordsIn([records])]).toHaveLength(3);
  expect(others).toEqual([3]);
});

const sender = (x, threshold = 3) => ({ x, threshold });
const long = "long ".repeat(40);

describe.each([
  [
    "sta-rs",
    staFormat(Buffer.from("e")),
    ["", "a", "ab", long].map((aux, x) => flatMessage("v", sender(x + 2), aux)),
  ],
  ...[false, true].map((postcard) => [
    "constellation",
    constellationFormat,
    [
      nestedMessage(["a"], sender(2), { postcard, epoch: 0 }),
      nestedMessage(["ab", "c"], sender(3), { postcard, epoch: 10 }),
      nestedMessage([long, "b", "c"], sender(4), { postcard, epoch: 100, data: "d" }),
      nestedMessage(["abc", "b"], sender(5), { postcard, epoch: 255 }),
    ],
  ]),
])("%s messages", (inputFormat, format, messages) => {
  const spelled = (bytes) => Buffer.from(bytes).toString("base64");

  test("are accepted and rejected just as by the format's parser", () => {
    // x = 0 and x = 1 lie beyond 2^128, and 4 is above the job's threshold.
    const rare = [sender(0), sender(1), sender(9, 4)].map((each) =>
      inputFormat === "sta-rs" ? flatMessage("v", each) : nestedMessage(["a", "b"], each),
    );
    const message = fc.oneof(fc.constantFrom(...messages, ...rare), ...messages.map(damaged));
    const edited = fc
      .tuple(message, fc.option(edit, { freq: 2 }), fc.constantFrom("\n", "\n", "\r\n", "=\n", "AAAA\n"))
      .map(([bytes, change, end]) => {
        const [at, cut, put] = change ?? [0, 0, ""];
        return spelled(bytes).slice(0, at) + put + spelled(bytes).slice(at + cut) + end;
      });
    fc.assert(
      fc.property(fc.array(edited, { maxLength: 8 }), (lines) => {
        const job = createJob({ inputFormat, threshold: 3, rejects: true, memory: 1 << 20 }, 1);
        const chunk = { bytes: Buffer.from(lines.join(""), "latin1"), firstLine: 7 };
        const expected = { records: new PageWriter(32), rejected: [] };
        for (const { bytes, number } of linesOf(chunk)) {
          const result = format.parse(bytes);
          if ("kind" in result || result.round.threshold > 3) expected.rejected.push(number);
          else expected.records.add(result.round.label, result.body, { source: 3, line: number });
        }

        const { block, findings: found } = scan({ job, source: 3, chunk });
        const findings = new Findings(job);
        findings.adopt(found);
        expect(sorted(read(job.scratch, extentOf(block)))).toEqual(sorted(expected.records.take()));
        expect(Array.from(findings.rejected(), ({ line }) => line)).toEqual(expected.rejected);
      }),
      fuzz(500),
    );
  });

  test("in the crates' own spelling need no help from the parser", () => {
    const others = [];
    const host = {
      lines: format.lines,
      minThreshold: 1,
      maxThreshold: 3,
      otherLine: (_line, index) => others.push(index),
    };
    const text = [...messages.map(spelled), ` ${spelled(messages[0])}`, ""].join("\n");
    expect([...recordsIn([recordKernel("scan").scan(Buffer.from(text), 0, 1, host)])]).toHaveLength(4);
    expect(others).toEqual([4]);
  });
});
