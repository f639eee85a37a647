// A file is replaced whole or not at all: written beside its target, synced, and renamed.

import {
  closeSync,
  existsSync,
  fchmodSync,
  fstatSync,
  fsyncSync,
  linkSync,
  openSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmdirSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from "node:fs";
import { basename, dirname } from "node:path";
import { StarError } from "../../errors.js";
import { onExit } from "./cleanup.js";
import { destinationOf, handOver, PRIVATE, requireRegularFile, syncFolder } from "./files.js";
import type { Lock } from "./lock.js";
import { discard, keepFresh, ownedPath, ownedPrefix, sweep } from "./owned-files.js";
import { attempt, errorCode, succeeds, systemError } from "./system-error.js";

const STICKY = 0o1000;
const DAY_MS = 86_400_000;

const temporaryPrefix = (target: string): string => ownedPrefix(basename(target), "tmp");

/** Removes the unfinished replacements of `path` that dead processes left. */
export function removeLeftovers(path: string, patienceMs: number): void {
  attempt(`clean up beside ${path}`, () => {
    const target = destinationOf(path);
    // A drop folder cannot be listed.
    succeeds(["EACCES"], () => sweep(dirname(target), temporaryPrefix(target), patienceMs));
  });
}

/** Gives the open temporary file its owner. `old` is the file that it is to replace. */
type SetOwner = (fd: number, old: Stats | undefined, folder: Stats) => void;

/** A file written beside its target, which it replaces in one step on `commit` or not at all. */
export class Replacement {
  private readonly target: string;
  private readonly temporary: string;
  private readonly fd: number;
  private readonly withdraw: () => void;
  private readonly stopHeartbeat: () => void;
  private closed = false;

  /** The new file keeps the old one's owner and group, and without a `mode` its mode. */
  constructor(
    private readonly path: string,
    mode?: number,
    setOwner: SetOwner = (fd, old, folder) => {
      // Anyone can plant a file in a folder such as /tmp, and must not be given secrets for that.
      if (old && !(mode === PRIVATE && folder.mode & STICKY)) handOver(fd, old);
    },
  ) {
    requireRegularFile(path, "write");
    requireReplaceable(path);
    this.target = this.attempt(() => destinationOf(path));
    removeLeftovers(path, DAY_MS);
    const folder = dirname(this.target);
    this.temporary = ownedPath(folder, temporaryPrefix(this.target));
    const old = this.attempt(() => statSync(this.target, { throwIfNoEntry: false }));
    const exact = mode ?? old?.mode;
    this.fd = this.attempt(() => openSync(this.temporary, "wx", exact));
    this.withdraw = onExit(() => rmSync(this.temporary, { force: true }));
    this.stopHeartbeat = keepFresh(this.fd);
    try {
      if (exact !== undefined) fchmodSync(this.fd, exact & 0o777);
      setOwner(this.fd, old, statSync(folder));
    } catch (error) {
      // The caller gets nothing to close, and a server tries again every second.
      this.close();
      throw systemError(`write ${path}`, error);
    }
  }

  write(data: string | Uint8Array): void {
    this.attempt(() => writeFileSync(this.fd, data));
  }

  /** Brings a full disk to light while the old file can still be kept. */
  sync(): void {
    this.attempt(() => fsyncSync(this.fd));
  }

  /** With a `lock`, it commits only while that is held. */
  commit(lock?: Lock): void {
    this.sync();
    lock?.requireHeld();
    this.attempt(() => {
      renameSync(this.temporary, this.target);
      // If the folder cannot be synced, the file is: a journalling file system syncs the rename along with it.
      if (!syncFolder(dirname(this.target))) fsyncSync(this.fd);
    });
    this.close();
  }

  /** Puts the file in place unless one is there. Of any number of writers, exactly one succeeds. */
  commitIfAbsent(): void {
    this.sync();
    this.attempt(() => {
      succeeds(["EEXIST"], () => linkSync(this.temporary, this.target));
      syncFolder(dirname(this.target));
    });
    this.close();
  }

  /** Gives the new file up, unless it is in place. */
  close(): void {
    if (this.closed) return;
    this.closed = true;
    this.stopHeartbeat();
    this.withdraw();
    this.attempt(() => {
      closeSync(this.fd);
      discard(this.temporary);
    });
  }

  private attempt<T>(call: () => T): T {
    return attempt(`write ${this.path}`, call);
  }
}

/** For a server's files, which it must still be able to read when another user has written them. */
export function replaceFile(
  path: string,
  data: string | Uint8Array,
  { mode, lock }: { mode?: number; lock?: Lock | undefined } = {},
): void {
  const replacement = new Replacement(path, mode, (fd, old, folder) => {
    if (old || (process.geteuid?.() === 0 && folder.uid !== 0)) handOver(fd, old ?? folder);
    // Root reads every file, and the folder's owner may take one back.
    const owner = fstatSync(fd).uid;
    if (mode !== PRIVATE || !old || [0, owner].includes(old.uid) || owner === folder.uid) return;
    throw new StarError(
      "IO",
      `cannot replace ${path}: its owner, user ${old.uid}, could not read the new file`,
      "run this as that user, or as root",
    );
  });
  try {
    replacement.write(data);
    replacement.commit(lock);
  } finally {
    // A server runs on after a failure.
    replacement.close();
  }
}

/** Creates a whole file from what `fill` writes. A file that exists, or that another process creates first, stays. */
export async function createFile(path: string, fill: (file: Replacement) => unknown): Promise<void> {
  if (existsSync(path)) return;
  const file = new Replacement(path);
  try {
    await fill(file);
    file.commitIfAbsent();
  } finally {
    file.close();
  }
}

/** `createFile` needs hard links. Any other failure, such as a full disk, is left to the write that meets it. */
export function requireHardLinks(folder: string): void {
  const prefix = temporaryPrefix("link");
  const [file, link] = [ownedPath(folder, prefix), ownedPath(folder, prefix)];
  try {
    sweep(folder, prefix, DAY_MS);
    writeFileSync(file, "");
    linkSync(file, link);
  } catch (error) {
    const { syscall, code = "" } = error as NodeJS.ErrnoException;
    if (syscall !== "link" || ["ENOSPC", "EDQUOT"].includes(code)) return;
    const hint = "choose a folder on a file system such as ext4, XFS or NFS, not on FAT or a mounted bucket";
    throw new StarError("IO", `cannot use ${folder}: its file system makes no hard links (${code})`, hint);
  } finally {
    for (const path of [file, link]) discard(path);
  }
}

const MOUNTS = "/proc/self/mountinfo";

/** A bind mount can have the device number of its folder, so only the list of mounts tells. */
function isMountPoint(target: string): boolean {
  if (!existsSync(MOUNTS)) return false;
  const spelled = target.replace(
    /[ \t\n\\]/g,
    (mark) => `\\${mark.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return readFileSync(MOUNTS, "utf8")
    .split("\n")
    .some((line) => line.split(" ")[4] === spelled);
}

/** `rmdir` never removes a file, but Linux checks the right to remove it before it says so. */
function isProtected(target: string): boolean {
  try {
    rmdirSync(target);
    return false;
  } catch (error) {
    return errorCode(error) === "EPERM";
  }
}

/** Finds what would make the final rename fail, before the work that leads up to it. A missing file passes. */
export function requireReplaceable(path: string): void {
  attempt(`write ${path}`, () => {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return;
    const target = realpathSync(path);
    if (isMountPoint(target)) {
      throw new StarError(
        "IO",
        `cannot replace ${path}: the file is a mount point`,
        "mount the folder that holds it instead, or name another file",
      );
    }
    if (isProtected(target)) {
      throw new StarError(
        "IO",
        `cannot replace ${path}: it is another user's file in a sticky folder, or it is immutable`,
        "have its owner remove it, or name another file",
      );
    }
  });
}
