// When to try again.

const FIRST_WAIT_MS = 250;
const LONGEST_BACK_OFF_MS = 30_000;

/** Whether the status tells of a state that passes. */
export function isPassing(status: number): boolean {
  return [408, 425, 429, 500, 502, 503, 504].includes(status);
}

/** The wait after failure number `failures`, from 1. Half of it is random, so that clients spread out. */
export function backOffMs(
  failures: number,
  firstMs = FIRST_WAIT_MS,
  longestMs = LONGEST_BACK_OFF_MS,
): number {
  return (Math.min(firstMs * 2 ** (failures - 1), longestMs) * (1 + Math.random())) / 2;
}

/** Reads `Retry-After`, which is seconds or a date (RFC 9110 §10.2.3). Anything else asks for no wait. */
export function retryAfterMs(value: string | null | undefined, now = Date.now()): number {
  if (!value) return 0;
  if (/^\d+$/.test(value)) return Number(value) * 1000;
  // Every HTTP date starts with the day's name and is in GMT, which one of the old forms leaves unsaid.
  const date = /^[A-Z][a-z]{2}/.test(value) ? Date.parse(value.replace(/( GMT)?$/, " GMT")) : Number.NaN;
  return date > now ? date - now : 0;
}
