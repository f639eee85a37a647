// A whole deployment with relays on loopback, with epochs of a few seconds. The machine's speed decides which
// reports are in time, so the truth is what the gateways acknowledged, and the run lasts until every case has come up.

import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { transportOver } from "../client/fetch.js";
import { nativeHpke } from "../kernels/native/hpke.js";
import { encode, parseParameters } from "../library/index.js";
import { judgeAnswer } from "../oblivious/submit/verdict.js";
import { REQUEST_MEDIA_TYPE } from "../protocol/ohttp/encapsulation.js";
import { createSealer } from "../protocol/ohttp/sealed-report.js";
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

/** A report under the server's current `star.json`, unless a rotation comes between the two requests. */
async function tryEncode(starJson, evalUrl, measurement) {
  const parameters = parseParameters(await (await fetch(starJson)).text());
  async function randomness(request) {
    const headers = { "content-type": "application/json" };
    return (await fetch(evalUrl, { method: "POST", headers, body: JSON.stringify(request) })).json();
  }
  try {
    for await (const report of encode([{ measurement }], { parameters, randomness }))
      return { report, epoch: parameters.epoch };
  } catch (error) {
    if (error.code !== "REFUSED") throw error;
  }
}

async function post(relay, request) {
  const message = { headers: { "content-type": REQUEST_MEDIA_TYPE }, body: request.sealed };
  return judgeAnswer(request, await transportOver(fetch)(new URL(relay), message));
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
  const seal = await createSealer(readFileSync(space.path("gateway.pub")), nativeHpke);
  const epochOf = (collection) => JSON.parse(space.read(`${collection}/star.json`)).epoch;

  /** By `collection/epoch`. */
  const acknowledged = new Map();
  let waiting = [];
  let tooLate = 0;

  /** Each client has one report. Half of them use the other relay, and name the collection in the server's URL. */
  async function newClients() {
    const clients = COLLECTIONS.flatMap((collection) =>
      VALUES.map((value, i) => ({ collection, value, side: i % 2 })),
    );
    for (const each of clients) {
      const named = `${servers.keys.url}/${each.collection}`;
      const evalUrl = `${each.side ? named : servers.keys.url}/eval`;
      await repeatUntil("a value is encoded within one epoch", async () => {
        Object.assign(each, await tryEncode(`${named}/star.json`, evalUrl, each.value));
        return each.report;
      });
    }
    return clients;
  }

  /** Sends the client's report if its epoch has closed. Says whether the client is done. */
  async function flush(each) {
    const { collection, epoch, value, side, report } = each;
    if (epochOf(collection) <= epoch) return false;
    const { kind, cause } = await post(servers[`relay${side}`].url, await seal(Buffer.from(report)));
    if (kind === "try-again") return false;
    each.sent = kind === "acknowledged";
    if (each.sent) {
      const key = `${collection}/${epoch}`;
      acknowledged.set(key, [...(acknowledged.get(key) ?? []), value]);
    } else {
      expect({ kind, cause }).toEqual({ kind: "refused", cause: "too-late" });
      tooLate++;
    }
    return true;
  }
  async function flushAll() {
    const done = await Promise.all(waiting.map(flush));
    waiting = waiting.filter((_, i) => !done[i]);
  }
  const closing = (epoch) => until(() => COLLECTIONS.every((each) => epochOf(each) > epoch));

  /** A client whose epoch is still open, or that was told to try again, gets another turn in each epoch. */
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
    if (!(await flush(late))) waiting.push(late);
    return late.sent && stderr.includes(`web epoch ${late.epoch} still takes late reports`);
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
