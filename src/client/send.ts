// Sends the reports whose time has come, each alone through the relay.

import { judgeAnswer } from "../delivery/verdict.js";
import { REQUEST_MEDIA_TYPE } from "../ohttp/encapsulation.js";
import { portableHpke } from "../ohttp/portable-hpke.js";
import { createSealer, type Sealer } from "../ohttp/sealed-report.js";
import { fromBase64url } from "../protocol/base64url.js";
import { toUtf8 } from "../protocol/utf8.js";
import { CLAIM_MS, causeOf, type FlushRun, random } from "./flush-run.js";
import { type HeldReport, isDue, type Outbox, remove, waitOf } from "./outbox.js";

/** The lists that reports are sent from, by the name of their back-off. */
const QUEUES = { relay: "reports", leaving: "leaving" } as const;

type Queue = keyof typeof QUEUES;

/** A private report is only ever sent from `leaving`. */
const dueIn = (outbox: Outbox, queue: Queue): HeldReport[] =>
  outbox[QUEUES[queue]].filter((report) => isDue(report) && report.sampled === undefined);

/** Private reports whose time has come go on to `leaving`, or end here. Counts those that end. */
function releasePrivate(outbox: Outbox): number {
  const due = outbox.reports.filter((report) => isDue(report) && report.sampled !== undefined);
  remove(outbox.reports, (report) => due.includes(report));
  for (const { sampled, ...report } of due) if (sampled) outbox.leaving.push(report);
  return due.filter(({ sampled }) => !sampled).length;
}

export async function sendAll(run: FlushRun): Promise<void> {
  await run.countAsSent(releasePrivate);
  await sendDue(run, "relay");
  await sendDue(run, "leaving");
}

async function sendDue(run: FlushRun, queue: Queue): Promise<void> {
  let seal: Sealer | undefined;
  const isTime = (outbox: Outbox): boolean => dueIn(outbox, queue).length > 0 && run.mayAsk(outbox, queue);
  while (await run.transact(isTime)) {
    seal ??= await sealer(run);
    const text = await run.transact((outbox) => {
      // The order of recording is not for the gateway to see.
      const due = dueIn(outbox, queue);
      const report = due[Math.floor(random() * due.length)];
      if (report) report.send = waitOf(CLAIM_MS);
      return report?.text;
    });
    if (text === undefined || !(await send(run, queue, seal, text))) return;
  }
}

/** Says whether to go on. The same report is sent until it is answered, and the aggregator counts it once. */
async function send(run: FlushRun, queue: Queue, seal: Sealer, text: string): Promise<boolean> {
  const sealed = await seal(toUtf8(text));
  const answer = await run.request(run.config.relay, { type: REQUEST_MEDIA_TYPE, body: sealed.sealed });
  const verdict = answer && (await judgeAnswer(sealed, answer));
  const settled = verdict?.kind === "acknowledged" || verdict?.kind === "refused";
  if (!settled) {
    const stale = verdict?.kind === "stale-key";
    await run.backOff(queue, stale ? "stale-keys" : causeOf(answer), verdict?.retryAfterMs ?? 0);
    await run.transact((outbox) => {
      if (stale && queue === "relay") outbox.gateway = outbox.look = undefined;
      for (const report of outbox[QUEUES[queue]]) if (report.text === text) report.send = waitOf(0);
    });
    return false;
  }
  const settle = (outbox: Outbox): number => {
    run.recover(outbox, queue);
    return remove(outbox[QUEUES[queue]], (report) => report.text === text);
  };
  if (verdict.kind === "refused") await run.drop(verdict.cause ?? "refused", settle);
  else await run.countAsSent(settle);
  return true;
}

/** To the static host's key if it has given one, and otherwise to the shipped one. */
async function sealer(run: FlushRun): Promise<Sealer> {
  const { files, gateway } = run.config;
  const fetched = files && fromBase64url(await run.transact((outbox) => outbox.gateway));
  const shipped = (): Promise<Sealer> => createSealer(gateway, portableHpke);
  return fetched ? createSealer(fetched, portableHpke).catch(shipped) : shipped();
}
