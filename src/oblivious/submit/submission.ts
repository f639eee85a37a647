// The reports of one `star submit`, from reading them to the account of those that were not delivered.

import { StarError } from "../../errors.js";
import { chunksOf } from "../../formats/reports/chunks.js";
import { type Place, parseLine, type Rejection } from "../../formats/reports/report-lines.js";
import { plainReport } from "../../formats/reports/sealed-lines.js";
import { findPublished, publicPath } from "../../formats/store/key-folder.js";
import { closeScratch, createScratch } from "../../platform/spill/scratch.js";
import { Shuffle } from "../../platform/spill/shuffle.js";
import { SortedStrings, sortKey } from "../../platform/spill/sorted-strings.js";
import { linesOf } from "../../platform/text/lines.js";
import type { Source } from "../../platform/text/source.js";
import { eachAtOnce } from "../../platform/threads/ordered.js";
import { isClosed, isOpen } from "../../protocol/public-parameters.js";
import type { Round } from "../../protocol/round.js";
import type { RelayClient } from "./relay-client.js";

export interface Undelivered extends Place {
  readonly report: string;
  readonly reason: string;
}

/** Throws if a report of this round must not be sent. `place` says where the report is. */
type Guard = (round: Round, place: string) => void;

const MEMORY_BYTES = 64 << 20;

/**
 * While an epoch's key exists, whoever can query it can test guesses against a report, so a report waits
 * until `isClosed`. `star filter --closed` has that same rule, and differs only on STARLite, which has no
 * key: here it always goes, and there it is held back like any other report.
 */
export function closedEpochGuard(dir: string): Guard {
  const [published, file] = [findPublished(dir), publicPath(dir)];
  return (round, place) => {
    if (round.mode === "lite" || (published && isClosed(round, published))) return;
    if (published && isOpen(round, published)) {
      throw new StarError(
        "EPOCH",
        `${file} shows epoch ${round.epoch} as still open (${place}), so nothing was sent`,
        "get a fresh star.json after the rotation; star filter --closed picks the reports that may go, and --allow-open-epoch sends them all",
      );
    }
    throw new StarError(
      "EPOCH",
      `cannot tell whether epoch ${round.epoch} is closed (${place}), so nothing was sent: ${file} ${published ? "is for another collection" : "does not exist"}`,
      `name the folder with the star.json of collection ${round.collection} with --dir, or give --allow-open-epoch`,
    );
  };
}

/** Each report is held as one string: its place, its text and any reason, joined by tabs. No part has a tab. */
export class Submission {
  // The order of a client's reports is often the order of its doings, and the gateway would see it.
  private readonly waiting = new Shuffle(MEMORY_BYTES);
  private readonly scratch = createScratch(0);
  private readonly failures = new SortedStrings(this.scratch, MEMORY_BYTES / 2);
  total = 0;
  delivered = 0;

  async read(
    sources: readonly Source[],
    reject: (rejection: Rejection) => void,
    guard?: Guard,
  ): Promise<void> {
    for await (const { source, chunk } of chunksOf(sources)) {
      for (const line of linesOf(chunk)) {
        const report = parseLine(line, plainReport);
        if ("kind" in report) reject({ ...report, source, line: line.number });
        else {
          guard?.(report.round, `${sources[source].name} line ${line.number}`);
          this.waiting.add([sortKey(source), sortKey(line.number), report.text].join("\t"));
          this.total++;
        }
      }
    }
  }

  /** Sends every report, in random order, `concurrency` at a time. */
  send(relay: RelayClient, concurrency: number): Promise<void> {
    return eachAtOnce(this.waiting, concurrency, async (packed) => {
      const reason = await relay.deliver(Buffer.from(packed.split("\t")[2]));
      if (reason === undefined) this.delivered++;
      else this.failures.add(`${packed}\t${reason}`);
    });
  }

  /** In the order of the input. */
  *undelivered(): Generator<Undelivered> {
    for (const [packed, count] of this.failures) {
      const [source, line, report, reason] = packed.split("\t");
      // A JSON array can hold equal reports on one line.
      yield* Array<Undelivered>(count).fill({ source: Number(source), line: Number(line), report, reason });
    }
  }

  close(): void {
    this.waiting.close();
    closeScratch(this.scratch);
  }
}
