// How a command tries a request again. An application's client waits for its next flush instead.

import { backOffMs, type Failure } from "../../protocol/answer.js";

/** A server that asks for more patience than this is left alone, and the tries end. */
export const LONGEST_RETRY_AFTER_MS = 300_000;

/** Gives the outcome of the last try. `wait` resolves to `false` to call off the rest. */
export async function withRetries<T extends Pick<Failure, "passing" | "retryAfterMs"> | undefined>(
  retries: number,
  attempt: () => Promise<T>,
  wait: (ms: number) => Promise<boolean>,
): Promise<T> {
  for (let tries = 1; ; tries++) {
    const outcome = await attempt();
    const asked = outcome?.retryAfterMs ?? 0;
    if (!outcome?.passing || tries > retries || asked > LONGEST_RETRY_AFTER_MS) return outcome;
    if (!(await wait(Math.max(asked, backOffMs(tries))))) return outcome;
  }
}
