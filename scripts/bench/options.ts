export interface Options {
  /** An empty scratch folder, removed when the section ends. */
  readonly dir: string;
  /** Where generated inputs are kept, for all sections. */
  readonly data: string;
  readonly full: boolean;
  readonly runs: number;
  /** The runs of a command that takes tens of seconds. */
  readonly slowRuns: number;
  /** Multiplies sizes and thresholds, to try the benchmark itself. */
  readonly scale: number;
}

/** Returns Markdown, without a heading. */
export type Section = (options: Options) => Promise<string>;

/** At least 2, since a threshold of 1 shares no secret. */
export function scaled({ scale }: Options, size: number): number {
  return Math.max(2, Math.round(size * scale));
}
