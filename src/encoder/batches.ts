// Cuts measurements into batches, and decides which of them need new randomness. The cuts depend on the
// measurements alone, never on timing or threads, so that seeded runs repeat.

import type { PackedMeasurements } from "../formats/reports/make-reports.js";
import { type Measurement, prefixesOf } from "../protocol/measurement.js";
import type { Parameters } from "../protocol/parameters.js";

export interface Limits {
  /** Randomness is kept in numbered slots, which start again from 0 when they run out. */
  readonly slots: number;
  /** At least the round's layers, and at most half the slots. */
  readonly layersPerBatch: number;
}

export const LIMITS: Limits = { slots: 1 << 19, layersPerBatch: 16_384 };

/** Measurements with their slots, as a state file holds them. */
export interface PlainBatch {
  /** This batch's new randomness fills the slots from here on. */
  readonly firstSlot: number;
  /** For each layer of each measurement, the slot that holds its randomness. */
  readonly slots: readonly number[];
  readonly measurements: readonly Measurement[];
}

/** The same in flat arrays, which take far less to keep, and to send to a thread. A value is what one slot stands for. */
export interface Batch extends Pick<PlainBatch, "firstSlot">, PackedMeasurements {
  /** Each value's slot. */
  readonly slots: readonly number[];
}

export function packBatch({ firstSlot, slots, measurements }: PlainBatch): Batch {
  const values = new Map<number, number>();
  const parts: string[] = [];
  const aux: string[] = [];
  const choices = new Uint32Array(slots.length);
  let at = 0;
  measurements.forEach((measurement, i) => {
    if (measurement.aux !== undefined) aux[i] = measurement.aux;
    for (const part of measurement.parts) {
      const value = values.get(slots[at]) ?? parts.length;
      if (value === parts.length) values.set(slots[at], parts.push(part) - 1);
      choices[at++] = value;
    }
  });
  return { firstSlot, count: measurements.length, slots: [...values.keys()], parts, choices, aux };
}

export function unpackBatch({ firstSlot, count, slots, parts, choices, aux }: Batch): PlainBatch {
  const layers = choices.length / count;
  const measurements = Array.from({ length: count }, (_, i) => ({
    parts: Array.from({ length: layers }, (_, layer) => parts[choices[i * layers + layer]]),
    aux: aux[i],
  }));
  return { firstSlot, slots: Array.from(choices, (value) => slots[value]), measurements };
}

export interface PlannedBatch {
  readonly batch: Batch;
  /** The canonical measurements, or prefixes, that have no randomness yet. */
  readonly fresh: readonly string[];
}

const MAX_BATCH_BYTES = 4 << 20;
const MAX_REMEMBERED_CHARACTERS = 32 << 20;

/** Large batches share more polynomials. At high thresholds, smaller ones keep all the threads busy. */
function batchSize({ threshold, layers = 1 }: Parameters, limits: Limits): number {
  return Math.ceil(Math.min(limits.layersPerBatch, 2 ** 25 / threshold) / layers);
}

/** Equal measurements share a slot, unless `perClient` is set. */
export async function* planBatches(
  input: AsyncIterable<readonly Measurement[]>,
  parameters: Parameters,
  perClient: boolean,
  limits: Limits,
): AsyncGenerator<PlannedBatch> {
  const known = new Map<string, number>();
  let knownCharacters = 0;

  function plan(measurements: readonly Measurement[]): PlannedBatch {
    const slotsRunOut = known.size + limits.layersPerBatch * 2 > limits.slots;
    if (slotsRunOut || knownCharacters > MAX_REMEMBERED_CHARACTERS) {
      known.clear();
      knownCharacters = 0;
    }
    const firstSlot = known.size;
    const fresh: string[] = [];
    const slots: number[] = [];
    for (const measurement of measurements) {
      for (const prefix of prefixesOf(measurement, parameters.layers !== undefined)) {
        const slot = known.get(prefix) ?? firstSlot + fresh.push(prefix) - 1;
        slots.push(slot);
        if (perClient || slot < known.size) continue;
        known.set(prefix, slot);
        knownCharacters += prefix.length;
      }
    }
    return { batch: packBatch({ firstSlot, slots, measurements }), fresh };
  }

  const size = batchSize(parameters, limits);
  const held: Measurement[] = [];
  let bytes = 0;
  for await (const measurements of input) {
    for (const measurement of measurements) {
      held.push(measurement);
      bytes += parameters.auxBytes;
      for (const part of measurement.parts) bytes += part.length + parameters.padBytes;
      if (held.length < size && bytes < MAX_BATCH_BYTES) continue;
      yield plan(held.splice(0));
      bytes = 0;
    }
  }
  if (held.length > 0) yield plan(held);
}
