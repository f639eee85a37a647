// Other releases of Node, and other systems.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { ROOT, Workspace } from "../testing/workspace.js";

function pretending(script: string): Workspace {
  const work = new Workspace();
  work.write("pretend.cjs", script);
  work.env.NODE_OPTIONS = `--require ${work.path("pretend.cjs")}`;
  return work;
}

const onNode = (version: string): Workspace =>
  pretending(`Object.defineProperty(process.versions, "node", { value: "${version}" });`);

test.each(["18.20.8", "20.18.3", "21.7.3", "22.2.0"])("Node %s is refused", async (version) => {
  expect(await onNode(version).fails("star keygen")).toContain(`does not run on Node ${version}`);
});

test("each release at which a range of engines starts is accepted", async () => {
  const { engines, version } = JSON.parse(readFileSync(`${ROOT}package.json`, "utf8"));
  for (const node of [...engines.node.match(/[\d.]+/g), "24.0.0"])
    expect(await onNode(node).ok("star --version")).toBe(`${version}\n`);
});

test("lines end with LF where the system's end with CRLF", async () => {
  const work = pretending('Object.defineProperty(require("os"), "EOL", { value: "\\r\\n" });');
  const output = await work.ok(
    "star keygen; echo 1 | star blind --state s | tee requests | star eval; cat requests",
  );
  expect(output).toMatch(/^(\{[^\r\n]+\}\n){2}$/);
});
