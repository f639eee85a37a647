// Looks at both servers every second, and keeps the work going while they answer. It never waits for the work, so
// a server that dies or hangs shows within seconds, whatever the page is doing.

import { onTryNow, showProblem } from "./banners.js";
import { config, hasWork, type Notebook, note, noteEpochs, onChange } from "./notebook.js";
import { fetchEpochs, Problem, requireKeyHolder } from "./requests.js";
import { startOver } from "./runs.js";
import { work } from "./work.js";

const INTERVAL_MS = 1000;

/** What the last look found, and what stopped the last turn of work. */
let outage: Problem | undefined;
let setback: Problem | undefined;
let isWorking = false;
let looking: Promise<void> | undefined;

const problemOf = (error: Error): Problem =>
  error instanceof Problem ? error : new Problem(`The page cannot go on: ${error.message}.`);

const show = (): void => showProblem((outage ?? setback)?.message ?? "");

async function takeTurns(notebook: Notebook): Promise<void> {
  if (isWorking) return;
  isWorking = true;
  try {
    // The visitor may ask for more during a turn.
    for (let latest = notebook; hasWork(latest); latest = await note()) await work();
    setback = undefined;
  } catch (error) {
    setback = problemOf(error as Error);
  }
  isWorking = false;
  show();
}

async function lookOnce(): Promise<void> {
  try {
    const epochs = await fetchEpochs();
    if (epochs.collection !== config.parameters.collection) await startOver();
    // Another browser may have closed an epoch.
    const notebook = await noteEpochs(epochs);
    await requireKeyHolder();
    outage = undefined;
    void takeTurns(notebook);
  } catch (error) {
    // An outage explains a setback, which must not show again once the outage is over.
    [outage, setback] = [problemOf(error as Error), undefined];
  }
  show();
}

/** A look that is under way serves every caller. */
function look(): Promise<void> {
  looking ??= lookOnce().finally(() => {
    looking = undefined;
  });
  return looking;
}

export function watch(): Promise<void> {
  onTryNow(async () => {
    // If the remedy fails, the problem stays, and the terminal says why.
    await outage?.remedy?.().catch(() => {});
    await look();
  });
  onChange((notebook) => {
    if (!outage && !setback) void takeTurns(notebook);
  });
  setInterval(look, INTERVAL_MS);
  return look();
}
