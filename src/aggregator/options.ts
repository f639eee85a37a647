// Apart from `job.ts`, since the library exports this, and its types must not need Node's.

export interface AggregateOptions {
  /** No result has a smaller count, and reports made for a higher threshold are rejected. */
  readonly threshold?: number | undefined;
  /** With `false`, every `aux` is empty. */
  readonly aux?: boolean | undefined;
  /** The bytes of reports to hold in memory before they go to temporary files in `tmpDir`. */
  readonly memory?: number | undefined;
  readonly tmpDir?: string | undefined;
  /** Threads to use. By default the library works on the caller's. */
  readonly jobs?: number | undefined;
}
