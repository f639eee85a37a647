// The encoder's stages. A run is `blind`, then an exchange with the server, then `finish`. STARLite is `lite`,
// and a key holder's own run is `unblinded`.
// The last stage keeps the threads busy. The earlier ones run only a little ahead, since batches are large.

import { createHmac, randomBytes } from "node:crypto";
import type { Reports } from "../formats/reports/make-reports.js";
import { wipeKernels } from "../kernels/native/wasm.js";
import { defaultJobs } from "../platform/threads/capacity.js";
import { mapOrdered } from "../platform/threads/ordered.js";
import { Pool, type RunOptions } from "../platform/threads/pool.js";
import type { Measurement } from "../protocol/measurement.js";
import { COIN_BYTES, isSampled } from "../protocol/privacy.js";
import { MAX_ELEMENTS, type Query } from "../protocol/randomness.js";
import type { Round } from "../protocol/round.js";
import type { Setup, StarSetup } from "../protocol/setup.js";
import { type Batch, LIMITS, planBatches } from "./batches.js";
import type { AnsweredQuery } from "./query.js";
import * as tasks from "./tasks.js";

export interface EncoderOptions {
  readonly jobs?: number | undefined;
  /** Ask the server once for every measurement, even for equal ones. */
  readonly perClient?: boolean | undefined;
  readonly seed?: string | undefined;
}

/** A batch, with the queries for those of its measurements that need new randomness. */
export interface BlindedBatch {
  readonly batch: Batch;
  readonly queries: readonly Query[];
}

export interface AnsweredBatch {
  readonly batch: Batch;
  readonly answered: readonly AnsweredQuery[];
}

/** A batch, with its new values of r end to end, in the order of their slots. */
interface BatchWithRandomness {
  readonly batch: Batch;
  readonly randomness: Uint8Array;
}

type Measurements = AsyncIterable<readonly Measurement[]>;

/** The length of r in STAR, and in STARLite. */
const PRF_OUTPUT_BYTES = 64;
const DIGEST_BYTES = 32;
/** Hardening is slow on purpose, so hardened measurements are spread over the threads a few at a time. */
const HARDENED_PER_TASK = 32;
/** About what it costs to blind or verify an element, and to make a report. */
const ELEMENT_MS = 0.2;
const REPORT_MS = 0.024;
/** About what it costs to evaluate an input that is not blinded. A run with so few does without libsodium. */
const [INPUT_MS, FEW_INPUTS] = [0.1, 8];

/** Hardening may take any time. */
const costOf = ({ harden }: Round, ms: number): RunOptions => (harden === "none" ? { cost: ms } : {});

function piecesOf<T>(whole: { length: number; slice(from: number, to: number): T }, size: number): T[] {
  return Array.from({ length: Math.ceil(whole.length / size) }, (_, i) =>
    whole.slice(i * size, (i + 1) * size),
  );
}

/** Each thread comes with batches in flight, and with its part of the key holder's threads. */
const encoderJobs = (): number => defaultJobs(200);

/** The sampling of `protocol/client.ts`: whether each of `count` reports is sent, if the round is private. */
function drawCoins(
  { sampling, label }: Round,
  seed: string | undefined,
  firstIndex: number,
  count: number,
): boolean[] | undefined {
  if (!sampling) return undefined;
  const random = randomBytes(count * COIN_BYTES);
  const coin = (i: number): Buffer =>
    seed === undefined
      ? random.subarray(i * COIN_BYTES)
      : createHmac("sha256", seed)
          .update(`coin\0${label}\0${firstIndex + i}`)
          .digest();
  return Array.from({ length: count }, (_, i) => isSampled(sampling.rate, coin(i)));
}

export class Encoder {
  private readonly pool: Pool<typeof tasks>;
  /** How many PRF evaluations, or STARLite digests, the run has needed. */
  evaluations = 0;

  constructor(
    private readonly options: EncoderOptions = {},
    private readonly limits = LIMITS,
  ) {
    this.pool = new Pool(new URL("./tasks.js", import.meta.url), tasks, options.jobs ?? encoderJobs());
  }

