import { expect, test, vi } from "vitest";
import { withRetries } from "./retries.js";

test.each([
  [{ passing: true, retryAfterMs: 7000 }, true, 3],
  [{ passing: true, retryAfterMs: 7000 }, false, 1],
  [{ passing: true, retryAfterMs: 300_001 }, true, 1],
  [{ passing: false }, true, 1],
  [undefined, true, 1],
])("with two retries, %j and a wait that gives %s make %i tries", async (outcome, goOn, tries) => {
  const attempt = vi.fn(async () => outcome);
  const wait = async (ms: number) => goOn && ms === 7000;
  expect(await withRetries(2, attempt, wait)).toBe(outcome);
  expect(attempt).toHaveBeenCalledTimes(tries);
});
