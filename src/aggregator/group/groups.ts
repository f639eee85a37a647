// From a partition's records to its groups, each sorted by x. Even one tag for every report takes flat memory.

import {
  append,
  closeScratch,
  createScratch,
  type Extent,
  Reader,
  type Scratch,
  spilledBytes,
} from "../../platform/spill/scratch.js";
import type { Job } from "../job.js";
import { totalBytes } from "../records/blocks.js";
import { STRETCH_BYTES } from "../records/kernel.js";
import { binaryOf, type Group, KEY, sameWords, shareOffset, sizeAt, viewOf } from "../records/record.js";
import { merged, type Run, readAll, runAt, sortExtents, storeRun } from "./sort.js";

/** Records of one group that lie side by side. */
interface Stretch {
  readonly head: Buffer;
  readonly records: Buffer;
  readonly reports: number;
}

/** Where the stretch that starts at `start` ends, and how many records it has. */
function measureStretch(page: Buffer, view: DataView, start: number): [end: number, reports: number] {
  const nameBytes = shareOffset(page, start) - KEY;
  let end = start;
  let reports = 0;
  do {
    end += sizeAt(page, end);
    reports++;
  } while (end < page.length && sameWords(view, start + KEY, view, end + KEY, nameBytes));
  return [end, reports];
}

function* stretchesOf(page: Buffer): Generator<Stretch> {
  const view = viewOf(page);
  for (let start = 0; start < page.length; ) {
    const [end, reports] = measureStretch(page, view, start);
    const records = page.subarray(start, end);
    yield { head: records.subarray(0, shareOffset(records)), records, reports };
    start = end;
  }
}

/** A group that goes on from page to page leaves all but its last stretch in the scratch space. */
export function* groupsIn(scratch: Scratch, sortedPages: Iterable<Buffer>): Generator<Group> {
  let last: Stretch | undefined;
  let earlier: Extent[] = [];
  let reports = 0;

  function* all(records: Buffer): Generator<Buffer> {
    yield* readAll(scratch, earlier);
    yield records;
  }
  const groupOf = ({ head, records }: Stretch): Group => ({
    head,
    reports,
    pages: () => (earlier.length === 0 ? [records] : all(records)),
  });

  for (const page of sortedPages) {
    let isFirst = true;
    for (const stretch of stretchesOf(page)) {
      if (last && isFirst && nameOf(last) === nameOf(stretch)) earlier.push(append(scratch, last.records));
      else if (last) {
        yield groupOf(last);
        [earlier, reports] = [[], 0];
      }
      reports += stretch.reports;
      last = stretch;
      isFirst = false;
    }
  }
  if (last) yield groupOf(last);
}

const nameOf = ({ head }: Pick<Group, "head">): string => binaryOf(head, KEY);

interface LargeGroup {
  readonly head: Buffer;
  readonly runs: Run[];
  reports: number;
}

/** A long stretch was sorted as its block was stored, so it can be merged from where it lies. The rest cannot. */
function findLargeGroups(
  { scratch, sortBytes }: Job,
  extents: readonly Extent[],
): { large: Map<string, LargeGroup>; rest: readonly Extent[] } {
  const large = new Map<string, LargeGroup>();
  if (totalBytes(extents) <= sortBytes) return { large, rest: extents };
  const rest: Extent[] = [];
  const reader = new Reader(scratch);
  for (const [address, length] of extents) {
    let taken = 0;
    let at = 0;
    for (const stretch of length < STRETCH_BYTES ? [] : stretchesOf(reader.peek([address, length]))) {
      const { head, records, reports } = stretch;
      at += records.length;
      if (records.length < STRETCH_BYTES) continue;
      const start = at - records.length;
      const group = large.get(nameOf(stretch)) ?? { head: Buffer.from(head), runs: [], reports: 0 };
      large.set(nameOf(stretch), group);
      group.runs.push(runAt(scratch, address + start, records));
      group.reports += reports;
      if (taken < start) rest.push([address + taken, start - taken]);
      taken = at;
    }
    if (taken < length) rest.push([address + taken, length - taken]);
  }
  return { large, rest };
}

/** The groups of a partition. */
export function* groupsOf(job: Job, extents: readonly Extent[]): Generator<Group> {
  // Runs and stretches are dead once the partition is done. In a file of their own they are then freed,
  // which keeps the disk use down and lets the system reuse its cached pages.
  const own = spilledBytes(job.scratch) > 0 ? createScratch(0, job.scratch.folder) : undefined;
  const work = own ?? job.scratch;
  try {
    const { large, rest } = findLargeGroups(job, extents);
    for (const group of groupsIn(work, sortExtents(job, work, rest))) {
      const whole = large.size > 0 && large.get(nameOf(group));
      if (!whole) yield group;
      else {
        whole.runs.push(storeRun(work, group.pages()));
        whole.reports += group.reports;
      }
    }
    for (const { head, runs, reports } of large.values()) {
      function* unsorted(): Generator<Buffer> {
        for (const { scratch, pages } of runs) yield* readAll(scratch, pages);
      }
      yield { head, reports, pages: merged(job, work, runs, head.length), unsorted };
    }
  } finally {
    if (own) closeScratch(own);
  }
}
