// A bound on work that may not heed its signal. Older browsers lack `AbortSignal.timeout` and `AbortSignal.any`.

export interface Bound {
  readonly timeoutMs?: number | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** A longer timer would fire at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * Gives `work` a signal that aborts at the bound. If `work` has not settled `graceMs` later, `late` gives the
 * outcome. No timer and no listener outlasts the call.
 */
export async function bounded<T>(
  { timeoutMs = Number.POSITIVE_INFINITY, signal }: Bound,
  work: (signal: AbortSignal) => Promise<T>,
  late: () => T,
  graceMs = 0,
): Promise<T> {
  const controller = new AbortController();
  let timer: ReturnType<typeof setTimeout> | undefined;
  let stop = (): void => {};
  const overdue = new Promise((resolve) => {
    stop = () => {
      if (controller.signal.aborted) return;
      clearTimeout(timer);
      if (graceMs > 0) timer = setTimeout(resolve, graceMs);
      else resolve(undefined);
      controller.abort();
    };
  });
  if (signal?.aborted || timeoutMs === 0) stop();
  else if (timeoutMs <= LONGEST_TIMER_MS) timer = setTimeout(stop, timeoutMs);
  signal?.addEventListener("abort", stop);
  try {
    return await Promise.race([work(controller.signal), overdue.then(late)]);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", stop);
  }
}
