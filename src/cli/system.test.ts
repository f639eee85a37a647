// The whole deployment on loopback, with epochs of a few seconds. The machine's speed decides which reports
// are in time, so the truth is what the gateways acknowledged, and the run lasts until every case has come up.

import { once } from "node:events";
import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { createClient, memoryStore } from "../library/client.js";
import { until } from "../testing/faults.js";
import { serve } from "../testing/loopback.js";
import { toLines, Workspace } from "../testing/workspace.js";

const COLLECTIONS = ["web", "app"];
const VALUES = ["a", "a", "a", "b", "b", "c"];
const LATE = 3;

/** Repeats a scene until it comes off. On a busy machine, an epoch can end in the middle of one. */
async function repeatUntil(what, scene) {
  for (let tries = 1; !(await scene()); tries++) expect(tries, `tries until ${what}`).toBeLessThan(20);
}

test("two collections run by themselves, through late reports, a new threshold and killed processes", async () => {
  const space = new Workspace();
  await space.ok(
    `star ohttp keygen; for c in web app; do star keygen --dir $c --collection $c --threshold 2 --period 4s; done`,
  );
  const servers = {};
  async function start(name, command) {
    servers[name] = {
      command,
      ...(await serve(space, command, servers[name] && Number(new URL(servers[name].url).port))),
    };
  }
  await start("keys", "randomness --quota none --rotate --dir web --dir app");
  const store = `--store store --late ${LATE} ${COLLECTIONS.map((each) => `--accept ${servers.keys.url}/${each}/star.json`).join(" ")}`;
  const collect = `star collect ${store} --results results --purge`;
  await Promise.all(
    [0, 1].map(async (n) => {
      await start(`gateway${n}`, `gateway ${store}`);
      await start(`relay${n}`, `relay --to ${servers[`gateway${n}`].url}`);
    }),
  );
  const configs = await Promise.all(
    COLLECTIONS.flatMap((each) =>
      [0, 1].map((n) =>
        space.ok(
          `star client config --dir ${each} --gateway gateway.pub --spread 0 --server ${servers.keys.url}${n ? `/${each}` : ""} --relay ${servers[`relay${n}`].url}`,
        ),
      ),
    ),
  );
  const epochOf = (collection) => JSON.parse(space.read(`${collection}/star.json`)).epoch;

  /** By `collection/epoch`. */
  const acknowledged = new Map();
  let waiting = [];
  let tooLate = 0;

  /** Each client reports once. Says whether it is done. */
  async function flush(each) {
    const { encoded, sent, dropped, waiting } = await each.client.flush();
    if (encoded) each.epoch = (await each.client.status()).reports[0].epoch;
    const key = `${each.collection}/${each.epoch}`;
    if (sent) acknowledged.set(key, [...(acknowledged.get(key) ?? []), each.value]);
    tooLate += dropped["too-late"] ?? 0;
    return waiting === 0;
  }
  async function newClients() {
    const clients = COLLECTIONS.flatMap((collection, c) =>
      VALUES.map((value, i) => ({
        collection,
        value,
        client: createClient({ config: configs[2 * c + (i % 2)], store: memoryStore() }),
      })),
    );
    for (const each of clients) await each.client.record("name", each.value).then(() => flush(each));
    return clients;
  }
  async function flushAll() {
    const done = await Promise.all(waiting.map(flush));
    waiting = waiting.filter((_, i) => !done[i]);
  }
  const closing = (epoch) => until(() => COLLECTIONS.every((each) => epochOf(each) > epoch));

  /** A client that met a dead server pauses before it tries again, so each epoch gives it another turn. */
  const drain = () =>
    repeatUntil("no client waits", async () => {
      await flushAll();
      if (waiting.length > 0) await closing(epochOf("web"));
      return waiting.length === 0;
    });

  await repeatUntil("a report comes after collect has seen its epoch", async () => {
    const [late, ...others] = await newClients();
    await closing(epochOf("web"));
    waiting.push(...others);
    await flushAll();
    const { stderr } = await space.run(collect);
    waiting.push(late);
    return (
      (await flush(late)) &&
      (await late.client.status()).sent === 1 &&
      stderr.includes(`web epoch ${late.epoch} still takes late reports`)
    );
  });

  await space.ok("star rotate --dir web --queue --threshold 3");
  for (const name of ["gateway0", "relay1", "keys"]) {
    waiting.push(...(await newClients()));
    await closing(epochOf("web"));
    await servers[name].stop("SIGKILL");
    await flushAll();
    await start(name, servers[name].command);
    await flushAll();
  }
  const killed = space.start(`exec ${collect}`);
  await Promise.race([once(killed.stderr, "data"), once(killed, "exit")]);
  killed.kill("SIGKILL");

  await repeatUntil("stragglers come once their epoch is final", async () => {
    const stragglers = await newClients();
    const epoch = epochOf("web");
    await drain();
    await closing(epoch + LATE + 1);
    await Promise.all(stragglers.map(flush));
    return tooLate > 0;
  });
  await closing(Math.max(...Array.from(acknowledged.keys(), (key) => Number(key.split("/")[1]))) + LATE);
  await Promise.all([space.ok(collect), space.ok(collect)]);

  const thresholds = new Set();
  for (const [key, values] of acknowledged) {
    const { final, rounds, lines, duplicates } = JSON.parse(space.read(`results/${key}.summary.json`));
    const threshold = rounds[0].round.split(".")[3];
    thresholds.add(`${key.split("/")[0]} ${threshold}`);
    expect({ final, rounds: rounds.length, reports: lines - duplicates }).toEqual({
      final: true,
      rounds: 1,
      reports: values.length,
    });
    expect(space.read(`results/${key}.ndjson`).replace(/,"epoch":\d+,"round":"[^"]*"/g, ""), key).toBe(
      await space.ok(`star tally --threshold ${threshold}`, toLines(values)),
    );
  }
  expect([...thresholds].sort()).toEqual(["app 2", "web 2", "web 3"]);
  const reportFiles = (folder) =>
    readdirSync(space.path(folder), { recursive: true }).filter((name) => name.endsWith(".ndjson"));
  expect([reportFiles("results").length, reportFiles("store")]).toEqual([acknowledged.size, []]);
});
