// A refusal names what a file really is, and the way out.

import { expect, test } from "vitest";
import { QuickWorkspace } from "../testing/workspace.js";

const CONFIG = "star client config --server http://127.0.0.1:1 --mailbox";

test("one of star's own files is named when another is wanted", async () => {
  const work = new QuickWorkspace();
  await work.ok(`
    star keygen --threshold 2; star ohttp keygen; echo 1 > m; mkdir swapped; cp star.key swapped/star.json
    star blind --state state m -o requests; star eval requests -o responses
    star encode m -o reports; star ohttp seal reports -o sealed; ${CONFIG} > config`);
  const cases = [
    ["encode reports", /not a measurement: it looks like a plain report; .*star aggregate/],
    ["tally < reports", /looks like a plain report/],
    ["plan sealed", /looks like a sealed report/],
    ["encode responses", /looks like a randomness response; .*--state/],
    ["encode star.json", /looks like star\.json/],
    ["aggregate state", /looks like a state file/],
    ["aggregate config", /looks like a client's config/],
    ["ohttp open requests", /looks like a randomness request/],
    ["ohttp seal --gateway gateway.key reports", /looks like the secret gateway\.key\n.*star ohttp keygen/],
    ["ohttp seal --gateway reports reports", /looks like a plain report/],
    ["client record os --store s --config star.json", /looks like star\.json\n.*star client config/],
    ["client status --store s --config gateway.pub", /looks like gateway\.pub/],
    [`${CONFIG.slice(5)} --questions star.json`, /not a file of questions: it looks like star\.json/],
    ["status --dir swapped", /looks like the secret star\.key/],
    ["encode --state star.json responses", /not a state file: it looks like star\.json/],
    ["encode --state responses state", /not a state file: it looks like a randomness response/],
    ["encode --state state requests", /looks like a randomness request; .*star eval/],
    ["encode --state state reports reports", /looks like a plain report/],
  ] as const;
  for (const [command, said] of cases) expect(await work.fails(`star ${command}`), command).toMatch(said);
});

test("a file is named when a folder is wanted", async () => {
  const work = new QuickWorkspace();
  work.write("file", "");
  for (const command of [
    "trend",
    "status --dir",
    "keygen --dir",
    "ohttp seal --dir",
    "aggregate --threshold 2 -o file/rows",
  ])
    expect(await work.fails(`star ${command} file`), command).toMatch(/file is a file, not a folder/);
});

test.each([
  ["[1,2]", /is an array of 2.*\n.*--measurement 0/],
  ['"secret"', /is a plain value.*\n.*leave --measurement out/],
  ['{"sealed":true,"a":1}', /"b" is missing/],
  ['{"measurement":1}', /"b" is missing/],
])("--measurement b on %s says what the record is", async (line, said) => {
  const stderr = await new QuickWorkspace().fails("star encode --lite --measurement b", 1, line);
  expect(stderr).toMatch(said);
  expect(stderr).not.toContain("secret");
});

test("client record says where the value goes, and does not repeat it", async () => {
  const stderr = await new QuickWorkspace().fails("star client record os secret --config c --store s", 2);
  expect(stderr).toContain("standard input");
  expect(stderr).not.toContain("secret");
});
