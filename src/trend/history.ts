// Reads back the results of every epoch of a collection.

import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import {
  type EpochSummary,
  readEpochSummary,
  rowsPath,
  SUMMARY_ENDING,
  summaryPath,
} from "../collector/results.js";
import { StarError } from "../errors.js";
import { isPrivateRound } from "../formats/results/summary.js";
import { epochsIn } from "../formats/store/store.js";
import { MAX_LINE_BYTES } from "../platform/text/lines.js";
import { fileSource } from "../platform/text/source.js";
import { isInteger, type JsonObject, parseJson } from "../protocol/json.js";
import { parseRound } from "../protocol/round.js";
import type { Found, RoundResults } from "./bound.js";
import type { EpochResults } from "./trend.js";

/** Aux comes last in a row and has no limit, so only the start of each line is kept. Returns the file's digest. */
async function readLineStarts(path: string, take: (start: string) => void): Promise<string> {
  const hash = createHash("sha256");
  let pieces: Buffer[] = [];
  let length = 0;
  for await (const bytes of fileSource(path).bytes) {
    hash.update(bytes);
    for (let at = 0; at < bytes.length; ) {
      const newline = bytes.indexOf("\n", at);
      const end = newline < 0 ? bytes.length : newline;
      if (length < MAX_LINE_BYTES) pieces.push(bytes.subarray(at, end));
      length += end - at;
      at = end + 1;
      if (newline < 0) break;
      take(Buffer.concat(pieces).toString());
      [pieces, length] = [[], 0];
    }
  }
  return hash.digest("hex");
}

const OPENING = '{"measurement":';
const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},]/g;

/** A row's measurement as the text that it is, and the members between that and the aux. */
function splitRow(line: string): [measurement: string, members: JsonObject] | undefined {
  if (!line.startsWith(OPENING)) return undefined;
  let depth = 0;
  for (const { 0: token, index } of line.matchAll(TOKEN)) {
    if (token === "{" || token === "[") depth++;
    else if (token === "}" || token === "]") depth--;
    else if (token === "," && depth === 1) {
      const aux = line.indexOf(',"aux', index);
      const members = parseJson(`{${aux < 0 ? line.slice(index + 1) : `${line.slice(index + 1, aux)}}`}`);
      return members ? [line.slice(OPENING.length, index), members as JsonObject] : undefined;
    }
  }
  return undefined;
}

const isCount = (value: unknown): value is number => isInteger(value, 1, Number.MAX_SAFE_INTEGER);

/** Adds a row to what is `known` of its value, since forged reports can open one value under two tags. */
function addRow(members: JsonObject, isPrivate: boolean, known?: Found): Found | undefined {
  const { count, rest = 0, estimate, low, high } = members;
  if (!isCount(count) || !isInteger(rest, 0, count)) return undefined;
  const found = { count: count + (known?.count ?? 0), rest: rest + (known?.rest ?? 0) };
  if (!isPrivate) return found;
  if (!isCount(estimate) || !isCount(low) || !isCount(high)) return undefined;
  const before = known?.clients ?? { estimate: 0, low: 0, high: 0 };
  return {
    ...found,
    clients: { estimate: before.estimate + estimate, low: before.low + low, high: before.high + high },
  };
}

/** `undefined` if the rows are not those that the summary tells of. */
async function readRounds(folder: string, summary: EpochSummary): Promise<RoundResults[] | undefined> {
  const path = rowsPath(folder, summary.epoch);
  if (!existsSync(path)) return undefined;
  // A summary lists only so many rounds, but all of its questions.
  const asked = summary.questions?.filter(({ clients }) => clients) ?? [];
  const labels = [...summary.rounds, ...asked].map(({ round }) => round);
  const byLabel = new Map(labels.map((label) => [label, new Map<string, Found>()]));
  const privateLabels = new Set([...byLabel.keys()].filter(isPrivateRound));
  let lines = 0;
  let firstBad: number | undefined;
  const digest = await readLineStarts(path, (line) => {
    lines++;
    const [measurement = "", members = {} as JsonObject] = splitRow(line) ?? [];
    const label = members.round as string;
    const rows = byLabel.get(label);
    const found = addRow(members, privateLabels.has(label), rows?.get(measurement));
    // The copy lets go of the line around the text.
    if (rows && found) rows.set(Buffer.from(measurement).toString(), found);
    else firstBad ??= lines;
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

export interface PastResults {
  readonly collection: string;
  readonly results: readonly EpochResults[];
  /** The epochs that are left out, because their rows and their summary do not belong together. */
  readonly mismatched: readonly number[];
}

export async function readHistory(folder: string): Promise<PastResults> {
  const results: EpochResults[] = [];
  let collection = "";
  const mismatched: number[] = [];
  for (const epoch of epochsIn(folder, SUMMARY_ENDING)) {
    const summary = readEpochSummary(folder, epoch);
    if (summary === undefined) continue;
    collection = summary.collection;
    const rounds = await readRounds(folder, summary);
    if (rounds) results.push({ summary, rounds });
    else mismatched.push(epoch);
  }
  return { collection, results, mismatched };
}
