// The client's side of the oblivious path: the gateway's public keys, and the stage that seals to them.

import { readFileSync } from "node:fs";
import { StarError } from "../../errors.js";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { sealBase } from "../../kernels/native/hpke-batch.js";
import { errorCode, systemError } from "../../platform/files/system-error.js";
import { formatSealed } from "../../protocol/mail.js";
import { requestHeader, requestInfo } from "../../protocol/ohttp/encapsulation.js";
import { decodeKeyConfigs } from "../../protocol/ohttp/key-config.js";
import { encodeReportRequest } from "../../protocol/ohttp/report-message.js";
import { createSealer, type Sealer } from "../../protocol/ohttp/sealed-report.js";
import { wrongFile } from "../../protocol/own-files.js";
import { type Converted, convertLines, type SourceChunk, stageOf } from "./chunks.js";
import { plainReport } from "./sealed-lines.js";

function readKeys(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    if (errorCode(error) !== "ENOENT") throw systemError(`read ${path}`, error);
    throw new StarError(
      "MISSING",
      `${path} does not exist`,
      "copy gateway.pub from the gateway's operator, and name it with --gateway or its folder with --dir",
    );
  }
}

/** The bytes of a `gateway.pub`, and what seals to them. */
export async function readGatewayPub(path: string): Promise<{ keys: Uint8Array; seal: Sealer }> {
  const bytes = readKeys(path);
  const keys = new Uint8Array(bytes);
  try {
    return { keys, seal: await createSealer(keys, nativeHpke) };
  } catch (error) {
    if (!(error instanceof StarError)) throw error;
    throw (
      wrongFile(bytes.toString(), path, "gateway.pub") ??
      new StarError(error.code, `${path}: ${error.message}`, error.hint)
    );
  }
}

/** From a report to its sealed line, which gets no response. `keys` have passed `readGatewayPub`. */
export function batchSealer(keys: Uint8Array): (report: string) => string {
  const [{ keyId, publicKey }] = decodeKeyConfigs(keys);
  const header = requestHeader(keyId);
  const seal = sealBase(publicKey, requestInfo(keyId));
  return (report) => formatSealed(Buffer.concat([header, seal(encodeReportRequest(Buffer.from(report)))]));
}

export function sealChunk({ keys, ...piece }: SourceChunk & { keys: Uint8Array }): Converted {
  const seal = batchSealer(keys);
  return convertLines(piece, (line) => {
    const report = plainReport(line);
    return "kind" in report ? report : seal(report.text);
  });
}

export const sealStage = stageOf(import.meta.url, sealChunk);
