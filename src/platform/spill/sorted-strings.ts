import { deserialize, serialize } from "node:v8";
import { joinRuns, merge } from "./runs.js";
import { append, type Extent, read, type Scratch } from "./scratch.js";

export type Counted = [text: string, count: number];

export interface SortedStringsData {
  readonly counts: ReadonlyMap<string, number>;
  readonly long: readonly Counted[];
  readonly runs: readonly Extent[][];
}

/** About what V8 spends on a string and its Map entry, beyond the characters. */
const ENTRY_BYTES = 64;
const PAGE_BYTES = 1 << 15;
/** V8 hashes a longer string by its length alone, so a Map would compare it with all the others of that length. */
const MAX_HASHED = 16_383;

const byText = ([a]: Counted, [b]: Counted): number => (a <= b ? -1 : 1);

function* summed(sequences: readonly Iterable<Counted>[]): Generator<Counted> {
  let last: Counted | undefined;
  for (const entry of merge(sequences, (a, b) => a[0] <= b[0])) {
    if (last?.[0] === entry[0]) last[1] += entry[1];
    else {
      if (last) yield last;
      last = entry;
    }
  }
  if (last) yield last;
}

/** Counts strings and gives them back in order. Past `budget` bytes, sorted runs wait in the scratch space. */
export class SortedStrings {
  private readonly counts = new Map<string, number>();
  private readonly long: Counted[] = [];
  private readonly runs: Extent[][] = [];
  private bytes = 0;

  constructor(
    private readonly scratch: Scratch,
    private readonly budget: number,
  ) {}

  /** The content as plain data, for another thread to `adopt`. */
  get data(): SortedStringsData {
    return { counts: this.counts, long: this.long, runs: this.runs };
  }

  adopt({ counts, long, runs }: SortedStringsData): void {
    for (const run of runs) this.runs.push(run);
    for (const [text, count] of counts) this.add(text, count);
    for (const [text, count] of long) this.add(text, count);
  }

  add(text: string, times = 1): void {
    const count = this.counts.get(text) ?? 0;
    if (text.length > MAX_HASHED) this.long.push([text, times]);
    else this.counts.set(text, count + times);
    if (count === 0) this.bytes += text.length + ENTRY_BYTES;
    if (this.bytes > this.budget) this.spill();
  }

  /** Each distinct string, by UTF-16 code units, which for binary strings is byte order. */
  [Symbol.iterator](): Generator<Counted> {
    // The aggregator makes one of these for every group, and nearly none has anything to merge.
    if (this.runs.length + this.long.length === 0) return this.counted();
    const read = (runs: readonly Extent[][]): Iterable<Counted>[] => runs.map((run) => this.stored(run));
    joinRuns(this.runs, (some) => this.store(summed(read(some))));
    return summed([...this.inMemory(), ...read(this.runs)]);
  }

  /** Each part is sorted. `summed` adds to what it is given, so the long ones are copies. */
  private inMemory(): Iterable<Counted>[] {
    return [this.counted(), this.long.map((entry): Counted => [...entry]).sort(byText)];
  }

  private *counted(): Generator<Counted> {
    for (const text of [...this.counts.keys()].sort()) yield [text, this.counts.get(text) ?? 0];
  }

  private *stored(run: readonly Extent[]): Generator<Counted> {
    for (const page of run) yield* deserialize(read(this.scratch, page)) as Counted[];
  }

  private store(entries: Iterable<Counted>): Extent[] {
    const run: Extent[] = [];
    const page: Counted[] = [];
    let bytes = 0;
    for (const entry of entries) {
      if (bytes > PAGE_BYTES) {
        run.push(append(this.scratch, serialize(page.splice(0))));
        bytes = 0;
      }
      page.push(entry);
      bytes += entry[0].length + ENTRY_BYTES;
    }
    return [...run, append(this.scratch, serialize(page))];
  }

  private spill(): void {
    this.runs.push(this.store(summed(this.inMemory())));
    this.counts.clear();
    this.long.length = 0;
    this.bytes = 0;
  }
}

/** A whole number as text that sorts as the number does. */
export function sortKey(n: number): string {
  return String(n).padStart(16, "0");
}
