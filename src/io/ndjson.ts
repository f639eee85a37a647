import { pipeline } from "node:stream/promises";
import ndjson from "ndjson";
import type { Output } from "./output.js";

/** Writes each value on a line of its own, as it comes. */
export async function writeNdjson(
  output: Output,
  values: AsyncIterable<object> | Iterable<object>,
): Promise<void> {
  await pipeline(values, ndjson.stringify(), async (lines: AsyncIterable<string>) => {
    for await (const line of lines) await output.write(line);
  });
}
