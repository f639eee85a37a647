import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { until } from "../testing/faults.js";
import { finished, parseLines, QuickWorkspace, toLines } from "../testing/workspace.js";

async function blinded() {
  const space = new QuickWorkspace();
  space.write("m", toLines(["hush", "b", "hush"]));
  await space.ok(
    "star keygen --threshold 2; star blind --state state m -o requests; star eval requests -o responses",
  );
  return space;
}

test("the three stages work in one pipeline, which removes the state", async () => {
  const space = new QuickWorkspace();
  const stages = "star blind --state state | star eval | star encode --state state > reports";
  const output = await space.ok(
    `star keygen --threshold 2; ${stages}; star aggregate --no-round reports`,
    "1\n2\n1\n",
  );
  expect(output).toBe('{"measurement":1,"count":2,"aux":[]}\n');
  await space.ok(stages, "");
  expect([space.list(), space.read("reports")]).toEqual([["reports", "star.json", "star.key"], ""]);
});

test("only its owner can read the state, whatever the umask", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen; umask 0; star blind --state state", "1\n");
  expect(statSync(space.path("state")).mode & 0o777).toBe(0o600);
});

test("a retry gives the same reports, without key files, and the state stays until they are on disk", async () => {
  const space = await blinded();
  const encode = "star encode --state state responses";
  const piped = await space.run(`rm star.*; ${encode}`);
  expect(piped.stderr).toContain("kept state");
  const [first, second, third] = await parseLines(piped.stdout);
  expect([first.tag === second.tag, first.tag === third.tag]).toEqual([false, true]);
  await space.ok(`${encode} -o /dev/null; ${encode} --keep-state -o kept; ${encode} -o last`);
  expect([space.read("kept"), space.read("last")]).toEqual([piped.stdout, piped.stdout]);
  expect(await space.fails(encode)).toContain("state does not exist");
});

test("equal measurements share an element, unless --per-client is given", async () => {
  const space = await blinded();
  expect(JSON.parse(space.read("requests")).blinded).toHaveLength(2);
  expect(new Set(JSON.parse(await space.ok("star blind --state other --per-client m")).blinded).size).toBe(3);
});

test("blind replaces a finished state, or a file of another kind, only with --force", async () => {
  const space = await blinded();
  const state = space.read("state");
  expect(await space.fails("star blind --state state m")).toContain("finished state");
  expect(await space.fails("star blind --state requests m")).toContain("not a state file");
  await space.fails("star blind --state state --force", 1, "oops");
  expect(space.read("state")).toBe(state);
  space.write("cut", state.slice(0, -20));
  await space.ok("star blind --state cut m; star blind --state state --force m");
  expect(space.read("state")).not.toBe(state);
});

test("the state must be a regular file of its own", async () => {
  const space = await blinded();
  await space.ok("mkfifo fifo");
  for (const command of ["blind --force m", "encode responses"])
    expect(await space.fails(`star ${command} --state fifo`)).toContain("not a regular file");
  expect(statSync(space.path("fifo")).isFIFO()).toBe(true);
  for (const state of ["-", "m", "star.key", "new -o new", "new > new"])
    await space.fails(`star blind --force m --state ${state}`, 2);
});

test.each([
  ["sed -i.old '$d' state", "no end marker"],
  ["sed -i.old s/hush/hash/ state", "changed after it was written"],
  [": > responses", "a response is missing"],
  ["star eval requests >> responses", "repeated"],
  ["star blind --state other m | star eval > responses", "another run"],
  ["star rotate; star eval requests > responses", "epoch-closed"],
  ["cp requests responses", "not a randomness response"],
])("after %s, encode writes nothing and keeps the state", async (mishap, why) => {
  const space = await blinded();
  const stderr = await space.fails(`${mishap}; star encode --state state responses > reports`);
  expect(stderr).toContain(why);
  expect(stderr).not.toMatch(/hush|hash/);
  expect([space.read("reports"), space.list()]).toEqual(["", expect.arrayContaining(["state"])]);
});

test("an interrupted blind leaves none of its measurements on disk", async () => {
  const space = new QuickWorkspace();
  await space.ok("star keygen");
  const child = space.start("exec star blind --state state");
  await until(() => space.list().some((name) => name.startsWith(".state")));
  child.kill("SIGINT");
  expect((await finished(child)).signal).toBe("SIGINT");
  expect(space.list()).toEqual(["star.json", "star.key"]);
});
