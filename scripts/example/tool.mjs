// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.
// A program that publishes one page, and asks its users four questions. It needs a star-client.json beside it,
// which docs/client.md makes from questions.json. All that it knows of star is in telemetry.mjs.

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { report, telemetry } from "./telemetry.mjs";

const COMMANDS = {
  build: () => writeFileSync("page.html", readFileSync("page.txt", "utf8").replace(/^.+$/gm, "<p>$&</p>")),
  test: () => console.log(readFileSync("page.html", "utf8").includes("<p>") ? "ok" : "the page is empty"),
  deploy: () => cpSync("page.html", "public/index.html"),
};

/** `undefined` if nobody is there to ask. */
async function confirm(question) {
  if (!process.stdin.isTTY) return undefined;
  const { createInterface } = await import("node:readline/promises");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await terminal.question(`${question} [y/N] `);
  terminal.close();
  return /^y/i.test(reply);
}

function run(command) {
  const began = Date.now();
  try {
    COMMANDS[command]();
    return { command, seconds: (Date.now() - began) / 1000 };
  } catch (error) {
    console.error(`tool: ${error.message}`);
    process.exitCode = 1;
    return { command, seconds: (Date.now() - began) / 1000, error };
  }
}

const [command, choice] = process.argv.slice(2);
if (command === "telemetry") {
  console.log(JSON.stringify(await telemetry({ on: true, off: false }[choice]), null, 2));
} else if (Object.hasOwn(COMMANDS, command)) {
  // No fault of the telemetry may fail the program.
  await report(run(command), confirm).catch(() => {});
} else {
  console.error("usage: tool build | test | deploy | telemetry [on | off]");
  process.exitCode = 2;
}
