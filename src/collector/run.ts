// What a run of `collect` is, whether it reads a store, a mailbox or files.

import { StarError } from "../errors.js";
import { makeDurableFolder } from "../platform/files/files.js";
import { takeLease } from "../platform/files/lease.js";
import type { Lock } from "../platform/files/lock.js";
import type { EpochSummary } from "./results.js";
import type { RowOptions } from "./rows.js";

export interface RunOptions extends RowOptions {
  readonly results: string;
  readonly purge?: boolean | undefined;
  /** Hears that the lock's holder may be dead, and how long it takes to tell. */
  onWait(seconds: number): void;
}

export interface OpenEpoch {
  readonly collection: string;
  readonly epoch: number;
  readonly period?: number | undefined;
  /** The ids of the forms that the collection takes, if it has a mailbox. */
  readonly forms?: readonly string[] | undefined;
  /** The ids of the forms that have come at all. A private epoch does not say. */
  readonly arrived?: readonly string[] | undefined;
  /** How many of its reports were left in the files. */
  readonly waiting?: number | undefined;
}

/** A collection, and the work on it, which yields what it does. */
export type Run = [collection: string, steps: AsyncIterable<Step> | Iterable<Step>];

export type Step =
  | { readonly did: "aggregated"; readonly epoch: number; readonly summary: EpochSummary }
  | { readonly did: "withheld" | "kept" | "ahead" | "lost" | "purged"; readonly epoch: number }
  | { readonly did: "silent"; readonly epoch: number; readonly before: number }
  | ({ readonly did: "open" } & OpenEpoch)
  | { readonly did: "failed"; readonly epoch: number; readonly error: StarError }
  | { readonly did: "registered"; readonly ids: readonly string[] }
  | { readonly did: "nothing-while-locked" };

/** Works on one collection's epochs, unless another run does. An epoch that fails holds up no other. */
export async function* underLease<Each extends { readonly epoch: number }>(
  folder: string,
  { onWait }: RunOptions,
  epochs: readonly Each[],
  work: (each: Each, lease: Lock) => AsyncIterable<Step>,
): AsyncGenerator<Step> {
  makeDurableFolder(folder);
  const lease = await takeLease(folder, "collect", onWait);
  if (lease === undefined) return yield { did: "nothing-while-locked" };
  try {
    for (const each of epochs) {
      try {
        yield* work(each, lease);
      } catch (error) {
        if (!(error instanceof StarError) || error.code === "LOCKED") throw error;
        yield { did: "failed", epoch: each.epoch, error };
      }
    }
  } finally {
    lease.release();
  }
}
