// Revealed rows on their way to the output. Each is one binary string that sorts in the order
// of the results. Its aux, which can be as large as the input, stays in the scratch space.

import type { Row } from "../../formats/results/row.js";
import { type Estimate, estimateOf } from "../../kernels/privacy/estimate.js";
import { append, type Extent, read, type Scratch } from "../../platform/spill/scratch.js";
import { type Counted, type SortedStrings, sortKey } from "../../platform/spill/sorted-strings.js";
import { fromBinary } from "../../platform/text/lines.js";
import { parseRound } from "../../protocol/round.js";
import { partOf, type Scheme } from "../formats/format.js";
import type { Job } from "../job.js";
import { bytesOf } from "../records/record.js";

/** The counted reports of one group that carry one part. */
interface Tally {
  readonly part: string;
  readonly count: number;
  /** Pages of aux values, in order, one to a line. */
  readonly aux: readonly Extent[];
}

const AUX_PAGE_BYTES = 1 << 16;
/** Counts are written as their distance below this, so that larger ones sort first. */
const COUNT_CEILING = 9e15;

/** Sorted plaintexts come part by part, each part's in the order of their aux. */
export function* talliesOf(scratch: Scratch, plaintexts: Iterable<Counted>): Generator<Tally> {
  let tally: { part: string; count: number; aux: Extent[] } | undefined;
  let page = "";

  function flush(): void {
    if (page !== "") tally?.aux.push(append(scratch, bytesOf(page)));
    page = "";
  }

  for (const [plaintext, copies] of plaintexts) {
    const part = partOf(plaintext);
    if (part !== tally?.part) {
      flush();
      if (tally) yield tally;
      tally = { part, count: 0, aux: [] };
    }
    tally.count += copies;
    const aux = plaintext.slice(part.length + 1);
    for (let i = 0; aux !== "" && i < copies; i++) {
      page += `${aux}\n`;
      if (page.length >= AUX_PAGE_BYTES) flush();
    }
  }
  flush();
  if (tally) yield tally;
}

/** Names a row, and sorts just before it. `tags` are those from the outermost layer down, which break the last ties. */
export function rowKey(measurement: string, count: number, label: string, tags: string): string {
  return [sortKey(COUNT_CEILING - count), measurement, label, tags].join("\0");
}

export function addRow(rows: SortedStrings, key: string, { aux }: Tally, { epoch, layered }: Scheme): void {
  rows.add(`${key}\0${JSON.stringify([epoch, layered, aux])}`);
}

/** The row may be on disk by now, and other threads add to its number, so the number is kept under its bare key. */
export function addRevealedDeeper(rows: SortedStrings, key: string, reports: number): void {
  rows.add(key, reports);
}

/** The job's one threshold takes the place of the round's own. The top of a range does not. */
function clientsOf(job: Job, count: number, label: string): Estimate | undefined {
  const round = parseRound(label);
  if ("kind" in round || !round.sampling) return undefined;
  const raisedTo = job.lowestThreshold === undefined ? job.threshold : undefined;
  return estimateOf(count, round.sampling.rate, raisedTo ?? round.threshold);
}

export function* unpackRows(job: Job, rows: Iterable<Counted>): Generator<Row> {
  // Rows come sorted by count, so it is enough to remember the current count's estimates.
  const estimates = new Map<string, Estimate | undefined>();
  let current = 0;
  let revealedDeeper = 0;
  for (const [packed, total] of rows) {
    const [rank, measurement, label, , details] = packed.split("\0");
    if (details === undefined) {
      revealedDeeper = total;
      continue;
    }
    const [epoch, layered, aux]: [number | null, boolean, Extent[]] = JSON.parse(details);
    const count = COUNT_CEILING - Number(rank);
    if (count !== current) estimates.clear();
    current = count;
    if (!estimates.has(label)) estimates.set(label, clientsOf(job, count, label));
    yield {
      measurement: fromBinary(measurement),
      count,
      clients: estimates.get(label),
      // Only forged layers, several behind one unauthenticated x, can outnumber the reports around them.
      rest: layered ? Math.max(count - revealedDeeper, 0) : undefined,
      round: { epoch: epoch ?? undefined, label },
      aux: {
        *[Symbol.iterator]() {
          for (const page of aux) yield* read(job.scratch, page).toString().slice(0, -1).split("\n");
        },
      },
    };
    revealedDeeper = 0;
  }
}
