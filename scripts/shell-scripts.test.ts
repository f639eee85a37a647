// The shell scripts that the package ships, run against the built executable.

import { expect, test } from "vitest";
import { ROOT, Workspace } from "../src/testing/workspace.js";

const ROWS = '{"measurement":"firefox","count":2,"aux":[]}\n';

function withMeasurements(): Workspace {
  const work = new Workspace();
  work.write("measurements.ndjson", '"firefox"\n"lynx"\n"firefox"\n');
  return work;
}

test("round.sh closes the epoch, keeps the reports and prints the rows", async () => {
  const work = withMeasurements();
  await work.ok("star keygen --dir keys --threshold 2");
  expect(await work.ok(`"${ROOT}scripts/round.sh" keys measurements.ndjson reports.ndjson --no-round`)).toBe(
    ROWS,
  );
  expect(JSON.parse(work.read("keys/star.json")).epoch).toBe(1);
  expect(await work.ok("star aggregate --no-round reports.ndjson")).toBe(ROWS);
});

test("send-outbox.sh sends a file only once rotate.sh has published its epoch as closed", async () => {
  const work = withMeasurements();
  // Keys that start yesterday give rotate.sh an epoch to close.
  await work.ok(`
    star keygen --dir keys --threshold 2 --period 1d --epoch $(($(date +%s) / 86400 - 1))
    mkdir public outbox && cp keys/star.json public/
    star encode --dir keys measurements.ndjson -o outbox/first.ndjson`);
  const send = `"${ROOT}scripts/send-outbox.sh" public outbox star aggregate --no-round`;

  expect(await work.ok(send)).toBe("");
  expect(work.list("outbox")).toEqual(["first.ndjson"]);

  await work.ok(`"${ROOT}scripts/rotate.sh" keys public`);
  expect(await work.ok(send)).toBe(ROWS);
  expect(work.list("outbox")).toEqual([]);
});
