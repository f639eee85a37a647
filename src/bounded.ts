// A bound on work that may not heed its signal. Older browsers lack `AbortSignal.timeout` and `AbortSignal.any`.

export interface Bound {
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Gives `work` a signal that aborts at the bound. No timer and no listener outlasts the call. */
export async function stopping<T>(
  { timeoutMs = Number.POSITIVE_INFINITY, signal }: Bound,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const stop = (): void => controller.abort();
  const timer = timeoutMs <= LONGEST_TIMER_MS ? setTimeout(stop, timeoutMs) : undefined;
  if (signal?.aborted || timeoutMs === 0) stop();
  signal?.addEventListener("abort", stop);
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}

/** Like `stopping`, but if `work` has not settled `graceMs` after its signal, `late` gives the outcome. */
export function bounded<T>(
  bound: Bound,
  work: (signal: AbortSignal) => Promise<T>,
  late: () => T,
  graceMs = 0,
): Promise<T> {
  return stopping(bound, (signal) => {
    let timer: ReturnType<typeof setTimeout> | undefined;
    const overdue = new Promise((resolve) => {
      function wait(): void {
        if (graceMs > 0) timer = setTimeout(resolve, graceMs);
        else resolve(undefined);
      }
      if (signal.aborted) wait();
      else signal.addEventListener("abort", wait);
    });
    return Promise.race([work(signal), overdue.then(late)]).finally(() => clearTimeout(timer));
  });
}

/** Waits until `promise` settles or `timeoutMs` has passed. The work behind `promise` goes on either way. */
export async function waitAtMost(timeoutMs: number, promise: Promise<unknown>): Promise<void> {
  const giveUp = (): void => {};
  await bounded({ timeoutMs }, () => promise, giveUp);
}
