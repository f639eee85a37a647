// What one element costs the randomness server over HTTP, beside what its cryptography costs in Rust.

import { finishQuery } from "../../../dist/encoder/query.js";
import { startServer } from "../../../src/testing/servers.js";
import { cargoBuild } from "../../cargo.js";
import { figureOf } from "../command.js";
import { CONNECTIONS, runClients, WITH_QUOTA } from "../load.js";
import { microseconds, paragraphs, ratioCells, table, whole } from "../markdown.js";
import { medians } from "../measure.js";
import { type Options, scaled } from "../options.js";
import { partiesFor } from "../parties.js";
import { cpuSeconds } from "../usage.js";

const TARGET = 3.5;

/** Builds the crate, and gives what times one `blind_evaluate` in CPU seconds. */
export function crateTimer(options: Options, label: string): () => Promise<number> {
  const peer = cargoBuild(new URL("../voprf/", import.meta.url), "voprf-peer", "release");
  return () => figureOf(options, [peer, 1000, label]);
}

export async function voprf(options: Options): Promise<string> {
  const { keys, setup, ask, requestOf } = await partiesFor(options, { threshold: 1000 });
  const query = ask(['"any measurement"']);
  const calls = [{ path: "/eval", body: JSON.stringify(requestOf(query)) }];
  const crateSeconds = crateTimer(options, setup.round.label);
  const server = await startServer(keys, `randomness ${WITH_QUOTA}`);

  async function serverSeconds(requests: number, connections: number): Promise<number> {
    const start = cpuSeconds(server);
    const answer = await runClients(server, Array(requests).fill(calls), connections);
    finishQuery({ setup, query, answer: JSON.parse(answer.toString()) });
    return (cpuSeconds(server) - start) / requests;
  }

  async function cells(requests: number, connections: number): Promise<string[]> {
    const { own, crate, ratio } = await medians(3 * options.runs, async () => {
      const before = await crateSeconds();
      const own = await serverSeconds(requests, connections);
      const crate = (before + (await crateSeconds())) / 2;
      return { own, crate, ratio: own / crate };
    });
    const judged = connections === CONNECTIONS ? ratioCells(ratio, TARGET) : [ratio.toFixed(2), ""];
    return [`${connections}`, microseconds(own), microseconds(crate), ...judged];
  }

  try {
    const warmUp = scaled(options, 20_000);
    await serverSeconds(warmUp, CONNECTIONS);
    const rows = [await cells(scaled(options, 2000), CONNECTIONS), await cells(scaled(options, 200), 1)];
    return paragraphs(
      `CPU time of \`serve randomness --quota\` for a request of one element from a new address, over connections that stay open, after ${whole(warmUp)} requests of warm-up. The crate's POPRF \`blind_evaluate\` is timed before and after each turn. Requests that come one at a time cannot share a trip to the disk.`,
      table(["requests at a time", "the server", "the crate", "times the crate", "target"], rows),
    );
  } finally {
    await server.stop();
  }
}
