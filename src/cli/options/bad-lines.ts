// What the oblivious commands do with a line that they cannot use.

import type { Command } from "commander";
import { StarError } from "../../errors.js";
import { noteRejection, type Rejection, type Rejections } from "../../formats/reports/report-lines.js";
import type { Source } from "../../platform/text/source.js";
import { noReports, noteRejections } from "../terminal/report-notes.js";
import { nonEmpty } from "./common.js";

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
  private readonly rejections: Rejections = new Map();
  count = 0;

  constructor(
    private readonly sources: readonly Source[],
    private readonly skip: boolean,
  ) {}

  add(rejection: Rejection): void {
    if (!this.skip) {
      throw new StarError(
        "BAD_INPUT",
        `${this.sources[rejection.source].name} line ${rejection.line}: ${rejection.reason}`,
        "give the lines that star encode writes; --skip-invalid goes on and counts the bad ones",
      );
    }
    noteRejection(this.rejections, rejection);
    this.count++;
  }

  /** Tells of the bad lines, and fails if there were no others. `hint` says what input was wanted. */
  conclude(good: number, hint?: string): void {
    if (good === 0 && this.count > 0) throw noReports(this.rejections, this.sources, hint);
    noteRejections(this.rejections, this.sources);
  }
}
