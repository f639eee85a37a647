// The key holder's side of forms: the registry, the quota, the batch, and what the collector is told.

import { existsSync, renameSync, rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readPublished } from "../formats/store/key-folder.js";
import { groupBy } from "../group-by.js";
import { nativeHpke } from "../kernels/native/hpke.js";
import { encodePost, formOf, formToJson, setupOf } from "../protocol/form.js";
import { formatSealed } from "../protocol/mail.js";
import { createSealer } from "../protocol/ohttp/sealed-report.js";
import { until } from "../testing/faults.js";
import { PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { samplesIn, scrape } from "../testing/servers.js";

const OS = { about: "System", values: ["linux", "darwin"] };
const CRASH = { about: "Crashes", most: 2 };
const PRIVATE = "--threshold 20 --epsilon 1 --delta 1e-8";

const from = (host) => ({ "x-forwarded-for": `192.0.2.${host}` });
const clients = (count, answers = {}) => Array(count).fill(answers);
const byRound = (batch) => groupBy(batch, (line) => JSON.parse(line).round);
const formsAt = async (url) => (await (await fetch(`${url}/web/forms`)).json()).forms;

/** A running key holder that knows one form, of three places unless the questions differ. */
async function withForm(keygen, flags = "", questions = { os: OS, crash: CRASH }) {
  const office = await PostOffice.withKeys(keygen);
  const server = await office.serve(`--mailbox mail ${flags}`.trim());
  const form = office.form(questions);
  const registered = await office.register(server.url, form);
  expect(registered.status).toBe(200);

  /** Posts in turn to the open epoch, and gives the statuses. */
  async function post(bodies, senderOf = () => ({})) {
    const { epoch } = readPublished(office.space.dir);
    const statuses = [];
    for (const [index, body] of bodies.entries())
      statuses.push((await office.postForm(server.url, epoch, body, senderOf(index))).status);
    return statuses;
  }

  /** Closes the open epoch, collects it, and gives its batch. */
  async function close() {
    const { epoch } = readPublished(office.space.dir);
    await office.rotate();
    await office.space.ok(office.collect(server.url));
    return office.batch(server.url, epoch);
  }

  const labelsOf = ({ rounds }) =>
    rounds.map((each) => setupOf(each, readPublished(office.space.dir)).round.label);
  return { office, space: office.space, server, url: server.url, form, registered, post, close, labelsOf };
}

describe("the registry", () => {
  test("only the collector registers a form, anyone reads it, and the server logs its guesses once", async () => {
    const { office, server, url, form, registered } = await withForm("--threshold 20", "--quiet");
    expect(registered).toEqual({ status: 200, id: form.id, guesses: 30, forms: 5, reports: 10 });
    const other = office.form({ os: OS });
    for (const headers of [{}, { authorization: "Bearer wrong" }])
      expect((await office.register(url, other, headers)).status).toBe(401);
    expect(await formsAt(url)).toEqual([formToJson(form)]);

    const reworded = office.form({ os: { ...OS, about: "Platform" }, crash: CRASH });
    expect(await office.register(url, reworded)).toEqual(registered);
    expect(await formsAt(url)).toEqual([formToJson(reworded)]);
    await server.stop();
    expect(server.printed().match(/registered .*/g)).toEqual([
      `registered the form ${form.id} of web, with 3 places; it allows one sender 30 guesses an epoch`,
    ]);
  });

  test("the key holder works out the id, and refuses a form that it could not serve", async () => {
    const { office, space, url, form, post } = await withForm("--threshold 2");
    const lowOrder = Buffer.from(form.gateway).fill(0, 5, 37);
    for (const bad of [
      { ...office.form({ os: OS }), id: form.id },
      { ...form, questions: new Map() },
      { ...form, gateway: new Uint8Array(3) },
      formOf(form.questions, lowOrder),
    ])
      expect((await office.register(url, bad)).status).toBe(400);
    expect(await formsAt(url)).toEqual([formToJson(form)]);

    const bodies = office.filled(form, clients(1));
    await space.ok("star rotate --layers 2");
    expect([(await office.register(url, form)).status, await post(bodies)]).toEqual([409, [422]]);
  });

  test("a collection has at most 64 forms in use", async () => {
    const { office, space, url, form } = await withForm("--threshold 2");
    const [last, ...others] = range(64).map((index) => office.form({ [`q${index}`]: OS }));
    for (const each of others) expect((await office.register(url, each)).status).toBe(200);
    expect([(await office.register(url, last)).status, (await office.register(url, form)).status]).toEqual([
      409, 200,
    ]);
    renameSync(space.path(`star.forms/web/${form.id}.form`), space.path(`star.forms/web/${form.id}.retired`));
    expect((await office.register(url, last)).status).toBe(200);
  });

  test("a retired form holds until its epoch ends, and only the key holder brings it back", async () => {
    const { office, space, url, form, post, close } = await withForm("--threshold 1");
    const [inUse, retired] = ["form", "retired"].map((ending) =>
      space.path(`star.forms/web/${form.id}.${ending}`),
    );
    renameSync(inUse, retired);
    expect(await formsAt(url)).toEqual([{ ...formToJson(form), retired: true }]);
    expect(await post(office.filled(form, clients(1)))).toEqual([202]);
    expect(await close()).toHaveLength(3);

    const [body] = office.filled(form, clients(1));
    expect(await office.postForm(url, 1, body)).toMatchObject({ status: 422, error: "unknown-form" });
    expect((await office.register(url, form)).status).toBe(409);
    renameSync(retired, inUse);
    expect(await post([body])).toEqual([202]);
  });

  test("a damaged form holds up no other, and the collector mends it, or a lost registry", async () => {
    const { office, space, server, form } = await withForm("--threshold 1");
    const other = office.form({ os: OS });
    await office.register(server.url, other);
    await space.ok(office.collect(server.url));
    await server.stop();
    const [damaged, sound] = [form.id, other.id].sort();
    space.write(`star.forms/web/${damaged}.form`, "{");
    await office.rotate();
    const { url } = await office.serve();
    const listed = async () => (await formsAt(url)).map(({ id }) => id);
    await office.list(url);
    expect([await listed(), existsSync(space.path(`mail/web/1/${sound}.form`))]).toEqual([[sound], true]);
    await space.ok(office.collect(url));
    expect(await listed()).toEqual([damaged, sound]);

    rmSync(space.path("star.forms"), { recursive: true });
    await space.ok(office.collect(url));
    expect(await listed()).toEqual([damaged, sound]);
  });

  test("a shipped form goes on counting after two new gateway keys", async () => {
    const { office, space, form, post, close } = await withForm("--threshold 1");
    for (const _ of range(2)) await space.ok("star ohttp keygen --rotate").then(close);
    expect(await post(office.filled(form, [{ os: ["linux"] }]))).toEqual([202]);
    await close();
    expect(office.counts(2)).toEqual(["crash,,1 1", "crash,,2 1", "os,linux 1"]);
  });
});

describe("a post", () => {
  test("is taken only if it is exactly one registered form, and a refusal costs nothing", async () => {
    const flags = "--quota 3 --metrics-listen 127.0.0.1:0";
    const { office, server, url, form, close } = await withForm("--threshold 1", flags);
    const [places] = office.places(form, clients(1));
    const body = encodePost(form, places);
    for (const [bad, status, error] of [
      [body.subarray(0, -1), 400, "bad-request"],
      [body.subarray(0, 16), 400, "bad-request"],
      [Buffer.concat([body, Buffer.of(0)]), 400, "bad-request"],
      [Buffer.concat([body, body]), 400, "bad-request"],
      [body.with(16, 0b1111), 400, "bad-request"],
      [encodePost(form, places.with(1, undefined)), 400, "bad-request"],
      [encodePost(form, Array(3).fill(undefined)), 400, "bad-request"],
      [office.filled(office.form({ os: OS }), clients(1))[0], 422, "unknown-form"],
      [new Uint8Array(), 422, "unknown-form"],
    ])
      expect(await office.postForm(url, 0, bad)).toMatchObject({ status, error });
    expect((await office.postForm(url, 0, body, { "content-type": "text/plain" })).status).toBe(415);
    expect(await office.postForm(url, 1, body)).toMatchObject({ status: 409, error: "epoch-not-open" });
    expect((await office.postForm(url, 0, body)).status).toBe(202);
    expect(await close()).toHaveLength(3);
    expect(await office.postForm(url, 0, body)).toMatchObject({ status: 410, error: "epoch-closed" });
    expect(samplesIn(await scrape(server))).toMatchObject({
      'star_mail_stored_total{collection="web"}': 1,
      'star_mail_refused_total{cause="unknown-form"}': 2,
      'star_http_requests_total{route="/web/forms/N",outcome="ok"}': 1,
    });
  });

  test("under --quota N costs its places, beside plain lines, and only a whole repeat is free", async () => {
    const { office, space, url, form, registered, post } = await withForm("--threshold 2", "--quota 7");
    expect(registered).toMatchObject({ guesses: 7, forms: 2, reports: 4 });
    const places = office.places(form, clients(3));
    const [first, second, third] = places.map((each) => encodePost(form, each));
    const mixed = encodePost(form, places[0].with(2, places[1][2]));
    expect(await post([first, first, second, third, mixed, first])).toEqual([202, 202, 202, 429, 429, 202]);
    const lines = await office.sealed(["a", "a"]);
    expect((await office.post(url, 0, lines)).status).toBe(429);
    expect((await office.post(url, 0, lines.slice(1))).status).toBe(202);

    const replica = await office.serve("--mailbox mail --quota 7");
    expect((await office.postForm(replica.url, 0, second, from(1))).status).toBe(202);
    expect(await space.ok("cat mail/web/0/*.ndjson | wc -l")).toBe("3\n");
  });

  test("that comes together with others gets its own answer, and is stored once", async () => {
    const { office, url, form, close } = await withForm("--threshold 1", "--quota 3");
    const bodies = office.places(form, clients(30)).map((places) => encodePost(form, places));
    const answers = await Promise.all(
      bodies.flatMap((body, client) => [
        office.postForm(url, 0, body, from(client)),
        office.postForm(url, 0, body.subarray(0, -1), from(client)),
        office.postForm(url, 1, body, from(client)),
        office.postForm(url, 0, body, from(client)),
      ]),
    );
    expect(answers.map(({ status }) => status)).toEqual(bodies.flatMap(() => [202, 400, 409, 202]));
    const more = office.places(form, clients(20)).map((places) => encodePost(form, places));
    // Only the odd ones come from an address that has its quota left.
    const later = await Promise.all(
      more.map((body, client) => office.postForm(url, 0, body, from(client + 100 * (client % 2)))),
    );
    expect(later.map(({ status }) => status)).toEqual(more.map((_, client) => (client % 2 ? 202 : 429)));
    expect(await office.space.ok("cat mail/web/0/*.ndjson | wc -l")).toBe("40\n");
    expect(await close()).toHaveLength(40 * 3);
  });

  test("of plain lines counts only in the collection's own round", async () => {
    const { office, space, url, form, post, close, labelsOf } = await withForm("--threshold 1", "--quota 9", {
      os: OS,
    });
    const [label] = labelsOf(form);
    const [places, [spare]] = office.places(form, clients(2, { os: ["linux"] }));
    expect(await post([encodePost(form, places)])).toEqual([202]);
    const asLine = formatSealed(spare, label);
    expect((await office.post(url, 0, [asLine])).status).toBe(422);

    // One plain line claims the question's round outside its seal, and the other inside.
    const [own] = await office.sealed([["os", "linux"]]);
    const seal = await createSealer(form.gateway, nativeHpke);
    const wrapped = await seal(Buffer.from((await space.ok("star ohttp open", `${asLine}\n`)).trim()));
    const lines = [`{"round":"${label}",${own.slice(1)}`, formatSealed(wrapped.sealed)];
    expect((await office.post(url, 0, lines)).status).toBe(202);
    const batch = await close();
    expect([byRound(batch).get(label).length, batch.includes(own)]).toEqual([1, true]);
    expect(office.counts(0)).toEqual(["os,linux 1", "os,linux 1"]);
    expect(office.summary(0)).toMatchObject({ rejected: 1, questions: [{ clients: 1 }] });
  });
});

describe("a plain batch", () => {
  test("is sorted, and a line names its round but not its form or its place", async () => {
    const { office, space, url, form, post, close, labelsOf } = await withForm("--threshold 2", "--quota 99");
    const other = office.form({ os: OS, shell: { about: "Shell" } });
    await office.register(url, other);
    const expected = [];
    for (const each of [form, other]) {
      const labels = labelsOf(each).flatMap((label, index) => Array(each.rounds[index].places).fill(label));
      for (const places of office.places(each, clients(2, { os: ["linux"] }))) {
        await post([encodePost(each, places)]);
        const sealed = places.map((place) => Buffer.from(place).toString("base64url"));
        expected.push(...labels.map((round, index) => JSON.stringify({ round, sealed: sealed[index] })));
      }
    }
    const batch = await close();
    expect(batch).toEqual(expected.sort());
    expect(office.counts(0)).toEqual(["crash,,1 2", "crash,,2 2", "os,linux 4", "shell,,1 2"]);
    const piped = await space.ok("star ohttp open | star aggregate", `${batch.join("\n")}\n`);
    expect(piped).toBe(space.read("results/web/0.ndjson"));
  });

  test("withholds a round with one client too few, and no other", async () => {
    const { office, url, form, post, close, labelsOf } = await withForm("--threshold 3", "--quota 99");
    const [newer, unused] = [office.form({ os: OS }), office.form({ shell: { about: "Shell" } })];
    for (const each of [newer, unused]) await office.register(url, each);
    const [crash, os] = labelsOf(form);
    await post([...office.filled(form, clients(2)), ...office.filled(newer, clients(1))]);
    await office.post(url, 0, await office.sealed(["a", "b", "c"]));
    expect([...byRound(await close())].map(([round, { length }]) => [round, length])).toEqual([
      [os, 3],
      [undefined, 3],
    ]);
    expect((await office.list(url))[0].withheld).toEqual([crash]);
    const told = office
      .summary(0)
      .questions.map(({ name, clients, missing }) => `${name} ${missing ?? clients}`);
    expect(told.sort()).toEqual(["crash withheld", "os 3", "shell 0"]);

    await post(office.filled(form, clients(3)));
    expect(await close()).toHaveLength(9);
    expect((await office.list(url))[1]).not.toHaveProperty("withheld");
  });

  test("comes after word of which forms have arrived, and with about how many were turned away", async () => {
    const { office, url, form, post, close } = await withForm("--threshold 4");
    await office.register(url, office.form({ os: OS }));
    expect((await office.listing(url)).open).toEqual([{ collection: "web", epoch: 0, arrived: [] }]);
    const [first, second, ...refused] = office.filled(form, clients(19));
    await post([first]);
    const told = await office.listing(url);
    expect(told.open).toEqual([{ collection: "web", epoch: 0, arrived: [form.id] }]);

    await post([second], from);
    await post([...refused, new Uint8Array(16), new Uint8Array(16)]);
    expect(await office.listing(url)).toEqual(told);
    await close();
    expect(office.summary(0).turnedAway).toEqual({ quota: 20, "unknown-form": 2 });
    expect((await office.listing(url)).open).toEqual([{ collection: "web", epoch: 1, arrived: [] }]);
  });

  test("tells of the requests for randomness that the quota refused too", async () => {
    const { office, space, url, close } = await withForm("--threshold 2", "--quota 1");
    await space.fails(`star encode --server ${url}`, 1, '"a"\n"b"\n');
    await close();
    expect(office.summary(0).turnedAway).toEqual({ quota: 1 });
  });

  test.each([
    ["a damaged place", "sed -i '1s/sealed/seal#d/3' mail/web/0/*.ndjson"],
    ["a file that ends within it", "truncate -s -300 mail/web/0/*.ndjson"],
  ])("has no part of a form with %s", async (_, damage) => {
    const { office, space, form, post, close } = await withForm("--threshold 1", "--quota 9");
    await post(office.filled(form, clients(2)));
    await space.ok(damage);
    expect([(await close()).length, office.summary(0).loss]).toEqual([3, "damaged-mail"]);
  });

  test("has no form from before a key was stolen, of which the disk keeps only the senders' keys", async () => {
    const { office, space, form, post, close } = await withForm("--threshold 1", "--quota 9");
    const [places] = office.places(form, [{ os: ["linux"] }]);
    await post([encodePost(form, places)]);
    await space.ok("star rotate --rekey --to 0");
    await until(() => !space.list("mail/web/0").some((name) => name.endsWith(".ndjson")));
    const kept = (await space.ok("cat mail/web/0/*.withdrawn")).match(/(?<="sealed":").*/g);
    expect(kept.map((start) => Buffer.from(start, "base64url"))).toEqual(
      places.map((place) => Buffer.from(place.subarray(0, 31))),
    );
    await post([encodePost(form, places), ...office.filled(form, [{ os: ["darwin"] }])]);
    await close();
    expect(office.counts(0)).toEqual(["crash,,1 1", "crash,,2 1", "os,darwin 1"]);
  });
});

describe("a private epoch", () => {
  test("takes any sample of a form's places, and tells the collector nothing beside the batch", async () => {
    const { office, url, form, post, close, labelsOf } = await withForm(PRIVATE, "--quota 3");
    const [crash] = labelsOf(form);
    const [places, more] = office.places(form, clients(2));
    const sample = encodePost(form, [undefined, places[1], undefined]);
    const empty = encodePost(form, Array(3).fill(undefined));
    const before = await office.listing(url);
    expect(before.open).toEqual([{ collection: "web", epoch: 0 }]);
    expect(await post([sample.with(16, 0b011), sample.with(16, 0b1010), new Uint8Array(16)])).toEqual([
      400, 400, 422,
    ]);
    // Whether an empty form is taken does not depend on whether anyone has sent one.
    expect(await post([sample, encodePost(form, more), empty, sample])).toEqual([202, 429, 202, 202]);
    expect(await office.listing(url)).toEqual(before);

    expect(await close()).toContain(formatSealed(places[1], crash));
    const [{ withheld, turnedAway }] = await office.list(url);
    expect([withheld, turnedAway]).toEqual([undefined, undefined]);
  });

  test("gives each registered round its dummies once, though nobody posted", async () => {
    const { office, space, url, form, labelsOf } = await withForm("--threshold 200 --epsilon 1 --delta 1e-8");
    const sharing = range(2).map((index) => office.form({ os: OS, crash: { ...CRASH, most: 3 + index } }));
    for (const each of sharing) await office.register(url, each);
    const labels = new Set([undefined, ...[form, ...sharing].flatMap(labelsOf)]);
    const { dummySizes, dummyWeight } = readPublished(space.dir).privacy;
    await office.rotate();
    const replica = await office.serve();
    const batch = await office.batch(url, 0);
    expect(await office.batch(replica.url, 0)).toEqual(batch);
    expect(new Set(byRound(batch).keys())).toEqual(labels);
    // A round has 1,226 lines, give or take 230. Three forms share one, which three draws would put far above this.
    for (const { length } of byRound(batch).values())
      expect(length).toBeLessThan(2.2 * dummySizes * dummyWeight);
    await space.ok(office.collect(url));
    expect(office.summary(0)).toMatchObject({ lines: batch.length, rejected: 0, revealed: 0 });
  });

  test.each([
    [
      "a crash just after the batch was written",
      "mv batch saved/mail/web/0; rm -r mail star.mail; mv saved/* .",
      true,
    ],
    ["its mail comes back from a copy", "rm -r mail; mv saved/mail .", false],
  ])("gives no second draw of dummies after %s", async (_, setBack, isServed) => {
    const { office, space, server, form, post } = await withForm(PRIVATE);
    await post(office.filled(form, clients(1)));
    await until(() => existsSync(space.path("mail/web/0/dummies")));
    await server.stop();
    await space.ok("star rotate; mkdir saved; cp -a mail star.mail saved");
    const first = await office.serve();
    const batch = await office.batch(first.url, 0);
    await first.stop();
    await space.ok(`cp mail/web/0/batch .; ${setBack}`);
    expect(await office.batch((await office.serve()).url, 0)).toEqual(isServed ? batch : 410);
  });
});

describe("with the default quota, one address", () => {
  const THRESHOLD = 12;
  const STUFFED = { os: ["linux"], crash: ["x", "x"] };

  test.each([
    [50, { os: OS }, 25, 50],
    [50, { os: OS, crash: { ...CRASH, most: 4 } }, 6, 60],
    [13, { os: OS, crash: { ...CRASH, by: "os" } }, 2, 24],
    [5, { crash: { ...CRASH, most: 4 } }, 1, 8],
  ])("at threshold %i has the forms and elements of %j", async (threshold, questions, forms, guesses) => {
    const { office, space, url, form, registered, post } = await withForm(
      `--threshold ${threshold}`,
      "",
      questions,
    );
    expect(registered).toMatchObject({ forms, guesses });
    expect(await post(office.filled(form, clients(forms + 1)))).toEqual([...Array(forms).fill(202), 429]);
    const values = (count) => range(count).map((value) => `${value}\n`);
    await space.ok(`star encode --server ${url}`, values(guesses).join(""));
    expect(await space.fails(`star encode --server ${url}`, 1, "0\n")).toContain("rate-limited");
  });

  /** Each gives one more post, with as many reports of `["crash","x"]` as it can hold. */
  function waysToStuff({ office, url, form }, narrow, wide) {
    const send = (each, [places]) => office.postForm(url, 0, encodePost(each, places));
    const [[fixed]] = office.places(form, [STUFFED]);
    const changed = (change) => send(form, office.places(form, [STUFFED]).map(change));
    return {
      "whole forms": () => changed((places) => places),
      "a place twice in a form": () => changed((places) => places.with(1, places[0])),
      "a place in every form": () => changed((places) => places.with(0, fixed)),
      "a form that shares the round": () => send(narrow, office.places(narrow, [STUFFED])),
      "a form with a wider round too": () => send(wide, office.places(wide, [STUFFED])),
      "plain lines": async () => office.post(url, 0, await office.sealed([["crash", "x"]])),
    };
  }

  test.each([
    [["whole forms"], 6],
    [["a place twice in a form"], 3],
    [["a place in every form"], 4],
    [["plain lines"], 6],
    [["whole forms", "a form that shares the round"], 6],
    [["a form with a wider round too", "a form that shares the round"], 4],
    [["plain lines", "whole forms", "a form that shares the round"], 4],
  ])("that sends all it may of %j adds %i to a count, and opens no row", async (ways, added) => {
    const holder = await withForm(`--threshold ${THRESHOLD}`);
    const { office, space, url, form, post, close } = holder;
    const narrow = office.form({ crash: CRASH });
    const wide = office.form({ crash: CRASH, tool: { about: "Tools", most: 3 } });
    for (const each of [narrow, wide]) await office.register(url, each);
    const all = waysToStuff(holder, narrow, wide);
    for (let taken = true; taken; ) {
      const statuses = [];
      for (const way of ways) statuses.push((await all[way]()).status);
      for (const status of statuses) expect([202, 429]).toContain(status);
      taken = statuses.includes(202);
    }
    // Others keep the round from being withheld, and give other answers.
    await post(office.filled(form, clients(THRESHOLD, { os: ["darwin"] })), from);
    for (const [index, line] of (await office.sealed(range(THRESHOLD))).entries())
      await office.post(url, 0, [line], from(100 + index));
    const batch = await close();
    expect(office.counts(0)).toEqual(["crash,,1 12", "crash,,2 12", "os,darwin 12"]);

    const reports = (await space.ok("star ohttp open", `${batch.join("\n")}\n`)).trim().split("\n");
    const groups = groupBy(reports, (report) => JSON.parse(report).tag);
    const hidden = Array.from(groups.values(), ({ length }) => length).filter((size) => size < THRESHOLD);
    expect(Math.max(...hidden)).toBe(added);
  });
});

test("an epoch whose copy of a form is lost after the release is still read whole", async () => {
  const { office, space, url, form, post } = await withForm("--threshold 2");
  await post(office.filled(form, clients(2, { os: ["linux"] })), from);
  await office.rotate();
  await office.list(url);
  rmSync(space.path(`mail/web/0/${form.id}.form`));
  await space.ok(office.collect(url));
  expect(office.counts(0)).toContain("os,linux 2");
});

test("beside forms, the last sealed lines of the collection's own round are withheld too", async () => {
  const { office, url, close } = await withForm("--threshold 4");
  expect((await office.post(url, 0, await office.sealed(["a", "b"]))).status).toBe(202);
  expect(await close()).toEqual([]);
  expect((await office.list(url))[0].withheld).toEqual(["1.star.f129.4.none.0.web"]);
});
