// A key holder and a collector on loopback, and an example page that reports to them. Ctrl-C removes all of it.
// Start it with `node --import tsx`: on a busy machine the `tsx` command kills it before it has cleaned up.

import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { bundle } from "../browser/bundle.js";
import type { Routes } from "../browser/site.js";
import { Collector } from "./collector.js";
import { KeyHolder } from "./key-holder.js";
import type { Epochs } from "./notebook.js";
import { serveOnChosenPort } from "./port.js";

let isInterrupted = false;
const interrupted = new Promise((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
}).then(() => {
  isInterrupted = true;
});

const routes: Routes = {};
const site = await serveOnChosenPort(routes);
const dir = mkdtempSync(join(tmpdir(), "star-demo-"));
const keyHolder = new KeyHolder(join(dir, "key-holder"), site.origin, (how) => {
  // Ctrl-C reaches the server too.
  if (!isInterrupted)
    console.error(`The key holder has stopped (${how}). "Try now" on the page restarts it.`);
});
const collector = new Collector(join(dir, "collector"), keyHolder);

const file = (name: string): Buffer => readFileSync(new URL(name, import.meta.url));

/** Gives the page's script. */
async function start(): Promise<string> {
  for (const party of [keyHolder, collector]) mkdirSync(party.dir);
  await collector.makeKeys();
  await keyHolder.start();
  const define = { CONFIG: await collector.clientConfig() };
  return bundle('import "./scripts/web-demo/page.ts";', { minify: false, define });
}

function epochs(): string {
  const { collection, epoch: open } = keyHolder.published;
  return JSON.stringify({ collection, open, results: collector.results } satisfies Epochs);
}

/** The last request to close an epoch. Each waits for the one before. */
let closing: Promise<unknown> = Promise.resolve();

async function close(asked: unknown): Promise<string> {
  const { collection, epoch } = asked as Record<string, unknown>;
  if (collection !== keyHolder.published.collection) throw new Error("this page is of an earlier run");
  const closed = closing.then(() => keyHolder.close(epoch)).then(() => collector.collect());
  closing = closed.catch(() => {});
  await closed.catch(({ stderr, message }) => {
    throw new Error(stderr?.match(/error: (.+)/)?.[1] ?? message);
  });
  return epochs();
}

async function restart(): Promise<string> {
  await keyHolder.restart().then(
    () => console.log(`The key holder runs again, as process ${keyHolder.pid}.`),
    ({ message }) => isInterrupted || console.error(`The key holder did not start again: ${message}`),
  );
  return epochs();
}

// A page that is still open from the last run asks before this one is ready, and is kept waiting.
const started = start();
Object.assign(routes, {
  "GET /": () => file("index.html"),
  "GET /page.css": () => file("page.css"),
  "GET /page.js": () => started,
  "GET /epochs.json": () => started.then(epochs),
  "POST /close.json": (request) => started.then(() => json(request)).then(close),
  "POST /restart.json": () => started.then(restart),
} satisfies Routes);

try {
  await started;
  console.log(`the key holder's server  ${keyHolder.url} (process ${keyHolder.pid})
its keys and mailbox     ${keyHolder.dir}
the collector's results  ${join(collector.dir, "results")}

Open ${site.origin} in a browser. Ctrl-C stops the demo and removes its files.`);
  await interrupted;
} catch (error) {
  // Ctrl-C also ends whichever command was starting, which is no failure.
  if (!isInterrupted) throw error;
} finally {
  site.stop();
  // The server goes first, since a command may be waiting for one that hangs.
  await keyHolder.stop();
  await closing;
  rmSync(dir, { recursive: true, force: true });
}
