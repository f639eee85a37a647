import { createHmac, createSecretKey, type KeyObject, randomBytes } from "node:crypto";
import { FIELDS, X_BYTES } from "../field/fields.js";
import { makeShares } from "../field/kernel.js";
import { coefficientsOf, deriveSharing, type Sharing } from "../protocol/adss.js";
import { encrypt } from "../protocol/cipher.js";
import type { Measurement } from "../protocol/measurement.js";
import { lastPlaintext, outerPlaintext } from "../protocol/plaintext.js";
import { formatReport, type ReportBody } from "../protocol/report.js";
import type { Round } from "../protocol/round.js";
import type { Setup } from "./setup.js";

export interface ReportOrder {
  readonly setup: Setup;
  readonly measurements: readonly Measurement[];
  /** The distinct values of r, as binary strings. */
  readonly randomness: readonly string[];
  /** For each layer of each measurement, an index into `randomness`. */
  readonly choices: readonly number[];
  /** With a seed, each x follows from it and from the report's index in the run. */
  readonly seed: string | undefined;
  readonly firstIndex: number;
}

export interface Reports {
  /** NDJSON. */
  readonly bytes: Uint8Array;
  readonly count: number;
}

interface Derived {
  readonly sharing: Sharing;
  readonly key: KeyObject;
}

const MAX_REMEMBERED = 1 << 14;
const remembered = new Map<string, Derived>();

function derive(round: Round, r: string): Derived {
  const id = round.label + r;
  const known = remembered.get(id);
  if (known !== undefined) return known;
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  const sharing = deriveSharing(round, Buffer.from(r, "latin1"));
  const derived = { sharing, key: createSecretKey(sharing.key) };
  remembered.set(id, derived);
  return derived;
}

function seededX(seed: string, r: string, index: number, plaintext: Buffer): Buffer {
  const mac = createHmac("sha256", Buffer.from(r, "latin1"));
  return mac.update(`${seed}\0${index}\0`).update(plaintext).digest().subarray(0, X_BYTES);
}

/** The measurements that share each r at one layer, so that their polynomial is made once. */
function groupByRandomness({ measurements, choices }: ReportOrder, layer: number): Map<number, number[]> {
  const layers = choices.length / measurements.length;
  const groups = new Map<number, number[]>();
  for (let i = 0; i < measurements.length; i++) {
    const choice = choices[i * layers + layer];
    const group = groups.get(choice);
    if (group === undefined) groups.set(choice, [i]);
    else group.push(i);
  }
  return groups;
}

/** One layer of every report, around the `inner` layers if there are any. */
function makeLayer(
  order: ReportOrder,
  layer: number,
  inner: readonly ReportBody[] | undefined,
): ReportBody[] {
  const { measurements, seed, firstIndex } = order;
  const { round, parameters } = order.setup;
  const bodies = new Array<ReportBody>(measurements.length);
  let random = randomBytes(measurements.length * X_BYTES);

  for (const [choice, members] of groupByRandomness(order, layer)) {
    const r = order.randomness[choice];
    const { sharing, key } = derive(round, r);
    const plaintexts = members.map((i) => {
      const { parts, aux } = measurements[i];
      return inner
        ? outerPlaintext(parts[layer], inner[i], parameters)
        : lastPlaintext(parts[layer], aux, parameters);
    });
    const xs =
      seed === undefined
        ? random.subarray(0, members.length * X_BYTES)
        : Buffer.concat(members.map((i, n) => seededX(seed, r, firstIndex + i, plaintexts[n])));
    random = random.subarray(xs.length);
    makeShares(FIELDS[round.field], coefficientsOf(round, sharing), xs).forEach((share, n) => {
      bodies[members[n]] = { tag: sharing.tag, share, ciphertext: encrypt(key, share, plaintexts[n]) };
    });
  }
  return bodies;
}

export function makeReports(order: ReportOrder): Reports {
  const { label, layers = 1 } = order.setup.round;
  let bodies = makeLayer(order, layers - 1, undefined);
  for (let layer = layers - 2; layer >= 0; layer--) bodies = makeLayer(order, layer, bodies);
  const text = bodies.map((body) => `${formatReport(label, body)}\n`).join("");
  return { bytes: new TextEncoder().encode(text), count: bodies.length };
}
