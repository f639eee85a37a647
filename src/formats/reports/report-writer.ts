// The lines of a batch. Reports are made group by group, and each goes straight to its place, with no string between.

import type { Sealed } from "../../kernels/native/gcm.js";
import { concatOwned } from "../../platform/text/lines.js";
import { toBase64url } from "../../protocol/base64url.js";
import { FIELDS } from "../../protocol/fields.js";
import { BEFORE_CIPHERTEXT, LINE_END, lineLength, lineStart } from "../../protocol/report.js";
import type { Round } from "../../protocol/round.js";

const DIGITS = Buffer.from("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
/** The two characters for each twelve bits. */
const PAIRS = new Uint16Array(1 << 12).map((_, bits) => (DIGITS[bits >> 6] << 8) | DIGITS[bits & 63]);

const BETWEEN = Buffer.from(BEFORE_CIPHERTEXT);
const END = Buffer.from(`${LINE_END}\n`);

export class ReportWriter {
  private readonly starts = [0];
  private readonly bytes: Buffer;
  private readonly view: DataView;
  private at = 0;

  /** `ciphertextBytes` has a length for each line. */
  constructor(
    private readonly round: Round,
    ciphertextBytes: readonly number[],
  ) {
    for (const [i, length] of ciphertextBytes.entries())
      this.starts.push(this.starts[i] + lineLength(round, length));
    this.bytes = Buffer.alloc(this.starts[ciphertextBytes.length]);
    this.view = new DataView(this.bytes.buffer);
  }

  /** Writes a group's reports, each as the line that `indexes` names. */
  write(indexes: readonly number[], tag: Uint8Array, { bytes, bounds }: Sealed): void {
    const { label, field } = this.round;
    const start = Buffer.from(lineStart(label, toBase64url(tag)), "latin1");
    for (let i = 0; i < indexes.length; i++) {
      const ciphertext = bounds[2 * i] + FIELDS[field].shareBytes;
      this.at = this.starts[indexes[i]];
      this.put(start);
      this.putBase64url(bytes, bounds[2 * i], ciphertext);
      this.put(BETWEEN);
      this.putBase64url(bytes, ciphertext, bounds[2 * i + 1]);
      this.put(END);
    }
  }

  /** All the lines, or those that are `wanted`. */
  lines(wanted?: readonly boolean[]): Buffer {
    const { bytes, starts } = this;
    if (!wanted) return bytes;
    return concatOwned(wanted.flatMap((is, i) => (is ? [bytes.subarray(starts[i], starts[i + 1])] : [])));
  }

  private put(text: Uint8Array): void {
    this.bytes.set(text, this.at);
    this.at += text.length;
  }

  /** On so few bytes, a loop beats a call to Node's codec. What follows writes over up to two spare characters. */
  private putBase64url(bytes: Uint8Array, from: number, to: number): void {
    for (let i = from, at = this.at; i < to; i += 3, at += 4) {
      const bits = (bytes[i] << 16) | (i + 1 < to ? bytes[i + 1] << 8 : 0) | (i + 2 < to ? bytes[i + 2] : 0);
      this.view.setInt32(at, (PAIRS[bits >> 12] << 16) | PAIRS[bits & 0xfff]);
    }
    this.at += Math.ceil(((to - from) * 4) / 3);
  }
}
