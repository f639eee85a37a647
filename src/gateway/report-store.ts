// A gateway's files in a store: one of its own for each epoch. `store/store.ts` has the layout and the rule.

import { randomBytes } from "node:crypto";
import { fstatSync, rmSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { StarError } from "../errors.js";
import { makeDurableFolder, syncFolder } from "../files/files.js";
import { GroupCommit } from "../files/group-commit.js";
import { requireRoom } from "../files/room.js";
import { systemError } from "../files/system-error.js";
import type { PlainReport } from "../reports/sealed-lines.js";
import { Admission, type AdmissionOptions } from "../store/admission.js";
import { EpochFolder, neglectedCollections, openStore } from "../store/store.js";
import type { Outcome, Sink } from "./service.js";

const TICK_MS = 250;
/** For `collect`, whose results may be on the same disk, and which frees the store only after writing them. */
const SPARE_BYTES = 64 << 20;

class EpochLog {
  private readonly commits = new GroupCommit<string, Outcome>(async (lines) => {
    const outcome = await this.commit(lines.join(""));
    return lines.map(() => outcome);
  });
  private file: { readonly handle: FileHandle; readonly path: string } | undefined;

  constructor(
    readonly collection: string,
    readonly epoch: number,
    readonly folder: EpochFolder,
  ) {}

  append(report: string): Promise<Outcome> {
    return this.commits.add(`${report}\n`);
  }

  /** Nothing may be appended after this. */
  async close(): Promise<void> {
    await this.commits.add("").catch(() => {});
    await this.forget();
  }

  private async forget(): Promise<void> {
    const { file } = this;
    this.file = undefined;
    // Whatever was acknowledged has been synced, so a failure here loses nothing.
    await file?.handle.close().catch(() => {});
  }

  private async create(): Promise<NonNullable<EpochLog["file"]>> {
    makeDurableFolder(this.folder.path);
    const path = join(this.folder.path, `${randomBytes(8).toString("hex")}.ndjson`);
    this.file = { handle: await open(path, "ax"), path };
    syncFolder(this.folder.path);
    return this.file;
  }

  private async commit(text: string): Promise<Outcome> {
    const { folder } = this;
    if (text === "" || folder.has("final")) return "too-late";
    try {
      // A file that was deleted would swallow reports for as long as it stayed open.
      if (this.file && fstatSync(this.file.handle.fd).nlink === 0) await this.forget();
      const { handle, path } = this.file ?? (await this.create());
      requireRoom(folder.path, SPARE_BYTES);
      await handle.appendFile(text);
      await handle.datasync();
      if (!folder.has("final")) return "stored";
      // A purge that has listed the files already would miss this one.
      if (folder.has("purged")) rmSync(path, { force: true });
      return "too-late";
    } catch (error) {
      // The next group starts a new file, so a torn line can only be a file's last. An empty one is as good as new.
      if ((await this.file?.handle.stat().catch(() => {}))?.size !== 0) await this.forget();
      throw systemError(`write to ${folder.path}`, error);
    }
  }
}

export async function openReportStore(options: AdmissionOptions): Promise<Sink> {
  openStore(options.store);
  const admission = await Admission.open(options);
  for (const name of neglectedCollections(options.store, admission.collections)) {
    const message = `${options.store} holds recent reports of ${name}, which no --accept names, so its clients are refused`;
    options.onError(new StarError("USAGE", message, "give its --accept until its last epoch is final"));
  }
  const logs = new Map<string, EpochLog>();

  /** A file that stayed open would keep its reports on the disk after a purge. */
  async function closeLogs(isDone: (log: EpochLog) => boolean): Promise<void> {
    const done = [...logs].filter(([, log]) => isDone(log));
    for (const [key] of done) logs.delete(key);
    await Promise.all(done.map(([, log]) => log.close()));
  }

  const timer = setInterval(() => {
    void admission.refresh();
    void closeLogs((log) => !admission.expects(log.collection, log.epoch) || log.folder.has("final"));
  }, TICK_MS).unref();

  return {
    async take({ round, text, ciphertextBytes }: PlainReport) {
      const refusal = await admission.judge(round, ciphertextBytes);
      if (refusal) return refusal;
      const { collection, epoch } = round;
      const key = `${collection}/${epoch}`;
      const log =
        logs.get(key) ?? new EpochLog(collection, epoch, new EpochFolder(options.store, collection, epoch));
      logs.set(key, log);
      return log.append(text);
    },
    collections: () => admission.collections,
    reload: () => admission.refresh(true),
    close() {
      clearInterval(timer);
      return closeLogs(() => true);
    },
  };
}
