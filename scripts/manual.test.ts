// Runs the manual's examples. A page's `sh` and `console` blocks run in order, in one folder and one
// shell. A `console` block has commands after "$ ", and must print just what it shows.

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";

const pages = ["README.md", ...readdirSync(join(ROOT, "docs")).map((name) => `docs/${name}`)].map((name) => {
  const text = readFileSync(join(ROOT, name), "utf8");
  const blocks = [...text.matchAll(/^```(sh|console)\n([\s\S]*?)^```$/gm)].map(([, kind, body]) => ({
    kind,
    body,
  }));
  return { name, text, blocks };
});

const COMMAND = /^\$ ((?:.*\\\n)*.*)\n/gm;

test.each(pages.filter(({ blocks }) => blocks.length > 0))(
  "the examples in $name run",
  async ({ blocks }) => {
    const work = new Workspace();
    const script = blocks.map(({ kind, body }, i) =>
      kind === "sh"
        ? body
        : `{\n${[...body.matchAll(COMMAND)].map(([, command]) => command).join("\n")}\n} >> ../printed-${i} 2>&1\n`,
    );
    await work.ok(`PATH=$PATH:"${ROOT}scripts"\n${script.join("")}`);
    for (const [i, { kind, body }] of blocks.entries()) {
      if (kind === "console") expect(work.read(`../printed-${i}`)).toBe(body.replace(COMMAND, ""));
    }
  },
);

test("every link leads to a file, and the README lists every page", () => {
  for (const { name, text } of pages) {
    for (const [, target] of text.matchAll(/\]\((?!https?:|#)([^)#]+)/g)) {
      expect(existsSync(join(ROOT, dirname(name), target)), `${name}: ${target}`).toBe(true);
    }
    if (name !== "README.md") expect(pages[0].text).toContain(`(${name})`);
  }
});
