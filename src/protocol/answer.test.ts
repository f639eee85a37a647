import { expect, test } from "vitest";
import { backOffMs, failureOf, retryAfterMs } from "./answer.js";

const NOW = Date.UTC(2030, 0, 1);

test.each([
  ["7", 7000],
  ["Tue, 01 Jan 2030 00:00:09 GMT", 9000],
  ["Tue Jan  1 00:00:09 2030", 9000],
  ["Mon, 31 Dec 2029 00:00:00 GMT", 0],
  ["-3", 0],
  ["2040.5", 0],
  ["Soon", 0],
  [undefined, 0],
])("Retry-After: %s asks for %d ms", (value, ms) => {
  expect(retryAfterMs(value, NOW)).toBe(ms);
});

test("a status passes if time can mend it", () => {
  const passes = (status, headers = {}) => failureOf({ status, headers, body: new Uint8Array() }).passing;
  const passing = [408, 425, 429, 500, 502, 503, 504, 507, 511, 520, 521, 522, 523, 524, 530, 599];
  const lasting = [0, 302, 400, 403, 404, 413, 501, 505, 508, 525, 526];
  expect([...passing, ...lasting].filter((status) => passes(status))).toEqual(passing);
  expect(passes(413, { "retry-after": "5" })).toBe(true);
});

test.each([
  [1, 250],
  [4, 2000],
  [1000, 30_000],
])("the wait after failure %d is between half of %d ms and all of it", (failures, most) => {
  const waits = Array.from({ length: 50 }, () => backOffMs(failures));
  expect(Math.min(...waits)).toBeGreaterThanOrEqual(most / 2);
  expect(Math.max(...waits)).toBeLessThanOrEqual(most);
  expect(new Set(waits).size).toBeGreaterThan(1);
});
