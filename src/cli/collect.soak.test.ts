import { cpSync, existsSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { breakEachStep } from "../testing/faults.js";
import { QuickWorkspace } from "../testing/workspace.js";

const COLLECT = "collect --store store --accept star.json --results results --late 1 --purge";

test("a collect that is killed at any step publishes nothing partial, and the next one finishes", async () => {
  const space = new QuickWorkspace();
  await space.ok(`star keygen --threshold 2 --collection web; mkdir -p start/web/0; printf '1\\n1\\n2\\n2\\n' | star encode > r
    sed -n '1p;3p' r > start/web/0/a.ndjson; sed -n '2p;4p' r > start/web/0/b.ndjson; star rotate --to 2`);
  const whole = await space.ok("star aggregate r");
  const published = () =>
    existsSync(space.path("results/web/0.ndjson")) && space.read("results/web/0.ndjson");
  const { collect } = await import("../collector/collect.js");
  await breakEachStep(space, COLLECT, {
    prepare() {
      for (const folder of ["store", "results"]) rmSync(space.path(folder), { recursive: true, force: true });
      cpSync(space.path("start"), space.path("store"), { recursive: true });
    },
    async check() {
      expect([false, whole]).toContain(published());
      const options = {
        store: space.path("store"),
        results: space.path("results"),
        late: 1,
        purge: true,
        jobs: 1,
      };
      for await (const { did } of collect(JSON.parse(space.read("star.json")), options))
        expect(did).not.toBe("failed");
      expect([published(), space.list("results/web")]).toEqual([whole, ["0.ndjson", "0.summary.json"]]);
      expect(space.list("store/web/0")).toEqual(["final", "purged"]);
    },
  });
});
