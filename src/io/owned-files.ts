// Locks and temporary files carry their owner in their name, so that whatever a killed process leaves
// behind can be recognised and removed by the next one.

import { hash, randomBytes } from "node:crypto";
import { readdirSync, readlinkSync, rmSync, statSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { pid as ownPid } from "node:process";
import { processFields } from "./processes.js";
import { errorCode } from "./system-error.js";

const OWNER = /^([0-9a-f]{8})-(\d+)-(\d+)-[0-9a-f]{8}$/;

function pidNamespace(): string {
  try {
    return readlinkSync("/proc/self/ns/pid");
  } catch {
    return "";
  }
}

/** Process ids mean something only within one host and, on Linux, one container. */
const HOST = hash("sha256", hostname() + pidNamespace()).slice(0, 8);

/** The start time, which tells a process from a later one with its id. "0" where the system does not say. */
function startOf(pid: number): string {
  const fields = processFields(pid);
  return fields[0] === "Z" ? "exited" : (fields[19] ?? "0");
}

function isRunning(pid: number, start: string): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  return [start, "0"].includes(startOf(pid));
}

/** A path in `folder` that starts with `prefix`, names this process, and is never used again. */
export function ownedPath(folder: string, prefix: string): string {
  return join(folder, `${prefix}${HOST}-${ownPid}-${startOf(ownPid)}-${randomBytes(4).toString("hex")}`);
}

/**
 * Removes the files with this prefix whose owner is dead, and returns the others. An owner on another
 * host cannot be asked, so its file counts as abandoned once it has lain unchanged for `patienceMs`.
 */
export function sweep(folder: string, prefix: string, patienceMs: number): string[] {
  return readdirSync(folder).flatMap((name) => {
    const [, host, pid, start] = (name.startsWith(prefix) && OWNER.exec(name.slice(prefix.length))) || [];
    if (host === undefined) return [];
    const path = join(folder, name);
    // The other host's clock may be ahead of this one's.
    const age = (): number =>
      Math.max(0, Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0));
    if (host === HOST ? isRunning(Number(pid), start) : age() < patienceMs) return [path];
    try {
      rmSync(path, { force: true });
    } catch (error) {
      // A process that may only read the folder leaves the removal to one that may write.
      if (!["EPERM", "EACCES", "EROFS"].includes(errorCode(error) ?? "")) throw error;
    }
    return [];
  });
}
