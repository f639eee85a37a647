// A mailbox whose disk loses or damages files, or comes back from a copy; and one whose key is stolen.

import { appendFileSync, existsSync, readFileSync, rmSync, truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { generateKeys, rotateKeys } from "../key-holder/key-store.js";
import { until } from "../testing/faults.js";
import { PostOffice } from "../testing/mailbox.js";
import { range } from "../testing/rounds.js";
import { linesIn } from "../testing/servers.js";

/** A running mailbox that has taken two reports of "a" in epoch 0. */
async function withMail(keygen = "--threshold 2") {
  const office = await PostOffice.withKeys(keygen);
  const server = await office.serve();
  const lines = await office.sealed(["a", "a"]);
  expect((await office.post(server.url, 0, lines)).status).toBe(202);
  return { office, space: office.space, server, url: server.url, lines };
}

const collected = (office, url) => office.space.run(office.collect(url, "--purge --quiet"));

test.each([
  ["pin.json", "lost", "open"],
  ["pin.json", "cut", "open"],
  ["pin.json", "cut", "released"],
  ["released.json", "lost", "released"],
  ["released.json", "cut", "released"],
])(
  "a %s that is %s once its epoch is %s is restored, and the key holder is told",
  async (name, how, when) => {
    const { office, space, server, url } = await withMail();
    if (when === "released") await office.rotate().then(() => office.list(url));
    (how === "lost" ? rmSync : truncateSync)(space.path(`mail/web/0/${name}`), how === "lost" ? {} : 20);
    if (when === "open") await office.rotate();
    expect(await collected(office, url)).toMatchObject({ status: 0, stderr: "" });
    expect(office.counts(0)).toEqual(["a 2"]);
    await until(() => server.printed().includes(`mail/web/0/${name} was lost or damaged`));
  },
);

test.each(["rm", "truncate -s 20"])(
  "an epoch with no sound pin (%s) keeps its mail, is named, and stops no other",
  async (damage) => {
    const { office, space, server } = await withMail();
    await server.stop();
    await office.rotate();
    await space.ok(`cp mail/web/0/pin.json saved; ${damage} {mail,star.mail}/web/0/pin.json`);
    const { url } = await office.serve();
    await office.post(url, 1, await office.sealed(["b", "b"]));
    await office.rotate();
    expect(await space.fails(office.collect(url, "--purge"))).toContain("cannot release web epoch 0");
    expect([office.counts(1), (await fetch(`${url}/health`)).status]).toEqual([["b 2"], 503]);
    await space.ok(`cp saved mail/web/0/pin.json; ${office.collect(url)}`);
    expect(office.counts(0)).toEqual(["a 2"]);
  },
);

test("other programs' folders and hidden files neither block a release nor count as damage", async () => {
  const { office, space, url } = await withMail();
  for (const name of ["@eaDir/index", ".snapshot/x", "odd.ndjson/x", "._mail.ndjson"])
    space.write(`mail/web/0/${name}`, "x\n");
  await office.rotate();
  expect(await collected(office, url)).toMatchObject({ status: 0, stderr: "" });
  expect([office.counts(0), space.list("mail/web/0/@eaDir")]).toEqual([["a 2"], ["index"]]);
});

test.each([
  ["a damaged line", "sed -i '1s/sealed/seal#d/' mail/web/0/*.ndjson", 1],
  ["a file that is cut short", "sed -i 2d mail/web/0/*.ndjson", 1],
  ["a lost file", "rm mail/web/0/*.ndjson", 0],
  ["a lost folder", "rm -r mail/web/0", 0],
])("the collector is told of %s", async (_, damage, lines) => {
  const { office, space, server } = await withMail();
  await server.stop();
  await space.ok(`${damage}; star rotate`);
  const { stderr } = await collected(office, (await office.serve()).url);
  expect(stderr).toContain("warning: the counts of web epoch 0 are too low");
  expect(office.summary(0)).toMatchObject({ loss: "damaged-mail", lines });
});

test("a lost batch is told once, and a torn last line is no loss", async () => {
  const { office, space, url } = await withMail();
  appendFileSync(
    space.path(`mail/web/0/${space.list("mail/web/0").find((name) => name.endsWith("ndjson"))}`),
    '{"sea',
  );
  await office.rotate();
  expect((await office.list(url))[0]).not.toHaveProperty("loss");
  rmSync(space.path("mail/web/0/batch"));
  expect((await collected(office, url)).stderr).toContain("warning: web epoch 0 gets no result");
  expect(await collected(office, url)).toMatchObject({ status: 0, stderr: "" });
});

test("a released epoch whose folder goes under a running server is told as lost", async () => {
  const { office, space, url } = await withMail();
  await office.rotate().then(() => office.list(url));
  await space.ok("mv mail/web/0 gone");
  expect((await collected(office, url)).stderr).toContain("warning: web epoch 0 gets no result");
});

test("while two sound pins differ, the mail is kept", async () => {
  const { office, space, server } = await withMail();
  await server.stop();
  await space.ok(`sed -i 's/"sealedBytes":6/"sealedBytes":7/' mail/web/0/pin.json; star rotate`);
  const { url } = await office.serve();
  expect(await space.fails(office.collect(url))).toContain("cannot release web epoch 0");
  await space.ok(`rm mail/web/0/pin.json; ${office.collect(url)}`);
  expect(office.counts(0)).toEqual(["a 2"]);
});

test("dummies that are cut short are drawn again", async () => {
  const office = await PostOffice.withKeys("--threshold 200 --epsilon 1 --delta 1e-8");
  const { url } = await office.serve();
  await until(() => existsSync(office.space.path("mail/web/0/dummies")));
  truncateSync(office.space.path("mail/web/0/dummies"), 1000);
  await office.rotate();
  expect((await office.batch(url, 0)).length).toBeGreaterThan(100);
});

/** Collects three reports, and then puts back a copy of `names` from when there were two. */
async function restored(names) {
  const { office, space, server, url } = await withMail();
  await space.ok(`mkdir copy; cp -a ${names} copy`);
  await office.post(url, 0, await office.sealed(["a"]));
  await office.rotate();
  await collected(office, url);
  await server.stop();
  await space.ok(`rm -r ${names}; mv copy/* .`);
  return { office, space, ...(await office.serve()) };
}

test("mail that comes back from a copy gives no second batch", async () => {
  const { office, space, url, printed } = await restored("mail");
  expect(await office.batch(url, 0)).toBe(410);
  expect(await collected(office, url)).toMatchObject({ status: 0, stderr: "" });
  expect([office.counts(0), space.list("mail/web/0").join()]).toEqual([
    ["a 3"],
    expect.not.stringContaining("ndjson"),
  ]);
  expect(printed()).toContain("older than its release");
});

test("if the key folder's record comes back too, the collector keeps its result, and is told to", async () => {
  const { office, space, url } = await restored("mail star.mail");
  expect(await space.fails(office.collect(url, "--purge"))).toContain("hint: keep that result");
  await space.ok(`rm mail/web/0/batch; ${office.collect(url, "--purge")}`);
  expect([office.counts(0), await office.list(url)]).toEqual([["a 3"], []]);
});

test.each(["star.key star.json star.mail", "star.key star.json mail"])(
  "after %s come back from a copy, the released epoch is not evaluated",
  async (names) => {
    const { office, space, url } = await restored(names);
    expect(await space.fails(`echo 1 | star encode --server ${url}`)).toContain("epoch-closed");
    expect((await office.post(url, 0, ["x"])).status).toBe(410);
    await space.ok(`star rotate --to 1; echo 1 | star encode --server ${url}`);
  },
);

test("star eval heeds the record too, until new keys start afresh", async () => {
  const { space } = await restored("star.key star.json");
  expect(await space.fails("echo 1 | star encode")).toContain("epoch-closed");
  await space.ok("star keygen --force --collection web; echo 1 | star encode");
});

test("mail under a stolen key is deleted, though no server ran at the time, and the collector is told", async () => {
  const { office, space, server } = await withMail();
  await server.stop();
  await space.ok("star rotate --rekey; star rotate");
  const { url } = await office.serve();
  expect(await office.batch(url, 0)).toEqual([]);
  expect((await collected(office, url)).stderr).toMatch(/warning: .*web epoch 0.*key was stolen/);
  expect(office.summary(0)).toMatchObject({ loss: "stolen-key", lines: 0 });
});

test("an epoch that stays open under a new key keeps its later mail alone, whatever is posted again", async () => {
  const { office, space, url, lines } = await withMail();
  await space.ok("star rotate --rekey --to 0");
  await until(() => !space.list("mail/web/0").some((name) => name.endsWith(".ndjson")));
  const later = await office.sealed(["b", "b"]);
  expect((await office.post(url, 0, [...lines, ...later])).status).toBe(202);
  await office.rotate();
  expect(await office.batch(url, 0)).toEqual(later.sort());
  await collected(office, url);
  expect([office.counts(0), office.summary(0).loss]).toEqual([["b 2"], "stolen-key"]);
});

test("trend claims no change from an epoch that lost mail, and its rows say so", async () => {
  const { office, space, url } = await withMail();
  await office.post(url, 0, await office.sealed(["b", "b"]));
  await office.rotate();
  await office.post(url, 1, await office.sealed(["a", "a"]));
  await space.ok("star rotate --rekey --to 1");
  await office.post(url, 1, await office.sealed(["b", "b"]));
  await office.rotate();
  await collected(office, url);
  const chart = await space.ok("star trend results");
  expect([/Rising|Falling/.test(chart), chart.includes("were lost or unusable")]).toEqual([false, true]);
  expect(linesIn(await space.ok("star trend results --format csv | cut -d , -f 1,3,5,12")).sort()).toEqual([
    "0,a,2,",
    "0,b,2,",
    "1,b,2,true",
    "epoch,attribute1,count,lossy",
  ]);
});

test("new seeds for a new length delete no mail", async () => {
  const { office, space, url } = await withMail();
  await space.ok("star rotate --pad-bytes 80");
  expect(await collected(office, url)).toMatchObject({ status: 0, stderr: "" });
  expect(office.counts(0)).toEqual(["a 2"]);
});

test("a server does not start on a disk without hard links", async () => {
  const { space } = await PostOffice.withKeys();
  space.write(
    "no-links.cjs",
    `require("fs").linkSync = () => { throw Object.assign(new Error(), { code: "EPERM", syscall: "link" }); };`,
  );
  const serving =
    'NODE_OPTIONS="-r ./no-links.cjs" star serve randomness --mailbox mail --listen 127.0.0.1:0';
  expect(await space.fails(serving)).toContain("no hard links");
  expect(space.list("mail")).toEqual(["store.json"]);
});

test.runIf(process.platform === "linux")(
  "twelve collections that close at once stay within 256 MiB",
  async () => {
    const { office, space, server, lines } = await withMail();
    await server.stop();
    const names = range(12).map((index) => `c${index}`);
    for (const collection of names)
      await generateKeys(space.path(collection), { collection, threshold: 2 }, false);
    await space.ok("for dir in c[0-9]*; do cp gateway.pub collector.token $dir; done");
    const { url, child } = await office.serve(
      `--mailbox mail ${names.map((name) => `--dir ${name}`).join(" ")}`,
    );
    for (const name of names) expect((await office.post(url, 0, [lines[0]], {}, name)).status).toBe(202);
    child.kill("SIGSTOP");
    for (const name of names) await rotateKeys(space.path(name), { changes: {} });
    child.kill("SIGCONT");
    await until(() => names.every((name) => existsSync(space.path(`mail/${name}/0/published`))));
    expect(names.map((name) => linesIn(space.read(`mail/${name}/0/batch`)).length)).toEqual(
      Array(12).fill(1),
    );
    const [, peakKib] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "latin1"));
    expect(peakKib / 1024).toBeLessThan(256);
  },
);
