// A real mailbox's batch, with all that a stranger can get into one, and what `star collect` makes of it.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Summary } from "../../src/formats/results/summary.js";
import { nativeHpke } from "../../src/kernels/native/hpke.js";
import { digestOfKey, formatSealed, GATEWAY_KEY_HEADER, MAIL_MEDIA_TYPE } from "../../src/protocol/mail.js";
import { createSealer } from "../../src/protocol/ohttp/sealed-report.js";
import { startServer } from "../../src/testing/servers.js";
import { star, times } from "./inputs.js";

const TOKEN = "collector-secret";

export interface Batch {
  /** Holds `gateway.key`, `batch.ndjson`, and the epoch's parameters as `epoch.json`. */
  readonly dir: string;
  readonly posted: number;
  /** How many lines were made to be rejected, under the job's reasons. */
  readonly reasons: Record<string, number>;
  /** From `collect`. */
  readonly rows: string;
  readonly summary: Summary;
}

/** Each report three times: as another epoch's, as STARLite's, and with another length or collection. */
function misfits(reports: readonly string[]): string[] {
  return reports.flatMap((line, index) => {
    const report = JSON.parse(line);
    const ciphertext = Buffer.from(report.ciphertext, "base64url");
    // A private round's label has the length, so there a report with any other is no report at all.
    const resized = report.round.startsWith("3.")
      ? { round: report.round.replace(".web.", ".app.") }
      : { ciphertext: randomBytes(ciphertext.length + [1, -1, -64][index % 3]).toString("base64url") };
    const changes = [
      { round: report.round.replace(".0.web", ".1.web") },
      { round: report.round.replace(".star.", ".lite.") },
      resized,
    ];
    return changes.map((change) => JSON.stringify({ ...report, ...change }));
  });
}

async function mailOf(gateway: Uint8Array, reports: readonly string[]) {
  const seal = await createSealer(gateway, nativeHpke);
  const sealAll = (lines: readonly string[]): Promise<Uint8Array[]> =>
    Promise.all(lines.map(async (line) => (await seal(Buffer.from(line))).sealed));
  // A report that is sealed twice is two lines of the batch.
  const honest = await sealAll([...reports, ...reports.slice(0, 7)]);
  const shortest = reports.filter(({ length }) => length === reports[0].length);
  const unfit = await sealAll(misfits(shortest.slice(0, 40)));
  const junk = [
    ...honest.slice(0, 5).map((sealed) => sealed.map((byte, at) => (at === 100 ? byte ^ 1 : byte))),
    ...(await sealAll(["x", "{}"].map((text) => text.padEnd(reports[0].length)))),
  ];
  return {
    lines: [...honest, ...unfit, ...junk].map(formatSealed),
    reasons: { "other-parameters": unfit.length, unopened: junk.length },
  };
}

export async function releaseBatch(
  parent: string,
  keygen: string,
  measurementOf: (value: number) => unknown,
): Promise<Batch> {
  const dir = mkdtempSync(join(parent, "batch-"));
  const read = (name: string): Buffer => readFileSync(join(dir, name));
  writeFileSync(join(dir, "collector.token"), TOKEN);
  star(dir, ["ohttp", "keygen"]);
  star(dir, `keygen --seed batch --collection web ${keygen}`.split(" "));
  // Of these values, the first few are common and the rest are lone.
  const measurements = times(900, (i) => JSON.stringify(measurementOf(i < 880 ? i % 3 : i)));
  const gateway = read("gateway.pub");
  const { lines, reasons } = await mailOf(
    gateway,
    star(dir, ["encode", "--no-strict", "--seed", "spark"], measurements),
  );

  const server = await startServer(dir, "randomness -j 1 --quota 10000 --mailbox mail");
  try {
    const mail = `${server.url}/web/mail`;
    const headers = { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: digestOfKey(gateway) };
    for (let at = 0; at < lines.length; at += 100) {
      const body = lines.slice(at, at + 100).join("\n");
      const answer = await fetch(`${mail}/0`, { method: "POST", headers, body });
      assert.equal(answer.status, 202, await answer.text());
    }
    star(dir, ["rotate"]);
    const get = async (url: string): Promise<string> =>
      (await fetch(url, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
    writeFileSync(join(dir, "epoch.json"), JSON.stringify(JSON.parse(await get(mail)).epochs[0].parameters));
    writeFileSync(join(dir, "batch.ndjson"), await get(`${mail}/0`));
    const [token, results] = [join(dir, "collector.token"), join(dir, "results")];
    star(dir, ["collect", "--mailbox", server.url, "--token-file", token, "--results", results]);
  } finally {
    await server.stop();
  }
  return {
    dir,
    posted: lines.length,
    reasons,
    rows: read("results/web/0.ndjson").toString("latin1"),
    summary: JSON.parse(read("results/web/0.summary.json").toString()),
  };
}
