// Merging sorted runs.

/** Merges sorted sequences into one, pair by pair, so that an item costs log n comparisons. */
export function* merge<T>(sequences: readonly Iterable<T>[], inOrder: (a: T, b: T) => boolean): Generator<T> {
  if (sequences.length <= 1) return yield* sequences[0] ?? [];
  const half = sequences.length >> 1;
  const left = merge(sequences.slice(0, half), inOrder);
  const right = merge(sequences.slice(half), inOrder);
  let a = left.next();
  let b = right.next();
  while (!a.done || !b.done) {
    if (!a.done && (b.done || inOrder(a.value, b.value))) {
      yield a.value;
      a = left.next();
    } else if (!b.done) {
      yield b.value;
      b = right.next();
    }
  }
}

/** A merge holds a page of each run, so without a limit, less memory would mean more runs and more memory. */
const MAX_RUNS = 64;

/** Replaces the oldest of `runs` by what `join` makes of them, until the rest can be merged at once. */
export function joinRuns<Run>(runs: Run[], join: (some: Run[]) => Run, limit = MAX_RUNS): void {
  while (runs.length > limit) runs.push(join(runs.splice(0, Math.min(limit, runs.length - limit + 1))));
}
