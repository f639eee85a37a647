// One flush: refresh the parameters, encode what may be encoded, and send what is due.

import { isPassing, retryAfterMs } from "../delivery/retry.js";
import type { HttpAnswer } from "../delivery/verdict.js";
import { StarError } from "../errors.js";
import { toBase64url } from "../protocol/base64url.js";
import { isClosed, type PublicParameters, parseParameters } from "../protocol/public-parameters.js";
import { starSetup } from "../protocol/setup.js";
import { type Config, usableKey } from "./config.js";
import { encodeAll } from "./encode.js";
import { causeOf, FlushRun, random } from "./flush-run.js";
import {
  type Delay,
  type Dropped,
  type HeldReport,
  isDue,
  msLeft,
  type Outbox,
  remove,
  type Transact,
  waitOf,
} from "./outbox.js";
import { foreignness, requireNoWeaker } from "./policy.js";
import { type Request, under } from "./request.js";
import { sendAll } from "./send.js";

export interface FlushResult {
  /** The values that became reports. */
  readonly encoded: number;
  /** The reports that the gateway acknowledged. One that was sampled out counts too, when its time comes. */
  readonly sent: number;
  readonly dropped: Readonly<Dropped>;
  /** The values and reports that are still in the store. */
  readonly waiting: number;
  /** Present if something that is due could not be done. */
  readonly delayed?: Delay;
  /** When to call again, in milliseconds from now. */
  readonly nextFlushMs: number;
}

/** A report this many epochs from the current one is of no use, and would mark its sender as long absent. */
const MAX_AGE = 7;

export async function flush(config: Config, transact: Transact, request: Request): Promise<FlushResult> {
  const run = new FlushRun(config, transact, request);
  try {
    const published = await refresh(run);
    if (published) {
      if (!foreignness(published, config.parameters)) await schedule(run, published);
      await refreshGatewayKey(run);
      requireNoWeaker(published, config.parameters);
      await encodeAll(run, starSetup(published));
    }
  } finally {
    // The reports of closed epochs were made under good parameters, whatever is wrong with today's.
    await sendAll(run);
  }
  const { encoded, sent, dropped, delayed } = run;
  return transact((outbox) => ({
    encoded,
    sent,
    dropped,
    waiting: outbox.values.length + outbox.reports.length + outbox.leaving.length,
    ...(delayed && { delayed }),
    nextFlushMs: nextFlushMs(run, outbox),
  }));
}

function wantsRefresh(run: FlushRun, outbox: Outbox): boolean {
  const { values, reports, look } = outbox;
  // A direct request just before each report would tell its host who sends it, and undo the spread.
  const cameToSend = run.config.spread > 0 && msLeft(look) > 0 && reports.some(isDue);
  return values.length + reports.length > 0 && !cameToSend && run.mayAsk(outbox, "server");
}

/** The current `star.json`. It alone says which epoch it is, since a device's clock may be far out. */
async function refresh(run: FlushRun): Promise<PublicParameters | undefined> {
  if (!(await run.transact((outbox) => wantsRefresh(run, outbox)))) return undefined;
  const { files, server, parameters } = run.config;
  const [published, answer] = await fetchParameters(run, under(files ?? server, "star.json"));
  if (!published) return tryLater(run, answer);
  if (files || published.collection === parameters.collection) return published;
  // The server may have gained a collection since the config was made.
  const [own, second] = await fetchParameters(run, under(server, `${parameters.collection}/star.json`));
  return !second || isPassing(second.status) ? tryLater(run, second) : (own ?? published);
}

async function tryLater(run: FlushRun, answer: HttpAnswer | undefined): Promise<undefined> {
  await run.backOff("server", causeOf(answer), retryAfterMs(answer?.retryAfter));
}

async function fetchParameters(
  run: FlushRun,
  url: URL,
): Promise<[PublicParameters | undefined, HttpAnswer | undefined]> {
  const answer = await run.request(url);
  try {
    if (answer?.status === 200) return [parseParameters(new TextDecoder().decode(answer.body)), answer];
  } catch (error) {
    // A captive portal answers everything with a page of its own, but no waiting mends a later format.
    if (!(error instanceof StarError) || error.code !== "BAD_FILE") throw error;
  }
  return [undefined, answer];
}

/** Fetched with `star.json` and kept, so that no report has to be announced by a request for it. */
async function refreshGatewayKey(run: FlushRun): Promise<void> {
  const { files } = run.config;
  if (!files || !(await run.transact(({ reports }) => reports.some(({ send }) => send)))) return;
  const answer = await run.request(under(files, "gateway.pub"));
  const key = answer?.status === 200 && usableKey(answer.body);
  if (key) await run.transact((outbox) => Object.assign(outbox, { gateway: toBase64url(key) }));
}

/** Gives each report whose epoch has closed a time of its own. */
async function schedule(run: FlushRun, published: PublicParameters): Promise<void> {
  const isTooOld = ({ epoch }: HeldReport): boolean => Math.abs(published.epoch - epoch) > MAX_AGE;
  await run.drop("too-old", ({ reports, leaving }) => remove(reports, isTooOld) + remove(leaving, isTooOld));
  await run.transact((outbox) => {
    outbox.look = waitOf(run.somePollMs());
    for (const report of outbox.reports) {
      if (isClosed({ ...report, collection: outbox.collection }, published))
        report.send ??= waitOf(random() * run.config.spread * 1000);
    }
  });
}

function nextFlushMs(run: FlushRun, { values, reports, look, backOffs }: Outbox): number {
  const server = msLeft(look) || (backOffs.server ? msLeft(backOffs.server) : run.somePollMs());
  const relay = msLeft(backOffs.relay);
  const times = [
    ...values.map(({ claim }) => Math.min(server, msLeft(claim) || server)),
    // Looking goes on during a long spread, so that no look is left to the moment of sending.
    ...reports.map(({ send, sampled }) =>
      send ? Math.max(Math.min(msLeft(send), server), sampled === undefined ? relay : 0) : server,
    ),
  ];
  return times.length === 0 ? run.somePollMs() : Math.min(...times);
}
