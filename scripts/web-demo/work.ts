// Does what the notebook asks: the clients record and flush, and then the epoch is closed.
// Every step can be repeated, so a reload, a second tab or a lost answer only makes the work go on later.

import { type Client, createClient, type FlushResult, indexedDbStore } from "star/client";
import { config, type Entry, type Epochs, isUnderWay, note, RUN } from "./notebook.js";

/** Why the work has stopped, and when it can go on. */
export interface Pause {
  readonly why: string;
  readonly ms: number;
}

const TIMEOUT_MS = 30_000;
const RETRY_MS = 3000;
const ADVICE = "The page keeps your values. Check that the demo still runs in your terminal.";

const noteEntry = (client: number, members: Partial<Entry>): Promise<unknown> =>
  note(({ entries }) => Object.assign(entries[client], members));

const clients: Client[] = [];

function clientAt(index: number): Client {
  /** Only for show. The post itself says which epoch the report is in, and what the key holder sees of it. */
  async function watched(url: string, init: RequestInit): Promise<Response> {
    const [, epoch] = url.match(/\/mail\/(\d+)$/) ?? [];
    if (epoch) await noteEntry(index, { epoch: Number(epoch), ...JSON.parse(init.body as string) });
    return fetch(url, init);
  }
  clients[index] ??= createClient({ config, store: indexedDbStore(`${RUN}-${index}`), fetch: watched });
  return clients[index];
}

async function deliver(index: number, { stage, value }: Entry): Promise<FlushResult> {
  const client = clientAt(index);
  if (stage === "asked") {
    await client.record("home page", value);
    await noteEntry(index, { stage: "recorded", sentBefore: (await client.status()).sent });
  }
  const result = await client.flush({ timeoutMs: TIMEOUT_MS });
  if (result.waiting > 0) return result;
  // The flush that sent the report may have been an earlier page's.
  const { sent } = await client.status();
  await note(({ entries }) => {
    entries[index].stage = sent === entries[index].sentBefore ? "late" : "sent";
  });
  return result;
}

async function deliverAll(): Promise<Pause | undefined> {
  let pause: Pause | undefined;
  for (const [key, entry] of Object.entries((await note()).entries)) {
    if (!isUnderWay(entry)) continue;
    const index = Number(key);
    const { waiting, delayed, nextFlushMs: ms } = await deliver(index, entry);
    if (waiting === 0) continue;
    if (delayed) return { why: `The key holder did not take client ${index + 1}’s report. ${ADVICE}`, ms };
    pause ??= { why: `Client ${index + 1} was interrupted, and waits its turn. Its value is safe.`, ms };
  }
  return pause;
}

async function ask(path: string, init?: RequestInit): Promise<Epochs> {
  const response = await fetch(path, { ...init, signal: AbortSignal.timeout(TIMEOUT_MS) }).catch(() => {
    throw new Error("The demo does not answer");
  });
  if (!response.ok) throw new Error(`The demo failed: ${await response.text()}`);
  return response.json();
}

async function workOnce(): Promise<Pause | undefined> {
  // Read first: an epoch that is asked to close from here on may have reports that this turn does not see.
  const { closing } = await note();
  const pause = await deliverAll();
  const closes = closing !== undefined && !pause;
  const epochs = await (closes
    ? ask("close.json", { method: "POST", body: `${closing}` })
    : ask("epochs.json"));
  await note((notebook) => Object.assign(notebook, { epochs }, closes && { closing: undefined }));
  return pause;
}

/** The tabs take turns, so that none closes an epoch under another's clients. */
export async function work(onTurn: () => void): Promise<Pause | undefined> {
  try {
    return await navigator.locks.request(RUN, () => {
      onTurn();
      return workOnce();
    });
  } catch (error) {
    return { why: `${(error as Error).message.trim()}. ${ADVICE}`, ms: RETRY_MS };
  }
}
