// The gateway in a pipe: sealed reports in, reports out.

import { openBase } from "../../kernels/native/hpke-batch.js";
import type { Memo } from "../../platform/threads/pool.js";
import { placeInfo, unpackPlace } from "../../protocol/form.js";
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
import { checkBody, formatReport } from "../../protocol/report.js";
import type { Fault, Round } from "../../protocol/round.js";
import { type Converted, convertLines, type SourceChunk, stageOf } from "../reports/chunks.js";
import { ONLY_IN_FORMS, parseSealed, plainReport } from "../reports/sealed-lines.js";
import { fitting } from "./admission.js";

interface OpenTask extends SourceChunk {
  readonly keys: GatewayKey[];
  /** Reports that were made under any others are rejected. */
  readonly parameters?: Parameters;
  /** The labels of the questions' rounds that are taken. By default any is. */
  readonly asked?: ReadonlySet<string>;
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

/** A place does not say which key it is sealed to. All those of a round have one, so the last that fitted goes first. */
function placeOpener(keys: readonly GatewayKey[], round: Round): (sealed: Uint8Array) => string | Fault {
  const openers = keys.map(({ privateKey }) => openBase(privateKey, placeInfo(round)));
  return (sealed) => {
    for (const [index, open] of openers.entries()) {
      const bytes = open(sealed);
      if (!bytes) continue;
      if (index > 0) openers.unshift(...openers.splice(index, 1));
      const body = unpackPlace(round, bytes);
      return checkBody(round, body) ?? formatReport(round.label, body);
    }
    return { kind: "unopened", reason: `does not open: ${UNDECRYPTABLE.reason}` };
  };
}

interface Openers {
  readonly unseal: ReturnType<typeof batchUnsealer>;
  /** By label. A relay's shuffle mixes the rounds. */
  readonly places: Map<string, ReturnType<typeof placeOpener>>;
}

/** Senders choose labels. */
const MAX_OPENERS = 512;

const OTHER_PARAMETERS: Fault = { kind: "other-parameters", reason: "not made under its epoch's parameters" };

/** `places` counts the lines of each question's round, whether or not they open. */
export function openChunk(
  { keys, parameters, asked, ...piece }: OpenTask,
  memo: Memo<Openers>,
): Converted & { places: Map<string, number> } {
  // Importing a key costs as much as opening several lines, and a stage has one set of keys.
  const openers: Openers = memo.get("openers") ?? { unseal: batchUnsealer(keys), places: new Map() };
  memo.set("openers", openers);
  const fits = parameters ? fitting(parameters) : () => true;
  const places = new Map<string, number>();
  function openPlace(sealed: Uint8Array, round: Round): string | Fault {
    const { label } = round;
    if (asked && !asked.has(label)) return OTHER_PARAMETERS;
    places.set(label, (places.get(label) ?? 0) + 1);
    if (openers.places.size >= MAX_OPENERS) openers.places.clear();
    const open = openers.places.get(label) ?? placeOpener(keys, round);
    openers.places.set(label, open);
    return open(sealed);
  }
  const converted = convertLines(piece, (line) => {
    const parsed = parseSealed(line);
    if ("kind" in parsed) return parsed;
    if (parsed.round) return openPlace(parsed.sealed, parsed.round);
    const request = openers.unseal(parsed.sealed);
    if (request.kind === "unopened") return { kind: "unopened", reason: `does not open: ${request.reason}` };
    if (request.kind === "refused")
      return { kind: "bad-request", reason: `bad request inside: ${request.reason}` };
    const report = plainReport(request.report);
    if ("kind" in report) return report;
    if (report.round.question) return ONLY_IN_FORMS;
    return fits(report.round, report.ciphertextBytes) ? report.text : OTHER_PARAMETERS;
  });
  return { ...converted, places };
}

export const openStage = stageOf(import.meta.url, openChunk);
