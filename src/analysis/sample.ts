// The paper's workload: 256-bit measurements whose frequencies follow Zipf's law.

import { createCipheriv, hash, randomBytes } from "node:crypto";
import { least } from "../kernels/privacy/binomial.js";

export interface Workload {
  readonly count: number;
  /** How many different measurements there can be. */
  readonly support: number;
  readonly exponent: number;
  /** The canonical bytes of each aux, or 0 for none. */
  readonly auxBytes: number;
  readonly seed?: string | undefined;
}

const BATCH = 1024;
const DRAW_BYTES = 6;

/** The running total of the weights 1 / rank^exponent. */
function cumulativeWeights({ support, exponent }: Workload): Float64Array {
  let total = 0;
  return Float64Array.from({ length: support }, (_, index) => {
    total += (index + 1) ** -exponent;
    return total;
  });
}

function rankAt(cumulative: Float64Array, fraction: number): number {
  const target = fraction * cumulative[cumulative.length - 1];
  return least(0, cumulative.length - 2, (rank) => cumulative[rank] > target);
}

/** Yields NDJSON lines. Ranks and aux have a stream each, so that aux does not change the measurements. */
export function* sample(workload: Workload): Generator<string> {
  const { count, auxBytes, seed = randomBytes(32).toString("hex") } = workload;
  const [ranks, auxes] = ["ranks", "aux"].map((purpose) =>
    createCipheriv(
      "aes-256-ctr",
      hash("sha256", `star sample ${purpose}\0${seed}`, "buffer"),
      Buffer.alloc(16),
    ),
  );
  const cumulative = cumulativeWeights(workload);
  const auxLength = Math.max(0, auxBytes - 2);

  for (let done = 0; done < count; done += BATCH) {
    const draws = ranks.update(Buffer.alloc(BATCH * DRAW_BYTES));
    const letters = auxes.update(Buffer.alloc((BATCH * auxLength * 3) / 4)).toString("base64url");
    for (let i = 0; i < Math.min(BATCH, count - done); i++) {
      const rank = rankAt(cumulative, draws.readUIntLE(i * DRAW_BYTES, DRAW_BYTES) / 2 ** (8 * DRAW_BYTES));
      // A rank is the same value in every run, so that samples can be added together.
      const measurement = hash("sha256", `star sample value ${rank}`, "base64url");
      const aux = auxBytes === 0 ? "" : `,"aux":"${letters.slice(i * auxLength, (i + 1) * auxLength)}"`;
      yield `{"measurement":"${measurement}"${aux}}\n`;
    }
  }
}
