// What a request costs the randomness server, by how many identities have a count in the epoch.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Counts, PSEUDONYM_BYTES } from "../../../src/key-holder/counts.js";
import { star, startServer } from "../../../src/testing/servers.js";
import { MILLION } from "../inputs.js";
import { paragraphs, ratioCells, table, whole } from "../markdown.js";
import { median } from "../measure.js";
import { type Options, scaled } from "../options.js";
import { bytesWritten, cpuSeconds } from "../usage.js";

const REQUESTS = 200;

function fillTable(folder: string, identities: number): void {
  const counts = new Counts(folder);
  for (let each = 0; each < identities; each++) counts.add(counts.find(randomBytes(PSEUDONYM_BYTES)), 1);
  counts.sync();
  counts.close();
}

/** A server, and a measure of requests that come one at a time, each from a new identity. */
async function serverWith(dir: string, fill: (folder: string) => void) {
  mkdirSync(dir);
  await star(dir, "keygen");
  await star(dir, "sample --count 1 -o one");
  await star(dir, "blind --state state one -o request");
  const folder = join(dir, "star.quota/0");
  mkdirSync(folder, { recursive: true });
  fill(folder);
  const body = readFileSync(join(dir, "request"), "utf8");
  const server = await startServer(dir, "randomness --quota 10 --trust-proxy 127.0.0.1");
  async function measure(): Promise<{ seconds: number; bytes: number }> {
    const [seconds, bytes] = [cpuSeconds(server), bytesWritten(server)];
    for (let each = 0; each < REQUESTS; each++) {
      const headers = { "x-forwarded-for": randomBytes(4).join(".") };
      const response = await fetch(`${server.url}/eval`, { method: "POST", body, headers });
      assert.equal(response.status, 200, await response.text());
    }
    return {
      seconds: (cpuSeconds(server) - seconds) / REQUESTS,
      bytes: (bytesWritten(server) - bytes) / REQUESTS,
    };
  }
  return { measure, stop: server.stop };
}

export async function quota(options: Options): Promise<string> {
  const many = scaled(options, MILLION);
  const fills: Record<string, (folder: string) => void> = {
    "a thousand": (folder) => fillTable(folder, 1000),
    [whole(many)]: (folder) => fillTable(folder, many),
  };
  const servers = await Promise.all(
    Object.values(fills).map((fill, index) => serverWith(join(options.dir, String(index)), fill)),
  );
  // The servers take turns, so that a change in the machine's speed reaches all. The first turn is warm-up.
  const turns: { seconds: number; bytes: number }[][] = [];
  try {
    while (turns.length <= 3 * options.runs) {
      const turn = [];
      for (const server of servers) turn.push(await server.measure());
      turns.push(turn);
    }
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
  const over = (figure: (turn: (typeof turns)[number]) => number): number =>
    median(turns.slice(1).map(figure));
  const rows = Object.keys(fills).map((name, index) => [
    name,
    `${(1000 * over((turn) => turn[index].seconds)).toFixed(2)} ms`,
    whole(over((turn) => turn[index].bytes)),
    ...ratioCells(
      over((turn) => turn[index].seconds / turn[0].seconds),
      1.2,
    ),
  ]);
  return paragraphs(
    "One element a request, one request at a time, each from a new address. The bytes include the answer.",
    table(["identities with a count", "CPU time", "bytes written", "times the first row", "target"], rows),
  );
}
