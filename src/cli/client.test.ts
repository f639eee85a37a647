import { cpSync, rmSync, statSync } from "node:fs";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { createClient } from "../library/client.js";
import { folderStore } from "../library/client-node.js";
import { breakEachStep, starWith } from "../testing/faults.js";
import { mock, serve } from "../testing/loopback.js";
import { httpProxy } from "../testing/proxies.js";
import { linesIn } from "../testing/servers.js";
import { parseLines, ROOT, Workspace } from "../testing/workspace.js";

const AT = "--config c.json --store s";
const FLUSH = `star client flush ${AT}`;
const CONFIG = "star client config --server http://127.0.0.1:1 --relay http://127.0.0.1:1";

async function withKeys(keygen = "") {
  const space = new Workspace();
  await space.ok(`star keygen --threshold 2 ${keygen}; star ohttp keygen`);
  /** The library's view of a store, which costs no process. */
  const client = (store = "s") =>
    createClient({ config: space.read("c.json"), store: folderStore(space.path(store)) });
  return { space, client, json: async (script: string) => JSON.parse(await space.ok(script)) };
}

async function deployed({ keygen = "", randomness = "--quota none" } = {}) {
  const keys = await withKeys(keygen);
  const { space } = keys;
  space.write("token.txt", "secret-token\n");
  const [server, gateway] = await Promise.all([
    serve(space, `randomness -j 1 ${randomness}`.trim()),
    serve(space, "gateway -o reports.ndjson"),
  ]);
  const relay = await serve(space, `relay --to ${gateway.url}`);
  await space.ok(`star client config --server ${server.url} --relay ${relay.url} --spread 0 -o c.json`);
  return { ...keys, server, relay, received: () => linesIn(space.read("reports.ndjson")) };
}

describe("config", () => {
  test("the spread is given as a length, or follows from the period", async () => {
    const { space } = await withKeys("--period 1h");
    const configs = await parseLines(
      await space.ok(`${CONFIG}; for s in 0 90 30m; do ${CONFIG} --spread $s; done`),
    );
    expect(configs.map(({ spread }) => spread)).toEqual([900, 0, 90, 1800]);
    expect(configs[0].parameters).toEqual(JSON.parse(space.read("star.json")));
    expect(await space.fails(`${CONFIG} --spread soon`, 2)).toContain("such as 30m");
    expect((await space.run(`${CONFIG} --spread 2h`)).stderr).toContain("longer than an epoch");
  });

  test("it can be saved as UTF-16, as PowerShell does", async () => {
    const { space, json } = await withKeys();
    space.write("c.json", Buffer.from(`\uFEFF${await space.ok(CONFIG)}`, "utf16le"));
    expect(await json(`star client status ${AT}`)).toMatchObject({ names: [] });
  });

  test("it warns of test keys and plain HTTP", async () => {
    const { space } = await withKeys("--seed s");
    const { stdout, stderr } = await space.run(`${CONFIG} --files http://files.invalid/star`);
    expect(JSON.parse(stdout)).toMatchObject({
      version: 1,
      spread: 3600,
      files: "http://files.invalid/star",
    });
    expect(stderr).toMatch(/files.invalid is plain HTTP.*\n.*test keys/);
  });
});

test("record takes exactly one record that fits, and forget needs no config", async () => {
  const { space, client } = await withKeys();
  await space.ok(`${CONFIG} -o c.json`);
  for (const [input, message] of [
    ["", "no record"],
    ['"private"\n"private"\n', "more than one record"],
    ["private\n", "standard input line 1"],
    [`"${"private".padEnd(62, ".")}"`, "has 64 bytes"],
  ]) {
    const stderr = await space.fails(`star client record a ${AT}`, 1, input);
    expect(stderr).toContain(message);
    expect(stderr).not.toMatch(/private|--skip-invalid/);
  }
  expect((await client().status()).names).toEqual([]);

  await client().record("a", "private");
  expect(statSync(space.path("s/outbox.json")).mode & 0o777).toBe(0o600);
  space.write("s/outbox.json", "damaged");
  expect(await space.fails(`star client status ${AT}`)).toContain("star client forget");
  await space.ok(`rm c.json; star client forget ${AT}`);
  expect(space.list("s")).toEqual([]);
  expect((await space.run("star client forget --store typo")).stderr).toContain("nothing to erase");
  expect(space.list()).not.toContain("typo");
});

