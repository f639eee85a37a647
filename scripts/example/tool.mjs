// @ts-nocheck: plain JavaScript, which the manual's readers run as it is.
// A program that publishes one page, and tells its makers how that went. It needs a star-client.json beside it,
// which docs/client.md makes from questions.json. All that it knows of star is in telemetry.mjs.

import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { report, telemetry } from "./telemetry.mjs";

const VERSION = "2.1.0";

const PLUGINS = {
  emphasis: (text) => text.replace(/\*(.+?)\*/g, "<em>$1</em>"),
  dashes: (text) => text.replaceAll("--", "&ndash;"),
};

function build(plugins) {
  let text = readFileSync("page.txt", "utf8");
  for (const name of plugins) text = PLUGINS[name](text);
  writeFileSync("page.html", text.replace(/^.+$/gm, "<p>$&</p>"));
}

const COMMANDS = {
  build,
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

function run(command, plugins) {
  const began = Date.now();
  try {
    COMMANDS[command](plugins);
    return command === "build" ? { seconds: (Date.now() - began) / 1000 } : {};
  } catch (error) {
    console.error(`tool: ${error.message}`);
    process.exitCode = 1;
    return { crash: error };
  }
}

const [command, ...args] = process.argv.slice(2);
if (command === "telemetry") {
  console.log(JSON.stringify(await telemetry({ on: true, off: false }[args[0]]), null, 2));
} else if (Object.hasOwn(COMMANDS, command)) {
  // The version and the system come first, because the crash and the seconds are counted by them.
  const setting = { version: VERSION, os: process.platform, node: process.versions.node.split(".")[0] };
  const answers = { ...setting, command, plugin: args, ...run(command, args) };
  // No fault of the telemetry may fail the program.
  await report(answers, confirm).catch(() => {});
} else {
  console.error("usage: tool build [PLUGIN...] | test | deploy | telemetry [on | off]");
  process.exitCode = 2;
}
