// Results as `star collect` leaves them, made inside the test's own process.

import { createHash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { aggregate } from "../aggregator/driver.js";
import { summarize } from "../aggregator/ledger.js";
import { rowsPath, summaryPath } from "../collector/results.js";
import { ndjsonRows } from "../formats/results/row.js";
import { liteRandomness, makeReport } from "../protocol/client.js";
import { toMeasurement } from "../protocol/measurement.js";
import { DEFAULTS, MAX_THRESHOLD, type Parameters } from "../protocol/parameters.js";
import type { PublicParameters } from "../protocol/public-parameters.js";
import { liteSetup } from "../protocol/setup.js";
import { streamOf } from "./rounds.js";

export const times = <T>(count: number, value: T): T[] => Array.from({ length: count }, () => value);

export function reportsOf(values: readonly unknown[], chosen: Partial<Parameters>): string[] {
  const setup = liteSetup({ ...DEFAULTS, collection: "app", epoch: 0, threshold: 3, ...chosen });
  return values.map((value) => {
    const measurement = toMeasurement(value, null, chosen.layers);
    return makeReport(setup, measurement, liteRandomness(setup, measurement));
  });
}

/** Spoils each report's share, so that its group cannot open. */
export function withBadShares(reports: readonly string[]): string[] {
  return reports.map((line, i) => {
    const report = JSON.parse(line);
    const share = Buffer.from(report.share, "base64url");
    share[20] ^= i + 1;
    return JSON.stringify({ ...report, share: share.toString("base64url") });
  });
}

/** For reports that stand for a sample already drawn. */
export const PRIVATE = {
  threshold: 20,
  auxBytes: 0,
  privacy: { epsilon: 1, delta: 1e-8, rate: 0.249, dummySizes: 19, dummyWeight: 1.6 },
} as const;

/** `edit` changes the rows before their digest is taken. `period` dates the rounds alone, as in an older summary. */
export async function writeEpoch(
  folder: string,
  epoch: number,
  reports: readonly string[],
  { final = true, edit = (rows: string): string => rows, period = undefined as number | undefined } = {},
): Promise<void> {
  const source = { name: "reports", bytes: streamOf(Buffer.from(reports.join("\n"))) };
  const aggregation = await aggregate([source], {
    jobs: 1,
    memory: 64 << 20,
    lowestThreshold: 1,
    threshold: MAX_THRESHOLD,
  });
  const layout = { aux: true, round: true, perReport: false, layered: aggregation.ledger.layered };
  const text = edit([...ndjsonRows(aggregation.rows(), layout)].join(""));
  const rows = createHash("sha256").update(text).digest("hex");
  const published = { ...DEFAULTS, collection: "app", epoch: 0, period } as PublicParameters;
  const summary = {
    ...summarize(aggregation.ledger, period ? { published } : undefined),
    collection: basename(folder),
    epoch,
    rows,
    inputs: "",
    final,
  };
  aggregation.close();
  mkdirSync(folder, { recursive: true });
  writeFileSync(rowsPath(folder, epoch), text);
  writeFileSync(summaryPath(folder, epoch), JSON.stringify(summary));
}
