import { expect, test } from "vitest";
import { Workspace } from "../testing/workspace.js";

const linux = process.platform === "linux";

test.runIf(linux)("the manual's way out of a limit on addresses holds with the most threads", async () => {
  const space = new Workspace();
  await space.ok("star keygen --threshold 5; star sample --count 60000 --support 2000 --seed s > m");
  const counts = await space.ok(`
    export NODE_OPTIONS=--disable-wasm-trap-handler
    (ulimit -v 20000000; star encode -j 4 m > r)
    (ulimit -v 32000000; star aggregate -j 7 --no-round r)`);
  expect(counts).toBe(await space.ok("star tally --threshold 5 m"));
});
