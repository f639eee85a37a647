// The message phase of `protocol/client.ts` for a batch, in which equal measurements share one polynomial.

import { createHmac, randomBytes } from "node:crypto";
import { makeShares } from "../../kernels/field/kernel.js";
import { Gcm, type Sealed } from "../../kernels/native/gcm.js";
import { hkdf } from "../../kernels/native/hmac.js";
import { coefficientsOf } from "../../kernels/native/openssl.js";
import { free } from "../../platform/spill/free.js";
import type { Memo } from "../../platform/threads/pool.js";
import { deriveSharing, type Sharing } from "../../protocol/adss.js";
import { FIELDS, X_BYTES } from "../../protocol/fields.js";
import { ciphertextLength, lastPlaintext, outerPlaintext } from "../../protocol/plaintext.js";
import type { ReportBody } from "../../protocol/report.js";
import type { Round } from "../../protocol/round.js";
import type { Setup } from "../../protocol/setup.js";
import { ReportWriter } from "./report-writer.js";

/** Many measurements, in which each distinct value stands once. */
export interface PackedMeasurements {
  readonly count: number;
  /** Each value's last part. */
  readonly parts: readonly string[];
  /** For each layer of each measurement, the index of its value. */
  readonly choices: Uint32Array;
  /** By measurement. It ends with the last that has any. */
  readonly aux: readonly (string | undefined)[];
}

export interface ReportInputs extends PackedMeasurements {
  readonly setup: Setup;
  /** Each value's r, as a binary string. */
  readonly randomness: readonly string[];
  /** With a seed, each x follows from it and from the report's index in the run. */
  readonly seed: string | undefined;
  readonly firstIndex: number;
  /** Which reports to give, if not all. The others are made too, so that the run's pace hides the coins. */
  readonly sent?: readonly boolean[] | undefined;
}

export interface Reports {
  /** NDJSON. */
  readonly bytes: Uint8Array;
  readonly count: number;
  /** The measurements that were sampled out, and so have no line. */
  readonly sampledOut: number;
}

export interface Derived {
  readonly sharing: Sharing;
  readonly gcm: Gcm;
  /** Shares at random x that no report has yet, as a binary string, and how many to make ahead next time. */
  spare: string;
  ahead: number;
}

const MAX_REMEMBERED = 1 << 14;
const MAX_AHEAD = 8;

const pooledZeros = (length: number): Buffer => Buffer.allocUnsafe(length).fill(0);

function derive(round: Round, r: string, remembered: Memo<Derived>): Derived {
  const known = remembered.get(r);
  if (known !== undefined) return known;
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  const sharing = deriveSharing(round, Buffer.from(r, "latin1"), hkdf);
  const derived = { sharing, gcm: new Gcm(sharing.key, FIELDS[round.field].shareBytes), spare: "", ahead: 0 };
  remembered.set(r, derived);
  return derived;
}

function sharesAt(round: Round, sharing: Sharing, xs: Uint8Array): Buffer {
  const coefficients = coefficientsOf(round, sharing);
  const shares = makeShares(FIELDS[round.field], coefficients, xs);
  free(coefficients.buffer as ArrayBuffer);
  return shares;
}

let unusedXs = Buffer.alloc(0);

/** A call for random bytes costs the same for one x as for hundreds. */
function randomXs(count: number): Buffer {
  const length = count * X_BYTES;
  if (unusedXs.length < length) unusedXs = randomBytes(Math.max(length, 1 << 14));
  const xs = unusedXs.subarray(0, length);
  unusedXs = unusedXs.subarray(length);
  return xs;
}

