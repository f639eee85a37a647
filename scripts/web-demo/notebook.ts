// What the visitor has asked for, and how far each request has come. An application needs none of this: the page
// keeps it to show ten clients at once. It outlasts a reload, and all tabs share it.

import { indexedDbStore } from "star/client";

/** What `star client config` printed. The bundler puts it in. */
declare const CONFIG: { readonly parameters: { readonly collection: string } };
export const config = CONFIG;

/** A later run of the demo can have the same origin, but has another collection. */
export const RUN = `star-demo-${config.parameters.collection}`;

/** An epoch's rows and summary, as `star collect` wrote them. */
export interface Result {
  readonly epoch: number;
  readonly lines: number;
  readonly hidden: number;
  readonly rows: readonly { readonly measurement: string; readonly count: number }[];
}

export interface Epochs {
  readonly open: number;
  readonly results: readonly Result[];
}

/** A client's latest value. */
export interface Entry {
  readonly value: string;
  epoch: number;
  /** `late` means that another browser closed the epoch before the mailbox had acknowledged the report. */
  stage: "asked" | "recorded" | "sent" | "late";
  /** The reports that the client had sent before this one. */
  sentBefore?: number;
  /** The report, as the key holder gets it. */
  sealed?: string;
}

export interface Notebook {
  epochs: Epochs;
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

/** A channel does not hear itself, so this second one hears this tab's changes as well as the others'. */
export function onChange(listener: () => void): void {
  new BroadcastChannel(RUN).addEventListener("message", listener);
}
