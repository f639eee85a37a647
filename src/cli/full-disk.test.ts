// A store on a real disk of 1 MiB, which takes the right to mount one.

import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, rmSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { succeeds } from "../testing/faults.js";
import { innerStatus, serve } from "../testing/loopback.js";
import { PostOffice } from "../testing/mailbox.js";
import { QuickWorkspace } from "../testing/workspace.js";

const canMount = succeeds('d=$(mktemp -d); trap "rmdir $d" EXIT; mount -t tmpfs t $d && umount $d');
const FILL = "cat /dev/zero > disk/filler 2> /dev/null || true";

function withSmallDisk() {
  const space = new QuickWorkspace();
  mkdirSync(space.path("disk"));
  execFileSync("mount", ["-t", "tmpfs", "-o", "size=1m", "star", space.path("disk")]);
  onTestFinished(() => void execFileSync("umount", ["--lazy", space.path("disk")]));
  return space;
}

test.skipIf(!canMount).each(["", "--epsilon 1 --delta 1e-8"])(
  "collect aggregates and purges a full store (keygen %s)",
  async (privacy) => {
    const space = withSmallDisk();
    const collect = "star collect --store disk/store --accept star.json --results results --purge";
    await space.ok(`star keygen --threshold 20 --collection web ${privacy}; ${collect}
      star sample --count 2000 --support 1 | star encode > disk/store/web/0/a.ndjson
      ${FILL}; star rotate --to 5; ${collect}`);
    expect(JSON.parse(space.read("results/web/0.summary.json"))).toMatchObject({ values: 1, final: true });
    expect(space.list("disk/store/web/0")).not.toContain("a.ndjson");
    expect(space.read("disk/store/web/5/star.json")).toBe(space.read("star.json"));
  },
);

test.skipIf(!canMount)("a gateway leaves collect room on its disk, and piles up no files", async () => {
  const space = withSmallDisk();
  const report = await space.ok(
    "star ohttp keygen; star keygen --threshold 1 --collection web --aux-bytes 9000; star encode <<< 1",
  );
  const { url } = await serve(space, "gateway --store disk/store --accept star.json");
  const post = () => innerStatus(space, url, report.trim());
  const files = () => readdirSync(space.path("disk/store/web/0")).filter((name) => name.endsWith(".ndjson"));
  await space.ok(FILL);
  for (let each = 0; each < 10; each++) expect(await post()).toBe(503);
  expect(files()).toHaveLength(1);

  rmSync(space.path("disk/filler"));
  const statuses = [];
  while (statuses.length < 100) statuses.push(await post());
  expect([...new Set(statuses), files().length]).toEqual([200, 503, 2]);
  await space.ok(
    "star rotate --to 5; star collect --store disk/store --accept star.json --results disk/r --purge",
  );
  expect([space.read("disk/r/web/0.ndjson"), files()]).toEqual([expect.stringContaining('"count":1,'), []]);
});

test.skipIf(!canMount)("a mailbox keeps room for its release, and a full disk only delays it", async () => {
  const office = await PostOffice.withKeys("--threshold 2", withSmallDisk());
  const { space } = office;
  const { url } = await office.serve("--quota 999 --mailbox disk/mail");
  const lines = await office.sealed(Array(600).fill("a"));
  const acknowledged = [];
  while ((await office.post(url, 0, lines.slice(0, 20))).status === 202)
    acknowledged.push(...lines.splice(0, 20));
  expect([acknowledged.length > 200, lines.length > 0]).toEqual([true, true]);

  await space.ok(FILL);
  await office.rotate();
  expect([await office.list(url), (await fetch(`${url}/web/health`)).status]).toEqual([[], 503]);
  rmSync(space.path("disk/filler"));
  expect(await office.batch(url, 0)).toEqual(acknowledged.sort());
});