/** Expanding a polynomial costs as much as several shares, so a value that keeps coming back gets some ahead. */
function randomShares(round: Round, derived: Derived, count: number): Buffer {
  const { shareBytes } = FIELDS[round.field];
  let shares = Buffer.from(derived.spare, "latin1");
  const missing = count - shares.length / shareBytes;
  if (missing > 0) {
    shares = Buffer.concat([shares, sharesAt(round, derived.sharing, randomXs(missing + derived.ahead))]);
    derived.ahead = Math.min(2 * derived.ahead + 2, MAX_AHEAD);
  }
  derived.spare = shares.toString("latin1", count * shareBytes);
  return shares.subarray(0, count * shareBytes);
}

function seededX(seed: string, r: string, index: number, plaintext: Uint8Array): Buffer {
  const mac = createHmac("sha256", Buffer.from(r, "latin1"));
  return mac.update(`${seed}\0${index}\0`).update(plaintext).digest().subarray(0, X_BYTES);
}

/** One layer of every report, around the `inner` layers if there are any. `take` must copy what it keeps. */
function makeLayer(
  inputs: ReportInputs,
  remembered: Memo<Derived>,
  layer: number,
  inner: readonly ReportBody[] | undefined,
  take: (indexes: readonly number[], tag: Uint8Array, sealed: Sealed) => void,
): void {
  const { count, choices, aux, seed, firstIndex } = inputs;
  const { round, parameters } = inputs.setup;
  const layers = round.layers ?? 1;
  const membersOf = inputs.parts.map((): number[] => []);
  for (let i = 0; i < count; i++) membersOf[choices[i * layers + layer]].push(i);

  // The measurements that share an r go together, so that their polynomial and their key stream are made at once.
  for (const [value, members] of membersOf.entries()) {
    if (members.length === 0) continue;
    const r = inputs.randomness[value];
    const part = inputs.parts[value];
    const derived = derive(round, r, remembered);
    const { sharing, gcm } = derived;
    let bare: Uint8Array | undefined;
    const plaintexts = members.map((i) => {
      if (inner) return outerPlaintext(part, inner[i], parameters, pooledZeros);
      if (aux[i] !== undefined) return lastPlaintext(part, aux[i], parameters, pooledZeros);
      bare ??= lastPlaintext(part, undefined, parameters, pooledZeros);
      return bare;
    });
    const shares =
      seed === undefined
        ? randomShares(round, derived, members.length)
        : sharesAt(
            round,
            sharing,
            Buffer.concat(members.map((i, n) => seededX(seed, r, firstIndex + i, plaintexts[n]))),
          );
    take(members, sharing.tag, gcm.seal(shares, plaintexts));
  }
}

export function makeReports(inputs: ReportInputs, remembered: Memo<Derived>): Reports {
  const { count: made, choices, sent } = inputs;
  const { round, parameters } = inputs.setup;
  const { shareBytes } = FIELDS[round.field];
  const layers = round.layers ?? 1;
  let inner: ReportBody[] | undefined;
  for (let layer = layers - 1; layer > 0; layer--) {
    const bodies = new Array<ReportBody>(made);
    makeLayer(inputs, remembered, layer, inner, (indexes, tag, { bytes, bounds }) => {
      const kept = Buffer.from(bytes);
      indexes.forEach((index, n) => {
        const middle = bounds[2 * n] + shareBytes;
        bodies[index] = {
          tag,
          share: kept.subarray(bounds[2 * n], middle),
          ciphertext: kept.subarray(middle, bounds[2 * n + 1]),
        };
      });
    });
    inner = bodies;
  }

  const partBytes = inputs.parts.map((part) => Buffer.byteLength(part));
  const lengths: number[] = [];
  for (let i = 0; i < made; i++) {
    const own: number[] = [];
    for (let layer = 0; layer < layers; layer++) own.push(partBytes[choices[i * layers + layer]]);
    lengths.push(ciphertextLength(own, parameters));
  }
  const writer = new ReportWriter(round, lengths);
  makeLayer(inputs, remembered, 0, inner, (indexes, tag, sealed) => writer.write(indexes, tag, sealed));
  const count = sent?.filter(Boolean).length ?? made;
  return { bytes: writer.lines(sent), count, sampledOut: made - count };
}