test("a whole round with layers, through a proxy, keeps big integers exact", async () => {
  const { space, json, received, server, relay } = await deployed({ keygen: "--layers 2" });
  const proxy = await httpProxy();
  const flush = `${FLUSH} --proxy ${proxy.address}`;
  const big = "12345678901234567890123";
  await space.ok(`star client record a ${AT}`, `{"measurement":["x",${big}],"aux":${big}}`);
  await space.ok(
    `star client record b ${AT} --input-format csv --measurement os,id --number id`,
    `os,id\nx,${big}\n`,
  );
  expect(await json(flush)).toMatchObject({ encoded: 2, sent: 0, waiting: 2 });
  expect(await json(`star client status ${AT}`)).toMatchObject({ reports: [{ epoch: 0 }, { epoch: 0 }] });
  expect(received()).toEqual([]);

  await space.ok("star rotate");
  expect(await json(flush)).toMatchObject({ encoded: 0, sent: 2, waiting: 0 });
  const [published, evaluate, send] = [
    `GET ${server.url}/star.json`,
    `POST ${server.url}/eval`,
    `POST ${relay.url}/`,
  ];
  expect(proxy.asked).toEqual([published, evaluate, evaluate, published, send, send]);
  expect(proxy.sockets).toHaveLength(6);
  const rows = await space.ok("star aggregate --no-round reports.ndjson");
  expect(rows).toContain(`"measurement":["x",${big}],"count":2`);
  expect(rows).toContain(`"aux":[${big}]`);
});

test("a lower threshold is refused with its code, and old reports are dropped with a warning", async () => {
  const { space, client } = await deployed();
  await client().record("a", "x");
  await space.ok("star rotate --threshold 1");
  const refused = await space.run(FLUSH);
  expect(refused).toMatchObject({ status: 1, stdout: '{"error":"POLICY"}\n' });
  expect(refused.stderr).toContain("lower threshold");
  expect(await client().status()).toMatchObject({ names: ["a"], reports: [] });

  await space.ok("star rotate --threshold 2");
  expect(await client().flush()).toMatchObject({ encoded: 1 });
  const late = await space.run(`star rotate --to 30 --force -q > /dev/null; ${FLUSH} --quiet`);
  expect(late.stderr).toContain("warning: dropped 1 report");
  expect(JSON.parse(late.stdout)).toMatchObject({ dropped: { "too-old": 1 }, waiting: 0 });
});

test("a quota delays a flush, and a missing token fails it", async () => {
  const { space, client, json } = await deployed({ randomness: "--quota 1 --tokens token.txt" });
  for (const name of ["a", "b"]) await client().record(name, name);
  expect(await space.run(FLUSH)).toMatchObject({ status: 1, stdout: '{"error":"REFUSED"}\n' });
  const flush = `${FLUSH} --token-file token.txt`;
  expect(await json(flush)).toMatchObject({ encoded: 1, waiting: 2, delayed: "rate-limited" });
  await space.ok("star rotate");
  expect(await json(flush)).toMatchObject({ encoded: 1, sent: 1, waiting: 1 });
});

test("being offline is a quiet result, and a fault that lasts is told", async () => {
  const { space, client } = await withKeys();
  const url = await mock((_body, response) => response.destroy());
  await space.ok(`star client config --server ${url} --relay ${url} -o c.json`);
  for (const store of ["s", "t"]) await client(store).record("a", "x");
  expect(await space.fails(`${FLUSH} --proxy ftp://127.0.0.1`, 2)).toContain("--proxy is not");
  const offline = await space.run(`${FLUSH} -q`);
  expect(offline).toMatchObject({ status: 0, stderr: "" });
  expect(JSON.parse(offline.stdout)).toMatchObject({ waiting: 1, delayed: "offline" });

  const { address } = await httpProxy({ login: "user:password" });
  const denied = await space.run(`star client flush -q --config c.json --store t --proxy ${address}`);
  expect(denied.stderr).toMatch(/^star: warning: cannot use .* via the proxy/);
});

test("several processes on one store lose nothing and repeat nothing", async () => {
  const { space, client, received } = await deployed();
  const together = (command: string) => Promise.all([1, 2, 3, 4].map((n) => space.ok(`n=${n}; ${command}`)));
  await together(`echo '"x"' | star client record name$n ${AT}; ${FLUSH}`);
  await space.ok("star rotate");
  await together(FLUSH);
  expect(await client().status()).toEqual({ names: [], reports: [], sent: 4, dropped: {} });
  expect(received()).toHaveLength(4);
  expect(await space.ok("star aggregate reports.ndjson")).toContain('"count":4');
});

