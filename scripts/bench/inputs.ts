// Generated inputs. Each is made once, under a name that holds all that it depends on.

import { hash } from "node:crypto";
import { createReadStream, createWriteStream, existsSync, renameSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import type { FieldName } from "../../src/protocol/fields.js";
import { type Arguments, star } from "./command.js";
import { type Options, scaled } from "./options.js";

export interface Round {
  readonly threshold: number;
  readonly field?: FieldName;
  readonly auxBytes?: number;
  readonly layers?: number;
}

/** A file of measurements, and the round to report them in. */
export interface Workload extends Round {
  readonly measurements: string;
  readonly count: number;
}

export const MILLION = 1_000_000;

export const LITE_NOTE =
  "The reports are made beforehand with STARLite; the aggregator does the same work for them as for STAR's.";

export async function cached(
  { data }: Options,
  name: string,
  make: (path: string) => Promise<unknown>,
): Promise<string> {
  const path = join(data, `${name}.ndjson`);
  if (existsSync(path)) return path;
  console.error(`  making ${name}`);
  const partial = `${path}.${process.pid}.partial`;
  try {
    await make(partial);
    renameSync(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
  return path;
}

export function cachedLines(
  options: Options,
  name: string,
  lines: () => Iterable<string> | AsyncIterable<string>,
): Promise<string> {
  async function* blocks(): AsyncGenerator<string> {
    let block = "";
    for await (const line of lines()) {
      block += `${line}\n`;
      if (block.length < 1 << 16) continue;
      yield block;
      block = "";
    }
    yield block;
  }
  return cached(options, name, (path) => pipeline(blocks(), createWriteStream(path)));
}

export function linesIn(path: string): AsyncIterable<string> {
  return createInterface({ input: createReadStream(path) });
}

/** The paper's workload. With one seed, a smaller sample is the start of a larger one. */
export async function zipf(
  options: Options,
  count: number,
  round: Round,
  support = 10_000,
): Promise<Workload> {
  const { auxBytes = 0 } = round;
  const args = ["sample", "--count", count, "--support", support, "--aux-bytes", auxBytes, "--seed", "bench"];
  const name = `zipf${support}-${count}-aux${auxBytes}`;
  return {
    ...round,
    count,
    measurements: await cached(options, name, (output) => star(options, args, { output })),
  };
}

/** A million measurements at threshold 1000 unless `round` says otherwise, both under `--scale`. */
export function headline(options: Options, round: Partial<Round> = {}, count = MILLION): Promise<Workload> {
  return zipf(options, scaled(options, count), {
    ...round,
    threshold: scaled(options, round.threshold ?? 1000),
  });
}

export function roundFlags({ threshold, field = "f129", auxBytes = 0, layers }: Round): Arguments {
  const nesting = layers === undefined ? [] : ["--layers", layers];
  return ["--threshold", threshold, "--field", field, "--aux-bytes", auxBytes, ...nesting];
}

export function nameOf({ measurements, threshold, field = "f129" }: Workload): string {
  return `${basename(measurements, ".ndjson")}-${field}-k${threshold}`;
}

export function liteEncoding(workload: Workload): Arguments {
  return ["encode", "--lite", "--collection", "bench", ...roundFlags(workload), workload.measurements];
}

export function reportsOf(options: Options, workload: Workload): Promise<string> {
  return cached(options, `${nameOf(workload)}-reports`, (output) =>
    star(options, liteEncoding(workload), { output }),
  );
}

/** The rows that `star tally` gives. They are made afresh in each section, by the build under test. */
export function tallyOf(options: Options, workload: Workload): Promise<string> {
  return cached({ ...options, data: options.dir }, `${nameOf(workload)}-tally`, (output) =>
    star(options, ["tally", ...roundFlags(workload), workload.measurements], { output }),
  );
}

/** Makes a folder of real keys for the round, in place of any earlier one. */
export async function keysFor(options: Options, round: Round): Promise<string> {
  const keys = join(options.dir, "keys");
  await star(options, ["keygen", "--force", "--dir", keys, "--collection", "bench", ...roundFlags(round)]);
  return keys;
}

/** Telemetry attributes, coarse to fine: how many values each has, and the exponent of their Zipf law. */
export const ATTRIBUTES: readonly [name: string, values: number, exponent: number][] = [
  ["answer", 5, 1],
  ["platform", 5, 1.5],
  ["channel", 3, 3],
  ["version", 12, 2],
  ["country", 100, 1.3],
  ["language", 6, 2],
  ["device", 8, 1.3],
  ["week", 26, 1],
];

/** Each attribute is its name, the separator and the rank of its value. */
export function* nestedMeasurements(count: number, separator = "-"): Generator<string> {
  const laws = ATTRIBUTES.map(([, values, exponent]) => {
    let total = 0;
    const running = Array.from({ length: values }, (_, rank) => {
      total += (rank + 1) ** -exponent;
      return total;
    });
    return running.map((sum) => sum / total);
  });
  for (let i = 0; i < count; i++) {
    // Four bytes of the digest for each attribute, so that every run has the same workload.
    const draws = hash("sha256", `nested ${i}`, "buffer");
    const parts = ATTRIBUTES.map(([name], depth) => {
      const draw = draws.readUInt32LE(4 * depth) / 2 ** 32;
      return `${name}${separator}${laws[depth].findIndex((bound) => draw < bound)}`;
    });
    yield JSON.stringify({ measurement: parts });
  }
}
