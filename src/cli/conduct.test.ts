import { once } from "node:events";
import { existsSync, lstatSync, statSync } from "node:fs";
import { expect, test } from "vitest";
import { QuickWorkspace, toLines, Workspace } from "../testing/workspace.js";

const WRITERS = [
  "sample --count 5000",
  "tally --per-report m",
  "encode m",
  "blind --per-client --force --state s m",
  "eval requests",
  "filter reports",
  "aggregate --per-report reports",
];

/** Made once, and copied for each test. */
let inputs: [name: string, content: string][] | undefined;

async function makeInputs() {
  const space = new QuickWorkspace();
  space.write("m", toLines(Array(2100).fill("a".repeat(60))));
  space.write("requests", "{}\n".repeat(3000));
  await space.ok("star keygen --threshold 2; star encode m -o reports; star rotate");
  return space.list().map((name) => [name, space.read(name)]);
}

/** Inputs from which every writer makes more than a pipe holds. */
async function withInputs() {
  const space = new Workspace();
  inputs ??= await makeInputs();
  for (const [name, content] of inputs) space.write(name, content);
  return space;
}

test("a closed pipe ends every command quietly", async () => {
  const space = await withInputs();
  for (const command of WRITERS) {
    expect(await space.run(`star ${command} -q | head -c 1 > /dev/null`), command).toMatchObject({
      status: 0,
      stderr: "",
    });
  }
});

test.skipIf(!existsSync("/dev/full"))("a full device fails every command loudly", async () => {
  const space = await withInputs();
  for (const command of [...WRITERS, "status", "--help"])
    expect(await space.fails(`star ${command} > /dev/full`), command).toContain("no space left");
});

test("a file that cannot grow fails every command, and the old -o file stays whole", async () => {
  const space = await withInputs();
  space.write("out", "old");
  const names = space.list();
  for (const command of WRITERS) {
    expect(await space.fails(`ulimit -f 1; star ${command} -o out`), command).toContain("file too large");
    expect([space.read("out"), space.list()]).toEqual(["old", names]);
  }
  // The one write is cut short, and no later one fails.
  expect(await space.fails("ulimit -f 1; star sample --count 30 > out")).toContain("file too large");
});

test("no output may replace or feed an input, a key file or another output", async () => {
  const space = new Workspace();
  await space.ok("star keygen; echo 1 > m; ln -s m soft; ln m hard; ln -s star.key key");
  const before = space.list().map((name) => space.read(name));
  const outputs = ["m -o ./m", "m -o soft", "m -o hard", "-o m < m", "m >> m", "m -o key", "m -o star.json"];
  for (const output of outputs) await space.fails(`star tally ${output}`, 2);
  await space.fails("star tally m -o collector.token", 2);
  await space.fails("star aggregate m -o out --summary out", 2);
  expect(space.list().map((name) => space.read(name))).toEqual(before);
});

test("-o follows a link, keeps the mode, and writes straight into what is not a regular file", async () => {
  const space = new Workspace();
  const sample = "star sample --count 1 --seed s -o";
  const line = await space.ok(`${sample} /dev/stdout`);
  await space.ok(`echo old > file; chmod 640 file; ln -s file link; ${sample} link`);
  expect([space.read("file"), statSync(space.path("file")).mode & 0o777]).toEqual([line, 0o640]);
  expect(lstatSync(space.path("link")).isSymbolicLink()).toBe(true);
  expect(await space.ok(`mkfifo fifo; ${sample} fifo & cat fifo; wait $!`)).toBe(line);
  expect(await space.ok("star tally -o empty; wc -c < empty")).toMatch(/^\s*0\n$/);
  for (const path of [".", "nowhere/", "nowhere/out"])
    expect(await space.fails(`${sample} ${path}`)).toContain(`write ${path}`);
});

test.each([
  ["star encdoe", 2, "encode"],
  ["star keygen --threshold 0", 2, "from 1 to 100000"],
  ["star blind", 2, "--state"],
  ["star encode --state s --lite", 2, "cannot be used with"],
  ["star tally - -", 2, "named twice"],
  ["star keygen --threshold 2; star encode --threshold 3", 2, "contradicts star.json"],
  ["star keygen; rm star.key; star encode", 1, "no source of randomness"],
  ["star keygen; star encode --epoch 7", 1, "no key for epoch 7"],
  ["star tally $'no\\e[2Jfile'", 1, "no\\u001b[2Jfile: no such file"],
  ["star tally .", 1, "name a file"],
])("%s exits %i with one error", async (script, status, why) => {
  expect(await new Workspace().fails(script, status)).toContain(why);
});

test("a pipe can be named as an input", async () => {
  const script = "mkfifo fifo; echo 1 > fifo & star tally --threshold 1 --no-aux fifo <(:) <(echo 1)";
  expect(await new Workspace().ok(script)).toBe('{"measurement":1,"count":2}\n');
});

test("a run that is stuck on a full pipe can be interrupted", async () => {
  const child = new Workspace().start("exec star sample --count 100000000");
  await once(child.stdout, "readable");
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([null, "SIGTERM"]);
});

test.runIf(process.platform === "linux")(
  "a failed run does not wait for a named pipe that has fallen silent",
  async () => {
    const space = new Workspace();
    space.write("m", `${"1\n".repeat(40_000)}oops\n`);
    expect(await space.fails("mkfifo fifo; exec 3<> fifo; cat m >&3 & star tally fifo 3>&-")).toContain(
      "line 40001",
    );
  },
);

test.each([
  ["aggregate --strict --per-report junk reports", 3, "rejected 1 line"],
  ["eval --strict requests", 3, "and refused"],
  ["ohttp relay --strict junk sealed", 3, "rejected 1 line"],
  ["filter junk reports", 0, "rejected 1 line"],
  ["tally --skip-invalid --per-report junk m", 0, "skipped 1 bad record"],
  ["encode --skip-invalid junk m", 0, "skipped 1 bad record"],
  ["blind --skip-invalid --per-client --state s junk m", 0, "skipped 1 bad record"],
])("%s tells of bad data even if its reader leaves", async (command, status, message) => {
  const space = await withInputs();
  space.write("junk", "junk\n");
  if (command.includes("sealed"))
    await space.ok("star ohttp keygen; head -500 reports | star ohttp seal > sealed");
  const run = await space.run(`star ${command} | head -c 1`);
  expect(run).toMatchObject({ status, stderr: expect.stringContaining(message) });
});
