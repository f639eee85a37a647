// The message phase of `protocol/client.ts` for a batch, in which equal measurements share one polynomial.

import { createHmac, randomBytes } from "node:crypto";
import { makeShares } from "../field/kernel.js";
import { groupBy } from "../group-by.js";
import { toBase64url } from "../native/base64url.js";
import { Gcm } from "../native/gcm.js";
import { coefficientsOf } from "../native/openssl.js";
import { deriveSharing, type Sharing } from "../protocol/adss.js";
import { FIELDS, X_BYTES } from "../protocol/fields.js";
import { ciphertextLength, lastPlaintext, outerPlaintext } from "../protocol/plaintext.js";
import { lineLength, type ReportBody, spellReport } from "../protocol/report.js";
import type { Round } from "../protocol/round.js";
import type { Setup } from "../protocol/setup.js";
import { free } from "../threads/free.js";
import type { Memo } from "../threads/pool.js";
import type { Batch } from "./batches.js";

export interface ReportInputs extends Pick<Batch, "count" | "parts" | "choices" | "aux"> {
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
  /** Shares at random x that no report has yet, as binary strings, and how many to make ahead next time. */
  spare: string[];
  ahead: number;
}

const MAX_REMEMBERED = 1 << 14;
const MAX_AHEAD = 8;

const pooledZeros = (length: number): Buffer => Buffer.allocUnsafe(length).fill(0);

function derive(round: Round, r: string, remembered: Memo<Derived>): Derived {
  const known = remembered.get(r);
  if (known !== undefined) return known;
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  const sharing = deriveSharing(round, Buffer.from(r, "latin1"));
  const derived = { sharing, gcm: new Gcm(sharing.key, FIELDS[round.field].shareBytes), spare: [], ahead: 0 };
  remembered.set(r, derived);
  return derived;
}

function sharesAt(round: Round, sharing: Sharing, xs: Uint8Array): Buffer[] {
  const coefficients = coefficientsOf(round, sharing);
  const shares = makeShares(FIELDS[round.field], coefficients, xs);
  free(coefficients.buffer as ArrayBuffer);
  return shares;
}

/** Expanding a polynomial costs as much as several shares, so a value that keeps coming back gets some ahead. */
function randomShares(round: Round, derived: Derived, count: number): Buffer[] {
  const shares = derived.spare.splice(0, count).map((share) => Buffer.from(share, "latin1"));
  const missing = count - shares.length;
  if (missing === 0) return shares;
  const made = sharesAt(round, derived.sharing, randomBytes((missing + derived.ahead) * X_BYTES));
  derived.spare = made.splice(missing).map((share) => share.toString("latin1"));
  derived.ahead = Math.min(2 * derived.ahead + 2, MAX_AHEAD);
  return made.concat(shares);
}

function seededX(seed: string, r: string, index: number, plaintext: Uint8Array): Buffer {
  const mac = createHmac("sha256", Buffer.from(r, "latin1"));
  return mac.update(`${seed}\0${index}\0`).update(plaintext).digest().subarray(0, X_BYTES);
}

/** One layer of every report, around the `inner` layers if there are any. */
function makeLayer(
  inputs: ReportInputs,
  remembered: Memo<Derived>,
  layer: number,
  inner: readonly ReportBody[] | undefined,
  take: (index: number, body: ReportBody) => void,
): void {
  const { count, choices, aux, seed, firstIndex } = inputs;
  const { round, parameters } = inputs.setup;
  const layers = round.layers ?? 1;
  const indexes = Array.from({ length: count }, (_, i) => i);

  // The measurements that share an r go together, so that their polynomial and their key stream are made at once.
  for (const [value, members] of groupBy(indexes, (i) => choices[i * layers + layer])) {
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
    gcm.seal(shares, plaintexts).forEach((ciphertext, n) => {
      take(members[n], { tag: sharing.tag, share: shares[n], ciphertext });
    });
  }
}

export function makeReports(inputs: ReportInputs, remembered: Memo<Derived>): Reports {
  const { count: made, choices, sent } = inputs;
  const { round, parameters } = inputs.setup;
  const layers = round.layers ?? 1;
  let inner: ReportBody[] | undefined;
  for (let layer = layers - 1; layer > 0; layer--) {
    const bodies = new Array<ReportBody>(made);
    makeLayer(inputs, remembered, layer, inner, (i, body) => {
      bodies[i] = body;
    });
    inner = bodies;
  }

  // Reports are made group by group, and each goes straight to its place, so that none outlives its turn.
  const partBytes = inputs.parts.map((part) => Buffer.byteLength(part));
  const starts = [0];
  for (let i = 0; i < made; i++) {
    const own: number[] = [];
    for (let layer = 0; layer < layers; layer++) own.push(partBytes[choices[i * layers + layer]]);
    starts.push(starts[i] + (sent?.[i] === false ? 0 : lineLength(round, ciphertextLength(own, parameters))));
  }
  const bytes = Buffer.alloc(starts[made], "\n");
  let last: { readonly tag: Uint8Array; readonly text: string } | undefined;
  makeLayer(inputs, remembered, 0, inner, (i, { tag, share, ciphertext }) => {
    if (last?.tag !== tag) last = { tag, text: toBase64url(tag) };
    const line = spellReport(round.label, last.text, toBase64url(share), toBase64url(ciphertext));
    if (sent?.[i] !== false) bytes.write(line, starts[i], "latin1");
  });
  const count = sent?.filter(Boolean).length ?? made;
  return { bytes, count, sampledOut: made - count };
}
