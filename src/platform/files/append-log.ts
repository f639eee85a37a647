// A file that only grows. Lines that arrive together share one write and one sync, and none is acknowledged
// before that sync. If the write or the sync fails, the whole group is refused.

import { fstatSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { dirname } from "node:path";
import { destinationOf, PRIVATE, syncFolder } from "./files.js";
import { GroupCommit } from "./group-commit.js";
import { systemError } from "./system-error.js";

export abstract class AppendLog<Outcome> {
  private readonly commits = new GroupCommit<string, Outcome>(async (texts) => {
    try {
      const outcome = await this.commit(texts.join(""));
      return texts.map(() => outcome);
    } catch (error) {
      // The file may end in a torn line, so the next group opens one anew. An empty file has no such line, and stays open.
      if ((await this.file?.stat().catch(() => {}))?.size !== 0) await this.closeFile();
      throw systemError(this.action, error);
    }
  });
  private file: FileHandle | undefined;
  private latest: Promise<Outcome> | undefined;

  /** A failure is worded as `cannot <action>`. */
  constructor(private readonly action: string) {}

  /** Chooses the file for a group's lines, and calls `store`. Calls never overlap. */
  protected abstract commit(text: string): Promise<Outcome>;

  /** Appends one or more `lines`, and ends the last. Without any, it only waits for its turn. */
  append(lines?: string): Promise<Outcome> {
    this.latest = this.commits.add(lines === undefined ? "" : `${lines}\n`);
    return this.latest;
  }

  /** Waits for the appends under way. Nothing may be appended after this. */
  async close(): Promise<void> {
    await this.latest?.catch(() => {});
    await this.closeFile();
  }

  /** A file that was deleted would swallow lines for as long as it stayed open. */
  protected currentFile(): FileHandle | undefined {
    return this.file && fstatSync(this.file.fd).nlink > 0 ? this.file : undefined;
  }

  /** A new file is private, since it keeps the order of arrival. Its name lasts before any line goes into it. */
  protected async openFile(path: string, flags: "a+" | "ax"): Promise<FileHandle> {
    await this.closeFile();
    this.file = await open(path, flags, PRIVATE);
    try {
      syncFolder(dirname(destinationOf(path)));
      return this.file;
    } catch (error) {
      await this.closeFile();
      throw error;
    }
  }

  protected async closeFile(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    // Whatever was acknowledged has been synced, so a failure here loses nothing.
    await file?.close().catch(() => {});
  }

  protected async store(file: FileHandle, text: string): Promise<void> {
    await this.write(file, text);
    await file.datasync();
  }

  protected write(file: FileHandle, text: string): Promise<void> {
    return file.appendFile(text);
  }
}
