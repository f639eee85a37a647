import {
  closeSync,
  fchmodSync,
  fsyncSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { StarError } from "../errors.js";
import { onExit } from "./cleanup.js";
import { ownedPath, sweep } from "./owned-files.js";
import { attempt, errorCode, systemError } from "./system-error.js";

/** The mode of a file that holds secrets. */
export const PRIVATE = 0o600;

const DAY_MS = 86_400_000;

/** The text of a small file, or `undefined` if there is none. UTF-16 is what PowerShell's `>` leaves. */
export function readIfPresent(path: string): string | undefined {
  try {
    const bytes = readFileSync(path);
    return bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? "utf16le" : "utf8");
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw systemError(`read ${path}`, error);
  }
}

/** Where a write to `path` lands, through any symbolic links, whether or not the file exists yet. */
export function destinationOf(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  const folder = realpathSync(dirname(path));
  const dangling = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return dangling ? destinationOf(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
}

/** Makes a rename or a removal in the folder last through a power cut. */
export function syncFolder(folder: string): void {
  if (process.platform === "win32") return;
  const fd = openSync(folder, "r");
  try {
    fsyncSync(fd);
  } catch (error) {
    // Some network and container file systems cannot sync a folder. The rename has happened all the same.
    if (!["EINVAL", "ENOTSUP"].includes(errorCode(error) ?? "")) throw error;
  } finally {
    closeSync(fd);
  }
}

// The name is cut, so that the owner still fits within the 255 bytes that file systems allow.
const temporaryPrefix = (target: string): string => `.${basename(target).slice(0, 50)}.tmp-`;

/** Removes the unfinished replacements of `path` that dead processes left. */
export function removeLeftovers(path: string, patienceMs: number): void {
  attempt(`clean up beside ${path}`, () => {
    const target = destinationOf(path);
    sweep(dirname(target), temporaryPrefix(target), patienceMs);
  });
}

/** Passes a path that does not exist. A rename would put a file in the place of a device or a FIFO. */
export function requireRegularFile(path: string, verb: "read" | "write"): void {
  const stats = attempt(`${verb} ${path}`, () => statSync(path, { throwIfNoEntry: false }));
  if (stats === undefined ? !path.endsWith("/") : stats.isFile()) return;
  throw new StarError("IO", `cannot ${verb} ${path}: it is not a regular file`, "name a file on a disk");
}

/** A file written beside its target, which it replaces in one step on `commit` or not at all. */
export class Replacement {
  private readonly target: string;
  private readonly temporary: string;
  private readonly fd: number;
  private readonly withdraw: () => void;

  /** Without a `mode`, the new file keeps the old one's. */
  constructor(
    private readonly path: string,
    mode?: number,
  ) {
    requireRegularFile(path, "write");
    this.target = this.attempt(() => destinationOf(path));
    removeLeftovers(path, DAY_MS);
    this.temporary = ownedPath(dirname(this.target), temporaryPrefix(this.target));
    this.withdraw = onExit(() => rmSync(this.temporary, { force: true }));
    this.fd = this.attempt(() => {
      const exact = mode ?? statSync(this.target, { throwIfNoEntry: false })?.mode;
      const fd = openSync(this.temporary, "wx", exact);
      if (exact !== undefined) fchmodSync(fd, exact & 0o777);
      return fd;
    });
  }

  write(data: string | Uint8Array): void {
    this.attempt(() => writeFileSync(this.fd, data));
  }

  /** Brings a full disk to light while the old file can still be kept. */
  sync(): void {
    this.attempt(() => fsyncSync(this.fd));
  }

  commit(): void {
    this.sync();
    this.attempt(() => {
      closeSync(this.fd);
      renameSync(this.temporary, this.target);
      syncFolder(dirname(this.target));
    });
    this.withdraw();
  }

  private attempt<T>(call: () => T): T {
    return attempt(`write ${this.path}`, call);
  }
}

export function replaceFile(path: string, data: string | Uint8Array, mode?: number): void {
  const replacement = new Replacement(path, mode);
  replacement.write(data);
  replacement.commit();
}
