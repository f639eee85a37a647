// Runs the manual's examples. A page's `sh` and `console` blocks run in order, in one folder and one
// shell. A `console` block has commands after "$ ", and must print just what it shows.
// A `ts` block that uses `star/client` runs in its turn too. package.soak.test.ts runs the main entry point's.
// A `js` block whose first line names a file is saved as that file.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";

const FILE_NAME = /^\/\/ (\S+\.mjs)\n/;

const docs = readdirSync(join(ROOT, "docs")).filter((name) => name.endsWith(".md"));
const pages = ["README.md", ...docs.map((name) => `docs/${name}`)].map((name) => {
  const text = readFileSync(join(ROOT, name), "utf8");
  const blocks = [...text.matchAll(/^```(sh|console|ts|js)\n([\s\S]*?)^```$/gm)]
    .map(([, kind, body]) => ({ kind, body }))
    .filter(({ kind, body }) => kind !== "ts" || body.includes('"star/client"'))
    .filter(({ kind, body }) => kind !== "js" || FILE_NAME.test(body));
  return { name, text, blocks };
});

// The reference uses the guide's questions, mailbox and config.
const [guide, reference] = ["docs/client.md", "docs/library.md"].map((page) =>
  pages.find(({ name }) => name === page),
);
reference.blocks.unshift(...guide.blocks.slice(0, 2));

const COMMAND = /^\$ ((?:.*\\\n)*.*)\n/gm;

/** Node has no IndexedDB, so a page's store is a folder of the same name. */
function installClient(work: Workspace): void {
  const [client, node] = ["client", "client-node"].map((name) =>
    JSON.stringify(join(ROOT, `dist/library/${name}.js`)),
  );
  const exports = { "./client": "./client.mjs", "./client/node": "./node.mjs" };
  work.write("../node_modules/star/package.json", JSON.stringify({ exports }));
  work.write("../node_modules/star/node.mjs", `export * from ${node};`);
  work.write(
    "../node_modules/star/client.mjs",
    `export * from ${client}; export { folderStore as indexedDbStore } from ${node};`,
  );
}

function shellOf({ kind, body }: { kind: string; body: string }, i: number): string {
  if (kind === "sh") return body;
  // No test may depend on the speed of the machine, so a flush has all the time that it needs.
  if (kind === "js")
    return `cat > ${FILE_NAME.exec(body)[1]} <<'END'\n${body.replace(/timeoutMs: \d+/, "")}END\n`;
  if (kind === "console")
    return `{\n${[...body.matchAll(COMMAND)].map(([, command]) => command).join("\n")}\n} >> ../printed-${i} 2>&1\n`;
  // An application's timer would keep it running.
  const timer = "const setTimeout = (...args) => globalThis.setTimeout(...args).unref();";
  return `node --input-type=module <<'END'\n${timer}\n${transformSync(body, { loader: "ts" }).code}END\n`;
}

test.each(pages.filter(({ blocks }) => blocks.length > 0))(
  "the examples in $name run",
  async ({ blocks }) => {
    const work = new Workspace();
    installClient(work);
    await work.ok(`PATH=$PATH:"${ROOT}scripts"\n${blocks.map(shellOf).join("")}`);
    for (const [i, { kind, body }] of blocks.entries()) {
      if (kind === "console") expect(work.read(`../printed-${i}`)).toBe(body.replace(COMMAND, ""));
    }
  },
);

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(text: string): string[] {
  const headings = text.replace(/^```[\s\S]*?^```$/gm, "").matchAll(/^#+ (.+)$/gm);
  return Array.from(headings, ([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test("every link leads to a file and a heading, and the README lists every page", () => {
  for (const { name, text } of pages) {
    for (const [link, file, anchor] of text.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)/g)) {
      const path = file ? join(ROOT, dirname(name), file) : join(ROOT, name);
      expect(existsSync(path), `${name}: ${link}`).toBe(true);
      if (anchor) expect(anchorsOf(readFileSync(path, "utf8")), `${name}: ${link}`).toContain(anchor);
    }
    if (name !== "README.md") expect(pages[0].text).toContain(`(${name})`);
  }
});
