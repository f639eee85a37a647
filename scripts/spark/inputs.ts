// Report files with everything that could make a partitioned run differ from a single one.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { MAX_LINE_BYTES } from "../../src/platform/text/lines.js";
import { STAR } from "../../src/testing/servers.js";

export const THRESHOLD = 5;

export const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

export function star(dir: string, args: readonly string[], lines: readonly string[] = []): string[] {
  mkdirSync(dir, { recursive: true });
  const options = { input: lines.join("\n"), encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 26 } as const;
  return execFileSync(process.execPath, [STAR, ...args], { ...options, cwd: dir })
    .trimEnd()
    .split("\n");
}

const lite = (dir: string, measurements: readonly string[], ...flags: string[]): string[] =>
  star(dir, ["encode", "--lite", "--seed", "spark", "--threshold", `${THRESHOLD}`, ...flags], measurements);

/** Equal counts, so that only their bytes order them. In UTF-16 the last two would swap. */
const TIED = [
  "9007199254740992",
  "9007199254740993",
  "1",
  "10",
  "1e+21",
  '"count"',
  '"a\\",\\"count\\":9"',
  '{"a":1,"count":9,"epoch":0,"round":"x"}',
  '"line\u2028break\\ud800"',
  '"\uff5e"',
  '"\u{1f600}"',
];

function honestReports(dir: string): string[] {
  const tied = TIED.flatMap((value) =>
    times(THRESHOLD, (i) => `{"measurement":${value},"aux":1844674407370955161${i}}`),
  );
  const zipf = star(dir, "sample --count 3000 --support 400 --aux-bytes 8 --seed spark".split(" "));
  const nested = times(
    600,
    (i) => `{"measurement":["r${i % 7}",${i % 4},${Math.floor(i ** 0.2)}],"aux":${i}}`,
  );
  // Different keys under one label give rows that differ only in their aux and their unprinted tag.
  const twins = times(4, (i) => {
    const keys = join(dir, `keys-${i}`);
    star(keys, ["keygen", "--seed", `${i}`, "--threshold", `${THRESHOLD}`]);
    return star(keys, ["encode"], Array(THRESHOLD).fill(`{"measurement":"twin","aux":${i}}`));
  });
  return [
    ...lite(dir, [...zipf, ...tied]),
    ...lite(dir, tied, "--epoch", "10", "--field", "f255"),
    ...lite(dir, nested, "--layers", "3"),
    ...twins.flat(),
  ];
}

/** Returns the name of a file whose rows have estimates. */
export function writePrivateRound(dir: string): string {
  const keys = join(dir, "private-keys");
  star(keys, "keygen --seed private --threshold 20 --epsilon 1 --delta 1e-8".split(" "));
  const measurements = star(keys, "sample --count 3000 --support 50 --seed spark".split(" "));
  const reports = star(keys, ["encode", "--seed", "spark"], measurements);
  writeFileSync(join(dir, "private.ndjson"), `${reports.join("\n")}\n`);
  return "private.ndjson";
}

/** Returns the name of a file in which the lower half of the tags has one threshold, and the upper half another. */
export function writeMix(dir: string): string {
  const measurements = times(100, (i) => `${i % 20}`);
  const half = (line: string): number => Buffer.from(JSON.parse(line).tag, "base64url")[0] >> 7;
  const reports = [2, THRESHOLD].flatMap((threshold, index) =>
    lite(dir, measurements, "--threshold", `${threshold}`).filter((line) => half(line) === index),
  );
  writeFileSync(join(dir, "mix.ndjson"), `${reports.join("\n")}\n`);
  return "mix.ndjson";
}

