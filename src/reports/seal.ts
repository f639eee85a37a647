// The client's side of the oblivious path: the gateway's public keys, and the stage that seals to them.

import { existsSync, readFileSync } from "node:fs";
import { formatSealed } from "../delivery/mailbox.js";
import { StarError } from "../errors.js";
import { attempt } from "../files/system-error.js";
import { nativeHpke } from "../native/hpke.js";
import { createSealer, type Sealer } from "../ohttp/sealed-report.js";
import { type Converted, convertLines, type SourceChunk, stageOf } from "./chunks.js";
import { plainReport } from "./sealed-lines.js";

/** The bytes of a `gateway.pub`, and what seals to them. */
export async function readGatewayPub(path: string): Promise<{ keys: Uint8Array; seal: Sealer }> {
  if (!existsSync(path)) {
    throw new StarError(
      "MISSING",
      `${path} does not exist`,
      "copy gateway.pub from the gateway's operator, and name it with --gateway or its folder with --dir",
    );
  }
  const keys = new Uint8Array(attempt(`read ${path}`, () => readFileSync(path)));
  try {
    return { keys, seal: await createSealer(keys, nativeHpke) };
  } catch (error) {
    throw error instanceof StarError
      ? new StarError(error.code, `${path}: ${error.message}`, error.hint)
      : error;
  }
}

export async function sealChunk({ keys, ...piece }: SourceChunk & { keys: Uint8Array }): Promise<Converted> {
  const seal = await createSealer(keys, nativeHpke);
  return convertLines(piece, async (line) => {
    const report = plainReport(line);
    return "kind" in report ? report : formatSealed((await seal(Buffer.from(report.text))).sealed);
  });
}

export const sealStage = stageOf(import.meta.url, sealChunk);
