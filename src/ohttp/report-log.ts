// The gateway's output file. A report counts as stored only once it is synced.

import { statSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { StarError } from "../errors.js";
import { GroupCommit } from "../http/group-commit.js";
import { destinationOf, syncFolder } from "../io/files.js";
import { tryLock } from "../io/lock.js";
import { attempt, systemError } from "../io/system-error.js";
import { plural } from "../text.js";
import { plainReport } from "./lines.js";
import { MAX_REPORT_BYTES } from "./report-message.js";

const BLOCK_BYTES = 1 << 16;
const REPORT_START = '{"round":"';

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

async function endOfLastLine(file: FileHandle, size: number): Promise<number> {
  for (let end = size; end > 0; end -= BLOCK_BYTES) {
    const start = Math.max(0, end - BLOCK_BYTES);
    const at = (await readAt(file, start, end - start)).lastIndexOf("\n");
    if (at >= 0) return start + at + 1;
  }
  return 0;
}

/** Makes the file end with a whole line, and returns how many bytes that cost. */
async function mendTail(file: FileHandle, path: string): Promise<number> {
  const { size } = await file.stat();
  const whole = await endOfLastLine(file, size);
  if (whole === size) return 0;
  const tail = await readAt(file, whole, Math.min(size - whole, MAX_REPORT_BYTES));
  if (!("kind" in plainReport(tail))) {
    await file.appendFile("\n");
    return 0;
  }
  // A crash leaves the start of a report, and a power cut may leave zeros. All else is someone's data.
  const [start] = tail.toString("latin1", 0, REPORT_START.length).split("\0");
  if (!REPORT_START.startsWith(start)) {
    throw new StarError(
      "BAD_FILE",
      `${path} ends in something that is neither a line nor the start of a report`,
      "give --output a new file, or an uncompressed file of reports",
    );
  }
  await file.truncate(whole);
  return size - whole;
}

/** A second writer could take a group that is being written for a torn line, and cut it. */
function lockFor(path: string): () => void {
  const stats = attempt(`write ${path}`, () => statSync(path, { throwIfNoEntry: false }));
  if (stats && !stats.isFile()) {
    throw new StarError(
      "USAGE",
      `${path} is not a regular file`,
      "give --output a file, which can be synced to disk",
    );
  }
  const target = attempt(`write ${path}`, () => destinationOf(path));
  const release = tryLock(dirname(target), basename(target).slice(0, 50));
  if (release) return release;
  throw new StarError(
    "LOCKED",
    `another gateway is writing to ${path}`,
    "stop it, or give each gateway its own file",
  );
}

export class ReportLog {
  private readonly commits = new GroupCommit<string, undefined>((lines) => this.commit(lines.join("")));
  private file: FileHandle | undefined;
  private stale = false;

  private constructor(
    private readonly path: string,
    private readonly release: () => void,
    private readonly warn: (message: string) => void,
  ) {}

  static async open(path: string, warn: (message: string) => void): Promise<ReportLog> {
    const log = new ReportLog(path, lockFor(path), warn);
    await log.reopen();
    return log;
  }

  /** Resolves once the report is on disk. */
  append(report: string): Promise<void> {
    return this.commits.add(`${report}\n`);
  }

  /** Resolves once every earlier report is settled and the file is open. */
  flush(): Promise<void> {
    return this.commits.add("");
  }

  /** Once this resolves, nothing more is written to a file that was renamed before the call. */
  reopen(): Promise<void> {
    this.stale = true;
    return this.flush();
  }

  /** No append may be under way. */
  async close(): Promise<void> {
    await this.forget();
    this.release();
  }

  private async forget(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    // Whatever was acknowledged has been synced, so a failure here loses nothing.
    await file?.close().catch(() => {});
  }

  private async current(): Promise<{ file: FileHandle; size: number }> {
    const stats = await this.file?.stat();
    // A file that was deleted would swallow reports for as long as it stayed open.
    if (this.file && stats?.nlink && !this.stale) return { file: this.file, size: stats.size };
    this.stale = false;
    await this.forget();
    const file = await open(this.path, "a+");
    this.file = file;
    const cut = await mendTail(file, this.path);
    if (cut > 0)
      this.warn(
        `removed a torn last line of ${plural(cut, "byte")} from ${this.path}; it was never acknowledged`,
      );
    await file.sync();
    syncFolder(dirname(destinationOf(this.path)));
    return { file, size: (await file.stat()).size };
  }

  private async commit(text: string): Promise<never[]> {
    let before: { file: FileHandle; size: number } | undefined;
    try {
      before = await this.current();
      if (text !== "") {
        await before.file.appendFile(text);
        await before.file.datasync();
      }
      return [];
    } catch (error) {
      // After a failed write or sync, nothing of the group can be trusted. Opening anew mends what is left.
      await before?.file.truncate(before.size).catch(() => {});
      await this.forget();
      throw systemError(`write ${this.path}`, error);
    }
  }
}
