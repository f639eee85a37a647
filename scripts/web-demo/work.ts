// Does what the notebook asks: the clients record and flush, and then the epoch is closed.
// Every step can be repeated, so a reload, a second tab or a lost answer only makes the work go on later.

import { type Client, createClient, indexedDbStore, type Store } from "star/client";
import { config, type Entry, isUnderWay, note, noteEpochs, RUN } from "./notebook.js";
import { closeEpoch, Problem } from "./requests.js";

/** For each of a client's requests. */
const TIMEOUT_MS = 5000;

const noteEntry = (client: number, members: Partial<Entry>): Promise<unknown> =>
  note(({ entries }) => Object.assign(entries[client], members));

const notTaken = (client: number): Problem =>
  new Problem(`The key holder did not take client ${client + 1}’s report. Its value is safe.`);

const stores: Store[] = [];

/**
 * After a failed request a client backs off, for up to a quarter of an hour, and nothing can hurry it. That suits an
 * application, but here a visitor is watching. So this client's flush ends at the failure, as it would at a reload.
 */
function impatientClient(index: number): Client {
  stores[index] ??= indexedDbStore(`${RUN}-${index}`);
  let hasFailed = false;
  const store: Store = {
    update: (change) => (hasFailed ? Promise.reject(notTaken(index)) : stores[index].update(change)),
  };
  async function watched(url: string, init: RequestInit): Promise<Response> {
    // The post itself says which epoch the report is in, and what the key holder sees of it.
    const [, epoch] = url.match(/\/mail\/(\d+)$/) ?? [];
    if (epoch) await noteEntry(index, { epoch: Number(epoch), ...JSON.parse(init.body as string) });
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    const response = await fetch(url, { ...init, signal }).catch(() => Response.error());
    hasFailed = !response.ok;
    return response;
  }
  return createClient({ config, store, fetch: watched });
}

async function deliver(index: number, { stage, value }: Entry): Promise<void> {
  const client = impatientClient(index);
  if ((await client.status()).doNotTrack)
    throw new Problem("Clients obey Global Privacy Control, and send nothing. Turn it off for this page.");
  if (stage === "asked") {
    // The visitor has agreed, by pressing Send.
    await client.optIn();
    await client.record("home page", value);
    await noteEntry(index, { stage: "recorded" });
  }
  // If nothing waits, the report is in, though the flush that sent it may have been an earlier page's.
  const { waiting } = await client.flush();
  if (waiting > 0) throw notTaken(index);
  await noteEntry(index, { stage: "sent" });
}

async function workOnce(): Promise<void> {
  // Both are read at once: an epoch that is asked to close from here on may have reports that this turn does not see.
  const { entries, closing } = await note();
  for (const [client, entry] of Object.entries(entries))
    if (isUnderWay(entry)) await deliver(Number(client), entry);
  if (closing !== undefined) await noteEpochs(await closeEpoch(closing));
}

/** The tabs take turns, so that none closes an epoch under another's clients. */
export async function work(): Promise<void> {
  await navigator.locks.request(RUN, workOnce);
}
