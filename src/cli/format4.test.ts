// Format 4 from its fixtures: by the manual, through each command that reads reports, and through a real mailbox.

import { createHmac, hash } from "node:crypto";
import { cpSync, readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { memoryStore } from "../client/store.js";
import { aggregate } from "../library/aggregate.js";
import { createClient } from "../library/client.js";
import { formatSealed } from "../protocol/mail.js";
import { cipherSuite } from "../protocol/ohttp/hpke.js";
import { portableHpke } from "../protocol/ohttp/portable-hpke.js";
import { DEFAULTS, MAX_EPOCH, MAX_THRESHOLD } from "../protocol/parameters.js";
import { join, layer, SEED } from "../testing/by-the-manual.js";
import { formIn, reportsOf, sealPlaces } from "../testing/forms.js";
import { COLLECTOR, PostOffice } from "../testing/mailbox.js";
import { linesIn } from "../testing/servers.js";
import { parseLines, QuickWorkspace, ROOT, toLines } from "../testing/workspace.js";

function copyOf(fixture) {
  const space = new QuickWorkspace();
  cpSync(`${ROOT}fixtures/${fixture}`, space.dir, { recursive: true });
  return space;
}

const sorted = (text) => linesIn(text).sort();
const idOf = (...items) => hash("sha256", JSON.stringify(items)).slice(0, 32);

/** The rounds of the fixtures' form, with each meaning and length worked out from the manual. */
function roundsByTheManual(gateway) {
  const os = { most: 1, values: ['"darwin"', '"linux"', '"other"', "7"] };
  const seconds = { buckets: [1, 30], by: "os", most: 1 };
  return [
    ["os", os, null, '["os","darwin"]'],
    ["plugin", { bytes: 16, most: 2 }, null, '["plugin",0123456789abcdef]'],
    ["seconds", seconds, null, '["seconds","1..30"]'],
    ["seconds", seconds, os, '["seconds","1..30","darwin"]'],
  ].map(([name, meaning, by, longest]) => ({
    name,
    most: meaning.most,
    isBreakdown: by !== null,
    id: idOf("star question 1", name, meaning, by, gateway.toString("base64url")),
    padBytes: longest.length + 1,
  }));
}

function measurementsByTheManual({ name, most, isBreakdown }, answers) {
  const items = Array.from({ length: most }, (_, k) =>
    answers[name]?.[k] ? [answers[name][k]] : [null, k + 1],
  );
  if (!isBreakdown) return items.map((item) => [name, ...item]);
  return [...items, [null, 0]].map((item) => [name, ...item, answers.os?.[0] ?? null]);
}

describe.each(["format4-plain", "format4-private"])("%s", (fixture) => {
  const bytes = (name) => readFileSync(`${ROOT}fixtures/${fixture}/${name}`);
  const read = (name) => bytes(name).toString();

  test("the ids, the posts, the batch and the results follow the manual", async () => {
    const parameters = JSON.parse(read("star.json"));
    const { field, threshold, epoch, collection, privacy } = parameters;
    const rate = privacy && Math.round(privacy.rate * 1000);
    const middle = `star.${field}.${threshold}.none.${epoch}.${collection}`;
    const info = privacy ? `3.${middle}.${rate}.${parameters.padBytes}` : `1.${middle}`;
    const rounds = roundsByTheManual(bytes("gateway.pub"));
    const formId = idOf("star form 1", ...rounds.map(({ id }) => id));
    expect(JSON.parse(read("form.json")).id).toBe(formId);

    const suite = cipherSuite(portableHpke);
    const [{ privateKey }] = JSON.parse(read("gateway.key")).keys;
    const key = await suite.DeserializePrivateKey(new Uint8Array(Buffer.from(privateKey, "base64url")), true);
    const posts = linesIn(read("posts.txt")).map((line) => Buffer.from(line, "base64url"));
    const [batch, reports, counts] = [[], [], new Map()];
    let index = -1;
    for (const [client, answers] of (await parseLines(read("answers.ndjson"))).entries()) {
      const post = posts[client];
      const places = rounds.flatMap((round) =>
        measurementsByTheManual(round, answers).map((value) => [round, value]),
      );
      let [bitmap, at] = [0, 17];
      for (const [place, [{ id, padBytes }, value]] of places.entries()) {
        const label = `4.${middle}.${id}.${padBytes}${privacy ? `.${rate}` : ""}`;
        const coin = createHmac("sha256", SEED)
          .update(`coin\0${label}\0${++index}`)
          .digest()
          .readUIntBE(0, 6);
        if (privacy && coin >= BigInt(rate) * (2n ** 48n / 1000n)) continue;
        bitmap |= 1 << place;

        const text = JSON.stringify(value);
        const plaintext = Buffer.concat([join(text)], padBytes);
        const round = { ...parameters, label, mode: "star" };
        const body = Object.values(layer(round, value, plaintext, index, { input: `\0${id}${text}`, info }));
        const sealed = new Uint8Array(post.subarray(at, at + 32 + join(...body).length + 16));
        at += sealed.length;
        const context = await suite.SetupRecipient(key, sealed.slice(0, 32), {
          info: new Uint8Array(join("star place 1\0", label)),
        });
        expect(join(await context.Open(sealed.slice(32)))).toEqual(join(...body));

        const [tag, share, ciphertext] = body.map((part) => part.toString("base64url"));
        batch.push({ round: label, sealed: join(sealed).toString("base64url") });
        reports.push({ round: label, tag, share, ciphertext });
        counts.set(`${label} ${text}`, (counts.get(`${label} ${text}`) ?? 0) + 1);
      }
      expect([post.toString("hex", 0, 16), post[16], post.length]).toEqual([formId, bitmap, at]);
    }

    expect(linesIn(read("batch.ndjson"))).toEqual(sorted(toLines(batch)));
    expect(sorted(read("reports.ndjson"))).toEqual(sorted(toLines(reports)));
    const rows = await parseLines(read("results.ndjson"));
    expect(
      new Map(rows.map((row) => [`${row.round} ${JSON.stringify(row.measurement)}`, row.count])),
    ).toEqual(new Map([...counts].filter(([, count]) => count >= threshold)));
    expect(new Set(rows.map(({ round }) => round)).size).toBeGreaterThan(1);
  });

  test("each command that reads reports or a batch takes it", async () => {
    const space = copyOf(fixture);
    const results = read("results.ndjson");
    await space.ok(
      "star ohttp relay --strict batch.ndjson -o mixed; star ohttp open --strict mixed -o opened",
    );
    expect(await space.ok("star aggregate --strict opened")).toBe(results);

    const shards = [];
    for (const i of [0, 1])
      shards.push(await space.ok(`star filter --shard ${i}/2 opened -o shard; star aggregate shard`));
    expect(shards).not.toContain("");
    expect(sorted(shards.join(""))).toEqual(sorted(results));

    const { rounds, values } = JSON.parse(read("summary.json"));
    expect(await parseLines(await space.ok("star inspect --format ndjson opened"))).toMatchObject(rounds);
    for (const format of ["csv", "table"])
      expect(await space.ok(`star aggregate --format ${format} opened`)).toContain("naïve ☃");
    expect((await aggregate(linesIn(read("reports.ndjson")))).results).toHaveLength(values);
    await space.ok("star aggregate --per-report opened -o rows");
    expect(linesIn(await space.ok("star tally --no-strict --threshold 3 rows"))).toHaveLength(values);
    expect(await space.fails("star ohttp seal opened")).toContain("travels only in a form");
  });
});

test("a mailbox makes the fixture's batch of its posts, and a client's answers join its rows", async () => {
  const space = copyOf("format4-plain");
  const office = new PostOffice(space);
  space.write("collector.token", "collector-secret\n");
  const { url } = await office.serve("--quota 100 --mailbox mail");
  await fetch(`${url}/web/forms`, { method: "POST", headers: COLLECTOR, body: space.read("form.json") });
  for (const line of linesIn(space.read("posts.txt"))) {
    const headers = { "content-type": "application/octet-stream" };
    const answer = await fetch(`${url}/web/forms/0`, {
      method: "POST",
      headers,
      body: Buffer.from(line, "base64url"),
    });
    expect(answer.status).toBe(202);
  }
  const config = await space.ok(
    `star client config --server ${url} --questions questions.json --opt-out --count-ci`,
  );
  const client = createClient({ config, store: memoryStore() });
  await client.record("os", "linux");
  await client.flush();
  await office.rotate();

  await space.ok(office.collect(url));
  expect(office.counts(0)).toEqual(expect.arrayContaining(["os,linux 4", "plugin,naïve ☃ 4"]));
  const [batch, own] = [await office.batch(url, 0), linesIn(space.read("batch.ndjson"))];
  expect([batch.filter((line) => own.includes(line)), batch.length]).toEqual([own, own.length + 6]);
});

test("the longest label is sealed, opened, sharded and counted beside rounds of the other formats", async () => {
  const space = copyOf("format4-plain");
  const form = formIn(space.dir, { q: { about: "Long", values: ["v".repeat(10_000)] } });
  const privacy = { epsilon: 1, delta: 0.1, rate: 0.999, dummySizes: 0, dummyWeight: 0 };
  const longest = {
    ...DEFAULTS,
    collection: "c".repeat(32),
    harden: "pbkdf2:10000000",
    epoch: MAX_EPOCH,
    privacy,
  };
  const made = (threshold) => reportsOf(form, { ...longest, threshold }, { q: ["other"] })[0];
  // Making a share for the highest threshold is slow, and a lone report stays hidden whatever its share.
  const lone = made(3);
  const label = lone.round.label.replace(".3.", `.${MAX_THRESHOLD}.`);
  expect(label).toHaveLength(121);
  const reports = [made(3), made(3), made(3), { ...lone, round: { ...lone.round, label } }];
  const lines = sealPlaces(form, reports).map(
    (sealed, i) => `${formatSealed(sealed, reports[i].round.label)}\n`,
  );
  space.write("batch", lines.join(""));
  await space.ok("star ohttp open --strict batch -o long");

  const others = ["1-star", "2-lite", "3-star", "4-private"].map((name) => `${ROOT}fixtures/format${name}`);
  const mixed = [space.dir, ...others].flatMap((dir) =>
    linesIn(readFileSync(`${dir}/reports.ndjson`, "utf8")),
  );
  const byShare = (a, b) => (JSON.parse(a).share < JSON.parse(b).share ? -1 : 1);
  space.write("all", `${[...mixed, ...linesIn(space.read("long"))].sort(byShare).join("\n")}\n`);
  await space.ok("star filter --shard 0/1 all -o passed");
  const rows = sorted(await space.ok("star aggregate --strict --threshold 3..100000 --summary s passed"));
  const long = rows.filter((row) => row.includes(lone.round.label));
  expect(long.map((row) => JSON.parse(row))).toMatchObject([{ measurement: ["q", "other"], count: 3 }]);
  const expected = [space.dir, ...others].flatMap((dir) =>
    linesIn(readFileSync(`${dir}/results.ndjson`, "utf8")),
  );
  expect(rows).toEqual([...expected, ...long].sort());
  expect(JSON.parse(space.read("s")).rounds).toContainEqual({ round: label, reports: 1 });
  expect(await space.ok("star inspect --format ndjson passed")).toContain(label);
});
