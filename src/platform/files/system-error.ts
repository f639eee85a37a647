import { ifPossible, StarError } from "../../errors.js";

const HINTS: Record<string, string> = {
  ENOENT: "check the path, and that its folder exists",
  ENOTDIR: "name a folder, not a file",
  EACCES: "check the permissions of the file and of its folder",
  EPERM: "check the permissions of the file and of its folder",
  EISDIR: "name a file, not a folder",
  ENOSPC: "free some space, or write to another disk",
  EDQUOT: "free some space, or write to another disk",
  EFBIG: "raise the file size limit, or write to another disk",
  EROFS: "write to another disk",
};

export function errorCode(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}

/** The start of `path`, or all of it, that is something other than a folder. */
function fileOn(path: string): string | undefined {
  const stats = ifPossible(() => process.getBuiltinModule("node:fs").statSync(path));
  if (stats) return stats.isDirectory() ? undefined : path;
  const parent = process.getBuiltinModule("node:path").dirname(path);
  return parent === path ? undefined : fileOn(parent);
}

/** Words a failed system call: `cannot <action>: <cause>`. Other errors pass through. */
export function systemError(action: string, error: unknown): unknown {
  const { errno, code = "", syscall, path } = (error ?? {}) as NodeJS.ErrnoException;
  if (errno === undefined) return error;
  const wantedFolder = code === "ENOTDIR" || (code === "EEXIST" && syscall === "mkdir");
  const file = wantedFolder && path && fileOn(path);
  if (file) {
    const hint = "name a folder in its place, such as the one that holds it";
    return new StarError("IO", `cannot ${action}: ${file} is a file, not a folder (${code})`, hint);
  }
  // An import of node:util would slow the start of every application.
  const cause = process.getBuiltinModule("node:util").getSystemErrorMap().get(errno)?.[1] ?? code;
  return new StarError(
    "IO",
    `cannot ${action}: ${cause} (${code})`,
    HINTS[code] ?? "fix the cause and run again",
  );
}

export function attempt<T>(action: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    throw systemError(action, error);
  }
}

/** Makes a call that may fail with one of these codes, and says whether it succeeded. */
export function succeeds(allowed: readonly string[], call: () => unknown): boolean {
  try {
    call();
    return true;
  } catch (error) {
    if (allowed.includes(errorCode(error) ?? "")) return false;
    throw error;
  }
}
