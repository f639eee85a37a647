// The two kinds of line on the oblivious path: a report, and a sealed report.

import { asBuffer } from "../../platform/text/lines.js";
import { isObject, parseJson } from "../../protocol/json.js";
import { REQUEST_OVERHEAD } from "../../protocol/ohttp/encapsulation.js";
import { MAX_SEALED_BYTES } from "../../protocol/ohttp/report-message.js";
import { lookalikeOf, looksLike } from "../../protocol/own-files.js";
import { checkBody, formatReport } from "../../protocol/report.js";
import { type Fault, parseRound, type Round } from "../../protocol/round.js";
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
  const text = asBuffer(bytes).toString("latin1");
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

/** A mailbox holds a form to its places in each round. A line that is sealed alone would get past that. */
export const ONLY_IN_FORMS: Fault = {
  kind: "other-parameters",
  reason: "a question's report travels only in a form",
};

export interface SealedLine {
  readonly sealed: Uint8Array;
  /** Of a form's place. A report of the collection's own round holds its label inside. */
  readonly round?: Round | undefined;
}

let latestPlace: Round | Fault | undefined;

/** A batch has each round's places together. Any other `round` could mark the line's sender, and is ignored. */
function roundOfPlace(label: unknown): Round | Fault | undefined {
  if (typeof label !== "string" || !label.startsWith("4.")) return undefined;
  if (!latestPlace || !("label" in latestPlace) || latestPlace.label !== label)
    latestPlace = parseRound(label);
  return latestPlace;
}

export function parseSealed(line: Buffer): SealedLine | Fault {
  const value = parseJson(line.toString());
  if (value === undefined) return { kind: "not-json", reason: "not JSON, or cut short" };
  if (!isObject(value) || value.sealed === undefined) {
    const found = lookalikeOf(value, "sealed");
    const what = found ? looksLike(found) : 'it has no "sealed"';
    return { kind: "not-sealed", reason: `not a sealed report: ${what}` };
  }
  const sealed = fromBase64urlPooled(value.sealed);
  const round = roundOfPlace(value.round);
  if (round && "kind" in round) return round;
  if (sealed && sealed.length >= REQUEST_OVERHEAD && sealed.length <= MAX_SEALED_BYTES)
    return { sealed, round };
  return {
    kind: "bad-sealed",
    reason: `"sealed" is not ${REQUEST_OVERHEAD} to ${MAX_SEALED_BYTES} bytes in unpadded base64url`,
  };
}
