// Holds the Spark job to a single `star aggregate`, and to `star collect --mailbox`, byte for byte.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { hasPrivateRound, type Summary } from "../../src/formats/results/summary.js";
import { STAR } from "../../src/testing/servers.js";
import { type Batch, releaseBatch, releaseForms } from "./batches.js";
import { fileOf, MISLEADING_LINES, THRESHOLD, writeInputs, writeMix, writePrivateRound } from "./inputs.js";
import {
  eventLog,
  executorsOfStar,
  installSpark,
  ONE_PROCESS,
  type Submission,
  submit,
  TWO_EXECUTORS,
} from "./local-spark.js";

installSpark();
const dir = mkdtempSync(join(tmpdir(), "star-spark-check-"));
process.on("exit", () => rmSync(dir, { recursive: true, force: true }));

function rowsIn(output: string): string {
  const folder = join(output, "rows");
  const parts = existsSync(folder) ? readdirSync(folder).filter((name) => name.startsWith("part-")) : [];
  return parts
    .sort()
    .map((name) => readFileSync(join(folder, name), "latin1"))
    .join("");
}

/** Runs both with the same arguments, and expects the same status, rows and summary. */
function compare(name: string, master: string, args: readonly string[]): [Submission, Summary] {
  const output = join(dir, name);
  const account = `${output}.json`;
  const single = spawnSync(process.execPath, [STAR, "aggregate", "--summary", account, ...args], {
    cwd: dir,
    encoding: "latin1",
    maxBuffer: 1 << 26,
  });
  const spark = submit(dir, master, ["--star", STAR, "--partitions", "4", "--output", output, ...args]);
  const log = spark.stdout + spark.stderr;
  assert.equal(spark.status, single.status, log);
  assert.ok(existsSync(join(output, "summary.json")), log);
  assert.deepEqual(rowsIn(output).split("\n"), single.stdout.split("\n"));
  assert.equal(readFileSync(join(output, "summary.json"), "utf8"), readFileSync(account, "utf8"));
  const summary: Summary = JSON.parse(readFileSync(account, "utf8"));
  console.log(
    `ok: ${name}: ${summary.lines} lines give the same ${summary.values} values, summary and status ${single.status}`,
  );
  return [spark, summary];
}

const submitBatch = (batch: Batch, master: string, args: readonly string[]): Submission =>
  submit(batch.dir, master, ["--star", STAR, "--partitions=3", "--gateway-key", "gateway.key", ...args]);

function assertKeyIsGone(batch: Batch, spark: Submission): void {
  const [{ privateKey }] = JSON.parse(readFileSync(join(batch.dir, "gateway.key"), "utf8")).keys;
  assert.ok(!(spark.stdout + spark.stderr).includes(privateKey), "the key is in the log");
  // This folder holds Spark's event log, which has the command line, and the tasks' temporary folder.
  const holders = readdirSync(batch.dir, { recursive: true, withFileTypes: true })
    .filter(
      (entry) => entry.isFile() && readFileSync(join(entry.parentPath, entry.name)).includes(privateKey),
    )
    .map(({ name }) => name);
  assert.deepEqual(holders, ["gateway.key"]);
}

function compareWithCollect(name: string, master: string, batch: Batch): void {
  const spark = submitBatch(batch, master, ["--accept", "epoch.json", "--output", "out", "batch.ndjson"]);
  assert.equal(spark.status, 0, spark.stdout + spark.stderr);
  assert.equal(rowsIn(join(batch.dir, "out")), batch.rows);
  const summary: Summary = JSON.parse(readFileSync(join(batch.dir, "out/summary.json"), "utf8"));
  for (const member of ["lines", "revealed", "hidden", "duplicates", "rejected", "values"] as const) {
    assert.ok(summary[member] > 0, `the batch has no ${member}`);
    assert.equal(summary[member], batch.summary[member], member);
  }
  assert.deepEqual(summary.reasons, batch.reasons);
  assert.equal(/hidden or dummy/.test(spark.stdout + spark.stderr), hasPrivateRound(summary));
  assertKeyIsGone(batch, spark);
  assert.deepEqual(readdirSync(spark.temporary), []);
  console.log(`ok: ${name}: ${summary.lines} sealed lines give the ${summary.values} values of collect`);
}

const inputs = writeInputs(dir);

const [cluster, summary] = compare("two executors", TWO_EXECUTORS, [`--threshold=${THRESHOLD}`, ...inputs]);
for (const member of ["revealed", "hidden", "duplicates", "rejected", "unrecoverable"] as const)
  assert.ok(summary[member] > 0, `the input has no ${member} line`);
assert.equal(summary.innerLayers.length, 2);
assert.deepEqual(executorsOfStar(cluster), ["0@127.0.0.1", "1@127.0.0.1"]);
assert.ok(eventLog(cluster).includes('"spark.io.encryption.enabled":"true"'));
console.log("ok: both executor processes ran star, with Spark's own files encrypted");

