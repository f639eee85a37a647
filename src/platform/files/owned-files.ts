// Locks and temporary files carry their owner in their name, so that whatever a killed process leaves
// behind can be recognised and removed by the next one.

import { futimesSync, readdirSync, statSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { ifPossible } from "../../errors.js";
import { pidNamespace, processFields } from "./processes.js";
import { errorCode, succeeds } from "./system-error.js";

export const HEARTBEAT_MS = 1000;

const OWNER = /^([0-9a-f]{8})-(\d+)-(\d+)-[0-9a-f]{8}$/;

/** The start time, which tells a process from a later one with its id. "0" where the system does not say. */
function startOf(pid: number): string {
  const fields = processFields(pid);
  return fields[0] === "Z" ? "exited" : (fields[19] ?? "0");
}

// An import of node:crypto or node:os would slow the start of an application, even in a run that writes nothing.
const digest = (text: string): string => process.getBuiltinModule("node:crypto").hash("sha256", text);

let known: { readonly host: string; readonly start: string } | undefined;

/** This process. Process ids mean something only within one host and, on Linux, one container. */
function self(): NonNullable<typeof known> {
  known ??= {
    host: digest(process.getBuiltinModule("node:os").hostname() + pidNamespace()).slice(0, 8),
    start: startOf(process.pid),
  };
  return known;
}

function isRunning(pid: number, start: string): boolean {
  if (pid === process.pid) return [start, "0"].includes(self().start);
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (errorCode(error) !== "EPERM") return false;
  }
  return [start, "0"].includes(startOf(pid));
}

/** For the files that stand beside `name`. A long name is hashed, so that the owner still fits within 255 bytes. */
export function ownedPrefix(name: string, kind: "lock" | "tmp"): string {
  return `.${name.length > 50 ? digest(name) : name}.${kind}-`;
}

/** A path in `folder` that starts with `prefix`, names this process, and is never used again. */
export function ownedPath(folder: string, prefix: string): string {
  const { host, start } = self();
  const unique = Buffer.from(crypto.getRandomValues(new Uint8Array(4))).toString("hex");
  return join(folder, `${prefix}${host}-${process.pid}-${start}-${unique}`);
}

/** Shows other hosts that the file's owner lives, until the returned function is called. */
export function keepFresh(fd: number): () => void {
  // If one beat fails, the next may get through.
  const beat = (): void => ifPossible(() => futimesSync(fd, new Date(), new Date()));
  const timer = setInterval(beat, HEARTBEAT_MS).unref();
  return () => clearInterval(timer);
}

export interface OwnedFile {
  readonly path: string;
  /** `undefined` for an owner on another host, which cannot be asked. */
  readonly running: boolean | undefined;
}

export function ownedFiles(folder: string, prefix: string): OwnedFile[] {
  return readdirSync(folder).flatMap((name) => {
    const [, host, pid, start] = (name.startsWith(prefix) && OWNER.exec(name.slice(prefix.length))) || [];
    if (host === undefined) return [];
    return [
      { path: join(folder, name), running: host === self().host ? isRunning(Number(pid), start) : undefined },
    ];
  });
}

/** A file from another host counts as abandoned once it has lain unchanged for `patienceMs`. */
export function seemsInUse({ path, running }: OwnedFile, patienceMs: number): boolean {
  if (running !== undefined) return running;
  const changed = statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
  // The other host's clock may be ahead of this one's.
  return Math.max(0, Date.now() - changed) < patienceMs;
}

/** A process that may not remove the file leaves that to one that may. */
export function discard(path: string): void {
  succeeds(["ENOENT", "EPERM", "EACCES", "EROFS"], () => unlinkSync(path));
}

/** Removes the abandoned files with this prefix, and returns the others. */
export function sweep(folder: string, prefix: string, patienceMs: number): OwnedFile[] {
  return ownedFiles(folder, prefix).filter((file) => {
    if (seemsInUse(file, patienceMs)) return true;
    discard(file.path);
    return false;
  });
}
