// One writer's file among an epoch's. `epoch-folder.ts` has the rule of `final`.

import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { join } from "node:path";
import { AppendLog } from "../../platform/files/append-log.js";
import { requireRoom } from "../../platform/files/files.js";
import type { EpochFolder, Snapshot } from "./epoch-folder.js";

/** For `collect`, whose results may be on the same disk, and which frees the store only after writing them. */
const SPARE_BYTES = 64 << 20;

/** Each file is new and has one writer, so a torn line can only be a file's last. */
export class EpochLog extends AppendLog<"stored" | "too-late"> {
  /** The file in use, and how much of it is on disk. */
  synced: Snapshot = { path: "", size: 0 };

  /** The names of its files start with `prefix`. */
  constructor(
    readonly folder: EpochFolder,
    private readonly prefix = "",
  ) {
    super(`write to ${folder.path}`);
  }

  protected async commit(text: string): Promise<"stored" | "too-late"> {
    const { folder } = this;
    if (folder.is("final")) return "too-late";
    const file = this.currentFile() ?? (await this.create());
    requireRoom(folder.path, SPARE_BYTES);
    await this.store(file, text);
    this.synced = { ...this.synced, size: this.synced.size + Buffer.byteLength(text) };
    if (!folder.is("final")) return "stored";
    // A purge that has listed the files already would miss this one.
    if (folder.is("purged")) rmSync(this.synced.path, { force: true });
    return "too-late";
  }

  private create(): Promise<FileHandle> {
    this.folder.make();
    const path = join(this.folder.path, `${this.prefix}${randomBytes(8).toString("hex")}.ndjson`);
    this.synced = { path, size: 0 };
    return this.openFile(path, "ax");
  }
}
