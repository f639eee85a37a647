// Holds the units, the alerts and the manual's proxy to systemd, to Prometheus, to nginx, and to the built `star`.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  copyFileSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import type { IncomingMessage } from "node:http";
import { type RequestOptions, request } from "node:https";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer, text as textOf } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { formatForm } from "../../src/formats/store/forms.js";
import { readPublished } from "../../src/formats/store/key-folder.js";
import { readToken } from "../../src/platform/http/bearer.js";
import { decodePost, encodePost, formOf } from "../../src/protocol/form.js";
import { FORM_MEDIA_TYPE, formatSealed, GATEWAY_KEY_HEADER, MAIL_LIMITS } from "../../src/protocol/mail.js";
import { digestOfKey } from "../../src/protocol/ohttp/key-digest.js";
import { sealedPlaces } from "../../src/testing/forms.js";
import {
  ENV,
  linesIn,
  type RunningServer,
  STAR,
  scrape,
  star,
  startServer,
} from "../../src/testing/servers.js";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const UNITS = readdirSync(join(HERE, "systemd"))
  .filter((name) => /\.(service|timer)$/.test(name))
  .map((name) => `systemd/${name}`);

const read = (name: string): string => readFileSync(join(HERE, name), "utf8");
const matches = (text: string, pattern: RegExp): string[] => [...new Set(text.match(pattern))];

/** Runs a program that must succeed, and gives all that it printed. */
function run(program: string, args: readonly string[], input = ""): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, {
    cwd: HERE,
    env: ENV,
    input,
    encoding: "utf8",
  });
  assert.ifError(error);
  assert.equal(status, 0, stdout + stderr);
  return stdout + stderr;
}

/** A unit's command, with the settings of its example file put in. */
function commandOf(unit: string): string {
  const text = read(unit).replaceAll("\\\n", "");
  const settings = read(`settings/${matches(text, /(?<=^EnvironmentFile=\/etc\/star\/).+/gm)}`);
  const [command] = matches(text, /(?<=^ExecStart=\/usr\/bin\/env star ).+/gm);
  return command.replace(/\$\{?(\w+)\}?/g, (_, name) => {
    const value = new RegExp(`^${name}="?(.*?)"?$`, "m").exec(settings)?.[1];
    return value ?? assert.fail(`the settings of ${unit} lack ${name}`);
  });
}

test("systemd has no complaint about the units", () => {
  // A misspelled setting is only a warning. Those about the machine's own units are not ours.
  assert.doesNotMatch(run("systemd-analyze", ["verify", ...UNITS]), /star-/);
});

for (const unit of UNITS.filter((name) => name.endsWith(".service"))) {
  test(`${unit} is sandboxed`, () => {
    run("systemd-analyze", ["security", "--offline=true", "--threshold=20", unit]);
  });

  test(`${unit} uses only flags that exist`, async () => {
    const command = commandOf(unit);
    const help = await star(HERE, `${command.split(" --")[0]} --help`);
    const known = matches(help, /(?<=^ +(-\w, )?)--[\w-]+/gm);
    const unknown = matches(command, /--[\w-]+/g).filter((flag) => !known.includes(flag));
    assert.deepEqual(unknown, []);
  });
}

test("the alerts are well formed, and fire when they should", () => {
  run("promtool", ["check", "rules", "--lint-fatal", "alerts.yml"]);
  run("promtool", ["test", "rules", "alerts.test.yml"]);
});

/** A folder, and servers that run in it, until the test ends. */
function machineFor(t: TestContext): { dir: string; serve(command: string): Promise<RunningServer> } {
  const dir = mkdtempSync(join(tmpdir(), "star-deploy-"));
  const servers: RunningServer[] = [];
  t.after(async () => {
    await Promise.all(servers.map((server) => server.stop()));
    rmSync(dir, { recursive: true, force: true });
  });
  async function serve(command: string): Promise<RunningServer> {
    const server = await startServer(dir, command);
    servers.push(server);
    return server;
  }
  return { dir, serve };
}

const QUESTIONS = JSON.stringify({ version: 1, questions: { browser: { about: "Browsers used", most: 2 } } });