  blind(setup: StarSetup, input: Measurements): AsyncIterable<BlindedBatch> {
    const { round } = setup;
    const { seed } = this.options;
    let index = 0;
    return this.mapBatches(setup, input, async (batch, fresh) => {
      const blinding = fresh.map((measurements) =>
        this.pool.run(
          "makeQuery",
          { round, measurements, seed, index: index++ },
          costOf(round, measurements.length * ELEMENT_MS),
        ),
      );
      return { batch, queries: await Promise.all(blinding) };
    });
  }

  finish(setup: StarSetup, batches: AsyncIterable<AnsweredBatch>): AsyncIterable<Reports> {
    const ready = mapOrdered(batches, this.pool.size, async ({ batch, answered }) => {
      const verifying = answered.map((each) =>
        this.pool.run("finishQuery", { setup, ...each }, { cost: each.query.inputs.length * ELEMENT_MS }),
      );
      return { batch, randomness: Buffer.concat(await Promise.all(verifying)) };
    });
    return this.makeReports(setup, ready, PRF_OUTPUT_BYTES);
  }

  lite(setup: Setup, input: Measurements): AsyncIterable<Reports> {
    const ready = this.fromDigests(setup, input, async (digests) => digests);
    return this.makeReports(setup, ready, DIGEST_BYTES);
  }

  /** For a key holder's own measurements. `currentKey` is asked for each task, and throws once the epoch has closed. */
  unblinded(
    setup: StarSetup,
    input: Measurements,
    currentKey: () => Promise<Uint8Array>,
  ): AsyncIterable<Reports> {
    const ready = this.fromDigests(setup, input, async (digests) => {
      const inputs = piecesOf(digests, DIGEST_BYTES);
      const task = { secretKey: await currentKey(), label: setup.round.label, inputs };
      const isFew = this.evaluations <= FEW_INPUTS;
      return this.pool.run("evaluateInputs", { ...task, isFew }, { cost: inputs.length * INPUT_MS });
    });
    return this.makeReports(setup, ready, PRF_OUTPUT_BYTES);
  }

  close(): Promise<void> {
    wipeKernels();
    return this.pool.close();
  }

  private fromDigests(
    setup: Setup,
    input: Measurements,
    randomnessOf: (digests: Uint8Array) => Promise<Uint8Array>,
  ): AsyncIterable<BatchWithRandomness> {
    const { round } = setup;
    return this.mapBatches(setup, input, async (batch, fresh) => {
      const making = fresh.map((measurements) =>
        this.pool.run("digests", { round, measurements }, costOf(round, 0)).then(randomnessOf),
      );
      return { batch, randomness: Buffer.concat(await Promise.all(making)) };
    });
  }

  /** Runs `work` on each batch. `fresh` holds its measurements that have no randomness yet, a list for each task. */
  private mapBatches<T>(
    { parameters }: Setup,
    input: Measurements,
    work: (batch: Batch, fresh: string[][]) => Promise<T>,
  ): AsyncIterable<T> {
    const size = parameters.harden === "none" ? MAX_ELEMENTS : HARDENED_PER_TASK;
    const planned = planBatches(input, parameters, this.options.perClient === true, this.limits);
    return mapOrdered(planned, this.pool.size, ({ batch, fresh }) => {
      this.evaluations += fresh.length;
      return work(batch, piecesOf(fresh, size));
    });
  }

  /** The message phase. Each task gets the distinct r of its batch, out of a table that has one for each slot. */
  private makeReports(
    setup: Setup,
    batches: AsyncIterable<BatchWithRandomness>,
    rBytes: number,
  ): AsyncIterable<Reports> {
    // The system hands out the pages only as slots are filled.
    const table = Buffer.allocUnsafeSlow(this.limits.slots * rBytes);
    const { seed } = this.options;
    let made = 0;
    return mapOrdered(batches, this.pool.depth, ({ batch, randomness: fresh }) => {
      const { firstSlot, slots, ...values } = batch;
      table.set(fresh, firstSlot * rBytes);
      const randomness = slots.map((slot) => table.toString("latin1", slot * rBytes, (slot + 1) * rBytes));
      const sent = drawCoins(setup.round, seed, made, batch.count);
      const inputs = { ...values, setup, randomness, seed, firstIndex: made, sent };
      made += batch.count;
      // A share costs in proportion to the threshold.
      const cost = batch.count * Math.max(1, setup.round.threshold / 1000) * REPORT_MS;
      return this.pool.run("makeReports", inputs, { cost });
    });
  }
}
