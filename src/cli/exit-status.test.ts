// Holds the tables of exit statuses and signals in docs/guarantees.md to the commands.

import type { ChildProcess } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import type { ServerResponse } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mock, serve, withReports } from "../testing/loopback.js";
import { postSealed } from "../testing/servers.js";
import { finished, QuickWorkspace, ROOT } from "../testing/workspace.js";
import { createProgram, pathOf } from "./program.js";

const page = readFileSync(join(ROOT, "docs/guarantees.md"), "utf8");

/** From each command in the first column of the table with this heading, to the cell beside it. */
function table(heading: string): Record<string, string> {
  const [rows] = page.slice(page.indexOf(`| ${heading} |`)).split("\n\n");
  return Object.fromEntries(
    rows
      .split("\n")
      .slice(2)
      .map((row) => row.split(" | "))
      .flatMap(([names, cell]) => Array.from(names.matchAll(/`(.+?)`/g), ([, name]) => [name, cell])),
  );
}

const leavesOf = (command) =>
  command.commands.length === 0 ? [command] : command.commands.flatMap(leavesOf);
const commands = leavesOf(await createProgram());
const namesOf = (wanted): string[] => commands.filter(wanted).map((each) => pathOf(each).slice(5));
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** A server that never answers. `asked` gives the next request's response. */
async function slowServer(): Promise<{ url: string; asked(): Promise<ServerResponse> }> {
  const requests = new EventEmitter();
  const url = await mock((_, response) => requests.emit("request", response));
  return { url, asked: async () => (await once(requests, "request"))[0] };
}

async function expectDeath(child: ChildProcess, signal: NodeJS.Signals, name: string): Promise<void> {
  child.kill(signal);
  expect(await once(child, "exit"), name).toEqual([null, signal]);
}

test("every command that offers --strict is listed, and exits as the page says", async () => {
  const listed = table("with `--strict`");
  const strict = namesOf(({ options }) => options.some(({ long, hidden }) => long === "--strict" && !hidden));
  expect(Object.keys(listed).sort()).toEqual(strict.sort());

  const { space } = await withReports(2);
  await space.ok("star keygen; star ohttp seal reports.ndjson > sealed; echo junk > junk");
  const faulty = {
    aggregate: "reports.ndjson junk",
    "ohttp relay": "sealed junk",
    "ohttp open": "sealed junk",
    eval: "junk",
  };
  for (const [name, status] of Object.entries(listed)) {
    const lenient = await space.run(`star ${name} ${faulty[name]}`);
    const run = await space.run(`star ${name} --strict ${faulty[name]}`);
    expect([lenient.status, run.status], name).toEqual([0, Number(status)]);
    expect(run.stdout.length, name).toBe(lenient.stdout.length);
  }
  for (const name of ["aggregate", "ohttp relay", "ohttp open"]) {
    expect(await space.fails(`star ${name} --strict junk`, 1)).toContain("no valid report");
  }
});

test("the exceptions to dying of a signal are the servers and submit", () => {
  expect(Object.keys(table("command"))).toEqual([
    ...namesOf(({ parent }) => parent.name() === "serve"),
    "submit",
  ]);
});

test("a command that is still reading dies of a signal, and so does submit", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen; star ohttp keygen");
  const flags = {
    blind: "--state state",
    collect: "- --results results",
    submit: `--relay ${(await slowServer()).url}`,
  };
  const readers = namesOf(({ registeredArguments: [first] }) => first?.name() === "FILE");
  expect(readers).toContain("submit");
  for (const [i, name] of readers.entries()) {
    const child = space.start(`exec star ${name} ${flags[name] ?? ""}`);
    // More than a pipe holds, so the command has begun to read by the time that this is written.
    await new Promise((resolve) => child.stdin.write(`${" ".repeat(1023)}\n`.repeat(1024), resolve));
    await expectDeath(child, SIGNALS[i % SIGNALS.length], name);
  }
});

test("a command that waits for a server dies of a signal, and so does a server that is not ready", async () => {
  const space = new QuickWorkspace();
  const { url, asked } = await slowServer();
  await space.ok(`star keygen; star ohttp keygen; star client config --server ${url} --opt-out -o config
    echo 1 | star client record one --config config --store outbox`);
  for (const [command, signal] of [
    [`serve gateway --listen 127.0.0.1:0 --store store --accept ${url}/star.json`, "SIGTERM"],
    [`collect --store store --results results --accept ${url}/star.json`, "SIGINT"],
    ["client flush --config config --store outbox", "SIGTERM"],
  ] as const) {
    const child = space.start(`exec star ${command}`);
    await asked();
    await expectDeath(child, signal, command);
  }
});

test.each(["SIGINT", "SIGTERM"] as const)("a server reloads on SIGHUP, and exits 0 on %s", async (signal) => {
  const space = new QuickWorkspace();
  await space.ok("star keygen; star ohttp keygen");
  for (const command of ["randomness", `relay --to ${(await slowServer()).url}`, "gateway -o reports"]) {
    const server = await serve(space, command);
    await server.signal("SIGHUP", "reloaded");
    expect(await server.stop(signal), command).toBe(0);
  }
});

test("a server that is draining dies of a second signal", async () => {
  const { url, asked } = await slowServer();
  const relay = await serve(new QuickWorkspace(), `relay --to ${url}`);
  postSealed(relay.url, new Uint8Array(636)).catch(() => {});
  await asked();
  await relay.signal("SIGTERM", "stopping");
  await expectDeath(relay.child, "SIGINT", "serve relay");
});

test.each(SIGNALS)("once it sends, submit exits 1 on %s, and dies if that comes again", async (signal) => {
  const { space } = await withReports(2);
  const { url, asked } = await slowServer();
  const submit = `exec star submit --relay ${url} --concurrency 1 --timeout 600 reports.ndjson`;

  const patient = space.start(submit);
  const awaited = await asked();
  patient.kill(signal);
  awaited.destroy();
  const { status, stderr } = await finished(patient);
  expect(status).toBe(1);
  expect(stderr).toContain("not sent, since the run was interrupted");

  const impatient = space.start(submit);
  await asked();
  // Two signals in quick succession can arrive as one.
  const again = setInterval(() => impatient.kill(signal), 200);
  const death = await once(impatient, "exit");
  clearInterval(again);
  expect(death).toEqual([null, signal]);
});
