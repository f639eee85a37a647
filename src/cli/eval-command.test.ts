import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { isGone, until } from "../testing/faults.js";
import { finished, QuickWorkspace, toLines } from "../testing/workspace.js";

const ENCODE = 'star encode -o reports --eval-command "$(cat command)" m';

async function withCommand(command, measurements = ["hush", "hush"]) {
  const space = new QuickWorkspace();
  space.write("m", toLines(measurements));
  space.write("command", command);
  space.write("reports", "old");
  await space.ok("star keygen --threshold 2 --collection web");
  return space;
}

async function startedChild(space) {
  await until(() => existsSync(space.path("pid")) && space.read("pid").endsWith("\n"));
  return Number(space.read("pid"));
}

test.each([
  ["exit 7", "exited with status 7"],
  ["kill -9 $$", "was killed by SIGKILL"],
  ["no-such-program", "exited with status 127"],
  ["exec >&-; sleep 600", "closed its output"],
  ["yes hush", "is not a JSON object"],
  ["tr '\\0' a < /dev/zero", "is not a JSON object"],
  ["cat", "is not a randomness response"],
  [`echo '{"error":"hush"}'`, "an error of an unknown kind"],
  ["star eval -q | head -c 100", "is not a JSON object"],
  [
    "star keygen -q --dir other --threshold 2 --collection web; star eval -q --dir other",
    "proof does not verify",
  ],
])("%s ends in one error, with the old output whole", async (command, why) => {
  const space = await withCommand(command);
  const stderr = await space.fails(ENCODE);
  expect(stderr).toContain(why);
  expect(stderr).not.toContain("hush");
  expect([space.read("reports"), space.list().filter((name) => name.startsWith("."))]).toEqual(["old", []]);
});

test("a rotation between two requests ends in one error", async () => {
  const command = `read -r first; echo "$first" | star eval -q; star rotate -q > /dev/null; star eval -q`;
  const space = await withCommand(
    command,
    Array.from({ length: 1025 }, (_, i) => i),
  );
  expect(await space.fails(ENCODE)).toMatch(/epoch-closed \(response 2 .*\n.*the keys were rotated/);
  expect(space.read("reports")).toBe("old");
});

test.each([
  ["--field f255", ["a", "b", "a"]],
  ["", Array.from({ length: 3000 }, (_, i) => i % 2500)],
  ["--layers 2", Array.from({ length: 40 }, (_, i) => [i % 3, i % 7])],
  ["--harden pbkdf2:1000", Array.from({ length: 40 }, (_, i) => i)],
])("star.key gives the very reports that star eval does, with keygen %s", async (flags, measurements) => {
  const space = new QuickWorkspace();
  space.write("m", toLines(measurements));
  await space.ok(`star keygen --threshold 2 --seed keys ${flags}`);
  const own = await space.ok("star encode --seed run m");
  expect(own.trimEnd().split("\n")).toHaveLength(measurements.length);
  expect(own).toBe(await space.ok("star encode --seed run --eval-command 'star eval -q' m"));
});

test.each([
  ["star rotate", "epoch-closed"],
  ["star rotate --rekey --to 0", "was replaced during the run"],
])("%s while encode waits for its input ends in one error", async (change, why) => {
  const space = await withCommand("");
  const child = space.start("exec star encode -o reports");
  await until(() => space.list().some((name) => name.startsWith(".reports")));
  // The temporary file comes just before star.json is read, and input is taken only after that.
  await new Promise((resolve) => child.stdin.write(" ".repeat(1 << 20), resolve));
  await space.ok(change);
  child.stdin.end("1\n");
  const { status, stderr } = await finished(child);
  expect([status, stderr]).toEqual([1, expect.stringMatching(`^star: error: .*${why}.*\nstar: hint: .*\n$`)]);
});

test.each(["SIGINT", "SIGTERM", "SIGHUP"])("%s leaves no temporary file and no child", async (signal) => {
  const space = await withCommand("sleep 600 & echo $! > pid; wait");
  const child = space.start(`exec ${ENCODE}`);
  const pid = await startedChild(space);
  child.kill(signal);
  expect(await finished(child)).toMatchObject({ signal, stderr: "" });
  await until(() => isGone(pid));
  expect(space.list()).toEqual(["command", "m", "pid", "reports", "star.json", "star.key"]);
  expect(space.read("reports")).toBe("old");
});

const hasScript = process.platform === "linux" && spawnSync("script", ["--version"]).status === 0;

test.skipIf(!hasScript)("at a terminal too, a failed run leaves no child", async () => {
  const space = await withCommand("sleep 600 & echo $! > pid; echo nonsense; wait");
  // The terminal stays open, since hanging it up would end the child anyway.
  space.write("session", `${ENCODE}; read -r _`);
  const child = space.start("exec script -qc 'sh session' /dev/null");
  const pid = await startedChild(space);
  await until(() => isGone(pid));
  child.stdin.end("\n");
  expect((await finished(child)).stdout).toContain("is not a JSON object");
});

test.skipIf(!hasScript)("a command that waits on a terminal says so", async () => {
  expect(await new QuickWorkspace().ok("script -qec 'star tally' /dev/null", "\x04")).toContain(
    "from the terminal",
  );
});
