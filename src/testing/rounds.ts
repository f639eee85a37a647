// Whole rounds inside the test's own process, for tests that need hundreds of them.

import { aggregate } from "../aggregator/driver.js";
import type { JobOptions } from "../aggregator/job.js";
import { summarize } from "../aggregator/ledger.js";
import { ndjsonRows, type Row } from "../formats/results/row.js";
import type { Summary } from "../formats/results/summary.js";

export async function* streamOf<T>(...items: T[]): AsyncGenerator<T> {
  yield* items;
}

export function printed(rows: Iterable<Row>): string {
  return [...ndjsonRows(rows, { aux: true, round: false, perReport: false, layered: false })].join("");
}

export interface Outcome {
  /** As `--no-round` prints them. */
  readonly rows: string;
  readonly summary: Summary;
  readonly rejects: readonly { line: number; reason: string }[];
  readonly spilledBytes: number;
}

export async function aggregated(input: string | Buffer, options: JobOptions = {}): Promise<Outcome> {
  const source = { name: "input", bytes: streamOf(Buffer.from(input)) };
  const aggregation = await aggregate([source], { jobs: 1, rejects: true, memory: 64 << 20, ...options });
  const { ledger, spilledBytes } = aggregation;
  const rejects = Array.from(aggregation.rejects(), ({ line, reason }) => ({ line, reason }));
  const outcome = { rows: printed(aggregation.rows()), summary: summarize(ledger), rejects, spilledBytes };
  aggregation.close();
  return outcome;
}

export const range = (count: number, from = 0): number[] => Array.from({ length: count }, (_, i) => from + i);
