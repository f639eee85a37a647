// What the collector makes of forms, and says of them, against a real key holder.

import { renameSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { formatForm } from "../formats/store/forms.js";
import { readPublished } from "../formats/store/key-folder.js";
import { encodePost } from "../protocol/form.js";
import { formIn, reportsOf, sealPlaces } from "../testing/forms.js";
import { COLLECTOR, PostOffice } from "../testing/mailbox.js";

const QUESTIONS = { os: { about: "System", values: ["linux", "mac"] }, tool: { about: "Tools", most: 2 } };
const SERVE = "--quota 5000 --mailbox mail";

async function deployment(keygen = "--threshold 3") {
  const office = await PostOffice.withKeys(keygen);
  const { space } = office;
  let server = await office.serve(SERVE);
  async function register(questions = QUESTIONS) {
    const form = formIn(space.dir, questions);
    const answer = await fetch(`${server.url}/web/forms`, {
      method: "POST",
      headers: COLLECTOR,
      body: formatForm(form),
    });
    expect(answer.status).toBe(200);
    return form;
  }
  /** Posts a form for each of so many clients, and gives the last status. */
  async function send(form, clients, answers = { os: ["linux"] }, change = (reports) => reports) {
    const parameters = readPublished(space.dir);
    const headers = { "content-type": "application/octet-stream" };
    let status = 0;
    for (let i = 0; i < clients; i++) {
      const body = encodePost(form, sealPlaces(form, change(reportsOf(form, parameters, answers))));
      ({ status } = await fetch(`${server.url}/web/forms/${parameters.epoch}`, {
        method: "POST",
        headers,
        body,
      }));
    }
    return status;
  }
  /** Gives what it says. */
  async function collect(flags = "") {
    const { status, stderr } = await space.run(office.collect(server.url, flags));
    expect(status, stderr).toBe(0);
    return stderr;
  }
  async function loseDisk() {
    await server.stop();
    for (const name of space.list().filter((each) => /^(star\.|mail$)/.test(each)))
      rmSync(space.path(name), { recursive: true });
    await space.ok(`star keygen --collection web ${keygen} --epoch 5`);
    server = await office.serve(SERVE);
  }
  const clients = (epoch) =>
    office.summary(epoch).questions.map((each) => `${each.name} ${each.missing ?? each.clients}`);
  return { office, space, url: server.url, register, send, collect, loseDisk, clients };
}

test("the forms are kept with the results, and registered again when the key holder has lost them", async () => {
  const { office, space, register, send, collect, loseDisk, clients } = await deployment();
  const [form, retired] = [await register(), await register({ old: { about: "Gone" } })];
  await collect();
  const path = space.path(`star.forms/web/${retired.id}`);
  renameSync(`${path}.form`, `${path}.retired`);
  expect(await collect("--quiet")).toBe("");
  expect(space.list("results/web/forms")).toEqual([`${form.id}.form`, `${retired.id}.retired`].sort());

  await loseDisk();
  expect(await send(form, 1)).toBe(422);
  expect(await collect("--quiet")).toBe(
    `star: warning: the key holder had lost 1 form of web; registered again: ${form.id}\n`,
  );
  expect([await send(form, 3), await send(retired, 1), await collect("--quiet")]).toEqual([202, 422, ""]);
  await office.rotate();
  expect(await collect("--quiet")).toMatch(
    /^star: warning: web epoch 5 turned away about 2 requests with an unknown form/,
  );
  expect(clients(5)).toEqual(["os 3", "tool 3"]);
});

test("every earlier key opens its forms, and a round whose key is gone gets a warning and no clients", async () => {
  const { office, space, register, send, collect, clients } = await deployment();
  const forms = [];
  for (const name of ["first", "second", "third"]) {
    if (forms.length > 0) await space.ok("star ohttp keygen --rotate");
    forms.push(await register({ [name]: { about: name } }));
  }
  async function epoch() {
    for (const form of forms) await send(form, 3, {});
    await office.rotate();
    return collect("--quiet --purge");
  }
  expect([await epoch(), clients(0).sort()]).toEqual(["", ["first 3", "second 3", "third 3"]]);

  const { keys } = JSON.parse(space.read("gateway.key"));
  space.write("gateway.key", JSON.stringify({ version: 1, keys: keys.slice(0, 2) }));
  expect(await epoch()).toMatch(/^star: warning: gateway.key lacks the key of .* epoch 1, .*: "first"\n$/);
  expect(clients(1).sort()).toEqual(["first no-key", "second 3", "third 3"]);
  expect(office.counts(1)).toEqual(["second,,1 3", "third,,1 3"]);
});

test("a question's clients are its lines over its places, whatever bad shares and earlier clients add", async () => {
  const { office, url, register, send, collect, clients } = await deployment();
  const form = await register();
  const rare = await register({ ...QUESTIONS, added: { about: "New" } });
  await send(form, 3, { os: ["linux"], tool: ["a", "b"] });
  const spoil = (report) => ({
    ...report,
    share: report.share.map((byte, at) => (at === 20 ? byte ^ report.share[0] ^ 1 || 1 : byte)),
  });
  await send(form, 9, { os: ["linux"] }, (reports) => reports.map(spoil));
  await send(form, 1, {}, (reports) => reports.map((each) => ({ ...each, share: each.share.map(() => 0) })));
  await send(rare, 1, { os: ["mac"], tool: ["a"] });
  // As a client without forms reports.
  const earlier = Array(4)
    .fill([
      ["", null],
      ["os", "linux"],
    ])
    .flat();
  expect(
    (await office.post(url, 0, await office.sealed(earlier.map((measurement) => ({ measurement }))))).status,
  ).toBe(202);
  await office.rotate();

  const said = await collect();
  expect(said).toContain("warning: bad shares kept groups of web epoch 0 shut");
  expect(said).toContain('which had too few clients: "added"');
  expect(clients(0).sort()).toEqual(["added withheld", "os 14", "tool 14"]);
  expect(office.counts(0)).toEqual([", 4", "os,linux 4", "tool,a 4", "tool,b 3"]);
});

test("collect says which epoch is open, when it ends, and which forms have arrived", async () => {
  const { space, register, send, collect } = await deployment("--threshold 3 --period 520w");
  const { epoch, period } = readPublished(space.dir);
  const open = `star: web epoch ${epoch} is open until ${new Date((epoch + 1) * period * 1000).toISOString().replace(".000", "")}`;
  expect(await collect()).toBe(`${open}\n`);
  const form = await register();
  expect(await collect()).toBe(`${open}; no form has arrived yet; registered: ${form.id}\n`);
  await send(form, 1);
  const next = await register({ other: { about: "Next" } });
  expect(await collect()).toBe(`${open}; forms that have arrived: ${form.id}; not yet: ${next.id}\n`);
  expect(await collect("--quiet")).toBe("");
});

test("before the first epoch closes, trend succeeds with a page that says so", async () => {
  const { space, register, collect } = await deployment();
  for (const _ of ["without a form", "with one"]) {
    await collect();
    expect(await space.run("rm -f page; star trend results --html page")).toMatchObject({
      status: 0,
      stdout: "",
      stderr: expect.stringContaining("web has no results yet"),
    });
    expect(space.read("page")).toMatch(/<h1>web<\/h1>.*No results yet/s);
    await register();
  }
});

test("an epoch without clients, after one with some, gets one warning", async () => {
  const { office, register, send, collect, clients } = await deployment();
  const form = await register();
  const said = [];
  // One client is too few for the key holder to release, but it is a client.
  for (const count of [0, 3, 1, 0, 0]) {
    await send(form, count);
    await office.rotate();
    said.push((await collect("--quiet")) + (await collect("--quiet")));
  }
  const warning = expect.stringMatching(
    /^star: warning: web epoch 3 shows no clients, though epoch 2 had some.*\n$/,
  );
  expect(said).toEqual(["", "", "", warning, ""]);
  expect(clients(3)).toEqual(["os 0", "tool 0"]);
});

test("a private epoch estimates its clients, and keeps to itself which forms have arrived", async () => {
  const { office, space, register, send, collect } = await deployment(
    "--threshold 3 --epsilon 2 --delta 0.1",
  );
  const form = await register({ os: QUESTIONS.os });
  await send(form, 60);
  expect(await collect()).toBe(
    "star: web epoch 0 is open until the key holder rotates; a private epoch does not say which forms have arrived\n",
  );
  await office.rotate();
  expect(await collect("--quiet")).toBe("");

  const { rate, dummySizes, dummyWeight } = JSON.parse(space.read("star.json")).privacy;
  const { questions, rounds, epsilon } = office.summary(0);
  const [{ round, clients, low, high }] = questions;
  const { reports } = rounds.find((each) => each.round === round);
  expect(Math.abs(clients - (reports - dummySizes * dummyWeight) / rate)).toBeLessThanOrEqual(1);
  expect([low < clients, clients < high, epsilon, office.counts(0)]).toEqual([
    true,
    true,
    2,
    ["os,linux 60"],
  ]);
});
