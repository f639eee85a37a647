// What the oblivious commands do with a line that they cannot use.

import type { Command } from "commander";
import { countsAt, newLedger, noteRejection } from "../aggregator/ledger.js";
import { StarError } from "../errors.js";
import type { Source } from "../io/source.js";
import type { Rejected } from "../ohttp/tasks.js";
import { nonEmpty } from "./options.js";
import { noReports, noteRejections } from "./report-notes.js";

/** For a client's own reports, where a bad line is a mistake to be told of at once. */
export function addOwnLineOptions(command: Command): Command {
  return command.option("--skip-invalid", "skip and count lines that are not reports, instead of stopping");
}

/** For strangers' lines, which are always skipped and counted. */
export function addStrangerLineOptions(command: Command): Command {
  return command
    .option("--rejects <FILE>", "write the file, line and reason of each rejected line", nonEmpty)
    .option("--strict", "exit 3 if a line was rejected");
}

export class BadLines {
  private readonly ledger = newLedger();

  constructor(
    private readonly sources: readonly Source[],
    private readonly skip: boolean,
  ) {}

  get count(): number {
    return countsAt(this.ledger, 0).rejected;
  }

  add(source: number, { line, ...refusal }: Rejected): void {
    if (!this.skip) {
      throw new StarError(
        "BAD_INPUT",
        `${this.sources[source].name} line ${line}: ${refusal.reason}`,
        "give the lines that star encode writes; --skip-invalid goes on and counts the bad ones",
      );
    }
    noteRejection(this.ledger, refusal, { source, line });
  }

  /** Tells of the bad lines, and fails if there were no others. `hint` says what input was wanted. */
  conclude(good: number, hint?: string): void {
    if (good === 0 && this.count > 0) {
      const error = noReports(this.ledger, this.sources);
      throw new StarError(error.code, error.message, hint ?? error.hint);
    }
    noteRejections(this.ledger, this.sources);
  }
}
