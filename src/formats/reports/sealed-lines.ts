// The two kinds of line on the oblivious path: a report, and a sealed report.

import { isObject, parseJson } from "../../protocol/json.js";
import { REQUEST_OVERHEAD } from "../../protocol/ohttp/encapsulation.js";
import { MAX_SEALED_BYTES } from "../../protocol/ohttp/report-message.js";
import { lookalikeOf, looksLike } from "../../protocol/own-files.js";
import { checkBody, formatReport } from "../../protocol/report.js";
import type { Fault, Round } from "../../protocol/round.js";
import { decodeQuickly, fromBase64urlPooled } from "./report-lines.js";

export interface PlainReport {
  readonly round: Round;
  /** Without a line ending. */
  readonly text: string;
  readonly ciphertextBytes: number;
}

const WRITERS_SPELLING = /^\{"round":"([^"]+)","tag":"([^"]+)","share":"([^"]+)","ciphertext":"([^"]+)"\}$/;
let latestRound: Round | undefined;

/** Most lines are good, are in the writer's spelling, and have the round of the one before. They need no parser. */
function likeTheLatest(bytes: Uint8Array): PlainReport | undefined {
  const round = latestRound;
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString("latin1");
  const [, label, ...members] = WRITERS_SPELLING.exec(text) ?? [];
  if (round === undefined || label !== round.label) return undefined;
  const [tag, share, ciphertext] = members.map(fromBase64urlPooled);
  if (!tag || !share || !ciphertext || checkBody(round, { tag, share, ciphertext })) return undefined;
  return { round, text, ciphertextBytes: ciphertext.length };
}

/**
 * Checks a report and writes it anew in the writer's spelling. Other members, spaces and escapes could
 * mark a client, or read as a line break to some program, and none of them survives this.
 */
export function plainReport(bytes: Uint8Array): PlainReport | Fault {
  const usual = likeTheLatest(bytes);
  if (usual) return usual;
  const report = decodeQuickly(bytes);
  if ("kind" in report) return report;
  const { round, ciphertext } = report;
  latestRound = round;
  return { round, text: formatReport(round.label, report), ciphertextBytes: ciphertext.length };
}

export function parseSealed(line: Buffer): Uint8Array | Fault {
  const value = parseJson(line.toString());
  if (value === undefined) return { kind: "not-json", reason: "not JSON, or cut short" };
  if (!isObject(value) || value.sealed === undefined) {
    const found = lookalikeOf(value, "sealed");
    const what = found ? looksLike(found) : 'it has no "sealed"';
    return { kind: "not-sealed", reason: `not a sealed report: ${what}` };
  }
  const sealed = fromBase64urlPooled(value.sealed);
  if (sealed && sealed.length >= REQUEST_OVERHEAD && sealed.length <= MAX_SEALED_BYTES) return sealed;
  return {
    kind: "bad-sealed",
    reason: `"sealed" is not ${REQUEST_OVERHEAD} to ${MAX_SEALED_BYTES} bytes in unpadded base64url`,
  };
}
