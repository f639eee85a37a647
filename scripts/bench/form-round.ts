// The steps of an epoch of forms, with the real server and `collect`.

import assert from "node:assert/strict";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Form, formOf } from "../../src/protocol/form.js";
import { FORM_MEDIA_TYPE } from "../../src/protocol/mail.js";
import { parseQuestions } from "../../src/protocol/questions-file.js";
import { star as inFolder, type RunningServer, startServer } from "../../src/testing/servers.js";
import { star } from "./command.js";
import { keysFor } from "./inputs.js";
import type { Call } from "./load.js";
import { type Options, scaled } from "./options.js";
import { peakBytes, ticksSeconds } from "./usage.js";

const THRESHOLD = 50;

/** Makes both parties' keys and `questions.json`, in one folder. */
export async function prepareForm(
  options: Options,
  questions: string,
): Promise<{ keys: string; form: Form }> {
  const keys = await keysFor(options, { threshold: scaled(options, THRESHOLD) });
  await inFolder(keys, "ohttp keygen");
  writeFileSync(join(keys, "questions.json"), questions);
  const gateway = readFileSync(join(keys, "gateway.pub"));
  return { keys, form: formOf(parseQuestions(questions, "questions.json"), gateway) };
}

/** The CPU seconds of each step, and the peaks. */
export interface Figures {
  readonly serve: number;
  readonly release: number;
  readonly collect: number;
  readonly serverPeak: number;
  readonly collectPeak: number;
  readonly batchBytes: number;
}

export async function cpuDuring(server: RunningServer, work: () => Promise<unknown>): Promise<number> {
  const start = ticksSeconds(server);
  await work();
  return ticksSeconds(server) - start;
}

/** One client in `asksEvery` has its elements evaluated. */
export async function flushesOf(
  form: Form,
  keys: string,
  posts: readonly Uint8Array[],
  asksEvery: number,
): Promise<Call[][]> {
  await inFolder(keys, "sample --count 1 -o one");
  const request = JSON.parse(await inFolder(keys, "blind --state state one"));
  const blinded = Array(form.places).fill(request.blinded[0]);
  const evaluation = { path: "/eval", body: JSON.stringify({ ...request, blinded }) };
  const headers = { "content-type": FORM_MEDIA_TYPE };
  return posts.map((body, client) => [
    { path: "/star.json" },
    ...(client % asksEvery === 0 ? [evaluation] : []),
    { path: "/bench/forms/0", headers, body },
  ]);
}

/** With the default quota, and with the folder's `questions.json` registered. */
export async function startFormServer(keys: string): Promise<RunningServer> {
  const server = await startServer(keys, "randomness --mailbox mail --trust-proxy 127.0.0.1 -j 2");
  try {
    await inFolder(keys, `client config --server ${server.url} --questions questions.json`);
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

/** Releases and collects the forms that the server has taken. */
export async function closeEpoch(
  options: Options,
  server: RunningServer,
  keys: string,
): Promise<Omit<Figures, "serve">> {
  const folder = join(keys, "mail/bench/0");
  const release = await cpuDuring(server, async () => {
    await inFolder(keys, "rotate");
    for (; !existsSync(join(folder, "published")); await sleep(100))
      assert.doesNotMatch(server.printed(), /error/);
  });
  const source = ["--dir", keys, "--mailbox", server.url];
  const run = await star(options, ["collect", ...source, "--results", join(keys, "results")]);
  const peaks = { serverPeak: peakBytes(server), collectPeak: run.peak };
  return { release, collect: run.cpu, ...peaks, batchBytes: statSync(join(folder, "batch")).size };
}
