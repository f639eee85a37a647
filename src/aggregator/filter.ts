import type { Source } from "../io/source.js";
import type { Criteria, Selected } from "./select.js";
import { mapChunks, startWorkers } from "./workers.js";

/** Yields the reports that meet the criteria, chunk by chunk and in order. */
export async function* filter(
  sources: readonly Source[],
  criteria: Criteria,
  jobs?: number,
): AsyncGenerator<Selected> {
  const workers = startWorkers(jobs);
  try {
    yield* mapChunks(workers, sources, (piece, options) =>
      workers.run("select", { criteria, ...piece }, options),
    );
  } finally {
    await workers.close();
  }
}
