import { aggregate as aggregateSources } from "../aggregator/aggregate.js";
import { summarize } from "../aggregator/ledger.js";
import type { AggregateOptions } from "../aggregator/options.js";
import { asBuffer } from "../io/lines.js";
import { type JsonValue, parseExactJson } from "../protocol/json.js";
import type { Row } from "../results/row.js";
import type { Summary } from "../results/summary.js";
import { checkInteger } from "./check.js";

export interface Result {
  readonly measurement: JsonValue;
  readonly count: number;
  /** In a layered round, the reports with this prefix that opened no deeper. */
  readonly rest?: number;
  readonly epoch: number;
  readonly round: string;
  readonly aux: JsonValue[];
}

export interface Aggregated {
  /** Largest count first. */
  readonly results: Result[];
  readonly summary: Summary;
}

type Reports = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

async function* bytesOf(reports: Reports): AsyncGenerator<Buffer> {
  let text = "";
  for await (const report of reports) {
    // One string is one line whatever it holds, so that a sender cannot pass off many reports as one.
    if (typeof report === "string") text += `${report.replace(/[\r\n]/g, "\t")}\n`;
    if (typeof report === "string" && text.length < 65_536) continue;
    if (text !== "") yield Buffer.from(text);
    text = "";
    // A copy, since the caller may reuse its buffer.
    if (typeof report !== "string") yield Buffer.from(asBuffer(report));
  }
  yield Buffer.from(text);
}

function toResult({ measurement, count, rest, round, aux }: Row): Result {
  const value = (text: string): JsonValue => parseExactJson(text) as JsonValue;
  const { epoch, label } = round as NonNullable<Row["round"]>;
  return {
    measurement: value(measurement),
    count,
    ...(rest !== undefined && { rest }),
    epoch,
    round: label,
    aux: Array.from(aux, value),
  };
}

/**
 * Reveals the values that reach their threshold. A string is one report; bytes are any piece of an
 * NDJSON file, as a stream gives them. Bad reports are counted in the summary, and never throw.
 */
export async function aggregate(reports: Reports, options: AggregateOptions = {}): Promise<Aggregated> {
  const { threshold, aux, memory, tmpDir, jobs = 1 } = options;
  checkInteger("threshold", threshold, 1);
  checkInteger("memory", memory, 0);
  checkInteger("jobs", jobs, 1);
  const aggregation = await aggregateSources([{ name: "the reports", bytes: bytesOf(reports) }], {
    threshold,
    aux,
    memory,
    tmpDir,
    jobs,
  });
  try {
    return { results: Array.from(aggregation.rows(), toResult), summary: summarize(aggregation.ledger) };
  } finally {
    aggregation.close();
  }
}
