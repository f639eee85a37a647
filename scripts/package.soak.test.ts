// The package as its users get it: installed outside the checkout.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";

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

/** Packing runs the build, which must not happen under the feet of the other tests. */
async function withCopy(): Promise<Workspace> {
  const work = new Workspace();
  work.write("app/package.json", '{"type":"module"}');
  await work.ok(
    `mkdir copy; tar -C "${ROOT}" -c bin docs src scripts/setup.js scripts/rotate.sh README.md .gitignore package.json package-lock.json tsconfig.json asconfig.json | tar -C copy -x`,
  );
  return work;
}

test("the packed file runs a round and the manual's library example, and exports nothing else", async () => {
  const work = await withCopy();
  await work.ok(
    `ln -s "${ROOT}node_modules" copy/; cd copy; npm pack --pack-destination ..; cd ../app; ${INSTALL} ../star-*.tgz`,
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
    stdout: "StarError createClient indexedDbStore memoryStore\nfolderStore\n",
  });

  expect((await work.run(`cd app; node -e 'import("star/dist/errors.js")'`)).stderr).toContain(
    "ERR_PACKAGE_PATH_NOT_EXPORTED",
  );
});

test("an install from a git URL builds itself and runs a round", async () => {
  const work = await withCopy();
  const git = "git -C copy -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false";
  await work.ok(
    `${git} init -q; ${git} add -A; ${git} commit -qm copy; url=git+file://$PWD/copy; cd app; ${INSTALL} --allow-git=root "$url"`,
  );
  expect(await work.ok(`cd app; ${ROUND}`)).toBe(RESULT);
});
