// A key holder and a collector on loopback, and an example page that reports to them. Ctrl-C removes all of it.
// Start it with `node --import tsx`: on a busy machine the `tsx` command kills it before it has cleaned up.

import { randomUUID } from "node:crypto";
import {
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { linesIn, type RunningServer, star, startServer } from "../../src/testing/servers.js";
import { bundle } from "../browser/bundle.js";
import { type Routes, serveSite } from "../browser/site.js";
import type { Epochs, Result } from "./notebook.js";

/** The padding holds any value that the page allows. The collection's name is random, and so new to a browser. */
const KEYGEN = "keygen --threshold 3 --epoch 1 --pad-bytes 256 --aux-bytes 0";
/** All the page's clients have one address, and so one quota. */
const SERVE = "randomness --jobs 1 --mailbox mail --quota 1000";

const interrupted = new Promise((resolve) => {
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, resolve);
});
const routes: Routes = {};
const site = await serveSite(routes);
const dir = mkdtempSync(join(tmpdir(), "star-demo-"));
const [keys, collector] = [join(dir, "key-holder"), join(dir, "collector")];

const file = (name: string): Buffer => readFileSync(new URL(name, import.meta.url));
const read = (...path: string[]): string => readFileSync(join(...path), "utf8");

async function makeKeys(): Promise<void> {
  for (const folder of [keys, collector]) mkdirSync(folder);
  await star(keys, KEYGEN);
  await star(collector, "ohttp keygen");
  writeFileSync(join(collector, "collector.token"), `${randomUUID()}\n`);
  for (const name of ["gateway.pub", "collector.token"])
    copyFileSync(join(collector, name), join(keys, name));
}

/** The open epoch, and what `star collect` has written of the earlier ones. */
function readEpochs(): Epochs {
  const { epoch: open, collection } = JSON.parse(read(keys, "star.json"));
  const folder = join(collector, "results", collection);
  const results = Array.from({ length: open - 1 }, (_, i) => i + 1)
    .filter((epoch) => existsSync(join(folder, `${epoch}.summary.json`)))
    .map((epoch): Result => {
      const { lines, hidden } = JSON.parse(read(folder, `${epoch}.summary.json`));
      const rows = linesIn(read(folder, `${epoch}.ndjson`)).map((line) => JSON.parse(line));
      return { epoch, lines, hidden, rows };
    });
  return { open, results };
}

/** In a real deployment the clock does this, and no page can. It names the epoch, so it is safe to repeat. */
async function close(epoch: unknown, mailbox: string): Promise<void> {
  const { open } = readEpochs();
  if (epoch === open) await star(keys, `rotate --to ${open + 1}`);
  await star(
    collector,
    `collect --mailbox ${mailbox} --token-file collector.token --results results --purge`,
  );
}

/** The last request to close an epoch. Each waits for the one before. */
let closing: Promise<unknown> = Promise.resolve();

async function routesOf(mailbox: string): Promise<Routes> {
  const config = await star(collector, `client config --server ${mailbox} --mailbox`);
  const script = await bundle('import "./scripts/web-demo/page.ts";', {
    minify: false,
    define: { CONFIG: config },
  });
  return {
    "GET /": () => file("index.html"),
    "GET /page.css": () => file("page.css"),
    "GET /page.js": () => script,
    "GET /epochs.json": () => JSON.stringify(readEpochs()),
    async "POST /close.json"(request) {
      const epoch = await json(request);
      const closed = closing.then(() => close(epoch, mailbox));
      closing = closed.catch(() => {});
      await closed.catch(({ stderr, message }) => {
        throw new Error(stderr?.match(/error: (.+)/)?.[1] ?? message);
      });
      return JSON.stringify(readEpochs());
    },
  };
}

let server: RunningServer | undefined;
try {
  await makeKeys();
  server = await startServer(keys, `${SERVE} --allow-origin ${site.origin}`);
  Object.assign(routes, await routesOf(server.url));
  console.log(`the key holder's server  ${server.url}
its keys and mailbox     ${keys}
the collector's results  ${join(collector, "results")}

Open ${site.origin} in a browser. Ctrl-C stops the demo and removes its files.`);
  await interrupted;
} catch (error) {
  // Ctrl-C also ends whichever command was starting, which is no failure.
  if (!(await Promise.race([interrupted, undefined]))) throw error;
} finally {
  site.stop();
  await closing;
  await server?.stop();
  rmSync(dir, { recursive: true, force: true });
}
