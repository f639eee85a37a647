import { aggregate as aggregateSources } from "../aggregator/driver.js";
import type { JobOptions } from "../aggregator/job.js";
import { summarize } from "../aggregator/ledger.js";
import type { Row } from "../formats/results/row.js";
import type { Summary } from "../formats/results/summary.js";
import { asBuffer } from "../platform/text/lines.js";
import type { Source } from "../platform/text/source.js";
import { type JsonValue, parseExactJson } from "../protocol/json.js";
import { checkInteger } from "./check.js";

export interface AggregateOptions {
  /**
   * No result has a smaller count, and reports made for a higher threshold are rejected. A range holds each
   * report within it to its own threshold. Without either, reports of several thresholds are an error.
   */
  readonly threshold?: number | readonly [lowest: number, highest: number] | undefined;
  /** With `false`, every `aux` is empty. */
  readonly aux?: boolean | undefined;
  /** The bytes of reports to hold in memory before they go to temporary files in `tmpDir`. */
  readonly memory?: number | undefined;
  readonly tmpDir?: string | undefined;
  /** Threads to use. By default the library works on the caller's. */
  readonly jobs?: number | undefined;
}

export interface Result {
  readonly measurement: JsonValue;
  readonly count: number;
  /** In a private round, where `count` is of a sample: the clients with this value, and their 95% interval. */
  readonly estimate?: number;
  readonly low?: number;
  readonly high?: number;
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

type ReportInput = Iterable<string | Uint8Array> | AsyncIterable<string | Uint8Array>;

/** The caller may reuse its buffer. */
const copyOf = (bytes: Uint8Array): Buffer => Buffer.from(asBuffer(bytes));

async function* itemsOf(reports: ReportInput): AsyncGenerator<string | Uint8Array> {
  yield* reports;
}

/** Strings, and any bytes among them, as plain lines. */
async function* asLines(reports: ReportInput): AsyncGenerator<Buffer> {
  let text = "";
  for await (const report of reports) {
    // One string is one line whatever it holds, so that a sender cannot pass off many reports as one.
    // The newline in front ends a line that bytes have left open.
    if (typeof report === "string") text += `${text === "" ? "\n" : ""}${report.replace(/[\r\n]/g, "\t")}\n`;
    if (typeof report === "string" && text.length < 65_536) continue;
    if (text !== "") yield Buffer.from(text);
    text = "";
    if (typeof report !== "string") yield copyOf(report);
  }
  yield Buffer.from(text);
}

/** The bytes before the first string are a file, in any form. Strings never affect how the input is decoded. */
function sourcesOf(items: AsyncGenerator<string | Uint8Array>): Source[] {
  let firstString: string[] = [];
  async function* file(): AsyncGenerator<Buffer> {
    for (let item = await items.next(); !item.done; item = await items.next()) {
      if (typeof item.value === "string") {
        firstString = [item.value];
        return;
      }
      yield copyOf(item.value);
    }
  }
  async function* rest(): AsyncGenerator<Buffer> {
    yield* asLines(firstString);
    yield* asLines(items);
  }
  const name = "the input";
  return [
    { name, bytes: file() },
    { name, bytes: rest(), layout: "lines" },
  ];
}

function toResult({ measurement, count, clients, rest, round, aux }: Row): Result {
  const value = (text: string): JsonValue => parseExactJson(text) as JsonValue;
  const { epoch, label } = round as { epoch: number; label: string };
  return {
    measurement: value(measurement),
    count,
    ...clients,
    ...(rest !== undefined && { rest }),
    epoch,
    round: label,
    aux: Array.from(aux, value),
  };
}

function thresholdsOf(
  given: AggregateOptions["threshold"],
): Pick<JobOptions, "lowestThreshold" | "threshold"> {
  if (!Array.isArray(given) || given.length !== 2) {
    checkInteger("threshold", given, 1);
    return { threshold: given as number | undefined };
  }
  // An end that is `undefined` must not pass for an option that was left out.
  const [lowestThreshold = 0, threshold = 0] = given;
  checkInteger("the lowest threshold", lowestThreshold, 1);
  checkInteger("the highest threshold", threshold, lowestThreshold);
  return { lowestThreshold, threshold };
}

/**
 * Reveals the values that reach their threshold. A string is one report; bytes are any piece of an
 * NDJSON file, as a stream gives them. Bad reports are counted in the summary.
 */
export async function aggregate(reports: ReportInput, options: AggregateOptions = {}): Promise<Aggregated> {
  const { threshold, aux, memory, tmpDir, jobs = 1 } = options;
  const thresholds = thresholdsOf(threshold);
  checkInteger("memory", memory, 0);
  checkInteger("jobs", jobs, 1);
  const items = itemsOf(reports);
  const checked = { ...thresholds, aux, memory, tmpDir, jobs };
  const aggregation = await aggregateSources(sourcesOf(items), checked).catch((error: unknown) => {
    // This closes the caller's stream. It is not awaited, since a read may be pending.
    items.return(undefined).catch(() => {});
    throw error;
  });
  try {
    return { results: Array.from(aggregation.rows(), toResult), summary: summarize(aggregation.ledger) };
  } finally {
    aggregation.close();
  }
}
