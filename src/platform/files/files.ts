import {
  chmodSync,
  closeSync,
  existsSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
  type Stats,
  type StatsFs,
  statfsSync,
  statSync,
} from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { ifPossible, StarError } from "../../errors.js";
import { attempt, errorCode, succeeds, systemError } from "./system-error.js";

/** The mode of a file that holds secrets. */
export const PRIVATE = 0o600;
export const PRIVATE_FOLDER = 0o700;

/**
 * The text of a small file, or `undefined` if there is none. The file is UTF-8 unless its byte order mark
 * says UTF-16, which is what PowerShell's `>` leaves.
 */
export function readIfPresent(path: string): string | undefined {
  try {
    const bytes = readFileSync(path);
    return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8").decode(bytes);
  } catch (error) {
    if (errorCode(error) === "ENOENT") return undefined;
    throw systemError(`read ${path}`, error);
  }
}

export function readRequired(path: string, hint: string): string {
  const text = readIfPresent(path);
  if (text === undefined) throw new StarError("MISSING", `${path} does not exist`, hint);
  return text;
}

/** 0 for a file that does not exist. */
export const sizeOf = (path: string): number => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** The entries of a folder, which need not exist. */
export const namesIn = (folder: string): string[] =>
  attempt(`read ${folder}`, () => (existsSync(folder) ? readdirSync(folder) : []));

export function withOpen<T>(path: string, flags: string | number, use: (fd: number) => T): T {
  const fd = openSync(path, flags);
  try {
    return use(fd);
  } finally {
    closeSync(fd);
  }
}

/** A file's first `size` bytes. Each block is read over the one before, so that they never pile up as a stream's do. */
export function* blocksOf(path: string, size = Number.POSITIVE_INFINITY): Generator<Buffer> {
  const block = Buffer.allocUnsafe(1 << 16);
  const fd = openSync(path, "r");
  try {
    for (let left = size; left > 0; ) {
      const length = readSync(fd, block, 0, Math.min(left, block.length), null);
      if (length === 0) return;
      left -= length;
      yield block.subarray(0, length);
    }
  } finally {
    closeSync(fd);
  }
}

/** The length of an open file's whole lines, among its first `size` bytes. */
export function endOfLastLine(fd: number, size: number): number {
  const block = Buffer.allocUnsafe(4096);
  for (let end = size; end > 0; end -= block.length) {
    const start = Math.max(0, end - block.length);
    const newline = block.subarray(0, readSync(fd, block, 0, end - start, start)).lastIndexOf("\n");
    if (newline >= 0) return start + newline + 1;
  }
  return 0;
}

/** Where a write to `path` lands, through any symbolic links, whether or not the file exists yet. */
export function destinationOf(path: string): string {
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  const folder = realpathSync(dirname(path));
  const dangling = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
  return dangling ? destinationOf(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
}

/** Makes a rename or a removal in the folder last through a power cut, and says whether it could. */
export function syncFolder(folder: string): boolean {
  if (process.platform === "win32") return false;
  // A drop folder cannot be opened, and some network and container file systems cannot sync a folder.
  return succeeds(["EACCES", "EINVAL", "ENOTSUP"], () => withOpen(folder, "r", fsyncSync));
}

/** Makes a folder, and any above it, so that they last through a power cut. */
export function makeDurableFolder(path: string, mode?: number): void {
  attempt(`make the folder ${path}`, () => {
    // A recursive `mkdir` reports ENOENT where the cause is another, such as a read-only disk.
    const missing: string[] = [];
    for (
      let each = resolve(path);
      !statSync(each, { throwIfNoEntry: false })?.isDirectory();
      each = dirname(each)
    ) {
      if (missing.unshift(each) > 1 && each === missing[1]) break;
    }
    for (const each of missing) {
      if (succeeds(["EEXIST"], () => mkdirSync(each, { mode }))) syncFolder(dirname(each));
      // A rival may have made it, or it is a file, which this call names.
      else mkdirSync(each, { recursive: true });
    }
  });
}

/** Makes a file or folder private if every user may read it. One that was opened to a group alone stays so. */
export function closeToOthers(path: string): void {
  const stats = statSync(path);
  if (stats.mode & 0o007) succeeds(["EPERM", "EROFS", "ENOTSUP"], () => chmodSync(path, stats.mode & 0o700));
}

/** Gives an open file the owner and the group of `model`, or as much of that as this user may. */
export function handOver(fd: number, model: Stats): void {
  const { uid, gid } = fstatSync(fd);
  if (uid === model.uid && gid === model.gid) return;
  // EINVAL is for an id that this container does not know.
  const denied = ["EPERM", "EACCES", "EINVAL", "ENOTSUP", "ENOSYS"];
  for (const owner of [model.uid, -1]) if (succeeds(denied, () => fchownSync(fd, owner, model.gid))) return;
}

/** Passes a path that does not exist. A rename would put a file in the place of a device or a FIFO. */
export function requireRegularFile(path: string, verb: "read" | "write"): void {
  const stats = attempt(`${verb} ${path}`, () => statSync(path, { throwIfNoEntry: false }));
  if (stats === undefined ? !path.endsWith("/") : stats.isFile()) return;
  throw new StarError("IO", `cannot ${verb} ${path}: it is not a regular file`, "name a file on a disk");
}

/** Fails if the folder's disk has less than `spareBytes` free, or on a small disk a twentieth, beyond `reservedBytes`. */
export function requireRoom(folder: string, spareBytes: number, reservedBytes = 0): void {
  // Where the disk does not say, the write itself will tell.
  const disk: (StatsFs & { frsize?: number }) | undefined = ifPossible(() => statfsSync(folder));
  if (!disk?.blocks) return;
  // `bsize` is only the best size for a write, which some file systems make far larger. Older Nodes give no other.
  const unit = disk.frsize || disk.bsize;
  if (disk.bavail * unit - reservedBytes >= Math.min(spareBytes, (disk.blocks * unit) / 20)) return;
  throw new StarError("IO", `cannot write to ${folder}: the disk is nearly full (ENOSPC)`, "free some space");
}
