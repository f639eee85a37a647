// The example program, as its user and its maker meet it.

import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { PostOffice } from "../../src/testing/mailbox.js";
import { parseLines } from "../../src/testing/workspace.js";
import { tap } from "../browser/tap.js";
import { installExample } from "./install.js";

const AT_A_TERMINAL = "--import 'data:text/javascript,process.stdin.isTTY = true'";

const codeOf = (name) => readFileSync(new URL(name, import.meta.url), "utf8").replace(/^\/\/ @ts.*\n\n/, "");

test("its telemetry is at most 20 lines of code", () => {
  expect(codeOf("telemetry.mjs").match(/^ *[^\s/]/gm).length).toBeLessThanOrEqual(20);
});

test.each(["questions.json", "telemetry.mjs", "telemetry.test.mjs"])(
  "the guide shows %s as it is",
  (name) => {
    expect(codeOf("../../docs/client.md")).toContain(codeOf(name));
  },
);

test("it asks once, says nothing twice, shows its answers, and stops when it is told to", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  installExample(space.dir);
  const [{ url }, heard] = [await office.serve(), []];
  const config = `--server ${await tap(url, heard)} --mailbox --questions questions.json`;
  await space.ok(
    `star client config ${config} -o star-client.json; node telemetry.test.mjs; echo Hi > page.txt`,
  );
  // No test may depend on the speed of the machine.
  space.write("telemetry.mjs", codeOf("telemetry.mjs").replace("timeoutMs: 2000", "timeoutMs: 200_000"));
  const tool = (user, args, reply) =>
    space.run(`HOME=${user} node ${reply ? AT_A_TERMINAL : ""} tool.mjs ${args}`, reply);
  const shown = async (user, choice = "") => JSON.parse((await tool(user, `telemetry ${choice}`)).stdout);
  const QUIET = { status: 0, stderr: "" };

  // Nothing is recorded for one who cannot be asked, will not be, or says no.
  expect(await tool("script", "build")).toMatchObject(QUIET);
  expect(await tool("untracked DO_NOT_TRACK=1", "build", "y\n")).toMatchObject(QUIET);
  expect((await tool("refuses", "build", "\n")).stderr).toBe("Share usage data? [y/N] ");
  expect(await tool("refuses", "build", "y\n")).toMatchObject(QUIET);
  expect([heard, space.list().filter((name) => /^(script|untracked)$/.test(name))]).toEqual([[], []]);

  expect((await tool("agrees", "build", "y\n")).stderr).toContain("[y/N]");
  expect(await space.run("rm page.html; HOME=agrees node tool.mjs deploy")).toMatchObject({ status: 1 });
  expect(heard.splice(0).join("")).toContain("POST /web/mail/");
  expect(await tool("agrees", "build", "n\n")).toMatchObject(QUIET);
  expect((await shown("agrees")).questions).toMatchObject({
    command: { about: "Subcommands used", sent: ["build", "deploy"] },
    crash: { sent: ["Error in deploy"] },
  });
  expect(await shown("agrees", "off")).toMatchObject({ optedOut: true });
  expect(await tool("agrees", "test")).toMatchObject(QUIET);
  expect(heard).toEqual([]);

  expect(await shown("refuses", "on")).not.toHaveProperty("optedOut");
  await tool("refuses", "test");
  await office.rotate();
  const trend = "star trend results --questions questions.json --prefix command --format ndjson";
  const rows = await parseLines(await space.ok(`${office.collect(url)}; ${trend}`));
  const shares = Object.fromEntries(rows.map(({ answer, share }) => [answer, share]));
  expect(shares).toEqual({ build: 0.5, test: 0.5, deploy: 0.5, other: null });
});

test("the guide's detached flush delivers after the program has ended, from any folder", async () => {
  const office = await PostOffice.withKeys("--threshold 1 --period 52w");
  const { space } = office;
  installExample(space.dir);
  const { url } = await office.serve();
  const [detached] = /^import \{ spawn \}.*?^\}$/ms.exec(codeOf("../../docs/client.md"));
  const code = codeOf("telemetry.mjs").replace(/client\.flush\(.*?\)/, "flushDetached()");
  space.write("telemetry.mjs", code + detached);
  await space.ok(`star client config --server ${url} --mailbox --questions questions.json -o star-client.json
    mkdir node_modules/.bin elsewhere; ln -s ../star/bin/star.js node_modules/.bin/star
    cd elsewhere; echo Hi > page.txt; export HOME=user; node ../tool.mjs telemetry on; node ../tool.mjs build`);
  const status = "star client status --config star-client.json --store elsewhere/user/.tool-telemetry";
  await expect.poll(async () => JSON.parse(await space.ok(status)).sent, { timeout: 60_000 }).toBe(4);
});
