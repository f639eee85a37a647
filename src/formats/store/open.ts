// The gateway in a pipe: sealed reports in, reports out.

import { openBase } from "../../kernels/native/hpke-batch.js";
import type { Memo } from "../../platform/threads/pool.js";
import {
  checkHeader,
  HEADER_LENGTH,
  requestInfo,
  UNDECRYPTABLE,
  type Unopened,
} from "../../protocol/ohttp/encapsulation.js";
import type { GatewayKey } from "../../protocol/ohttp/key-config.js";
import { decodeReportRequest, type ReportRequest } from "../../protocol/ohttp/report-message.js";
import type { Parameters } from "../../protocol/parameters.js";
import { type Converted, convertLines, type SourceChunk, stageOf } from "../reports/chunks.js";
import { parseSealed, plainReport } from "../reports/sealed-lines.js";
import { fitting } from "./admission.js";

interface OpenTask extends SourceChunk {
  readonly keys: GatewayKey[];
  /** Reports that were made under any others are rejected. */
  readonly parameters?: Parameters;
}

/** As `createUnsealer`, for requests that get no response. */
function batchUnsealer(keys: readonly GatewayKey[]): (sealed: Uint8Array) => ReportRequest | Unopened {
  const openers = new Map(
    keys.map(({ keyId, privateKey }) => [keyId, openBase(privateKey, requestInfo(keyId))]),
  );
  return (sealed) => {
    const fault = checkHeader(sealed, openers);
    if (fault) return fault;
    const request = openers.get(sealed[0])?.(sealed.subarray(HEADER_LENGTH));
    return request ? decodeReportRequest(request) : UNDECRYPTABLE;
  };
}

export function openChunk(
  { keys, parameters, ...piece }: OpenTask,
  memo: Memo<ReturnType<typeof batchUnsealer>>,
): Converted {
  // Importing a key costs as much as opening several lines, and a stage has one set of keys.
  const unseal = memo.get("unseal") ?? batchUnsealer(keys);
  memo.set("unseal", unseal);
  const fits = parameters ? fitting(parameters) : () => true;
  return convertLines(piece, (line) => {
    const sealed = parseSealed(line);
    if ("kind" in sealed) return sealed;
    const request = unseal(sealed);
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
