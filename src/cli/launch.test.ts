import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { STAR } from "../testing/servers.js";
import { ROOT, Workspace } from "../testing/workspace.js";

const EXECUTABLE = `${ROOT}dist/executable`;

test.each(["--version", "status", "tally one", "aggregate reports"])(
  "star %s loads no file but its own script",
  async (command) => {
    const work = new Workspace();
    work.write("one", '{"measurement":"a"}\n');
    work.write(
      "hooks.mjs",
      'import { appendFileSync } from "node:fs"; export function load(url, context, next) { appendFileSync("loaded", url + "\\n"); return next(url, context); }',
    );
    work.write(
      "record.mjs",
      `import { appendFileSync } from "node:fs";
      import { createRequire, register } from "node:module";
      register("./hooks.mjs", import.meta.url);
      process.on("exit", () => appendFileSync("loaded", Object.keys(createRequire(import.meta.url).cache).join("\\n")));`,
    );
    await work.ok(`star keygen --threshold 2; star encode --lite one > reports
      node --import ./record.mjs '${STAR}' ${command}`);
    expect(new Set(work.read("loaded").match(/[\w-]+\.[cm]?js$/gm))).toEqual(
      new Set(["star.js", "launch.cjs"]),
    );
  },
);

test("the Node that made the build takes its bytecode, and any other does without", async () => {
  const work = new Workspace();
  const isRejected = `-p 'require("${ROOT}dist/cli/launch.cjs").script.cachedDataRejected'`;
  const isBuilder = readdirSync(EXECUTABLE).some((name) => name.includes(`.${process.version}-`));
  expect(await work.ok(`node ${isRejected}`)).toBe(isBuilder ? "false\n" : "undefined\n");

  // V8 refuses bytecode that was made under other flags.
  const flagged = "node --max-old-space-size=500";
  expect(await work.ok(`${flagged} ${isRejected}`)).toBe(isBuilder ? "true\n" : "undefined\n");
  expect(await work.ok(`${flagged} '${STAR}' --help`)).toBe(await work.ok("star --help"));
});

test("STAR_DEBUG shows the functions and lines of an unexpected error", async () => {
  const work = new Workspace();
  work.write("bug.cjs", 'require("node:fs").existsSync = () => { throw new RangeError(); };');
  await work.ok("star keygen");
  const { status, stderr } = await work.run(`STAR_DEBUG=1 node --require ./bug.cjs '${STAR}' status`);
  expect(status).toBe(1);
  const [, line] = /at \S*run\d* \(.*star\.js:(\d+):/.exec(stderr) ?? [];
  expect(readFileSync(`${EXECUTABLE}/star.js`, "utf8").split("\n")[line - 1], stderr).toContain("existsSync");
});

test("the script comes with the licence of every library in it", () => {
  const script = readFileSync(`${EXECUTABLE}/star.js`, "utf8");
  const licences = readFileSync(`${EXECUTABLE}/LICENSES.txt`, "utf8");
  const libraries = new Set(script.match(/(?<=^\/\/ .*node_modules\/)(@[^/]+\/)?[^/]+/gm));
  expect(libraries).toContain("commander");
  for (const name of libraries) expect(licences).toMatch(new RegExp(`^${name} \\d`, "m"));
});