test("the mailbox's two units, with their example settings, turn a client's form into a result", async (t) => {
  const { dir, serve } = machineFor(t);
  const here = (unit: string): string =>
    commandOf(`systemd/${unit}`)
      .replaceAll("/var/lib/", "")
      .replace(/--(listen|metrics-listen|tls-cert|tls-key) \S+/g, "")
      .replace(/ +/g, " ")
      .trim();
  const [keys, collector] = ["star-randomness", "star-gateway"].map((name) => join(dir, name));
  for (const folder of [keys, collector]) mkdirSync(folder);
  await star(collector, "ohttp keygen");
  for (const name of ["gateway.pub", "collector.token"])
    copyFileSync(join(collector, name), join(keys, name));
  // So long a period that no run of this test meets its end.
  await star(keys, "keygen --threshold 1 --collection web --period 52w");
  const { url } = await serve(here("star-mailbox.service").replace("serve ", ""));

  writeFileSync(join(collector, "questions.json"), QUESTIONS);
  await star(collector, `client config --server ${url} --questions questions.json --opt-out -o ../config`);
  const client = ["--config", join(dir, "config"), "--store", join(dir, "outbox")];
  run(process.execPath, [STAR, "client", "record", "browser", ...client], '"lynx"');
  run(process.execPath, [STAR, "client", "flush", ...client]);
  const epoch = JSON.parse(await star(keys, "rotate")).epoch - 1;
  await star(dir, here("star-collect-mail.service").replace("https://keys.example", url));
  const rows = linesIn(readFileSync(join(dir, `star-mail-results/web/${epoch}.ndjson`), "utf8"));
  const counts = rows
    .map((row) => JSON.parse(row))
    .map(({ measurement, count }) => `${measurement} ${count}`);
  assert.deepEqual(counts.sort(), ["browser,,2 1", "browser,lynx 1"]);
  // The sandbox lets each unit write only in its state folders.
  assert.ok(readdirSync(keys).includes("star.forms"));
  assert.match(read("systemd/star-mailbox.service"), /^StateDirectory=star-randomness /m);
  assert.ok(readdirSync(join(dir, "star-mail-results/web")).includes("forms"));
});

