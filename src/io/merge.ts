/** Merges sorted sequences into one, pair by pair, so that an item costs log n comparisons. */
export function* merge<T>(sequences: readonly Iterable<T>[], compare: (a: T, b: T) => number): Generator<T> {
  if (sequences.length <= 1) return yield* sequences[0] ?? [];
  const half = sequences.length >> 1;
  const left = merge(sequences.slice(0, half), compare);
  const right = merge(sequences.slice(half), compare);
  let a = left.next();
  let b = right.next();
  while (!a.done || !b.done) {
    if (!a.done && (b.done || compare(a.value, b.value) <= 0)) {
      yield a.value;
      a = left.next();
    } else if (!b.done) {
      yield b.value;
      b = right.next();
    }
  }
}
