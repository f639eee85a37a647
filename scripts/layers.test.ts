import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";

const PARTIES = ["randomness", "encoder", "submit", "relay", "gateway", "analysis", "aggregator"];
const SHARED = ["store", "reports", "measurements", "results", "privacy", "field", "native"];
const PLUMBING = ["text", "files", "threads", "spill", "http"];
const PORTABLE = ["client", "delivery", "ohttp", "protocol"];
/** From the top down. */
const LAYERS = [
  ["cli"],
  ["library"],
  ["collector"],
  PARTIES,
  SHARED,
  ["client"],
  ["delivery"],
  ["ohttp"],
  ["protocol"],
];
const FOLDERS = [...LAYERS.flat(), ...PLUMBING];

const depthOf = (folder: string) => LAYERS.findIndex((layer) => layer.includes(folder));

function mayImport(from: string, to: string): boolean {
  if (PLUMBING.includes(from)) return PLUMBING.includes(to);
  if (PLUMBING.includes(to)) return !PORTABLE.includes(from);
  return depthOf(from) < depthOf(to) || (SHARED.includes(from) && SHARED.includes(to));
}

type Case = readonly [folder: string, code: string, allowed: boolean];

const importsOf = (module: string) => [
  `import { a } from "${module}"; a();`,
  `import type { A } from "${module}"; export type B = A;`,
  `export * from "${module}";`,
  `export const load = async () => (await import("${module}")).a();`,
];

const importing = (folder: string, module: string, allowed: boolean): Case[] =>
  importsOf(module).map((code) => [folder, code, allowed]);

/** Lints each case as a file of its own, under the project's rules, and lists those that are misjudged. */
async function misjudged(cases: readonly Case[], extension = "ts") {
  const work = new Workspace();
  const { overrides } = JSON.parse(readFileSync(`${ROOT}biome.json`, "utf8"));
  work.write("biome.json", JSON.stringify({ overrides }));
  for (const [i, [folder, code]] of cases.entries()) work.write(`src/${folder}/case${i}.${extension}`, code);
  const { stdout } = await work.run(
    `"${ROOT}node_modules/.bin/biome" lint --reporter=github --max-diagnostics=none src`,
  );
  const errors = stdout.matchAll(
    /^::error title=lint\/\w+\/no(?:Restricted\w+|ImportCycles),file=[^,]*case(\d+)\./gm,
  );
  const refused = new Set(Array.from(errors, ([, i]) => Number(i)));
  return cases.filter(([, , allowed], i) => allowed === refused.has(i));
}

test("every folder has its place", () => {
  const folders = readdirSync(`${ROOT}src`).filter((name) => !name.includes("."));
  expect(folders.sort()).toEqual([...FOLDERS, "testing"].sort());
});

test("imports point down, no party imports another, and plumbing knows nothing of STAR", async () => {
  const cases = FOLDERS.flatMap((from) =>
    FOLDERS.flatMap((to) => {
      if (from === to) return importing(from, "./a.js", true);
      return importing(from, `../${to}/a.js`, mayImport(from, to));
    }),
  );
  cases.push(
    ...importing("aggregator/open", "../scan/a.js", true),
    ...importing("aggregator/open", "../../encoder/a.js", false),
    ...importing("library", "../cli/options/a.js", false),
    ...importing("http", "../delivery/answer.js", true),
    ...importing("files", "../errors.js", true),
    ...importing("text/inner", "../../errors.js", true),
    ...importing("text/inner", "../../protocol/a.js", false),
    ...importing(".", "./files/a.js", false),
  );
  expect(await misjudged(cases)).toEqual([]);
});

test("no files import each other in a circle, not even for a type", async () => {
  const pair = (code: (module: string) => string, first: number): Case[] => [
    ["store", `${code(`./case${first + 1}.js`)} export type A = 1; export const a = 1;`, false],
    ["store", `${code(`./case${first}.js`)} export type A = 1; export const a = 1;`, false],
  ];
  const cases = [
    ...pair((module) => `import { a as b } from "${module}"; b();`, 0),
    ...pair((module) => `import type { A as B } from "${module}"; export type C = B;`, 2),
  ];
  expect(await misjudged([...cases, ["store", 'import "./case0.js";', true]])).toEqual([]);
});

test("portable code uses nothing of Node", async () => {
  const cases = [...PORTABLE, ".", "native"].flatMap((folder): Case[] => [
    ...["node:crypto", "node:fs/promises", "crypto", "socks"].flatMap((module) =>
      importing(folder, module, folder === "native"),
    ),
    ...["@noble/hashes/sha2.js", "hpke", "../errors.js"].flatMap((module) => importing(folder, module, true)),
    ...["Buffer.alloc(1);", "export type A = Buffer;", "process.exit();"].map(
      (code): Case => [folder, code, folder === "native"],
    ),
  ]);
  expect(await misjudged(cases)).toEqual([]);
});

test("tests and their helpers are exempt", async () => {
  const code = 'import "../cli/a.js"; import "node:fs"; Buffer.alloc(1);';
  const everywhere = FOLDERS.map((folder): Case => [folder, code, true]);
  expect(await misjudged(everywhere, "test.ts")).toEqual([]);
  expect(
    await misjudged([
      ["testing", code, true],
      ["protocol", code, false],
    ]),
  ).toEqual([]);
});
