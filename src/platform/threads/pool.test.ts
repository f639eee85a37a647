import { threadId } from "node:worker_threads";
import { expect, onTestFinished, test } from "vitest";
// A thread loads the built `worker.js`, which lies beside the built pool.
import { Pool } from "../../../dist/platform/threads/pool.js";

const MODULE = new URL(
  'data:text/javascript,import { threadId } from "node:worker_threads"; export const where = () => threadId;',
);
const HOUR = 3_600_000;

test.each([
  ["cheap tasks stay here", [{ cost: HOUR }, { cost: HOUR }], [true, true]],
  ["costs add up", [{ cost: 2 * HOUR }, { cost: 2 * HOUR }], [true, false]],
  ["a task of no cost stays, when all is spent", [{ cost: 3 * HOUR }, { cost: 0 }], [true, true]],
  ["a task of unknown cost leaves, and all follow it", [{}, { cost: 0 }], [false, false]],
  ["a background task leaves at any cost", [{ cost: 0, background: true }], [false]],
])("%s", async (_, runs, expected) => {
  const pool = new Pool(MODULE, { where: () => threadId }, 2, 3 * HOUR);
  onTestFinished(() => pool.close());
  const here = [];
  for (const options of runs) here.push((await pool.run("where", undefined, options)) === threadId);
  expect(here).toEqual(expected);
});
