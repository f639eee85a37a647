import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { ROOT } from "../../testing/workspace.js";

test("the young generation stays small after a thread has started", () => {
  const program = `
    import { once } from "node:events";
    import { getHeapSpaceStatistics } from "node:v8";
    import { Worker } from "node:worker_threads";
    import { growHeapsSlowly } from ${JSON.stringify(`${ROOT}dist/platform/http/heaps.js`)};
    growHeapsSlowly();
    await once(new Worker("", { eval: true }), "exit");
    const size = () => getHeapSpaceStatistics().find((space) => space.space_name === "new_space").space_size;
    const kept = [];
    for (let count = 0; count < 1e6; count++) kept[count % 20_000] = { text: "a" + count };
    console.log(size() / 2 ** 20);`;
  const mebibytes = Number(execFileSync(process.execPath, ["--input-type=module", "-e", program]));
  // It stays at 1 to 6 MiB, by the version of Node. Left to itself, it grows to 24 or more.
  expect(mebibytes).toBeLessThan(12);
});