test("real scrapes pass promtool, and hold every metric of the alerts and the manual", async (t) => {
  const { dir, serve } = machineFor(t);
  const scrapes: string[] = [];
  async function start(command: string): Promise<string> {
    const server = await serve(`${command} --metrics-listen 127.0.0.1:0`);
    // The histogram has no series before a request.
    await fetch(`${server.url}/health`);
    scrapes.push(await scrape(server));
    return server.url;
  }
  await star(dir, "keygen --threshold 2 --collection web --period 1d");
  await star(dir, "ohttp keygen");
  const keys = await start("randomness --rotate --mailbox mail");
  const gateway = await start(`gateway --store store --accept ${keys}/star.json`);
  await start(`relay --to ${gateway}`);

  for (const text of scrapes) run("promtool", ["check", "metrics"], text);
  const served = matches(scrapes.join(""), /(?<=^# TYPE )\w+/gm);
  const named = matches(read("alerts.yml") + read("../../docs/operations.md"), /\b(star|process)_\w+/g);
  assert.deepEqual(named.toSorted(), served.toSorted());
  // The mailbox's alerts select these series by their labels.
  assert.match(scrapes[0], /^star_http_requests_total\{route="\/web\/mail\/N",outcome="ok"\} 0$/m);
  assert.match(scrapes[0], /^star_http_requests_total\{route="\/web\/forms\/N",outcome="ok"\} 0$/m);
  assert.match(scrapes[0], /^star_mail_refused_total\{cause="not-written"\} 0$/m);
});

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

type Ask = (path: string, options: RequestOptions, body?: string | Uint8Array) => Promise<IncomingMessage>;

interface Nginx {
  readonly ask: Ask;
  /** Gives all that it has logged. */
  stop(): Promise<string>;
}

const SITE = matches(read("../../docs/servers.md"), /(?<=```nginx\n)[^`]+/g)[0];

/** Runs the manual's site in front of a server. */
async function startNginx(
  t: TestContext,
  { url }: RunningServer,
  sample = SITE,
  events = "",
): Promise<Nginx> {
  const dir = mkdtempSync(join(tmpdir(), "star-nginx-"));
  const [cert, key] = ["tls.crt", "tls.key"].map((name) => join(dir, name));
  const selfSigned = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  run("openssl", [...selfSigned.split(" "), "-keyout", key, "-out", cert]);
  const port = await freePort();
  const site = sample
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("http://127.0.0.1:8080", url)
    .replaceAll("/etc/star", dir);
  const uses = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
  const scratch = uses.map((use) => `${use}_temp_path ${use};`);
  writeFileSync(
    join(dir, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events { ${events} } http { ${scratch.join(" ")} ${site} }`,
  );
  const nginx = spawn("nginx", ["-p", dir, "-c", "nginx.conf", "-e", "stderr"]);
  const ended = Promise.all([textOf(nginx.stderr), once(nginx, "exit")]);
  async function stop(): Promise<string> {
    nginx.kill();
    return (await ended)[0];
  }
  t.after(async () => {
    await stop();
    rmSync(dir, { recursive: true, force: true });
  });
  const ask: Ask = async (path, options, body) => {
    const all = { ...options, ca: readFileSync(cert), agent: false };
    return (await once(request(`https://127.0.0.1:${port}${path}`, all).end(body), "response"))[0];
  };
  for (let tries = 0; !(await ask("/health", {}).then(buffer, () => undefined)); tries++) {
    if (tries >= 600 || nginx.exitCode !== null) assert.fail(`nginx did not start: ${await stop()}`);
    await sleep(100);
  }
  // From here on, a request fails if nginx tries to put its body or its answer on the disk.
  for (const use of uses) rmSync(join(dir, use), { recursive: true, force: true });
  return { ask, stop };
}

test("the manual's nginx logs no address even when it runs out of connections", async (t) => {
  const { dir, serve } = machineFor(t);
  await star(dir, "keygen --threshold 2");
  const server = await serve("randomness");
  async function logOf(site: string): Promise<string> {
    // The listener and the request that waits for nginx take these two, which leaves none for the server behind.
    return (await startNginx(t, server, site, "worker_connections 2;")).stop();
  }
  assert.match(await logOf(SITE.replace(/(?<=error_log stderr )\w+/, "crit")), /client: 127\.0\.0\.1/);
  assert.doesNotMatch(await logOf(SITE), /127\.0\.0\.1/);
});

test("behind the manual's nginx, each client has a quota of its own, whatever it claims", async (t) => {
  const { dir, serve } = machineFor(t);
  await star(dir, "keygen --threshold 2");
  await star(dir, "sample --count 1 -o one");
  const body = await star(dir, "blind --state state one");
  const { ask } = await startNginx(t, await serve("randomness --quota 1 --trust-proxy 127.0.0.1"));
  async function statusFrom(localAddress: string, headers = {}): Promise<number | undefined> {
    return (await ask("/eval", { method: "POST", localAddress, headers }, body)).resume().statusCode;
  }
  const statuses = [
    await statusFrom("127.0.0.2"),
    await statusFrom("127.0.0.2"),
    await statusFrom("127.0.0.2", { "x-forwarded-for": "192.0.2.1" }),
    await statusFrom("127.0.0.3"),
  ];
  assert.deepEqual(statuses, [200, 429, 429, 200]);
});

function collectorIn(dir: string): { authorization: string } {
  return { authorization: `Bearer ${readToken(join(dir, "collector.token"))}` };
}

test("the manual's nginx passes a registration, and a large form byte for byte", async (t) => {
  const { dir, serve } = machineFor(t);
  await star(dir, "keygen --threshold 1 --collection web");
  await star(dir, "ohttp keygen");
  const { ask } = await startNginx(t, await serve("randomness --mailbox mail --trust-proxy 127.0.0.1"));
  const questions = new Map([["long", { about: "Long answers", bytes: 4096, most: 255 }]]);
  const form = formOf(questions, readFileSync(join(dir, "gateway.pub")));
  const parameters = readPublished(dir);
  const post = encodePost(form, sealedPlaces(form, parameters, [{}])[0]);
  const answers = [
    await ask("/web/forms", { method: "POST", headers: collectorIn(dir) }, formatForm(form)),
    await ask("/web/forms/0", { method: "POST", headers: { "content-type": FORM_MEDIA_TYPE } }, post),
  ];
  assert.deepEqual(
    answers.map((answer) => answer.resume().statusCode),
    [200, 202],
  );
  await star(dir, "rotate");
  const batch = await textOf(await ask("/web/mail/0", { headers: collectorIn(dir) }));
  const lines = decodePost(form, parameters, post)?.map(({ sealed, label }) => formatSealed(sealed, label));
  assert.deepEqual(linesIn(batch), lines?.sort());
});

test("the manual's nginx passes the largest posts and a slowly read batch, and writes neither to disk", async (t) => {
  const { dir, serve } = machineFor(t);
  await star(dir, "keygen --threshold 2 --collection web --aux-bytes 8000");
  await star(dir, "ohttp keygen");
  await star(dir, "sample --count 1000 -o values");
  await star(dir, "encode values -o reports");
  const lines = linesIn(await star(dir, "ohttp seal reports")).map((line) => `${line}\n`);
  const { ask } = await startNginx(t, await serve("randomness --quota 1000 --mailbox mail"));

  const headers = {
    "content-type": "application/x-ndjson",
    [GATEWAY_KEY_HEADER]: digestOfKey(readFileSync(join(dir, "gateway.pub"))),
  };
  const perPost = Math.floor(MAIL_LIMITS.bytes / lines[0].length);
  for (let at = 0; at < lines.length; at += perPost) {
    // A mailbox skips empty lines, so they bring the post to the very limit.
    const body = lines
      .slice(at, at + perPost)
      .join("")
      .padEnd(MAIL_LIMITS.bytes, "\n");
    assert.equal((await ask("/web/mail/0", { method: "POST", headers }, body)).resume().statusCode, 202);
  }
  await star(dir, "rotate");
  const batch = await ask("/web/mail/0", { headers: collectorIn(dir) });
  // The batch outgrows every buffer on its way while nobody reads it.
  await sleep(1000);
  assert.ok((await buffer(batch)).equals(Buffer.from(lines.toSorted().join(""))), "the batch is not whole");
});
