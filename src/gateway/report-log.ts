// The gateway's output file. A report counts as stored only once it is synced, on a line of its own.
// The file is only ever appended to. No lock reaches a writer that knows it by another name, so whatever
// looks like a torn line may be followed by someone's acknowledged reports a moment later.

import { statSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { StarError } from "../errors.js";
import { destinationOf, endOfLastLine, syncFolder } from "../files/files.js";
import { GroupCommit } from "../files/group-commit.js";
import { takeLease } from "../files/lease.js";
import type { Lock } from "../files/lock.js";
import { systemError } from "../files/system-error.js";
import { MAX_REPORT_BYTES } from "../ohttp/report-message.js";
import { plainReport } from "../reports/sealed-lines.js";
import { plural } from "../words.js";
import type { Sink } from "./service.js";

const NEWLINE = Buffer.from("\n");
const REPORT_START = '{"round":"';

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.alloc(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}

/** The length of the unfinished report that the file ends in, if any. */
async function tornBytes(file: FileHandle, path: string): Promise<number> {
  const { size } = await file.stat();
  const whole = endOfLastLine(file.fd, size);
  if (whole === size) return 0;
  const tail = await readAt(file, whole, Math.min(size - whole, MAX_REPORT_BYTES));
  if (!("kind" in plainReport(tail))) return 0;
  // A crash leaves the start of a report, and a power cut may leave zeros. All else is someone's data.
  const [start] = tail.toString("latin1", 0, REPORT_START.length).split("\0");
  if (REPORT_START.startsWith(start)) return size - whole;
  throw new StarError(
    "BAD_FILE",
    `${path} ends in something that is neither a line nor the start of a report`,
    "give --output a new file, or an uncompressed file of reports",
  );
}

/** Appends at the start of a line, and says whether the lines arrived whole. */
async function appendLines(file: FileHandle, lines: string): Promise<boolean> {
  const { size } = await file.stat();
  const last = size === 0 ? NEWLINE : await readAt(file, size - 1, 1);
  const bytes = Buffer.from(last.equals(NEWLINE) ? lines : `\n${lines}`);
  await file.appendFile(bytes);
  const grown = (await file.stat()).size - size;
  if (grown === bytes.length) return true;
  // Another writer came in between, and may have left half a line.
  return grown > 0 && Buffer.concat([last, await readAt(file, size, grown)]).includes(`\n${lines}`);
}

/** Where the lock on `path` belongs. That changes when a link is turned or the folder is replaced. */
function placeOf(path: string): { folder: string; name: string; identity: string } {
  if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
    throw new StarError(
      "USAGE",
      `${path} is not a regular file`,
      "give --output a file, which can be synced to disk",
    );
  }
  const target = destinationOf(path);
  const folder = dirname(target);
  return { folder, name: basename(target), identity: `${statSync(folder).ino}:${target}` };
}

export class ReportLog {
  private readonly commits = new GroupCommit<string, undefined>((lines) => this.commit(lines.join("")));
  private file: FileHandle | undefined;
  private lock: Lock | undefined;
  private lockedPlace: string | undefined;
  private stale = false;
  /** What a failed sync left can be read now and be gone after a restart, its last newline included. */
  private unsynced = false;

  private constructor(
    private readonly path: string,
    private readonly warn: (message: string) => void,
  ) {}

  static async open(path: string, warn: (message: string) => void): Promise<ReportLog> {
    const log = new ReportLog(path, warn);
    try {
      await log.reopen();
      return log;
    } catch (error) {
      await log.close();
      throw error;
    }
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
    this.lock?.release();
  }

  private async forget(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    // Whatever was acknowledged has been synced, so a failure here loses nothing.
    await file?.close().catch(() => {});
  }

  private async takeLock(): Promise<void> {
    const { folder, name, identity } = placeOf(this.path);
    if (this.lock?.isHeld() && identity === this.lockedPlace) return;
    this.lock?.release();
    this.lockedPlace = identity;
    this.lock = await takeLease(folder, name, (seconds) =>
      this.warn(
        `the gateway that had ${this.path} shows no sign of life; taking over within ${seconds} seconds`,
      ),
    );
    if (this.lock) return;
    throw new StarError(
      "LOCKED",
      `another gateway is writing to ${this.path}`,
      "stop it, or give each gateway its own file",
    );
  }

  private async current(): Promise<FileHandle> {
    const stats = await this.file?.stat();
    // A file that was deleted would swallow reports for as long as it stayed open.
    if (this.file && stats?.nlink && !this.stale && this.lock?.isHeld()) return this.file;
    this.stale = false;
    await this.forget();
    await this.takeLock();
    const file = await open(this.path, "a+");
    this.file = file;
    const torn = await tornBytes(file, this.path);
    // On a full disk, ending the last line is left to the first append that gets through.
    const ended = await appendLines(file, "").catch(() => false);
    if (torn > 0 && ended) {
      this.warn(
        `${this.path} ended in a torn line of ${plural(torn, "byte")}, which was never acknowledged; star aggregate will reject that line`,
      );
    }
    await file.sync();
    syncFolder(dirname(destinationOf(this.path)));
    return file;
  }

  private async commit(text: string): Promise<never[]> {
    try {
      const file = await this.current();
      if (text === "") return [];
      if (!(await appendLines(file, this.unsynced ? `\n${text}` : text))) {
        throw new StarError(
          "IO",
          `another process changed ${this.path} in the middle of a write`,
          "stop it, or give each gateway its own file",
        );
      }
      this.unsynced = true;
      await file.datasync();
      this.unsynced = false;
      return [];
    } catch (error) {
      // The whole group is refused. Those of its reports that are in the file come again, and count once.
      await this.forget();
      throw systemError(`write ${this.path}`, error);
    }
  }
}

/** Takes every well-formed report. */
export async function openReportFile(path: string, warn: (message: string) => void): Promise<Sink> {
  const log = await ReportLog.open(path, warn);
  return {
    take: ({ text }) => log.append(text).then(() => "stored"),
    check: () => log.flush(),
    reload: () => log.reopen(),
    close: () => log.close(),
  };
}
