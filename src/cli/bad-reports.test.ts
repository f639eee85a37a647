import { describe, expect, test } from "vitest";
import { forger, liteRound, reportLines } from "../testing/forge.js";
import { range } from "../testing/rounds.js";
import { parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

const K = 4;

async function aggregate(input, flags = "") {
  const work = new QuickWorkspace();
  work.write("r", input);
  const { status, stdout, stderr } = await work.run(`star aggregate r --summary s --rejects x ${flags}`);
  const summary = JSON.parse(work.read("s"));
  const { lines, revealed, hidden, duplicates, rejected, unrecoverable } = summary;
  expect(lines).toBe(
    input
      .toString()
      .split("\n")
      .filter((line) => line.trim() !== "").length,
  );
  expect(revealed + hidden + duplicates + rejected + unrecoverable).toBe(lines);
  const rejects = await parseLines(work.read("x"));
  expect(rejects).toHaveLength(rejected);
  const rows = await parseLines(stdout);
  return {
    status,
    stderr,
    summary,
    rejects,
    rows,
    counts: rows.map(({ measurement, count }) => [measurement, count]),
  };
}

describe.each(["f129", "f255"])("%s", (field) => {
  const round = liteRound({ field, threshold: K });
  const make = forger(round, '"good"');
  const lines = (...bodies) => reportLines(round, bodies);
  const good = lines(...range(K).map((x) => make({ x })));

  test("a report cut at any length is rejected alone", async () => {
    const whole = lines(make({ x: 99 })).trimEnd();
    const cuts = range(whole.length - 1, 1).map((length) => `${whole.slice(0, length)}\n`);
    const { status, counts, rejects } = await aggregate(cuts.join("") + good);
    expect([status, counts]).toEqual([0, [["good", K]]]);
    expect(rejects).toEqual(
      cuts.map((_, i) => ({ file: "r", line: i + 1, reason: "not JSON, or cut short" })),
    );
  });

  test("each malformed report is rejected with its reason", async () => {
    const body = make({ x: 99 });
    const report = JSON.parse(lines(body));
    const p = field === "f129" ? 2n ** 128n + 12451n : 2n ** 255n - 19n;
    const withY = (y) =>
      Buffer.concat([
        body.share.subarray(0, 12),
        Buffer.from(y.toString(16).padStart(2 * (body.share.length - 12), "0"), "hex").reverse(),
      ]);
    const cases = [
      [lines({ ...body, share: Buffer.from(body.share).fill(0, 0, 12) }), /x is zero/],
      [lines({ ...body, share: withY(p) }), /y is not below/],
      [lines({ ...body, share: withY(p - 1n) }), /does not decrypt/],
      [lines({ ...body, share: body.share.subarray(1) }), /share is not \d+ bytes/],
      [lines({ ...body, tag: body.tag.subarray(1) }), /tag is not 48 bytes/],
      [lines({ ...body, ciphertext: Buffer.alloc(17) }), /ciphertext is not 18 to 49166/],
      [lines({ ...body, ciphertext: Buffer.alloc(49_167) }), /ciphertext is not 18 to 49166/],
      [toLines([{ ...report, share: `${report.share}=` }]), /base64url/],
      [toLines([{ ...report, share: `${report.share.slice(0, -1)}B` }]), /base64url/],
      [toLines([{ ...report, round: report.round.replace("1.", "9.") }]), /unknown format version 9/],
      [toLines([{ ...report, round: report.round.replace(`.${K}.`, `.0${K}.`) }]), /bad round label/],
      [toLines([{ ...report, round: report.round.replace(`.${K}.`, ".100001.") }]), /"threshold" must be/],
      [toLines([{ ...report, tag: 1 }]), /not a report/],
      ["null\n", /not a report/],
      [`${"[".repeat(100_000)}\n`, /not JSON/],
      [`"${"a".repeat(1 << 20)}"\n`, /longer than 1 MiB/],
    ];
    const { counts, rejects } = await aggregate(cases.map(([line]) => line).join("") + good);
    expect(counts).toEqual([["good", K]]);
    expect(rejects).toEqual(
      cases.map(([, reason], i) => ({ file: "r", line: i + 1, reason: expect.stringMatching(reason) })),
    );
  });

  test("a damaged ciphertext is rejected alone, and --strict exits 3 with all its output", async () => {
    const damaged = range(2).map((n) => ({ ...make({ x: n * 99 }), ciphertext: Buffer.alloc(30) }));
    const { status, counts, summary } = await aggregate(lines(...damaged) + good, "--strict");
    expect([status, counts]).toEqual([3, [["good", K]]]);
    expect(summary.reasons).toEqual({ undecryptable: 2 });
  });

  test("what else is encrypted under the right key is never shown", async () => {
    const invalid = [
      "secret\0",
      '"good"',
      '"good" \0',
      '"g\\u006fod"\0',
      "null\0",
      "1.0\0",
      "\0\0",
      '"good"\0null',
      '"good"\0secret',
      '"good"\0\0"secret"',
      '"good"\x001\x002',
      Buffer.from('"\xff"\0', "latin1"),
      `${"[".repeat(33)}${"]".repeat(33)}\0`,
      `"${"a".repeat(16_382)}"\0`,
    ];
    const forged = ['"secret"\0', ...invalid].map((plaintext, n) => make({ x: 100 + n, plaintext }));
    const { rows, summary, stderr } = await aggregate(lines(...forged) + good, "--no-round");
    expect(rows).toEqual([{ measurement: "good", count: K, aux: [] }]);
    expect(summary).toMatchObject({ hidden: 1, reasons: { "bad-plaintext": invalid.length } });
    expect(stderr).not.toContain("secret");
  });

  test("another value does not make up the threshold", async () => {
    const { rows, summary } = await aggregate(
      lines(...range(K).map((x) => make({ x, plaintext: x ? undefined : '"other"\0' }))),
    );
    expect([rows, summary.hidden]).toEqual([[], K]);
  });

  test("replays count once", async () => {
    const one = await aggregate(lines(make({ x: 0 })).repeat(K));
    expect([one.rows, one.summary]).toMatchObject([[], { hidden: 1, duplicates: K - 1 }]);
    expect(one.stderr).toContain("counts only once");
    const respelled = toLines(
      (await parseLines(good)).map(({ round: label, ...rest }) => ({ extra: [1], ...rest, round: label })),
    );
    const thrice = await aggregate(good + respelled + good, "--strict");
    expect([thrice.status, thrice.counts, thrice.summary.duplicates]).toEqual([0, [["good", K]], 2 * K]);
  });

  test("of the reports with one x and one measurement, the least plaintext counts", async () => {
    const rivals = ["3", "1", "2"].map((aux) => make({ x: 99, plaintext: `"good"\0${aux}` }));
    const { rows, summary } = await aggregate(good + lines(...rivals, make({ x: 99, plaintext: '"a"\0' })));
    expect([rows, summary]).toMatchObject([[{ count: K + 1, aux: [1] }], { duplicates: 2, hidden: 1 }]);
  });

  test("bad shares are corrected, and a group that stays shut is named", async () => {
    const bad = (count) => lines(...range(count, 50).map((x) => make({ x, wrongY: 1 })));
    expect((await aggregate(bad(1) + good)).counts).toEqual([["good", K]]);
    const { status, summary, stderr } = await aggregate(bad(40) + good);
    expect([status, summary.unrecoverable]).toEqual([0, K + 40]);
    expect(stderr).toContain(JSON.parse(bad(1)).tag);
  });
});

describe("mixed rounds", () => {
  const variants = [
    {},
    { field: "f255" },
    { epoch: 1 },
    { collection: "other" },
    { harden: "pbkdf2:2" },
    { threshold: 2 },
    { threshold: 6 },
  ];
  const group = (changes, count) => {
    const round = liteRound({ threshold: K, ...changes });
    return reportLines(
      round,
      range(count).map((x) => forger(round, '"v"')({ x })),
    );
  };

  test("are never pooled, even under one tag", async () => {
    const relabelled = group({}, K).split("\n").at(-2).replace(".lite.", ".star.");
    const { rows, stderr } = await aggregate(
      `${variants
        .slice(0, 5)
        .map((changes) => group(changes, K - 1))
        .join("")}${relabelled}\n`,
    );
    expect(rows).toEqual([]);
    expect(stderr).toMatch(/needs 4 reports in one round, and the largest hidden group has 3[\s\S]*6 rounds/);
  });

  test("do not spoil each other", async () => {
    const { rows } = await aggregate(
      variants.map((changes) => group(changes, 6)).join(""),
      "--threshold 1..6",
    );
    expect(rows.map(({ round, count }) => [round, count])).toEqual(
      variants.map((changes) => [liteRound({ threshold: K, ...changes }).label, 6]).sort(),
    );
  });

  test("--threshold hides smaller counts, rejects higher rounds, and names both numbers", async () => {
    const { counts, summary, stderr } = await aggregate(
      group({}, 5) + group({ threshold: 2 }, 3) + group({ threshold: 6 }, 7),
      `--threshold ${K} -q`,
    );
    expect([counts, summary]).toMatchObject([[["v", 5]], { hidden: 3, rejected: 7 }]);
    expect(stderr).toMatch(/warning: .*threshold 6, above --threshold 4/);
    expect(stderr).toMatch(/warning: .*threshold 2, below --threshold 4/);
  });
});

test.each([
  ['{"measurement":"secret"}', /looks like a measurement/],
  ['{"round":"1.star.f129.3.none.0.a","blinded":[]}', /looks like a randomness request/],
  ['{"sealed":"AA"}', /star ohttp open/],
  ["secret,b", /not JSON/],
])("input such as %s exits 1 and says what it looks like", async (line, expected) => {
  const stderr = await new QuickWorkspace().fails("star aggregate", 1, `${line}\n`);
  expect(stderr).toMatch(expected);
  expect(stderr).not.toContain("secret");
});

test("empty input is an empty result", async () => {
  expect(await aggregate("\n \r\n")).toMatchObject({ status: 0, rows: [], summary: { lines: 0 } });
});
