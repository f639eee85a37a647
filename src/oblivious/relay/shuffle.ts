// The relay in a pipe. It passes on nothing but the sealed bytes, not even the order in which they came.

import { type Converted, convertLines, type SourceChunk, stageOf } from "../../formats/reports/chunks.js";
import { parseSealed } from "../../formats/reports/sealed-lines.js";
import { Shuffle } from "../../platform/spill/shuffle.js";
import { linesOf } from "../../platform/text/lines.js";
import { formatSealed } from "../../protocol/mail.js";

/** What the gateway sees of sealed reports that no shuffle hides. */
export interface Marks {
  readonly keyIds: Set<number>;
  readonly lengths: Set<number>;
}

export function stripChunk(piece: SourceChunk): Converted & Marks {
  const marks: Marks = { keyIds: new Set(), lengths: new Set() };
  const converted = convertLines(piece, (line) => {
    const sealed = parseSealed(line);
    if ("kind" in sealed) return sealed;
    // The key identifier is the first byte (RFC 9458 §4.1).
    marks.keyIds.add(sealed[0]);
    marks.lengths.add(sealed.length);
    return formatSealed(sealed);
  });
  return { ...converted, ...marks };
}

export const stripStage = stageOf(import.meta.url, stripChunk);

export class ShuffledLines extends Shuffle {
  write(bytes: Uint8Array<ArrayBuffer>): void {
    for (const line of linesOf({ bytes, firstLine: 1 })) this.add(`${line.bytes.toString("latin1")}\n`);
  }
}