const resultFlags = ["--no-aux", "--no-round", "--per-report", "--strict"];
compare("result:flags", ONE_PROCESS, [`--threshold=${THRESHOLD}..50`, ...resultFlags, ...inputs]);

// With one partition star sees the mix, and with two only the driver does.
const mix = writeMix(dir);
for (const partitions of ["--partitions=1", "--partitions=2"]) {
  const mixed = submit(dir, ONE_PROCESS, ["--star", STAR, partitions, "--output", "mixed", mix]);
  assert.equal(mixed.status, 1);
  assert.match(mixed.stdout + mixed.stderr, /^star: error: .* several thresholds, and no --threshold/m);
  assert.ok(!existsSync(join(dir, "mixed")));
}
console.log("ok: several thresholds fail the job, in one partition or apart, and it writes nothing");

compare("a private round", ONE_PROCESS, [writePrivateRound(dir)]);
assert.match(rowsIn(join(dir, "a private round")), /"estimate":/);

const junk = join(dir, "junk.ndjson");
writeFileSync(junk, fileOf(MISLEADING_LINES));
compare("only bad lines", ONE_PROCESS, [junk]);

const failed = submit(dir, ONE_PROCESS, ["--star", STAR, "--memory", "lots", "--output", "failed", junk]);
assert.notEqual(failed.status, 0);
assert.match(failed.stdout + failed.stderr, /star aggregate failed with status 2: star: error: /);
assert.ok(!existsSync(join(dir, "failed")));
console.log("ok: a failing star fails the job, which writes nothing");

const killer = join(dir, "star-then-kill");
writeFileSync(killer, '#!/bin/sh\n"$CHECKED_STAR" "$@" && touch "$0.ran"\nkill -KILL $PPID\n', {
  mode: 0o755,
});
process.env.CHECKED_STAR = STAR;
const killed = submit(dir, ONE_PROCESS, [
  "--star",
  killer,
  "--partitions=1",
  `--threshold=${THRESHOLD}`,
  "--output",
  "killed",
  ...inputs,
]);
assert.notEqual(killed.status, 0);
assert.ok(existsSync(`${killer}.ran`), killed.stdout + killed.stderr);
assert.deepEqual(readdirSync(killed.temporary), []);
console.log("ok: a task that is killed once its rows are written leaves nothing");

const globbed = submit(dir, ONE_PROCESS, ["--star", STAR, "--output", "globbed", "*.gz"]);
assert.equal(globbed.status, 1);
assert.match(globbed.stdout + globbed.stderr, /star: error: .*'.+:.+', whose name has a colon/);
console.log("ok: a name that a glob cannot pass is named");

const dummied = await releaseBatch(dir, "--threshold 20 --epsilon 1 --delta 1e-8", (value) => value);
assert.ok(dummied.summary.lines > dummied.posted, "the batch has no dummies");
compareWithCollect("a private batch", TWO_EXECUTORS, dummied);
const layered = await releaseBatch(dir, "--threshold 5 --layers 2 --field f255", (value) => [
  value,
  value % 2,
]);
compareWithCollect("a layered batch", ONE_PROCESS, layered);
// One value takes a second padding, and fits all the same.
const flat = await releaseBatch(dir, "--threshold 5", (value) => (value === 2 ? "long".repeat(20) : value));
compareWithCollect("a flat batch", ONE_PROCESS, flat);
compareWithCollect("a batch of forms", ONE_PROCESS, await releaseForms(dir, "--threshold 5"));
const privateForms = await releaseForms(dir, "--threshold 20 --epsilon 1 --delta 1e-8");
compareWithCollect("a private batch of forms", ONE_PROCESS, privateForms);

const unopened = submitBatch(flat, ONE_PROCESS, [
  "--output",
  "unopened",
  junk,
  join(layered.dir, "batch.ndjson"),
]);
assert.equal(unopened.status, 1);
assert.match(unopened.stdout + unopened.stderr, /star: error: the input has no valid report/);
assert.deepEqual(JSON.parse(readFileSync(join(flat.dir, "unopened/summary.json"), "utf8")).reasons, {
  unopened: 1 + MISLEADING_LINES.length + layered.summary.lines,
});
console.log("ok: junk, and a batch for another key, are counted as unopened");

const cut = submitBatch(flat, ONE_PROCESS, ["--star", killer, "--output", "cut", "batch.ndjson"]);
assert.notEqual(cut.status, 0);
assert.notDeepEqual(readdirSync(cut.temporary), [], "no task was killed while it held the key");
assertKeyIsGone(flat, cut);
console.log("ok: a task that is killed while it opens lines leaves no key");

for (const [flag, complaint] of [
  ["--gateway-key", /gateway.pub is not the gateway.key/],
  ["--accept", /gateway.pub is not a star.json/],
] as const) {
  const refused = submitBatch(flat, ONE_PROCESS, [
    flag,
    "gateway.pub",
    "--output",
    "refused",
    "batch.ndjson",
  ]);
  assert.equal(refused.status, 2);
  assert.match(refused.stdout + refused.stderr, complaint);
}
console.log("ok: a wrong file is named before any task runs");
