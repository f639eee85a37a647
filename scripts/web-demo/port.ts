// Where the demo's page is served. The port is the same in every run, so that an open page finds the next one.

import { parseArgs } from "node:util";
import { type Routes, type Site, serveSite } from "../browser/site.js";

/** STAR on a telephone's keys. */
const PORT = 7827;

function fail(message: string, hint: string): never {
  console.error(`error: ${message}\nhint: ${hint}`);
  process.exit(1);
}

function chosenPort(): number {
  const hint = "the one option is a port from 1024 to 65535, or 0 for any: npm run demo:web -- --port 0";
  try {
    const { port = `${PORT}` } = parseArgs({ options: { port: { type: "string" } } }).values;
    const number = /^\d+$/.test(port) ? Number(port) : Number.NaN;
    if (number === 0 || (number >= 1024 && number <= 65_535)) return number;
    return fail(`the demo cannot use the port "${port}"`, hint);
  } catch (error) {
    return fail((error as Error).message, hint);
  }
}

/** Ends the process if it cannot, so call it before there is anything to clean up. */
export function serveOnChosenPort(routes: Routes): Promise<Site> {
  const port = chosenPort();
  return serveSite(routes, port).catch(({ code, message }) =>
    fail(
      code === "EADDRINUSE" ? `port ${port} is taken, perhaps by another run of the demo` : message,
      "stop the program that has the port, or take any free one: npm run demo:web -- --port 0",
    ),
  );
}