describe("a kill", () => {
  function restore(space: Workspace): void {
    rmSync(space.path("s"), { recursive: true, force: true });
    cpSync(space.path("before"), space.path("s"), { recursive: true });
  }

  test("at each step of record leaves the old value or the new, and forget leaves neither", async () => {
    const { space, client } = await withKeys();
    await space.ok(`${CONFIG} -o c.json; echo 2 > value`);
    await client("before").record("a", 1);
    const kept = new Set();
    await breakEachStep(space, `client record a ${AT} < value`, {
      prepare: () => restore(space),
      async check() {
        kept.add(JSON.parse(space.read("s/outbox.json")).values[0].measurement.parts[0]);
        await client().forget();
        expect(space.list("s").filter((name) => !name.includes("lock"))).toEqual([]);
      },
    });
    expect([...kept]).toEqual(["1", "2"]);
  });

  test("in each update of flush sends the one report that was due, and makes one of the value", async () => {
    const { space, client, received } = await deployed();
    await client("before").record("a", "old");
    await client("before").flush();
    await client("before").record("a", "new");
    await space.ok("star rotate");
    const [{ text }] = JSON.parse(space.read("before/outbox.json")).reports;
    // What the killed process had claimed is free again a minute later.
    const now = Date.now;
    const clock = vi.spyOn(Date, "now").mockImplementation(() => now() + 60_000);
    onTestFinished(() => clock.mockRestore());

    // An update of the store takes more than three steps, and the test above breaks every one of them.
    for (let step = 1; ; step += 3) {
      restore(space);
      const earlier = received().length;
      const run = await space.run(`BREAK_AT=${step} exec ${starWith("break-at-step")} client flush ${AT}`);
      if (run.status === 0) return expect(step).toBeGreaterThan(30);
      expect(run.signal, run.stderr).toBe("SIGKILL");
      await client().flush();
      expect(await client().status()).toEqual({ names: [], reports: [{ epoch: 1 }], sent: 1, dropped: {} });
      expect(new Set(received().slice(earlier))).toEqual(new Set([text]));
    }
  });
});

test("a relay's 404 is a warning under --quiet, at the client and at a relay whose --to is wrong", async () => {
  const space = new Workspace();
  await space.ok("star keygen --threshold 2; star ohttp keygen");
  const keys = await serve(space, "randomness -j 1");
  const relay = await serve(space, `relay --quiet --to ${keys.url}`);
  const client = "--config c.json --store outbox";
  await space.ok(`star client config --server ${keys.url} --relay ${relay.url} --spread 0 -o c.json
    echo 1 | star client record n ${client}; star client flush ${client}; star rotate`);
  const { look, ...outbox } = JSON.parse(space.read("outbox/outbox.json"));
  space.write("outbox/outbox.json", JSON.stringify(outbox));
  const { status, stderr } = await space.run(`star client flush --quiet ${client}`);
  expect([status, stderr]).toEqual([0, expect.stringMatching(new RegExp(`warning: .*${relay.url}.* 404`))]);
  await relay.stop();
  expect(relay.printed()).toMatch(/warning: cannot use the gateway .* 404; check it, and --to/);
});

test("--timeout ends a flush on a silent network, and an application's process ends with its flush", async () => {
  const { space, client } = await withKeys();
  const silent = await mock(() => {});
  await space.ok(`star client config --server ${silent} --relay ${silent} -o c.json`);
  for (const store of ["s", "t"]) await client(store).record("a", 1);
  const { status, stdout, stderr } = await space.run(`${FLUSH} --timeout 0.5`);
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { delayed: "offline", waiting: 1 }]);
  expect(stderr).toContain(`cannot use ${silent}: no answer in time`);
  expect(await space.fails(`${FLUSH} --timeout 0`, 2)).toContain("above 0");

  space.write(
    "app.mjs",
    `import { readFileSync } from "node:fs";
    import { createClient } from "${ROOT}dist/library/client.js";
    import { folderStore } from "${ROOT}dist/library/client-node.js";
    const client = createClient({ config: readFileSync("c.json"), store: folderStore("t") });
    console.log((await client.flush({ timeoutMs: 500 })).delayed);
    setTimeout(() => console.log("still alive"), 20_000).unref();`,
  );
  expect(await space.ok("node app.mjs")).toBe("offline\n");
});

test("every request has the one agent, and a lasting refusal reaches cron", async () => {
  const { space, client } = await withKeys();
  const agents = [];
  const server = await mock((_, response, { method, headers }) => {
    agents.push(headers["user-agent"]);
    response.writeHead(method === "GET" ? 200 : 403).end(space.read("star.json"));
  });
  await space.ok(`star client config --server ${server} --relay ${server} -o c.json`);
  await client().record("a", 1);
  const { status, stdout, stderr } = await space.run(`${FLUSH} --quiet`);
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { delayed: "unavailable", server, status: 403 }]);
  expect(stderr).toContain(`warning: ${server} answered with status 403`);
  expect(agents).toEqual(["star", "star"]);
});

test("a store stays where it was named, and status and an idle flush make nothing", async () => {
  const { space } = await withKeys();
  await space.ok(`${CONFIG} -o c.json; star client status ${AT}; ${FLUSH}; mkdir project`);
  expect(space.list()).not.toContain("s");
  space.write(
    "app.mjs",
    `import { readFileSync } from "node:fs";
    import { createClient } from "${ROOT}dist/library/client.js";
    import { folderStore } from "${ROOT}dist/library/client-node.js";
    const client = createClient({ config: readFileSync("c.json"), store: folderStore("s") });
    await client.record("a", 1);
    process.chdir("project");
    await client.forget();`,
  );
  await space.ok("node app.mjs");
  expect([space.list("s"), space.list("project")]).toEqual([[], []]);
});
