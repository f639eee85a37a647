// What an epoch's folder is, in a gateway's store and in a mailbox alike: files of reports that only grow, and a state.
//
// Nobody takes a lock to write. A server syncs a report and then looks whether the epoch is final. Whoever reads the
// reports makes it final and then lists them, so every report that was acknowledged is read.
// Each state that the folder has reached is an empty file, which even a full disk takes.

import { closeSync, existsSync, fstatSync, openSync, readdirSync } from "node:fs";
import { join } from "node:path";
import {
  endOfLastLine,
  makeDurableFolder,
  PRIVATE,
  PRIVATE_FOLDER,
  syncFolder,
  withOpen,
} from "../../platform/files/files.js";
import { attempt } from "../../platform/files/system-error.js";

/** A file of reports, up to the size that it had at some moment. */
export interface Snapshot {
  readonly path: string;
  readonly size: number;
}

/** A file's whole lines as they are now. What follows them is being written, or was never acknowledged. */
export function snapshot(path: string): Snapshot {
  const wholeLines = (fd: number): number => endOfLastLine(fd, fstatSync(fd).size);
  return { path, size: attempt(`read ${path}`, () => withOpen(path, "r", wholeLines)) };
}

/** In `final`, no report is acknowledged any more. In `purged`, the files of reports are being deleted, or are gone. */
export abstract class EpochFolder<OwnState extends string = never> {
  readonly path: string;
  /** The file that shows each state, in the order in which the folder reaches them. */
  protected abstract readonly states: Readonly<Record<"final" | "purged" | OwnState, string>>;

  constructor(
    root: string,
    readonly collection: string,
    readonly epoch: number,
  ) {
    this.path = join(root, collection, String(epoch));
  }

  make(): void {
    makeDurableFolder(this.path, PRIVATE_FOLDER);
  }

  is(state: "final" | "purged" | OwnState): boolean {
    return existsSync(join(this.path, this.states[state]));
  }

  become(state: "final" | "purged" | OwnState): void {
    if (!this.is(state)) this.mark(this.states[state]);
  }

  /** The files that a shell's `*ENDING` would give. A file server may keep hidden files of its own beside them. */
  reportFiles(ending = ".ndjson"): string[] {
    return this.names()
      .filter((name) => name.endsWith(ending) && !name.startsWith("."))
      .map((name) => join(this.path, name));
  }

  /** Of its files. A folder in it is some other program's, such as a file server's index. */
  names(): string[] {
    const entries = attempt(`read ${this.path}`, () => readdirSync(this.path, { withFileTypes: true }));
    return entries.flatMap((entry) => (entry.isDirectory() ? [] : entry.name)).sort();
  }

  protected mark(name: string): void {
    attempt(`write to ${this.path}`, () => {
      closeSync(openSync(join(this.path, name), "a", PRIVATE));
      syncFolder(this.path);
    });
  }
}
