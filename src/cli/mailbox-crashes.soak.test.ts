// No report or form that got a 202 is lost, and an epoch never has two different batches.

import { createHash, randomInt } from "node:crypto";
import { once } from "node:events";
import { cpSync, existsSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { readPublished } from "../formats/store/key-folder.js";
import { decodePost, encodePost } from "../protocol/form.js";
import { formatSealed } from "../protocol/mail.js";
import { starWith, until } from "../testing/faults.js";
import { sealedPlaces } from "../testing/forms.js";
import { COLLECTOR, PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { linesIn } from "../testing/servers.js";
import { ROOT } from "../testing/workspace.js";

const PRIVATE = "--threshold 20 --epsilon 1 --delta 1e-8";
const SERVE = "serve randomness -j 1 --quota 99 --mailbox mail --listen 127.0.0.1:0";
const digestOf = (lines) =>
  createHash("sha256")
    .update(lines.map((line) => `${line}\n`).join(""))
    .digest("hex");

/** A private epoch that has closed with mail from two replicas, both since killed. `start` holds a copy. */
async function closedEpoch() {
  const office = await PostOffice.withKeys(PRIVATE);
  const { space } = office;
  const servers = [
    await office.serve("--quota 999 --mailbox mail"),
    await office.serve("--quota 999 --mailbox mail"),
  ];
  const mail = await office.sealed(Array(200).fill("a"));
  for (const [index, line] of mail.entries())
    expect((await office.post(servers[index % 2].url, 0, [line])).status).toBe(202);
  await until(() => existsSync(space.path("mail/web/0/dummies")));
  await Promise.all(servers.map((server) => server.stop("SIGKILL")));
  await office.rotate();
  cpSync(space.path("mail"), space.path("start"), { recursive: true });
  return { office, expected: [...mail, ...linesIn(space.read("mail/web/0/dummies"))].sort() };
}

test.each(["main", "worker"])(
  "a server whose %s thread is killed at any step of a release leaves it to the next",
  async (thread) => {
    const { office, expected } = await closedEpoch();
    const { space } = office;
    const has = (name) => existsSync(space.path(`mail/web/0/${name}`));
    const preload = `NODE_OPTIONS="--import ${ROOT}src/testing/break-at-step.js" BREAK_IN=${thread}`;
    const folder = space.path("mail/web/0");
    let kills = 0;
    for (let step = 1, killed = true; killed; step++) {
      rmSync(folder, { recursive: true });
      cpSync(space.path("start/web/0"), folder, { recursive: true });
      const child = space.start(`${preload} BREAK_AT=${step} exec star ${SERVE}`);
      const closed = once(child, "close");
      await until(() => child.signalCode !== null || has("published"));
      killed = child.signalCode !== null;
      child.kill("SIGKILL");
      await closed;
      kills += Number(killed);

      // The next server would wait three seconds for the dead one's heartbeat.
      rmSync(`${folder}/releasing`, { force: true });
      const next = await office.serve();
      expect(await office.list(next.url), `step ${step}`).toMatchObject([
        { epoch: 0, digest: digestOf(expected) },
      ]);
      expect(await office.batch(next.url, 0)).toEqual(expected);
      expect(space.list("mail/web/0").filter((name) => name !== "fetched")).toEqual([
        "batch",
        "final",
        "pin.json",
        "published",
        "purged",
        "released.json",
      ]);
      await next.stop("SIGKILL");
    }
    expect(kills).toBeGreaterThan(thread === "main" ? 10 : 3);
  },
);

test("a replica that stalls in a release, and wakes after the batch is deleted, serves no second one", async () => {
  const { office, expected } = await closedEpoch();
  const { space } = office;
  const stalled = await office.serve();
  await until(() => ["releasing", "published"].some((name) => existsSync(space.path(`mail/web/0/${name}`))));
  stalled.child.kill("SIGSTOP");
  const { url } = await office.serve();
  expect(await office.batch(url, 0)).toEqual(expected);
  await fetch(`${url}/web/mail/0`, { method: "DELETE", headers: COLLECTOR });
  stalled.child.kill("SIGCONT");
  // Whatever a stalled thread may yet write there.
  space.write("mail/web/0/batch", `${expected[0]}\n`);
  for (const each of [stalled.url, url])
    expect([await office.list(each), await office.batch(each, 0)]).toEqual([[], 410]);

  // Keys that return to a released epoch do not open its mailbox again.
  await space.ok(`star keygen --force --collection web ${PRIVATE}`);
  expect((await office.post(url, 0, expected.slice(0, 1))).status).toBe(410);
  await office.list(url);
  expect((await fetch(`${url}/health`)).status).toBe(503);
});

test("a collector that is killed at any step deletes no batch before its result is whole", async () => {
  const office = await PostOffice.withKeys();
  const { space } = office;
  const { url } = await office.serve();
  await office.post(url, 0, await office.sealed(["a", "a"]));
  await office.rotate();
  const collect = office.collect(url, "--purge").replace("star", starWith("break-at-step"));
  let step = 1;
  while ((await space.run(`rm -rf results; BREAK_AT=${step} exec ${collect}`)).signal === "SIGKILL") {
    const isWhole = existsSync(space.path("results/web/0.summary.json"));
    if (isWhole) break;
    expect(await office.list(url)).toHaveLength(1);
    step++;
  }
  await space.ok(office.collect(url, "--purge"));
  expect([step > 5, office.counts(0), await office.list(url)]).toEqual([true, ["a 2"], []]);
});

const QUESTIONS = { os: { about: "System" }, crash: { about: "Crashes", most: 3, bytes: 1000 } };
const [REPLICAS, SENDERS, EPOCHS, KILLS_AN_EPOCH] = [2, 8, 3, 4];

test("while replicas are killed and the keys rotate, each form counts once and whole, or not at all", async () => {
  // At this threshold an address has one form, so a retry that was charged again would be refused.
  const office = await PostOffice.withKeys("--threshold 6");
  const start = () => office.serve("--mailbox mail");
  const servers = await Promise.all(range(REPLICAS).map(start));
  const form = office.form(QUESTIONS);
  await office.register(servers[0].url, form);
  let [addresses, unanswered] = [0, 0];

  async function killOne() {
    const index = randomInt(REPLICAS);
    await servers[index].stop("SIGKILL");
    servers[index] = await start();
  }

  /** Retries the same bytes at any replica until one answers. Every other client acts as if it missed that answer. */
  async function deliver(epoch, body) {
    const number = ++addresses;
    const from = { "x-forwarded-for": `10.0.${number >> 8}.${number & 255}` };
    const statuses = [];
    while (statuses.length <= number % 2) {
      const answer = await office
        .postForm(servers[randomInt(REPLICAS)].url, epoch, body, from)
        .catch(() => {});
      if (answer) statuses.push(answer.status);
      else await sleep(20, unanswered++);
    }
    for (const status of statuses) expect([202, 410]).toContain(status);
    return statuses.includes(202);
  }

  for (const epoch of range(EPOCHS)) {
    const parameters = readPublished(office.space.dir);
    const sent = [];
    async function sendUntilClosed() {
      for (let isOpen = true; isOpen; ) {
        const [places] = sealedPlaces(form, parameters, [{ os: ["linux"], crash: ["a", "b"] }]);
        const body = encodePost(form, places);
        isOpen = await deliver(epoch, body);
        const lines = decodePost(form, parameters, body).map(({ sealed, label }) =>
          formatSealed(sealed, label),
        );
        sent.push({ lines, acknowledged: isOpen });
      }
    }
    async function disturb() {
      for (const kill of range(KILLS_AN_EPOCH)) {
        const enough = sent.length + 20;
        await until(() => sent.length >= enough);
        // The last kill meets the rotation, and the one after it the release.
        await Promise.all([killOne(), kill === KILLS_AN_EPOCH - 1 && office.rotate()]);
      }
      await killOne();
    }
    await Promise.all([disturb(), ...range(SENDERS).map(sendUntilClosed)]);

    const [batch, other] = await Promise.all(servers.map(({ url }) => office.batch(url, epoch)));
    const inBatch = new Set(batch);
    const counted = sent.filter(({ lines }) => lines.some((line) => inBatch.has(line)));
    expect(other).toEqual(batch);
    expect(batch).toEqual(counted.flatMap(({ lines }) => lines).sort());
    expect(sent.filter((each) => each.acknowledged && !counted.includes(each))).toEqual([]);

    await office.space.ok(office.collect(servers[0].url));
    const { questions, loss, duplicates } = office.summary(epoch);
    expect([questions.map(({ clients }) => clients), loss, duplicates]).toEqual([
      [counted.length, counted.length],
      undefined,
      0,
    ]);
    expect(office.counts(epoch)).toEqual(
      ["crash,,3", "crash,a", "crash,b", "os,linux"].map((row) => `${row} ${counted.length}`),
    );
  }
  expect(unanswered).toBeGreaterThan(0);
});
