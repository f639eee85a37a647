// The example program, as its user and its maker meet it.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PostOffice } from "../../src/testing/mailbox.js";
import { parseLines } from "../../src/testing/workspace.js";
import { tap } from "../browser/tap.js";
import { installExample } from "./install.js";

const AT_A_TERMINAL = "--import 'data:text/javascript,process.stdin.isTTY = true'";

const codeOf = (name) => readFileSync(new URL(name, import.meta.url), "utf8").replace(/^\/\/ @ts.*\n\n/, "");

test("its telemetry is at most 15 lines of code", () => {
  expect(codeOf("telemetry.mjs").match(/^ *[^\s/]/gm).length).toBeLessThanOrEqual(15);
});

test.each(["questions.json", "telemetry.mjs", "telemetry.test.mjs"])(
  "the guide shows %s as it is",
  (name) => {
    expect(codeOf("../../docs/client.md")).toContain(codeOf(name));
  },
);

test("it asks once, sends one form an epoch, shows its answers, and stops when it is told to", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  installExample(space.dir);
  const [{ url }, heard] = [await office.serve("--quota 200 --mailbox mail"), []];
  await space.ok(`star client config --server ${await tap(url, heard)} --questions questions.json -o star-client.json
    CI=true node telemetry.test.mjs; echo Hi > page.txt`);
  heard.length = 0;
  // No test may depend on the speed of the machine.
  space.write("telemetry.mjs", codeOf("telemetry.mjs").replace("timeoutMs: 2000", "timeoutMs: 200_000"));
  const tool = (user, args, reply?) =>
    space.run(`XDG_STATE_HOME= HOME=$PWD/${user} node ${reply ? AT_A_TERMINAL : ""} tool.mjs ${args}`, reply);
  const shown = async (user, choice = "") => JSON.parse((await tool(user, `telemetry ${choice}`)).stdout);
  const QUIET = { status: 0, stderr: "" };

  // Nothing is recorded for one who cannot be asked, will not be, or says no.
  expect(await tool("script", "build")).toMatchObject(QUIET);
  for (const veto of ["DO_NOT_TRACK=1", "CI=true"])
    expect(await tool(`untracked ${veto}`, "build", "y\n")).toMatchObject(QUIET);
  expect((await tool("refuses", "build", "\n")).stderr).toBe("Share usage data? [y/N] ");
  expect(await tool("refuses", "build", "y\n")).toMatchObject(QUIET);
  expect([heard, space.list().filter((name) => /^(script|untracked)$/.test(name))]).toEqual([[], []]);

  expect((await tool("agrees", "build emphasis dashes", "y\n")).stderr).toContain("[y/N]");
  expect(heard.splice(0).join("")).toContain("POST /web/forms/");
  expect(await tool("agrees", "test", "n\n")).toMatchObject(QUIET);
  expect((await shown("agrees")).questions).toMatchObject({
    command: { about: "Subcommands used", sent: ["build"], waiting: ["test"] },
    plugin: { sent: ["emphasis", "dashes"] },
  });
  expect(await shown("agrees", "off")).toMatchObject({ consent: "off", names: [] });
  expect(await tool("agrees", "test")).toMatchObject(QUIET);
  expect(heard).toEqual([]);

  expect(await shown("refuses", "on")).toMatchObject({ consent: "on" });
  expect(await tool("refuses", "build misspelt")).toMatchObject({ status: 1 });
  await office.rotate();
  await space.ok(office.collect(url));
  const [epoch] = space.list("results/web").filter((name) => /^\d+\.ndjson$/.test(name));
  const rows = await parseLines(space.read(`results/web/${epoch}`));
  const crash = "TypeError < build (tool.mjs) < run (tool.mjs) < (tool.mjs)";
  expect(rows.map(({ measurement, count }) => [count, ...measurement])).toEqual(
    expect.arrayContaining([
      [2, "node", Number.parseInt(process.versions.node, 10)],
      [2, "command", "build"],
      [1, "plugin", "dashes"],
      [1, "plugin", "other"],
      [1, "crash", crash, "2.1.0"],
      [1, "seconds", expect.stringContaining(".."), process.platform],
    ]),
  );
});

test("the guide's detached flush delivers after the program has ended, from any folder", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  installExample(space.dir);
  const { url } = await office.serve();
  const [detached] = /^import \{ spawn \}.*?(?=^```)/ms.exec(codeOf("../../docs/client.md"));
  const code = codeOf("telemetry.mjs").replace(/client\.flush\(.*?\)/, "flushDetached()");
  space.write("telemetry.mjs", code + detached);
  await space.ok(`star client config --server ${url} --questions questions.json -o star-client.json
    mkdir node_modules/.bin elsewhere; ln -s ../star/bin/star.js node_modules/.bin/star
    cd elsewhere; echo Hi > page.txt; export XDG_STATE_HOME= HOME=$PWD/user; node ../tool.mjs telemetry on; node ../tool.mjs build`);
  const status = "XDG_STATE_HOME= HOME=$PWD/elsewhere/user node tool.mjs telemetry";
  await expect.poll(async () => JSON.parse(await space.ok(status)).sent, { timeout: 60_000 }).toBe(1);
});
