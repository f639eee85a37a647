// Reads back the results of every epoch of a collection.

import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { type EpochSummary, epochsOf, readResult, rowsPath, summaryPath } from "../collector/results.js";
import { StarError } from "../errors.js";
import { isPrivateRound } from "../formats/results/summary.js";
import { MAX_LINE_BYTES } from "../platform/text/lines.js";
import { fileSource } from "../platform/text/source.js";
import { parseRound } from "../protocol/round.js";
import type { Found, RoundResults } from "./bound.js";
import { sumOf } from "./figures.js";
import type { EpochResults } from "./trend.js";

/** Aux comes last in a row and has no limit, so only the start of each line is whole. Returns the file's digest. */
async function readLineStarts(path: string, take: (start: string) => void): Promise<string> {
  const hash = createHash("sha256");
  const decoder = new StringDecoder();
  let start = "";
  for await (const bytes of fileSource(path).bytes) {
    hash.update(bytes);
    const lines = (start + decoder.write(bytes)).split("\n");
    start = (lines.pop() as string).slice(0, MAX_LINE_BYTES);
    for (const line of lines) take(line);
  }
  return hash.digest("hex");
}

const OPENING = '{"measurement":';
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},]/g;
/** The members between the measurement and the aux. A digest covers the rows, so they are in the writer's spelling. */
const MEMBERS =
  /^,"count":(\d+)(?:,"estimate":(\d+),"low":(\d+),"high":(\d+))?(?:,"rest":(\d+))?,"epoch":\d+,"round":"([^"]+)"/;

/** Where the comma after a row's measurement is. */
function endOfMeasurement(line: string): number {
  let depth = 0;
  TOKEN.lastIndex = OPENING.length;
  while (TOKEN.test(line)) {
    const last = line[TOKEN.lastIndex - 1];
    if (last === "," && depth === 0) return TOKEN.lastIndex - 1;
    if (last === "{" || last === "[") depth++;
    else if (last === "}" || last === "]") depth--;
  }
  return line.length;
}

/** A plain round's count is exact, even in an epoch that also has a private one. */
function foundIn(members: readonly string[], isPrivate: boolean): Found {
  const [, count, estimate = count, low = count, high = count, rest = 0] = members;
  const found = { count: Number(count), atMost: Number(high), rest: Number(rest) };
  return isPrivate ? { ...found, estimate: Number(estimate), low: Number(low) } : found;
}

/** Forged reports can open one value under two tags. */
const joined = (one: Found, other: Found | undefined): Found =>
  other ? ({ ...sumOf([one, other]), rest: one.rest + other.rest } as Found) : one;

/** One copy of each measurement serves all epochs, which saves memory and makes a lookup quick. */
class Measurements {
  private readonly known = new Map<string, string>();

  of(text: string): string {
    const known = this.known.get(text);
    if (known !== undefined) return known;
    // The copy lets go of the lines around the text.
    const copy = Buffer.from(text).toString();
    this.known.set(copy, copy);
    return copy;
  }
}

/** `undefined` if the rows are not those that the summary tells of. */
async function readRounds(
  folder: string,
  summary: EpochSummary,
  measurements: Measurements,
): Promise<RoundResults[] | undefined> {
  const path = rowsPath(folder, summary.epoch);
  // A summary lists only so many rounds, but all of its questions.
  const asked = summary.questions?.filter(({ clients }) => clients) ?? [];
  const byLabel = new Map(
    [...summary.rounds, ...asked].map(({ round }) => [round, new Map<string, Found>()]),
  );
  const isPrivate = [...byLabel.keys()].some(isPrivateRound);
  let lines = 0;
  let firstBad: number | undefined;
  const digest = await readLineStarts(path, (line) => {
    lines++;
    const end = endOfMeasurement(line);
    const members = line.startsWith(OPENING) && MEMBERS.exec(line.slice(end));
    const rows = members && byLabel.get(members[6]);
    if (rows) {
      const measurement = measurements.of(line.slice(OPENING.length, end));
      rows.set(measurement, joined(foundIn(members, isPrivate), rows.get(measurement)));
    } else firstBad ??= lines;
  });
  if (digest !== summary.rows) return undefined;
  if (firstBad !== undefined)
    throw new StarError(
      "BAD_FILE",
      `${path} line ${firstBad} is not a row of its summary's rounds`,
      "name a folder that star collect wrote",
    );
  return [...byLabel].map(([label, rows]) => {
    const round = parseRound(label);
    if (!("kind" in round)) return { round, rows };
    throw new StarError(
      "UNKNOWN_VERSION",
      `${summaryPath(folder, summary.epoch)}: ${round.reason}`,
      "use the release that wrote it",
    );
  });
}

/** `mismatched` are the epochs that are left out, because their rows and their summary do not belong together. */
export async function readHistory(
  folder: string,
): Promise<{ results: EpochResults[]; mismatched: number[] }> {
  const results: EpochResults[] = [];
  const mismatched: number[] = [];
  const measurements = new Measurements();
  for (const epoch of epochsOf(folder)) {
    const summary = readResult(folder, epoch);
    const rounds = summary && (await readRounds(folder, summary, measurements));
    if (rounds) results.push({ summary, rounds });
    else mismatched.push(epoch);
  }
  return { results, mismatched };
}
