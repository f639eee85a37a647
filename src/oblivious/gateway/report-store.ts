// A gateway's files in a store: one of its own for each epoch.

import { StarError } from "../../errors.js";
import { Admission, type AdmissionOptions } from "../../formats/store/admission.js";
import { EpochLog } from "../../formats/store/epoch-log.js";
import { neglectedCollections, openStore, StoreFolder } from "../../formats/store/store.js";
import type { Sink } from "./service.js";

const TICK_MS = 250;

export async function openReportStore(options: AdmissionOptions): Promise<Sink> {
  openStore(options.store);
  const admission = await Admission.open(options);
  for (const name of neglectedCollections(options.store, admission.collections)) {
    const message = `${options.store} holds recent reports of ${name}, which no --accept names, so its clients are refused`;
    options.onError(new StarError("USAGE", message, "give its --accept until its last epoch is final"));
  }
  const logs = new Map<string, EpochLog>();

  /** A file that stayed open would keep its reports on the disk after a purge. */
  async function closeLogs(isDone: (folder: EpochLog["folder"]) => boolean): Promise<void> {
    const done = [...logs].filter(([, log]) => isDone(log.folder));
    for (const [key] of done) logs.delete(key);
    await Promise.all(done.map(([, log]) => log.close()));
  }

  const timer = setInterval(() => {
    void admission.refresh();
    void closeLogs((folder) => !admission.expects(folder.collection, folder.epoch) || folder.is("final"));
  }, TICK_MS).unref();

  return {
    async take({ round, text, ciphertextBytes }) {
      const refusal = await admission.judge(round, ciphertextBytes);
      if (refusal) return refusal;
      const { collection, epoch } = round;
      const key = `${collection}/${epoch}`;
      const log = logs.get(key) ?? new EpochLog(new StoreFolder(options.store, collection, epoch));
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
