import ndjson from "ndjson";
import type { Output } from "./output.js";

/** Writes each value on a line of its own, as it comes. */
export async function writeNdjson(output: Output, values: AsyncIterable<object>): Promise<void> {
  // Driven by hand: the package is built on an old stream library, with which `pipeline` can miss the end.
  const serializer = ndjson.stringify();
  for await (const value of values) {
    serializer.write(value);
    // The package ends a line as the system does, which on Windows is CRLF.
    await output.write(`${serializer.read().trimEnd()}\n`);
  }
}
