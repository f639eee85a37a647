// What a step, or the whole run, has found. Findings add up to the same in any order.

import { noteRejection, type Place, type Rejection } from "../formats/reports/report-lines.js";
import { SortedStrings, type SortedStringsData, sortKey } from "../platform/spill/sorted-strings.js";
import type { Fault } from "../protocol/round.js";
import type { Job } from "./job.js";
import { addLedger, Ledger } from "./ledger.js";

export interface FindingsData {
  readonly ledger: Ledger;
  readonly rows: SortedStringsData;
  readonly rejects: SortedStringsData;
}

/** Rows and rejects spill like the reports themselves. */
export class Findings {
  readonly ledger = new Ledger();
  readonly rows: SortedStrings;
  private readonly rejects: SortedStrings;

  constructor(private readonly job: Job) {
    this.rows = new SortedStrings(job.scratch, job.sortBytes);
    this.rejects = new SortedStrings(job.scratch, job.sortBytes);
  }

  get data(): FindingsData {
    return { ledger: this.ledger, rows: this.rows.data, rejects: this.rejects.data };
  }

  adopt({ ledger, rows, rejects }: FindingsData): void {
    addLedger(this.ledger, ledger);
    this.rows.adopt(rows);
    this.rejects.adopt(rejects);
  }

  /** Notes which line was rejected, and why. The caller counts it. */
  reject(fault: Fault, place: Place): void {
    noteRejection(this.ledger.rejections, { ...fault, ...place });
    if (!this.job.rejects) return;
    this.rejects.add([sortKey(place.source), sortKey(place.line), fault.reason].join("\0"));
  }

  /** In the order of the input. */
  *rejected(): Generator<Omit<Rejection, "kind">> {
    for (const [packed, copies] of this.rejects) {
      const [source, line, reason] = packed.split("\0");
      for (let i = 0; i < copies; i++) yield { source: Number(source), line: Number(line), reason };
    }
  }
}
