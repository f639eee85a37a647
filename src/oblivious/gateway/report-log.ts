// The gateway's output file, which is never cut. No lock reaches a writer that knows it by another name, so
// whatever looks like a torn line may be followed by someone's acknowledged reports a moment later.

import { statSync } from "node:fs";
import type { FileHandle } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { StarError } from "../../errors.js";
import { plainReport } from "../../formats/reports/sealed-lines.js";
import { AppendLog } from "../../platform/files/append-log.js";
import { closeToOthers, destinationOf, endOfLastLine } from "../../platform/files/files.js";
import { takeLease } from "../../platform/files/lease.js";
import type { Lock } from "../../platform/files/lock.js";
import { MAX_REPORT_BYTES } from "../../protocol/ohttp/report-message.js";
import { plural } from "../../words.js";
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

/** Reports of a refused group may be in the file. They come again, and count once. */
export class ReportLog extends AppendLog<void> {
  private lease: Lock | undefined;
  private leasedPlace: string | undefined;
  private stale = false;
  /** What a failed sync left can be read now and be gone after a restart, its last newline included. */
  private unsynced = false;

  private constructor(
    private readonly path: string,
    private readonly warn: (message: string) => void,
  ) {
    super(`write ${path}`);
  }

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

  /** Once this resolves, nothing more is written to a file that was renamed before the call. */
  reopen(): Promise<void> {
    this.stale = true;
    return this.append();
  }

  override async close(): Promise<void> {
    await super.close();
    this.lease?.release();
  }

  protected async commit(text: string): Promise<void> {
    const file = (!this.stale && this.lease?.isHeld() && this.currentFile()) || (await this.start());
    if (text === "") return;
    await this.store(file, this.unsynced ? `\n${text}` : text);
    this.unsynced = false;
  }

  protected override async write(file: FileHandle, text: string): Promise<void> {
    if (!(await appendLines(file, text))) {
      throw new StarError(
        "IO",
        `another process changed ${this.path} in the middle of a write`,
        "stop it, or give each gateway its own file",
      );
    }
    this.unsynced = true;
  }

  private async keepLease(): Promise<void> {
    const { folder, name, identity } = placeOf(this.path);
    if (this.lease?.isHeld() && identity === this.leasedPlace) return;
    this.lease?.release();
    this.leasedPlace = identity;
    this.lease = await takeLease(folder, name, (seconds) =>
      this.warn(
        `the gateway that had ${this.path} shows no sign of life; taking over within ${seconds} seconds`,
      ),
    );
    if (this.lease) return;
    throw new StarError(
      "LOCKED",
      `another gateway is writing to ${this.path}`,
      "stop it, or give each gateway its own file",
    );
  }

  private async start(): Promise<FileHandle> {
    this.stale = false;
    await this.closeFile();
    await this.keepLease();
    const file = await this.openFile(this.path, "a+");
    const torn = await tornBytes(file, this.path);
    closeToOthers(this.path);
    // On a full disk, ending the last line is left to the first append that gets through.
    const ended = await appendLines(file, "").catch(() => false);
    if (torn > 0 && ended) {
      this.warn(
        `${this.path} ended in a torn line of ${plural(torn, "byte")}, which was never acknowledged; star aggregate will reject that line`,
      );
    }
    await file.sync();
    return file;
  }
}

/** Takes every well-formed report. */
export async function openReportFile(path: string, warn: (message: string) => void): Promise<Sink> {
  const log = await ReportLog.open(path, warn);
  return {
    take: ({ text }) => log.append(text).then(() => "stored"),
    // Even an append of nothing waits for the earlier ones, and opens the file.
    check: () => log.append(),
    reload: () => log.reopen(),
    close: () => log.close(),
  };
}
