// Helpers for tests that break a run on purpose.

import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { processFields } from "../platform/files/processes.js";
import { STAR } from "./servers.js";
import { type Finished, ROOT, type Workspace } from "./workspace.js";

/** The shell words that run `star` with one of this folder's preloads. Its children run without it. */
export function starWith(preload: "break-at-step" | "kill-worker" | "peak-memory"): string {
  return `node --import '${join(ROOT, "src/testing", preload)}.js' '${STAR}'`;
}

/**
 * Runs `star <command>` broken at its first step, then its second, and so on until it gets through.
 * `prepare` comes before each run, and `check` after each broken one.
 */
export async function breakEachStep(
  space: Workspace,
  command: string,
  { prepare, check, error }: { prepare(): unknown; check(run: Finished): Promise<void>; error?: "ENOSPC" },
): Promise<void> {
  for (let step = 1; ; step++) {
    await prepare();
    const how = `BREAK_AT=${step}${error ? ` BREAK_WITH=${error}` : ""}`;
    const run = await space.run(`${how} exec ${starWith("break-at-step")} ${command}`);
    if (run.status === 0) return expect(step, "steps that were broken").toBeGreaterThan(5);
    expect(error ? run.status : run.signal, run.stderr).toBe(error ? 1 : "SIGKILL");
    await check(run);
  }
}

/** Whether this machine and this user can run a command, such as one that needs root. */
export function succeeds(command: string): boolean {
  return spawnSync("sh", ["-c", command], { stdio: "ignore" }).status === 0;
}

/** Waits for a state of affairs, however loaded the machine is. */
export function until(condition: () => boolean): Promise<void> {
  return expect.poll(condition, { timeout: 120_000, interval: 20 }).toBe(true);
}

/** A zombie counts as gone: whether it is reaped is up to the system's first process. */
export function isGone(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return processFields(pid)[0] === "Z";
  } catch {
    return true;
  }
}
