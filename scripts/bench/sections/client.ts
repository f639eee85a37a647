import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { finishQuery } from "../../../dist/encoder/query.js";
import { makeShares } from "../../../dist/kernels/field/kernel.js";
import { Gcm } from "../../../dist/kernels/native/gcm.js";
import { coefficientsOf } from "../../../dist/kernels/native/openssl.js";
import { deriveSharing } from "../../../dist/protocol/adss.js";
import { FIELD_NAMES, FIELDS, type FieldName, X_BYTES } from "../../../dist/protocol/fields.js";
import { lastPlaintext } from "../../../dist/protocol/plaintext.js";
import { MAX_ELEMENTS } from "../../../dist/protocol/randomness.js";
import { formatReport } from "../../../dist/protocol/report.js";
import { paragraphs, table, whole } from "../markdown.js";
import { checkedAggregate, median, medians } from "../measure.js";
import { type Options, scaled } from "../options.js";
import { partiesFor } from "../parties.js";

const BATCH_SIZES = [1, 16, 128, MAX_ELEMENTS];

const newMeasurement = (): string => JSON.stringify(randomBytes(32).toString("base64url"));

/** Median milliseconds by step. Just enough clients send one value, so every report is needed to open it. */
async function timeClients(
  options: Options,
  field: FieldName,
  threshold: number,
): Promise<Map<string, number>> {
  const { setup, ask, answer } = await partiesFor(options, { field, threshold });
  const { round, parameters } = setup;
  const measurement = newMeasurement();
  const samples = new Map<string, number[]>();

  function step<T>(name: string, work: () => T): T {
    const start = performance.now();
    const result = work();
    const elapsed = performance.now() - start;
    samples.set(name, [...(samples.get(name) ?? []), elapsed]);
    return result;
  }

  const lines = Array.from({ length: threshold }, () => {
    const query = step("hash and blind", () => ask([measurement]));
    const answered = { setup, query, answer: answer(query) };
    const r = step("verify the proof and unblind", () => finishQuery(answered));
    const sharing = step("derive the tag and keys", () => deriveSharing(round, r));
    const coefficients = step("expand the polynomial", () => coefficientsOf(round, sharing));
    const share = step("evaluate the share", () =>
      makeShares(FIELDS[field], coefficients, randomBytes(X_BYTES)),
    );
    const ciphertext = step("pad and encrypt", () =>
      new Gcm(sharing.key, share.length)
        .seal(share, [lastPlaintext(measurement, undefined, parameters)])
        .bytes.subarray(share.length),
    );
    return step(
      "write the line",
      () => `${formatReport(round.label, { tag: sharing.tag, share, ciphertext })}\n`,
    );
  });

  const [measurements, reports] = ["values", "reports"].map((name) =>
    join(options.dir, `${name}-${field}.ndjson`),
  );
  writeFileSync(measurements, `${measurement}\n`.repeat(threshold));
  writeFileSync(reports, lines.join(""));
  await checkedAggregate(options, { measurements, count: threshold, field, threshold }, reports);

  const times = new Map([...samples].map(([name, values]) => [name, median(values)]));
  const total = [...times.values()].reduce((sum, time) => sum + time);
  return times.set("**total**", total);
}

async function serverRows(options: Options): Promise<string[][]> {
  const { setup, ask, answer } = await partiesFor(options, { threshold: 1000 });
  const rows: string[][] = [];
  for (const size of BATCH_SIZES) {
    const query = ask(Array.from({ length: size }, newMeasurement));
    // Throws unless the proof holds, and warms the code up.
    finishQuery({ setup, query, answer: answer(query) });
    const requests = Math.ceil(scaled(options, 512) / size);
    const { milliseconds } = await medians(options.runs, async () => {
      const start = performance.now();
      for (let i = 0; i < requests; i++) answer(query);
      return { milliseconds: (performance.now() - start) / requests };
    });
    rows.push([whole(size), `${milliseconds.toFixed(2)} ms`, whole((1000 * size) / milliseconds)]);
  }
  return rows;
}

export async function client(options: Options): Promise<string> {
  const threshold = scaled(options, 1000);
  const columns: Map<string, number>[] = [];
  for (const field of FIELD_NAMES) columns.push(await timeClients(options, field, threshold));
  const steps = [...columns[0].keys()].map((name) => [
    name,
    ...columns.map((times) => `${times.get(name)?.toFixed(3)} ms`),
  ]);
  return paragraphs(
    `One client at threshold ${whole(threshold)}, without aux: medians over ${whole(threshold)} clients that share no work, on one thread of a running process.`,
    table(["step", ...FIELD_NAMES], steps),
    "The randomness server on one thread, with the check of each element and the proof, but no JSON or I/O:",
    table(["elements in a request", "time for a request", "elements a second"], await serverRows(options)),
  );
}
