import { cpSync, rmSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createClient } from "../library/client.js";
import { folderStore } from "../library/client-node.js";
import { breakEachStep, starWith } from "../testing/faults.js";
import { mock, serve } from "../testing/loopback.js";
import { httpProxy } from "../testing/proxies.js";
import { linesIn } from "../testing/servers.js";
import { parseLines, ROOT, Workspace } from "../testing/workspace.js";

const AT = "--config c.json --store s";
const FLUSH = `star client flush ${AT}`;
const CONFIG = "star client config --opt-out --server http://127.0.0.1:1";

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
  space.write("collector.token", "collector-secret\n");
  const server = await serve(space, `randomness -j 1 --mailbox mail ${randomness}`);
  await space.ok(`star client config --opt-out --server ${server.url} -o c.json`);
  const received = async () => linesIn(await space.ok("cat mail/*/*/*.ndjson 2> /dev/null || true"));
  return { ...keys, server, received };
}

describe("config", () => {
  test("it is the same with --mailbox", async () => {
    const { space } = await withKeys();
    const [plain, flagged] = await parseLines(await space.ok(`${CONFIG}; ${CONFIG} --mailbox`));
    expect([plain.parameters, plain]).toEqual([JSON.parse(space.read("star.json")), flagged]);
  });

  test("it can be saved as UTF-16, as PowerShell does", async () => {
    const { space, json } = await withKeys();
    space.write("c.json", Buffer.from(`\uFEFF${await space.ok(CONFIG)}`, "utf16le"));
    expect(await json(`star client status ${AT}`)).toMatchObject({ names: [] });
  });

  test("it warns of test keys", async () => {
    const { space } = await withKeys("--seed s");
    expect((await space.run(CONFIG)).stderr).toContain("test keys");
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
  expect(await client().status()).toMatchObject({ consent: "unasked", shouldAsk: true });
  await space.ok(`rm c.json; star client forget ${AT}`);
  expect(JSON.parse(space.read("s/outbox.json"))).toEqual({ version: 3, damaged: "", outboxes: [] });
  expect((await space.run("star client forget --store typo")).stderr).toContain("nothing to erase");
  expect(space.list()).not.toContain("typo");
});

test("a whole round with layers, through a proxy, keeps big integers exact", async () => {
  const { space, json, server } = await deployed({ keygen: "--layers 2 --collection web" });
  const proxy = await httpProxy();
  const flush = `${FLUSH} --proxy ${proxy.address}`;
  const big = "12345678901234567890123";
  await space.ok(`star client record a ${AT}`, `{"measurement":["x",${big}],"aux":${big}}`);
  await space.ok(
    `star client record a --config c.json --store t --input-format csv --measurement os,id --number id`,
    `os,id\nx,${big}\n`,
  );
  expect(await json(flush)).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  await space.ok("star client flush --config c.json --store t");
  expect(proxy.asked).toEqual([
    `GET ${server.url}/web/star.json`,
    `POST ${server.url}/eval`,
    `POST ${server.url}/web/mail/0`,
  ]);
  const rows = await space.ok("cat mail/web/0/*.ndjson | star ohttp open | star aggregate --no-round");
  expect(rows).toContain(`"measurement":["x",${big}],"count":2`);
  expect(rows).toContain(`"aux":[${big}]`);
});

test("a lower threshold is refused with its code", async () => {
  const { space, client } = await deployed();
  await client().record("a", "x");
  await space.ok("star rotate --threshold 1");
  const refused = await space.run(FLUSH);
  expect(refused).toMatchObject({ status: 1, stdout: '{"error":"POLICY"}\n' });
  expect(refused.stderr).toContain("lower threshold");
  expect(await client().status()).toMatchObject({ names: ["a"], reports: [] });

  await space.ok("star rotate --threshold 2");
  expect(await client().flush()).toMatchObject({ encoded: 1 });
});

test("a quota delays a flush, and a missing token fails it", async () => {
  const { space, client, json } = await deployed({ randomness: "--quota 1 --tokens token.txt" });
  for (const store of ["s", "t"]) await client(store).record("a", store);
  expect(await space.run(FLUSH)).toMatchObject({ status: 1, stdout: '{"error":"REFUSED"}\n' });
  const flush = `${FLUSH} --token-file token.txt`;
  expect(await json(flush.replace("--store s", "--store t"))).toMatchObject({ sent: 1 });
  expect(await json(flush)).toMatchObject({ encoded: 0, waiting: 1, delayed: "rate-limited" });
  await space.ok("star rotate");
  expect(await json(flush)).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
});

test("being offline is a quiet result, and a fault that lasts is told", async () => {
  const { space, client } = await withKeys();
  const url = await mock((_body, response) => response.destroy());
  await space.ok(`star client config --opt-out --server ${url} -o c.json`);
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
  const { space, client, server, received } = await deployed();
  space.write("q.json", JSON.stringify({ version: 1, questions: { q: { about: "Q", most: 4 } } }));
  await space.ok(`star client config --opt-out --server ${server.url} --questions q.json -o c.json`);
  const together = (command: string) => Promise.all([1, 2, 3, 4].map((n) => space.ok(`n=${n}; ${command}`)));
  await together(`echo $n | star client record q ${AT}`);
  await together(FLUSH);
  const { questions, ...status } = await client().status();
  expect(status).toMatchObject({ names: [], reports: [], sent: 1 });
  expect([questions.q.sent.sort(), new Set(await received()).size]).toEqual([[1, 2, 3, 4], 1]);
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
        kept.add(JSON.parse(space.read("s/outbox.json")).outboxes[0].answers[0].measurement.parts[0]);
        await client().forget();
        expect(space.list("s").filter((name) => !name.includes("lock"))).toEqual([]);
      },
    });
    expect([...kept]).toEqual(["1", "2"]);
  });

  test("in each update of flush makes one report of the value", async () => {
    const { space, client, received } = await deployed();
    await client("before").record("a", "new");
    // An update of the store takes more than three steps, and the test above breaks every one of them.
    for (let step = 1; ; step += 3) {
      restore(space);
      const earlier = (await received()).length;
      const run = await space.run(`BREAK_AT=${step} exec ${starWith("break-at-step")} client flush ${AT}`);
      if (run.status === 0) return expect(step).toBeGreaterThan(15);
      expect(run.signal, run.stderr).toBe("SIGKILL");
      await client().flush();
      expect(await client().status()).toMatchObject({ names: [], reports: [], sent: 1 });
      expect(new Set((await received()).slice(earlier)).size).toBe(1);
    }
  });
});

test("--timeout ends a flush on a silent network, and an application's process ends with its flush", async () => {
  const { space, client } = await withKeys();
  const silent = await mock(() => {});
  await space.ok(`star client config --opt-out --server ${silent} -o c.json`);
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
  await space.ok(`star client config --opt-out --server ${server} -o c.json`);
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
