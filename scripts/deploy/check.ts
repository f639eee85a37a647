// Holds the units, the alerts and the manual's proxy to systemd, to Prometheus, to nginx, and to the built `star`.

import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:https";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type RunningServer, scrape, star, startServer } from "../../src/testing/servers.js";

const HERE = fileURLToPath(new URL(".", import.meta.url));
const UNITS = readdirSync(join(HERE, "systemd"))
  .filter((name) => /\.(service|timer)$/.test(name))
  .map((name) => `systemd/${name}`);

const read = (name: string): string => readFileSync(join(HERE, name), "utf8");
const matches = (text: string, pattern: RegExp): string[] => [...new Set(text.match(pattern))];

/** Runs a program that must succeed, and gives all that it printed. */
function run(program: string, args: readonly string[], input = ""): string {
  const { error, status, stdout, stderr } = spawnSync(program, args, { cwd: HERE, input, encoding: "utf8" });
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

test("real scrapes pass promtool, and hold every metric of the alerts and the manual", async (t) => {
  const dir = mkdtempSync(join(tmpdir(), "star-deploy-"));
  const servers: RunningServer[] = [];
  t.after(async () => {
    await Promise.all(servers.map((server) => server.stop()));
    rmSync(dir, { recursive: true, force: true });
  });
  async function start(command: string): Promise<string> {
    const server = await startServer(dir, `${command} --metrics-listen 127.0.0.1:0`);
    servers.push(server);
    // The histogram has no series before a request.
    await fetch(`${server.url}/health`);
    return server.url;
  }
  await star(dir, "keygen --threshold 2 --collection web --period 1d --dir keys");
  await star(dir, "ohttp keygen --dir gateway");
  const keys = await start("randomness --rotate --dir keys --quota 10");
  const gateway = await start(`gateway --dir gateway --store store --accept ${keys}/star.json`);
  await start(`relay --to ${gateway}`);

  const scrapes = await Promise.all(servers.map(scrape));
  for (const text of scrapes) run("promtool", ["check", "metrics"], text);
  const served = matches(scrapes.join(""), /(?<=^# TYPE )\w+/gm);
  const named = matches(read("alerts.yml") + read("../../docs/operations.md"), /\b(star|process)_\w+/g);
  assert.deepEqual(named.toSorted(), served.toSorted());
});

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

test("behind the manual's nginx, each client has a quota of its own, whatever it claims", async (t) => {
  const dir = mkdtempSync(join(tmpdir(), "star-nginx-"));
  const [cert, key] = ["tls.crt", "tls.key"].map((name) => join(dir, name));
  const selfSigned = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  run("openssl", [...selfSigned.split(" "), "-keyout", key, "-out", cert]);
  await star(dir, "keygen --threshold 2");
  await star(dir, "sample --count 1 -o one");
  const body = await star(dir, "blind --state state one");
  const server = await startServer(dir, "randomness --quota 1 --trust-proxy 127.0.0.1");
  const port = await freePort();
  const site = matches(read("../../docs/servers.md"), /(?<=```nginx\n)[^`]+/g)[0]
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replace("http://127.0.0.1:8080", server.url)
    .replaceAll("/etc/star", dir);
  const scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (use) => `${use}_temp_path ${use};`,
  );
  writeFileSync(
    join(dir, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {} http { ${scratch.join(" ")} ${site} }`,
  );
  const nginx = spawn("nginx", ["-p", dir, "-c", "nginx.conf", "-e", "stderr"], { stdio: "inherit" });
  t.after(async () => {
    nginx.kill();
    await server.stop();
    rmSync(dir, { recursive: true, force: true });
  });
  async function statusFrom(localAddress: string, headers = {}): Promise<number> {
    const options = { method: "POST", localAddress, headers, ca: readFileSync(cert), agent: false };
    const [response] = await once(request(`https://127.0.0.1:${port}/eval`, options).end(body), "response");
    return response.resume().statusCode;
  }
  for (let tries = 0; !(await statusFrom("127.0.0.9").catch(() => 0)); tries++) {
    assert.ok(tries < 600 && nginx.exitCode === null, "nginx did not start");
    await sleep(100);
  }
  const statuses = [
    await statusFrom("127.0.0.2"),
    await statusFrom("127.0.0.2"),
    await statusFrom("127.0.0.2", { "x-forwarded-for": "192.0.2.1" }),
    await statusFrom("127.0.0.3"),
  ];
  assert.deepEqual(statuses, [200, 429, 429, 200]);
});
