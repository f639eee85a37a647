// The package as its users get it: installed outside the checkout.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { transform } from "esbuild";
import { expect, test } from "vitest";
import { PostOffice } from "../src/testing/mailbox.js";
import { parseLines, ROOT, Workspace } from "../src/testing/workspace.js";

const INSTALL = "npm install --prefer-offline --no-audit --no-fund";
const ROUND = `
  star=$PWD/node_modules/.bin/star
  "$star" keygen --threshold 2 --dir keys
  printf '1\\n2\\n1\\n' | "$star" encode --dir keys | "$star" aggregate --no-round`;
const RESULT = '{"measurement":1,"count":2,"aux":[]}\n';

/** A web project's settings, under which the package's own declarations are checked too. */
const WITHOUT_NODE = { strict: true, module: "nodenext", target: "es2022", types: [] };
const CLIENT_APP = `
  import * as client from "star/client";
  import type { Client, ClientOptions, ClientStatus, ErrorCode, FlushResult, Store } from "star/client";
  import * as node from "star/client/node";
  // @ts-expect-error: nothing has brought in the types of Node
  type Absent = Buffer;
  const stores: Store[] = [client.indexedDbStore("star"), client.memoryStore(), node.folderStore("star")];
  for (const names of [client, node]) console.log(Object.keys(names).join(" "));`;

const COMMONJS_APP = `
  import { parseParameters, type Summary } from "star";
  import { type ClientStatus, createClient } from "star/client";
  import { appStore } from "star/client/node";
  console.log([parseParameters, createClient, appStore].map((each) => typeof each).join(" "));`;

/** Jest runs it in a realm of its own, without `import()`. An error of Node's comes from another realm. */
const JEST_TEST = `
  const { createClient, StarError } = require("star/client");
  const { appStore, folderStore } = require("star/client/node");
  const config = require("./star-client.json");

  test("a form is sent", async () => {
    const client = createClient({ config, store: appStore("jest") });
    await client.optIn();
    await client.record("command", "test");
    await require("node:fs/promises").readFile("absent").catch((error) => client.record("crash", error));
    expect(await client.flush()).toMatchObject({ sent: 1 });
    await expect(folderStore("package.json").update(() => "")).rejects.toBeInstanceOf(StarError);
  }, 200_000);`;

/** The example that was installed in `app` reports as an ES module, as CommonJS, and so does a test under Jest. */
async function expectExampleCounted(work: Workspace): Promise<void> {
  const office = await PostOffice.withKeys("--threshold 1", work);
  const { url } = await office.serve("--quota 200 --mailbox mail");
  await work.ok(`cp app/node_modules/star/scripts/example/* app; echo Hi > app/page.txt
    star client config --server ${url} --questions app/questions.json -o app/star-client.json`);

  // No test may depend on the speed of the machine.
  const telemetry = work.read("app/telemetry.mjs").replace("timeoutMs: 2000", "timeoutMs: 200_000");
  work.write("app/telemetry.mjs", telemetry);
  work.write("app/telemetry.cjs", (await transform(telemetry, { format: "cjs", platform: "node" })).code);
  work.write("app/requires.mjs", work.read("app/tool.mjs").replace("./telemetry.mjs", "./telemetry.cjs"));
  for (const tool of ["tool.mjs", "requires.mjs"]) {
    const node = `XDG_STATE_HOME= HOME=$PWD/homes/${tool} node --no-experimental-require-module ${tool}`;
    const result = await work.run(`cd app; ${node} telemetry on; ${node} build`);
    expect(result, tool).toMatchObject({ status: 0, stderr: "" });
  }

  work.write("app/project/package.json", "{}");
  work.write("app/project/client.test.js", JEST_TEST);
  await work.ok(
    "cd app/project; cp ../star-client.json .; XDG_STATE_HOME= HOME=$PWD ../node_modules/.bin/jest",
  );

  await office.rotate();
  await work.ok(office.collect(url));
  const rows = await parseLines(work.read("results/web/0.ndjson"));
  expect(rows.map(({ measurement, count }) => [count, ...measurement])).toEqual(
    expect.arrayContaining([
      [2, "command", "build"],
      [1, "command", "test"],
      [1, "crash", expect.stringMatching(/^Error/)],
    ]),
  );
}

/** Packing runs the build, which must not happen under the feet of the other tests. */
async function withCopy(): Promise<Workspace> {
  const work = new Workspace();
  work.write("app/package.json", '{"type":"module"}');
  await work.ok(
    `mkdir copy; tar -C "${ROOT}" -c bin docs src scripts/{setup.js,entry-points.ts,executable.ts,rotate.sh,example} README.md .gitignore package.json package-lock.json tsconfig.json asconfig.json | tar -C copy -x`,
  );
  return work;
}

test("the packed file runs a round and the manual's examples, as ES modules and as CommonJS, and exports nothing else", async () => {
  const work = await withCopy();
  await work.ok(
    `ln -s "${ROOT}node_modules" copy/; cd copy; npm pack --pack-destination ..; cd ../app; ${INSTALL} ../star-*.tgz jest@30`,
  );
  expect(await work.ok(`cd app; ${ROUND}`)).toBe(RESULT);

  const [, example, printed] = /```ts\n([\s\S]*?)```[\s\S]*?```text\n([\s\S]*?)```/.exec(
    readFileSync(join(ROOT, "docs/library.md"), "utf8"),
  );
  work.write("app/example.ts", example);
  const tsc = `"${ROOT}node_modules/.bin/tsc" --strict --module nodenext --target es2022`;
  const result = await work.run(
    `cd app; ${tsc} --typeRoots "${ROOT}node_modules/@types" --types node example.ts; node example.js`,
  );
  expect(result).toMatchObject({ status: 0, stdout: printed, stderr: "" });

  work.write("app/names.ts", 'import * as star from "star";\nconsole.log(Object.keys(star).join(" "));\n');
  expect(await work.ok(`cd app; ${tsc} names.ts; node names.js`)).toBe(
    "StarError aggregate encode openRandomnessServer parseParameters\n",
  );

  work.write("app/client.ts", CLIENT_APP);
  work.write("app/tsconfig.json", JSON.stringify({ compilerOptions: WITHOUT_NODE, files: ["client.ts"] }));
  expect(await work.run(`cd app; "${ROOT}node_modules/.bin/tsc"; node client.js`)).toMatchObject({
    status: 0,
    stdout: "StarError createClient indexedDbStore memoryStore\nappStore folderStore\n",
  });

  expect((await work.run(`cd app; node -e 'import("star/dist/errors.js")'`)).stderr).toContain(
    "ERR_PACKAGE_PATH_NOT_EXPORTED",
  );

  work.write("app/commonjs.cts", COMMONJS_APP);
  for (const modules of ["node16", "commonjs --moduleResolution node10"]) {
    const compile = `${tsc.replace("nodenext", modules)} commonjs.cts`;
    expect(await work.run(`cd app; ${compile}; node commonjs.cjs`), modules).toMatchObject({
      status: 0,
      stdout: "function function function\n",
    });
  }

  await expectExampleCounted(work);
});

test("an install from a git URL builds itself and runs a round", async () => {
  const work = await withCopy();
  const git = "git -C copy -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
  await work.ok(
    `${git} init -q; ${git} add -A; ${git} commit -qm copy; url=git+file://$PWD/copy; cd app; ${INSTALL} --allow-git=root "$url"`,
  );
  expect(await work.ok(`cd app; ${ROUND}`)).toBe(RESULT);
});
