// What the visitor has asked for, and how far each request has come. An application needs none of this: the page
// keeps it to show ten clients at once. It outlasts a reload, and all tabs share it.

import { indexedDbStore } from "star/client";

/** What `star client config` printed. The bundler puts it in. */
declare const CONFIG: { readonly server: string; readonly parameters: { readonly collection: string } };
export const config = CONFIG;

/** Every run of the demo has the same origin, and so the same storage, but a collection of its own. */
export const PREFIX = "star-demo-";
export const RUN = PREFIX + config.parameters.collection;

/** What the collector has learned of an epoch. */
export interface Result {
  readonly epoch: number;
  readonly lines: number;
  /** The size of each group that stayed hidden, the largest first. */
  readonly hidden: readonly number[];
  readonly rows: readonly { readonly measurement: string; readonly count: number }[];
}

export interface Epochs {
  readonly collection: string;
  readonly open: number;
  readonly results: readonly Result[];
}

/** A client's latest value. */
export interface Entry {
  readonly value: string;
  /** The epoch that was open when the visitor asked. */
  readonly askedIn: number;
  /** The report's epoch. It is a later one if another browser closed the first too soon. */
  epoch: number;
  stage: "asked" | "recorded" | "sent";
  /** The report, as the key holder gets it. */
  sealed?: string;
}

export interface Notebook {
  epochs: Omit<Epochs, "collection">;
  /** By client. */
  readonly entries: Record<number, Entry>;
  /** The epoch that is to be closed, once every report is in. */
  closing?: number | undefined;
}

export const isUnderWay = ({ stage }: Entry): boolean => stage === "asked" || stage === "recorded";

export const hasWork = ({ entries, closing }: Notebook): boolean =>
  closing !== undefined || Object.values(entries).some(isUnderWay);

/** A client reports once in an epoch. */
export const isTaken = ({ entries, epochs }: Notebook, client: number): boolean =>
  client in entries && (isUnderWay(entries[client]) || entries[client].epoch >= epochs.open);

const EMPTY: Notebook = { epochs: { open: 1, results: [] }, entries: {} };
const store = indexedDbStore(`${RUN}-page`);
const changes = new BroadcastChannel(RUN);

/** Changes the notebook in one atomic step, and gives it. */
export async function note(change: (notebook: Notebook) => unknown = () => {}): Promise<Notebook> {
  let [before, after] = ["", ""];
  await store.update((text = JSON.stringify(EMPTY)) => {
    const notebook = JSON.parse(text);
    change(notebook);
    [before, after] = [text, JSON.stringify(notebook)];
    return after;
  });
  if (after !== before) changes.postMessage("changed");
  return JSON.parse(after);
}

/** Answers can overtake each other, so one that knows less than the notebook is ignored. */
export function noteEpochs({ open, results }: Epochs): Promise<Notebook> {
  return note((notebook) => {
    if (open < notebook.epochs.open || results.length < notebook.epochs.results.length) return;
    notebook.epochs = { open, results };
    if (results.some(({ epoch }) => epoch === notebook.closing)) notebook.closing = undefined;
  });
}

/** A channel does not hear itself, so this second one hears this tab's changes as well as the others'. */
export function onChange(listener: (notebook: Notebook) => void): void {
  new BroadcastChannel(RUN).addEventListener("message", async () => listener(await note()));
}
