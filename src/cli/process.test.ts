// The process under signals and limits.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { expect, test } from "vitest";
import { processFields, withDescendants } from "../platform/files/processes.js";
import { starWith, until } from "../testing/faults.js";
import { finished, toLines, Workspace } from "../testing/workspace.js";

const linux = process.platform === "linux";
const AS_PID_1 = "unshare --pid --fork --kill-child --mount-proc";
const canUnshare = spawnSync("sh", ["-c", `${AS_PID_1} true`]).status === 0;

/** Far more work than the test's time limit allows, so only a run that hears the signal passes. */
const ENDLESS = [
  "encode --lite --harden pbkdf2:10000000 -j 1 m -o out",
  "sample --count 1000000000000 --support 1 -o out",
];

/** Starts a command, and waits until it has computed for a second. */
async function busy(prefix, command) {
  const space = new Workspace();
  space.write("m", toLines(Array.from({ length: 1000 }, (_, i) => i)));
  const child = space.start(`ulimit -f 4000000; exec ${prefix} star ${command} -q`);
  await until(() => withDescendants(child.pid).some((pid) => Number(processFields(pid)[11]) > 100));
  return { space, child };
}

test.runIf(linux).each(ENDLESS)("SIGTERM ends %s, and nothing is left", async (command) => {
  const { space, child } = await busy("", command);
  child.kill();
  expect(await once(child, "exit")).toEqual([null, "SIGTERM"]);
  expect(space.list()).toEqual(["m"]);
});

test.runIf(canUnshare)("SIGTERM ends the first process of a container too", async () => {
  const { space, child } = await busy(AS_PID_1, ENDLESS[0]);
  process.kill(withDescendants(child.pid)[1]);
  expect(await once(child, "exit")).toEqual([143, null]);
  expect(space.list()).toEqual(["m"]);
});

test.runIf(canUnshare)("the first process of a container keeps its streams and its status", async () => {
  const space = new Workspace();
  expect(await space.ok(`${AS_PID_1} star tally --threshold 2 --no-aux - <(echo 1)`, "1")).toBe(
    '{"measurement":1,"count":2}\n',
  );
  await space.fails(`${AS_PID_1} star tally --threshold 0`, 2);
});

test("SIGUSR1 opens no debugger on the holder of the key", async () => {
  const space = new Workspace();
  const child = space.start("star keygen -q; NODE_OPTIONS=--inspect-port=0 exec star eval -q");
  const result = finished(child);
  for (let round = 0; round < 3; round++) {
    child.stdin.write("{}    \n");
    await once(child.stdout, "readable");
    child.kill("SIGUSR1");
  }
  child.stdin.end();
  expect(await result).toMatchObject({ status: 0, stderr: "" });
});

test
  .runIf(linux)
  .each(["aggregate r", "encode m", "encode --lite -j 1 --harden pbkdf2:1 --dir none m", "eval m"])(
  "under a limit on addresses, %s works or names a way out that does",
  async (command) => {
    const space = new Workspace();
    await space.ok("star keygen; echo 1 > m; star encode --lite --dir none --threshold 1 m > r");
    const limited = `ulimit -v 8000000; star ${command}`;
    const { status, stderr } = await space.run(limited);
    const [way] = status === 0 ? ["true"] : /NODE_OPTIONS=[\w-]+/.exec(stderr);
    expect(await space.ok(`export ${way}; ${limited}`)).toMatch(/^\{/);
  },
);

test("made-up labels silence no warning, and do not swamp the chart", async () => {
  const space = new Workspace();
  await space.ok("star keygen --threshold 2 --collection web; printf '1\\n1\\n' | star encode > honest");
  const [line] = space.read("honest").split("\n");
  const madeUp = Array.from(
    { length: 2500 },
    (_, i) => `${line.replace(/1\.star[^"]*/, `1.lite.f129.3.none.${i}.a`)}\n`,
  );
  space.write("made-up", madeUp.join(""));
  const { stderr } = await space.run("star aggregate -q --threshold 3 made-up honest");
  expect(stderr).toMatch(
    /epoch 0 as still open[\s\S]*round 1.star.f129.2.none.0.web was made for threshold 2/,
  );

  const chart = await space.run("star inspect made-up honest");
  expect(chart.stdout).toMatch(
    /Round 1.star.f129.2.none.0.web: 2 reports[\s\S]*Not shown: 2,401 smaller rounds/,
  );
  expect(chart.stderr).toContain("also expose 2,401 smaller rounds");
  expect(await space.ok("star inspect --memory 0 --format ndjson made-up honest | wc -l")).toMatch(
    /\b2501\n/,
  );
});

test("a worker thread that dies fails the run", async () => {
  const space = new Workspace();
  space.write("m", toLines(Array.from({ length: 40_000 }, (_, i) => i % 600)));
  await space.ok(
    "star keygen --threshold 2; star encode --lite m > reports; star blind --state s m > requests; echo old > out",
  );
  for (const command of ["encode m", "eval requests", "aggregate reports", "filter reports"]) {
    const stderr = await space.fails(`BREAK_AT=1 ${starWith("kill-worker")} ${command} -j 2 -o out`);
    expect(stderr).toContain("a worker thread");
    expect(space.read("out")).toBe("old\n");
  }
});
