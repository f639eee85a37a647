import { jsonLineChunks } from "../io/json-lines.js";
import type { LineChunk } from "../io/lines.js";
import { mapOrdered } from "../io/ordered.js";
import { Pool, type RunOptions } from "../io/pool.js";
import type { Source } from "../io/source.js";
import { BLOCK_BYTES } from "./blocks.js";
import * as tasks from "./tasks.js";

export type Workers = Pool<typeof tasks>;

export function startWorkers(jobs: number | undefined): Workers {
  return new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs);
}

/** Runs `work` on each chunk of each source, on the threads once the input has proved large. */
export function mapChunks<T>(
  workers: Workers,
  sources: readonly Source[],
  work: (piece: { source: number; chunk: LineChunk }, options: RunOptions) => Promise<T>,
): AsyncIterable<T> {
  async function* pieces(): AsyncGenerator<{ source: number; chunk: LineChunk }> {
    for (const [source, each] of sources.entries()) {
      for await (const chunk of jsonLineChunks(each, BLOCK_BYTES)) yield { source, chunk };
    }
  }
  let bytes = 0;
  return mapOrdered(pieces(), workers.depth, (piece) => {
    bytes += piece.chunk.bytes.length;
    return work(piece, { small: bytes < BLOCK_BYTES, transfer: [piece.chunk.bytes.buffer] });
  });
}
