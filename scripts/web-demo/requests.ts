// What the page itself asks of the demo and of the key holder. An application needs none of this.

import { config, type Epochs } from "./notebook.js";

/** Both servers are on this machine, so one that takes longer has hung. */
const PATIENCE_MS = 3000;
/** For a request that has the demo run commands. */
const COMMANDS_MS = 30_000;

/** Its message is for the visitor. A `remedy` is what "Try now" does first. */
export class Problem extends Error {
  constructor(
    message: string,
    readonly remedy?: () => Promise<unknown>,
  ) {
    super(message);
  }
}

async function askDemo<T>(path: string, timeoutMs: number, init?: RequestInit): Promise<T> {
  function silent(): never {
    throw new Problem(
      "The demo does not answer. Check your terminal. After a restart, this page starts over.",
    );
  }
  const response = await fetch(path, { ...init, signal: AbortSignal.timeout(timeoutMs) }).catch(silent);
  const text = await response.text().catch(silent);
  if (!response.ok) throw new Problem(`The demo failed: ${text.trim()}.`);
  return JSON.parse(text);
}

export const fetchEpochs = (): Promise<Epochs> => askDemo("epochs.json", PATIENCE_MS);

export function closeEpoch(epoch: number): Promise<Epochs> {
  const body = JSON.stringify({ collection: config.parameters.collection, epoch });
  return askDemo("close.json", COMMANDS_MS, { method: "POST", body });
}

const restartKeyHolder = (): Promise<unknown> => askDemo("restart.json", COMMANDS_MS, { method: "POST" });

export async function requireKeyHolder(): Promise<void> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const health = await fetch(new URL("health", config.server), { signal }).catch(() => undefined);
  if (health?.ok) return;
  const state = health ? "is failing" : "does not answer";
  throw new Problem(
    `The key holder ${state}. Your values are safe. “Try now” restarts it.`,
    restartKeyHolder,
  );
}
