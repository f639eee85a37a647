/** A revealed measurement. Values are canonical JSON text, which keeps every digit of a large integer. */
export interface Row {
  readonly measurement: string;
  readonly count: number;
  /** In a layered round, the reports with this prefix that opened no deeper. */
  readonly rest?: number | undefined;
  readonly round?: { readonly epoch: number; readonly label: string } | undefined;
  /** The values present, in the order of their bytes. There may be more than fit in memory. */
  readonly aux: Iterable<string>;
}

export interface Layout {
  readonly aux: boolean;
  readonly round: boolean;
  /** One row for each counted report, with its own aux. */
  readonly perReport: boolean;
  /** Some row has a `rest`. */
  readonly layered: boolean;
}

/** The aux of each report that stops at this row: `undefined` for those without, which come first. */
export function* auxByReport({ count, rest = count, aux }: Row): Generator<string | undefined> {
  let without = rest;
  for (const _ of aux) without--;
  for (; without > 0; without--) yield undefined;
  yield* aux;
}

/** The row's aux as a JSON array, in pieces. */
export function* auxArray({ aux }: Row): Generator<string> {
  let separator = "[";
  for (const value of aux) {
    yield separator + value;
    separator = ",";
  }
  yield separator === "[" ? "[]" : "]";
}
