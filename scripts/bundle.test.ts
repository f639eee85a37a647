// `star/client` as applications ship it: in one file, with no node_modules in reach.

import { readFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";
import { bundle, CLIENT, gzippedBytes, MAX_GZIPPED_BYTES } from "./browser/bundle.js";
import { deploy } from "./browser/deployment.js";
import { OLDEST } from "./browser/oldest.js";

const FOR_NODE = `${CLIENT} export * from "star/client/node";`;

const SPLITTING = { splitting: true, outdir: "out" };

const REQUIRED = 'module.exports = { ...require("star/client"), ...require("star/client/node") };';

/** The curves make their constants with `BigInt(text)` as they load, and nothing else here does. */
const APP = `
  import { existsSync, readFileSync, writeFileSync } from "node:fs";
  let cryptography = false;
  globalThis.BigInt = new Proxy(BigInt, {
    apply(real, _, [value]) {
      cryptography ||= typeof value === "string";
      return real(value);
    },
  });

  const file = process.argv[2];
  const loaded = await import("./" + file);
  const { createClient, folderStore } = loaded.default ?? loaded;
  const path = file + ".store";
  const store = folderStore?.(path) ?? {
    update: async (change) => writeFileSync(path, change(existsSync(path) ? readFileSync(path, "utf8") : undefined)),
  };
  const client = createClient({ config: readFileSync("config.json", "utf8"), store });
  await client.optIn();
  await client.record("browser", "firefox");
  const { sent } = await client.flush();
  await client.status();
  console.log(JSON.stringify({ sent, cryptography }));`;

test("the browser's bundle is at most 50 kB gzipped", async () => {
  expect(gzippedBytes(await bundle(CLIENT))).toBeLessThanOrEqual(MAX_GZIPPED_BYTES);
});

test("no bundler can split it, since a service worker may not load a second part", async () => {
  expect(await bundle(FOR_NODE, { platform: "node", ...SPLITTING })).not.toContain("import(");
  expect(await bundle(CLIENT, SPLITTING)).not.toContain("import(");
});

const MANUAL = readFileSync(`${ROOT}docs/library.md`, "utf8").split("### In a browser")[1];

test("the oldest browsers that the manual names need none of the syntax rewritten", async () => {
  const browsers = Object.entries(OLDEST);
  for (const [name, version] of browsers) expect(MANUAL).toContain(`${name} ${version}`);
  const target = browsers.map(([name, version]) => name.toLowerCase() + version);
  // The minifier would bring in syntax of its own.
  expect(await bundle(CLIENT, { minify: false, target })).toBe(await bundle(CLIENT, { minify: false }));
});

test("the manual's page builds with a plain esbuild --bundle", async () => {
  const work = new Workspace();
  work.write("page.js", /```ts\n(.*?)```/s.exec(MANUAL)[1]);
  work.write("star-client.json", "{}");
  const built = await work.run(
    `mkdir node_modules; ln -s "${ROOT}" node_modules/star; "${ROOT}node_modules/.bin/esbuild" --bundle page.js`,
  );
  expect(built).toMatchObject({ status: 0, stdout: expect.stringContaining("indexedDB.open"), stderr: "" });
});

test("however it is bundled, it sends one form, and the next run loads no cryptography", async () => {
  const deployment = await deploy("--threshold 2 --period 52w");
  const work = deployment.space;
  work.write("config.json", await deployment.config({ questions: { browser: { about: "Browser" } } }));
  work.write("app.mjs", APP);
  await work.ok(`mkdir -p unbundled/node_modules; ln -s "${ROOT}" unbundled/node_modules/star`);

  const programs = {
    "unbundled/imports.mjs": FOR_NODE,
    "unbundled/requires.cjs": REQUIRED,
    "browser.mjs": await bundle(CLIENT),
    "development.mjs": await bundle(CLIENT, { conditions: ["development"], ...SPLITTING }),
    "production.mjs": await bundle(FOR_NODE, { platform: "node", conditions: ["production"], ...SPLITTING }),
    "node.mjs": await bundle(FOR_NODE, { platform: "node" }),
    "node.cjs": await bundle(FOR_NODE, { platform: "node", format: "cjs" }),
    "required.cjs": await bundle(REQUIRED, { platform: "node", format: "cjs" }),
  };
  for (const [file, code] of Object.entries(programs)) {
    work.write(file, code);
    const run = async () =>
      JSON.parse(await work.ok(`node --no-experimental-require-module app.mjs ${file} 2>&1`));
    expect([await run(), await run()], file).toEqual([
      { sent: 1, cryptography: true },
      { sent: 0, cryptography: false },
    ]);
  }

  const { rows } = await deployment.collect();
  expect(rows).toMatchObject([{ measurement: ["browser", "firefox"], count: Object.keys(programs).length }]);
  for (const file of ["node.cjs", "node.mjs"]) expect(work.list(`${file}.store`)).toEqual(["outbox.json"]);
});

test("all that the client imports at its start is base64 and helpers for bytes", async () => {
  const { metafile } = await build({
    entryPoints: [`${ROOT}dist/library/client.js`],
    bundle: true,
    packages: "external",
    external: ["./seal.js"],
    format: "esm",
    write: false,
    metafile: true,
  });
  const imports = Object.values(metafile.inputs).flatMap((input) => input.imports);
  const outside = new Set(imports.filter(({ external }) => external).map(({ path }) => path));
  expect(outside).toEqual(new Set(["./seal.js", "@exodus/bytes/base64.js", "@noble/hashes/utils.js"]));
});

test("a bundle for Node imports at its start none of the modules that are slow to load", async () => {
  expect(await bundle(FOR_NODE, { platform: "node" })).not.toMatch(/from"node:(crypto|os|process|util)"/);
});

test.each(["await import", "require"])(
  "with %s, a store's error is a StarError of star/client",
  async (load) => {
    const work = new Workspace();
    work.write(
      "app.cjs",
      `(async () => {
      const [{ StarError }, { folderStore }] = [${load}("star/client"), ${load}("star/client/node")];
      console.log(await folderStore("app.cjs").update(() => "text").catch((error) => error instanceof StarError));
    })();`,
    );
    expect(await work.ok(`mkdir node_modules; ln -s "${ROOT}" node_modules/star; node app.cjs`)).toBe(
      "true\n",
    );
  },
);
