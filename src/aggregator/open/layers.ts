// The layers inside an opened group, and the rows that wait for them.

import type { Findings } from "../findings.js";
import { type Group, groupsIn } from "../group/groups.js";
import { BLOCK_BYTES, type Block, storeBlock } from "../group/partitions.js";
import { sortPages } from "../group/sort.js";
import type { Job } from "../job.js";
import type { PageWriter } from "../records/record.js";
import { packRow, type RowData } from "./rows.js";

/** The group that some records came out of: its round, and the parts and tags on the way to it. */
export interface Parent {
  /** Of the outermost layer, whose label all the rows inside it take. */
  readonly scope: string;
  readonly label: string;
  readonly parts: readonly string[];
  readonly tags: string;
  /** Those of the group's own parts that reached the threshold. */
  readonly revealed: ReadonlySet<string>;
}

/** By the part of the layer above, how many of its reports were revealed one layer down. */
export type RevealedByPart = Map<string, number>;

export function addRevealed(revealed: RevealedByPart, part: string, count: number): void {
  if (count > 0) revealed.set(part, (revealed.get(part) ?? 0) + count);
}

/** A group's rows by their last part. They lack `rest` until the layer inside has been opened. */
export type WaitingRows = Map<string, RowData>;

/** Only forged layers, several behind one unauthenticated x, can outnumber the reports around them. */
export function finishRows(findings: Findings, rows: WaitingRows, below: RevealedByPart): void {
  for (const [part, row] of rows)
    findings.rows.add(packRow({ ...row, rest: Math.max(row.count - (below.get(part) ?? 0), 0) }));
}

/** The outermost layer, or an inner one that is large enough to be spread over the threads again. */
export interface StoredLayer {
  readonly parent?: Parent;
  readonly blocks: readonly Block[];
  readonly rows: WaitingRows;
}

/** Inner layers have no line of their own, and are never listed among the rejects. */
const NOWHERE = { source: 0, line: 0 };

/** Collects the layers inside one group's reports. */
export class InnerLayers {
  private readonly stored: Block[] = [];

  /** `page` serves one group after another, and may hold the layers of one that revealed nothing. */
  constructor(
    private readonly job: Job,
    private readonly page: PageWriter,
  ) {
    page.length = 0;
  }

  add(part: string, body: Uint8Array): void {
    this.page.add(part, body, NOWHERE);
    if (this.page.length >= Math.min(BLOCK_BYTES, this.job.sortBytes)) this.store();
  }

  /** Blocks if the layers have outgrown a page, and otherwise their groups, to be opened on the spot. */
  take(depth: number): { blocks: Block[] } | { groups: Iterable<Group> } {
    if (this.stored.length > 0) return { blocks: this.store() };
    const page = this.page.take();
    return { groups: groupsIn(this.job.scratch, [sortPages([page], page.length, depth)]) };
  }

  private store(): Block[] {
    this.stored.push(storeBlock(this.job, [this.page.take()]));
    return this.stored;
  }
}
