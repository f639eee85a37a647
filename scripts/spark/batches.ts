// A real mailbox's batch, with all that a stranger can get into one, and what `star collect` makes of it.

import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Summary } from "../../src/formats/results/summary.js";
import { formatForm } from "../../src/formats/store/forms.js";
import { readPublished } from "../../src/formats/store/key-folder.js";
import { nativeHpke } from "../../src/kernels/native/hpke.js";
import { encodePost } from "../../src/protocol/form.js";
import {
  FORM_MEDIA_TYPE,
  formatSealed,
  GATEWAY_KEY_HEADER,
  MAIL_MEDIA_TYPE,
} from "../../src/protocol/mail.js";
import { digestOfKey } from "../../src/protocol/ohttp/key-digest.js";
import { createSealer } from "../../src/protocol/ohttp/sealed-report.js";
import { formIn, reportsOf, sealPlaces } from "../../src/testing/forms.js";
import { startServer } from "../../src/testing/servers.js";
import { star, times } from "./inputs.js";

const TOKEN = "collector-secret";
const COLLECTOR = { authorization: `Bearer ${TOKEN}` };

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
    lines: [...honest, ...unfit, ...junk].map((sealed) => formatSealed(sealed)),
    reasons: { "other-parameters": unfit.length, unopened: junk.length },
  };
}

/** Makes the keys of both parties in a new folder. */
function withKeys(parent: string, keygen: string): string {
  const dir = mkdtempSync(join(parent, "batch-"));
  writeFileSync(join(dir, "collector.token"), TOKEN);
  star(dir, ["ohttp", "keygen"]);
  star(dir, `keygen --seed batch --collection web ${keygen}`.split(" "));
  return dir;
}

async function post(url: string, headers: Record<string, string>, body: string | Uint8Array): Promise<void> {
  const answer = await fetch(url, { method: "POST", headers, body: Buffer.from(body) });
  assert.ok(answer.ok, await answer.text());
}

/** Has `send` post to the collection's URL, closes the epoch, and collects it. */
async function release(
  dir: string,
  send: (url: string) => Promise<void>,
): Promise<Pick<Batch, "dir" | "rows" | "summary">> {
  const read = (name: string): Buffer => readFileSync(join(dir, name));
  const server = await startServer(dir, "randomness -j 1 --quota 10000 --mailbox mail");
  try {
    const mail = `${server.url}/web/mail`;
    await send(`${server.url}/web`);
    star(dir, ["rotate"]);
    const get = async (url: string): Promise<string> => (await fetch(url, { headers: COLLECTOR })).text();
    writeFileSync(join(dir, "epoch.json"), JSON.stringify(JSON.parse(await get(mail)).epochs[0].parameters));
    writeFileSync(join(dir, "batch.ndjson"), await get(`${mail}/0`));
    const [token, results] = [join(dir, "collector.token"), join(dir, "results")];
    star(dir, ["collect", "--mailbox", server.url, "--token-file", token, "--results", results]);
  } finally {
    await server.stop();
  }
  return {
    dir,
    rows: read("results/web/0.ndjson").toString("latin1"),
    summary: JSON.parse(read("results/web/0.summary.json").toString()),
  };
}

export async function releaseBatch(
  parent: string,
  keygen: string,
  measurementOf: (value: number) => unknown,
): Promise<Batch> {
  const dir = withKeys(parent, keygen);
  // Of these values, the first few are common and the rest are lone.
  const measurements = times(900, (i) => JSON.stringify(measurementOf(i < 880 ? i % 3 : i)));
  const gateway = readFileSync(join(dir, "gateway.pub"));
  const { lines, reasons } = await mailOf(
    gateway,
    star(dir, ["encode", "--no-strict", "--seed", "spark"], measurements),
  );
  const headers = { "content-type": MAIL_MEDIA_TYPE, [GATEWAY_KEY_HEADER]: digestOfKey(gateway) };
  const released = await release(dir, async (url) => {
    for (let at = 0; at < lines.length; at += 100)
      await post(`${url}/mail/0`, headers, lines.slice(at, at + 100).join("\n"));
  });
  return { ...released, posted: lines.length, reasons };
}

const QUESTIONS = { os: { about: "System", values: [0, 1] }, tool: { about: "Tools", most: 2, by: "os" } };

/** A batch of forms. One client's places are sealed a second time, and another's are damaged. */
export async function releaseForms(parent: string, keygen: string): Promise<Batch> {
  const dir = withKeys(parent, keygen);
  const form = formIn(dir, QUESTIONS);
  const parameters = readPublished(dir);
  const reports = times(200, (i) =>
    reportsOf(form, parameters, { os: [i % 2], tool: [i < 190 ? "common" : i] }),
  );
  const damaged = sealPlaces(form, reports[1]).map((sealed) =>
    sealed.map((byte, at) => (at === 40 ? byte ^ 1 : byte)),
  );
  const forms = [...[...reports, reports[0]].map((each) => sealPlaces(form, each)), damaged];
  const released = await release(dir, async (url) => {
    await post(`${url}/forms`, COLLECTOR, formatForm(form));
    for (const places of forms)
      await post(`${url}/forms/0`, { "content-type": FORM_MEDIA_TYPE }, encodePost(form, places));
  });
  return { ...released, posted: forms.length * form.places, reasons: { unopened: form.places } };
}
