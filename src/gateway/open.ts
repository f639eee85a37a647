// The gateway in a pipe: sealed reports in, reports out.

import { nativeHpke } from "../native/hpke.js";
import type { GatewayKey } from "../ohttp/key-config.js";
import { createUnsealer } from "../ohttp/sealed-report.js";
import type { Parameters } from "../protocol/parameters.js";
import { type Converted, convertLines, type SourceChunk, stageOf } from "../reports/chunks.js";
import { parseSealed, plainReport } from "../reports/sealed-lines.js";
import { fitting } from "../store/admission.js";

interface OpenTask extends SourceChunk {
  readonly keys: GatewayKey[];
  /** Reports that were made under any others are rejected. */
  readonly parameters?: Parameters;
}

export async function openChunk({ keys, parameters, ...piece }: OpenTask): Promise<Converted> {
  // Importing the keys for each chunk costs about as much as a few of its hundreds of lines.
  const unseal = await createUnsealer(keys, nativeHpke);
  const fits = parameters ? fitting(parameters) : () => true;
  return convertLines(piece, async (line) => {
    const sealed = parseSealed(line);
    if ("kind" in sealed) return sealed;
    const request = await unseal(sealed);
    if (request.kind === "unopened") return { kind: "unopened", reason: `does not open: ${request.reason}` };
    if (request.kind === "refused")
      return { kind: "bad-request", reason: `bad request inside: ${request.reason}` };
    const report = plainReport(request.report);
    if ("kind" in report) return report;
    if (fits(report.round, report.ciphertextBytes)) return report.text;
    return { kind: "other-parameters", reason: "not made under its epoch's parameters" };
  });
}

export const openStage = stageOf(import.meta.url, openChunk);
