// Each server under a bounded load on loopback: every connection sends its next request when the last is answered.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { nativeHpke } from "../../../src/kernels/native/hpke.js";
import { Endpoint } from "../../../src/platform/http/endpoint.js";
import type { Headers } from "../../../src/platform/http/message.js";
import { later } from "../../../src/platform/threads/ordered.js";
import { createSealer } from "../../../src/protocol/ohttp/sealed-report.js";
import { linesIn, type RunningServer, star, startServer } from "../../../src/testing/servers.js";
import { grouped } from "../../../src/words.js";
import { paragraphs, table } from "../markdown.js";
import type { Options } from "../options.js";

const CONNECTIONS = 64;
/** Requests are made beforehand and sent in turn, to leave the cores to the server. */
const PREPARED = 1000;

interface Request {
  readonly headers: Headers;
  readonly body: string | Uint8Array;
  /** Called after the run, with the last answer that this request got. */
  check(answer: Buffer): Promise<void> | void;
}

interface Load {
  readonly name: string;
  readonly command: string;
  readonly path: string;
  readonly requests: readonly Request[];
}

async function residentMegabytes({ child }: RunningServer): Promise<number> {
  const { stdout } = await promisify(execFile)("ps", ["-o", "rss=", "-p", String(child.pid)]);
  return Math.round((Number(stdout) * 1024) / 1e6);
}

/** Gives a table row, and how many requests were answered in all. The first third of the time is warm-up. */
async function measure(
  dir: string,
  load: Load,
  seconds: number,
): Promise<{ row: string[]; answered: number }> {
  const { name, command, path, requests } = load;
  const server = await startServer(dir, command);
  const options = { timeoutMs: 30_000, maxAnswerBytes: 1 << 16, reuseConnections: true };
  const endpoint = new Endpoint(new URL(path, server.url), options);
  const warm = performance.now() + (seconds * 1000) / 3;
  const end = performance.now() + seconds * 1000;
  const latencies: number[] = [];
  const answers = new Map<Request, Buffer>();
  let sent = 0;

  async function connection(): Promise<void> {
    for (let start = performance.now(); start < end; start = performance.now()) {
      const request = requests[sent++ % requests.length];
      const answer = await endpoint.post(request.headers, request.body);
      assert.equal("status" in answer ? answer.status : answer.failure, 200, name);
      if ("body" in answer) answers.set(request, answer.body);
      if (start >= warm) latencies.push(performance.now() - start);
    }
  }

  try {
    const early = later(sleep(warm - performance.now()).then(() => residentMegabytes(server)));
    await Promise.all(Array.from({ length: CONNECTIONS }, connection));
    const rate = Math.round(latencies.length / ((performance.now() - warm) / 1000));
    const late = await residentMegabytes(server);
    for (const [request, answer] of answers) await request.check(answer);
    const p99 = latencies.sort((a, b) => a - b)[Math.ceil(latencies.length * 0.99) - 1];
    return {
      row: [name, grouped(rate), `${Math.round(p99)} ms`, `${await early} MB`, `${late} MB`],
      answered: sent,
    };
  } finally {
    endpoint.close();
    await server.stop();
  }
}

async function randomnessRows(dir: string, seconds: number): Promise<string[][]> {
  await star(dir, "keygen");
  await star(dir, "sample --count 1 -o one");
  await star(dir, "blind --state state one -o request");
  const body = readFileSync(join(dir, "request"), "utf8");
  const { evaluated } = JSON.parse(await star(dir, "eval request"));
  const tokens = Array.from({ length: PREPARED }, (_, index) => `token-${index}`);
  writeFileSync(join(dir, "tokens"), tokens.join("\n"));
  const requests = tokens.map((token) => ({
    headers: { "content-type": "application/json", authorization: `Bearer ${token}` },
    body,
    check: (answer: Buffer) => assert.deepEqual(JSON.parse(answer.toString()).evaluated, evaluated),
  }));
  const rows = [];
  for (const [name, command] of [
    ["randomness, one element a request", "randomness --quota none"],
    [`the same, with quotas for ${grouped(PREPARED)} tokens`, "randomness --quota 1000000 --tokens tokens"],
  ]) {
    rows.push((await measure(dir, { name, command, path: "/eval", requests }, seconds)).row);
  }
  return rows;
}

async function obliviousRows(dir: string, seconds: number): Promise<string[][]> {
  await star(dir, "ohttp keygen");
  await star(dir, `sample --count ${PREPARED} -o many`);
  const seal = await createSealer(readFileSync(join(dir, "gateway.pub")), nativeHpke);
  const requests: Request[] = [];
  for (const report of linesIn(await star(dir, "encode many"))) {
    const { sealed, openResponse } = await seal(Buffer.from(report));
    async function check(answer: Buffer): Promise<void> {
      const opened = await openResponse(answer);
      assert.equal(opened.kind === "response" ? opened.status : opened.reason, 200);
    }
    requests.push({ headers: { "content-type": "message/ohttp-req" }, body: sealed, check });
  }
  async function storing(name: string, command: string, file: string): Promise<string[]> {
    const { row, answered } = await measure(dir, { name, command, path: "/", requests }, seconds);
    const written = readdirSync(dir, { recursive: true, encoding: "utf8" }).filter(
      (each) => each === file || (each.startsWith(file) && each.endsWith(".ndjson")),
    );
    assert.equal(
      written.flatMap((each) => linesIn(readFileSync(join(dir, each), "latin1"))).length,
      answered,
    );
    return row;
  }

  const direct = await storing("gateway", "gateway -o direct", "direct");
  const stored = await storing(
    "the same, with a store",
    "gateway --store store --accept star.json",
    "store/",
  );
  const gateway = await startServer(dir, "gateway -o relayed");
  try {
    return [
      direct,
      stored,
      await storing("relay, with a gateway behind it", `relay --to ${gateway.url}`, "relayed"),
    ];
  } finally {
    await gateway.stop();
  }
}

export async function servers({ dir, full, scale }: Options): Promise<string> {
  const seconds = 3 * Math.ceil((full ? 15 : 3) * scale);
  const load = `${CONNECTIONS} connections for ${seconds} seconds, over plain HTTP on loopback, with the load generator on the same cores. The first ${seconds / 3} seconds are not counted. Memory is the server's resident set.`;
  const header = [
    "server",
    "requests a second",
    "99th percentile",
    `memory at ${seconds / 3} s`,
    `memory at ${seconds} s`,
  ];
  const rows = [...(await randomnessRows(dir, seconds)), ...(await obliviousRows(dir, seconds))];
  return paragraphs(load, table(header, rows));
}
