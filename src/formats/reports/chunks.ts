// Files of reports, cut into chunks of whole lines for a pool, and the stages of a pipe that work on them.

import { concatOwned, inSlices, type LineChunk, linesOf } from "../../platform/text/lines.js";
import { jsonLineChunks } from "../../platform/text/repairs.js";
import type { Source } from "../../platform/text/source.js";
import { mapOrdered } from "../../platform/threads/ordered.js";
import { Pool, type RunOptions } from "../../platform/threads/pool.js";
import type { Fault } from "../../protocol/round.js";
import { parseLine, type Rejection } from "./report-lines.js";

/** A few hundred lines: enough to be worth a thread, and few enough that all threads end together. */
const CHUNK_BYTES = 1 << 17;

/** What a line costs to seal or to open. */
const PUBLIC_KEY_MS = 0.1;

/** No report is shorter. A bad line costs far more than a good one, however short it is. */
const LEAST_REPORT_BYTES = 100;
const BAD_LINE_MS = 0.05;

export interface SourceChunk {
  /** The index of the source. */
  readonly source: number;
  readonly chunk: LineChunk;
}

export async function* chunksOf(
  sources: readonly Source[],
  chunkBytes = CHUNK_BYTES,
): AsyncGenerator<SourceChunk> {
  for (const [source, each] of sources.entries()) {
    const sliced = { ...each, bytes: inSlices(each.bytes, chunkBytes) };
    for await (const chunk of jsonLineChunks(sliced, chunkBytes)) yield { source, chunk };
  }
}

/** How a pool is to take a chunk whose good lines cost `lineMs` each. */
export function runOptionsOf({ bytes, lines }: LineChunk, lineMs: number): RunOptions {
  const each = bytes.length < lines * LEAST_REPORT_BYTES ? Math.max(lineMs, BAD_LINE_MS) : lineMs;
  return { cost: lines * each, transfer: [bytes.buffer] };
}

/**
 * Makes a stage of a pipe, which yields in order what `task` makes of each chunk, on up to `jobs` threads.
 * The module at `url` must export `task` under its own name.
 */
export function stageOf<Input extends SourceChunk, Result>(
  url: string,
  task: (input: Input, memo: never) => Result,
  { chunkBytes = CHUNK_BYTES, lineMs = PUBLIC_KEY_MS } = {},
): (
  sources: readonly Source[],
  options: Omit<Input, keyof SourceChunk>,
  jobs?: number,
) => AsyncIterable<Awaited<Result>> {
  return async function* (sources, options, jobs) {
    const pool = new Pool(new URL(url), { [task.name]: task }, jobs);
    try {
      yield* mapOrdered(chunksOf(sources, chunkBytes), pool.depth, (piece) =>
        pool.run(task.name, { ...options, ...piece } as Input, runOptionsOf(piece.chunk, lineMs)),
      );
    } finally {
      await pool.close();
    }
  };
}

export interface Converted {
  /** One line for each good line of the chunk, in order. */
  readonly bytes: Uint8Array<ArrayBuffer>;
  readonly count: number;
  readonly rejected: readonly Rejection[];
}

export function convertLines(
  { source, chunk }: SourceChunk,
  convert: (line: Buffer) => string | Fault,
): Converted {
  const lines: string[] = [];
  const rejected: Rejection[] = [];
  for (const line of linesOf(chunk)) {
    const outcome = parseLine(line, convert);
    if (typeof outcome === "string") lines.push(`${outcome}\n`);
    else rejected.push({ ...outcome, source, line: line.number });
  }
  return { bytes: concatOwned([Buffer.from(lines.join(""))]), count: lines.length, rejected };
}
