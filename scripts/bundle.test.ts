// `star/client` as applications ship it: in one file, with no node_modules in reach.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";
import { bundle, CLIENT, gzippedBytes, MAX_GZIPPED_BYTES } from "./browser/bundle.js";
import { deploy } from "./browser/deployment.js";
import { OLDEST } from "./browser/oldest.js";

const FOR_NODE = `${CLIENT} export * from "star/client/node";`;

const APP = `
  import { readFileSync } from "node:fs";
  const file = process.argv[2];
  const { createClient, folderStore, memoryStore } = await import("./" + file);
  const store = folderStore?.(file + ".store") ?? memoryStore();
  const client = createClient({ config: readFileSync("config.json", "utf8"), store });
  await client.record("browser", "firefox", file);
  console.log(JSON.stringify(await client.flush()));`;

test("the browser's bundle is at most 55 kB gzipped", async () => {
  expect(gzippedBytes(await bundle(CLIENT))).toBeLessThanOrEqual(MAX_GZIPPED_BYTES);
});

test("no bundler can split it, since a service worker may not load a second part", async () => {
  expect(await bundle(CLIENT, { splitting: true, outdir: "out" })).not.toContain("import(");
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

test("each bundle records and flushes, and their reports open together", async () => {
  const bundles = {
    "browser.mjs": await bundle(CLIENT),
    "node.cjs": await bundle(FOR_NODE, { platform: "node", format: "cjs" }),
    "node.mjs": await bundle(FOR_NODE, { platform: "node" }),
  };
  const deployment = await deploy("--threshold 3");
  const work = deployment.space;
  work.write("config.json", await deployment.config());
  work.write("app.mjs", APP);

  for (const [file, code] of Object.entries(bundles)) {
    work.write(file, code);
    const { status, stdout, stderr } = await work.run(`node app.mjs ${file}`);
    expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
    expect(JSON.parse(stdout)).toMatchObject({ encoded: 1, sent: 1, waiting: 0 });
  }

  expect((await deployment.collect()).rows).toEqual([
    { measurement: "firefox", count: 3, aux: Object.keys(bundles) },
  ]);
  for (const file of ["node.cjs", "node.mjs"]) expect(work.list(`${file}.store`)).toEqual(["outbox.json"]);
});

test("a bundle for Node imports at its start none of the modules that only a write needs", async () => {
  const code = await bundle(FOR_NODE, { platform: "node" });
  expect(code).not.toMatch(/from"node:(crypto|os|util)"/);
  const split = bundle(CLIENT, { platform: "node", splitting: true, outdir: "out" });
  await expect(split).rejects.toThrow(/it needs the file .*flush/);
});

test.each(["development", "production"])(
  "a bundler that sets the condition %s, as Rollup and webpack do, finds nothing to split off",
  async (condition) => {
    const options = { platform: "node", conditions: [condition], splitting: true, outdir: "out" };
    expect(await bundle(FOR_NODE, options)).not.toContain("import(");
  },
);