const escaped = (text: string): string =>
  text.replace(/./g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
const decoy = (index: number): string => Buffer.alloc(48, index).toString("base64url");
const withMember = (line: string, member: string): string => `${line.slice(0, -1)},${member}}`;

const SPELLINGS: readonly ((line: string, index: number) => string)[] = [
  (line) => line,
  (line) => JSON.stringify(Object.fromEntries(Object.entries(JSON.parse(line)).reverse())),
  (line) => ` ${line.replaceAll('":"', '" :\t"')} `,
  (line) => line.replace('"tag"', `"${escaped("tag")}"`),
  (line) => line.replace(/(?<="tag":")[^"]{6}/, escaped),
  (line, index) => `{"tag":"${decoy(index)}",${line.slice(1)}`,
  (line, index) => `{"tag":"${decoy(index)}",${line.slice(1).replace('"tag"', '"t\\u0061g"')}`,
  (line, index) => withMember(line, `"via":{"tag":"${decoy(index)}"},"kind":"tag"`),
  (line, index) => withMember(line, `"note":${JSON.stringify(`}],"tag":"${decoy(index)}\\`)}`),
  (line) => `\uFEFF${line}`,
  (line) => `${line}\r`,
  (line) => line.replace('"tag":', '\r"tag"\r:'),
];

/** Valid reports that Python's own JSON parser refuses, or that only just fit in a line. */
const extremes = ([a, b, c]: readonly string[]): string[] => [
  `{"deep":${"[".repeat(100_000)}${"]".repeat(100_000)},${a.slice(1).replace("tag", "\\u0074ag")}`,
  withMember(b, `"long":${"7".repeat(5000)},"\\n":1`),
  c.padEnd(MAX_LINE_BYTES),
];

function badReports(dir: string, report: string): string[] {
  const damage = (line: string, member: string): string =>
    line.replace(new RegExp(`(?<="${member}":".{18}).`), (letter) => (letter === "A" ? "B" : "A"));
  const doomed = times(6 * THRESHOLD, (i) => `"shut ${i % 6}"`);
  return [
    ...lite(dir, doomed).map((line) => damage(line, "share")),
    // More rounds than a summary lists.
    ...times(1100, (i) => report.replace(".0.lite", `.${i + 100}.lite`)),
    damage(report, "ciphertext"),
    report.replace(`.${THRESHOLD}.`, ".50."),
    report.replace('"1.', '"9.'),
    report.replace('"tag":"', '"tag":"é'),
    report.slice(0, 90),
    `${report}\r${report}`,
    report.padEnd(MAX_LINE_BYTES + 1),
    "[".repeat(100_000),
    `"${'\\"'.repeat(200_000)}`,
    ...["null", '{"tag":7}', '{"measurement":"a"}', "", " \r", "\uFEFF"],
  ];
}

/** Starts of gzip, UTF-16, a JSON array and a zip archive, with enough of each for every partition. */
export const MISLEADING_LINES: readonly Buffer[] = ["\x1f\x8b\x08", "\xff\xfe", '[{"', "PK\x03\x04"].flatMap(
  (start) => times(40, (i) => Buffer.from(`${start}${i}`, "latin1")),
);

const NEWLINE = Buffer.from("\n");

/** The lines follow a harmless one, so they mislead only a reader that meets them in a partition. */
export function fileOf(lines: readonly (string | Buffer)[]): Buffer {
  return Buffer.concat(['"first"', ...lines].flatMap((line) => [Buffer.from(line), NEWLINE]));
}

/** Returns the names of the files. */
export function writeInputs(dir: string): string[] {
  const honest = honestReports(dir);
  const lines = [
    ...extremes(honest),
    ...honest.slice(3).map((line, i) => SPELLINGS[i % SPELLINGS.length](line, i)),
    ...honest.filter((_, i) => i % 9 === 8),
    ...badReports(dir, honest[0]),
    Buffer.from(withMember(honest[4], '"note":"\xff"'), "latin1"),
  ];
  const [plain, first, second] = times(3, (part) =>
    fileOf([...MISLEADING_LINES, ...lines.filter((_, i) => Math.max(0, (i % 5) - 2) === part)]),
  );
  const files = {
    "no final newline.ndjson": plain.subarray(0, -1),
    "two-members-10:00.ndjson.gz": Buffer.concat([gzipSync(first), gzipSync(second)]),
    "empty.ndjson": "",
  };
  return Object.entries(files).map(([name, bytes]) => {
    writeFileSync(join(dir, name), bytes);
    return name;
  });
}
