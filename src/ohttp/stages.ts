// Oblivious HTTP as pipe stages: lines in, lines out, on every core.

import { jsonLineChunks } from "../io/json-lines.js";
import type { LineChunk } from "../io/lines.js";
import { mapOrdered } from "../io/ordered.js";
import { Pool } from "../io/pool.js";
import type { Source } from "../io/source.js";
import type { GatewayKey } from "./key-config.js";
import * as tasks from "./tasks.js";

export type Stage =
  | { readonly name: "seal"; readonly keys: Uint8Array }
  | { readonly name: "strip" }
  | { readonly name: "open"; readonly keys: GatewayKey[] };

export interface Piece extends tasks.Converted {
  /** The index of the source. */
  readonly source: number;
}

/** A few hundred lines: enough to be worth a thread, and few enough that all threads end together. */
const CHUNK_BYTES = 1 << 17;

async function* inSlices(bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  for await (const piece of bytes) {
    for (let at = 0; at < piece.length; at += CHUNK_BYTES) yield piece.subarray(at, at + CHUNK_BYTES);
  }
}

export async function* chunksOf(sources: readonly Source[]): AsyncGenerator<[source: number, LineChunk]> {
  for (const [index, source] of sources.entries()) {
    const sliced = { ...source, bytes: inSlices(source.bytes) };
    for await (const chunk of jsonLineChunks(sliced, CHUNK_BYTES)) yield [index, chunk];
  }
}

/** Yields what the stage makes of the sources, in order. */
export async function* runStage(
  stage: Stage,
  sources: readonly Source[],
  jobs?: number,
): AsyncGenerator<Piece> {
  const pool = new Pool(new URL("./tasks.js", import.meta.url), tasks, jobs);
  let bytes = 0;
  try {
    yield* mapOrdered(chunksOf(sources), pool.depth, async ([source, chunk]) => {
      bytes += chunk.bytes.length;
      const options = { small: bytes < CHUNK_BYTES, transfer: [chunk.bytes.buffer] };
      return { ...(await pool.run(stage.name, { ...stage, chunk }, options)), source };
    });
  } finally {
    await pool.close();
  }
}
