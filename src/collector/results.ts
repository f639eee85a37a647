// The folder of one collection's results: for each epoch, its rows and a summary beside them.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { StarError } from "../errors.js";
import type { AskedRound, Summary } from "../formats/results/summary.js";
import type { Loss, TurnedAway } from "../formats/store/mail.js";
import { epochsIn, findVersioned } from "../formats/store/store.js";
import { digestOf } from "../platform/files/digest.js";
import { fileSource } from "../platform/text/source.js";

const SUMMARY_ENDING = ".summary.json";

export const rowsPath = (folder: string, epoch: number): string => join(folder, `${epoch}.ndjson`);
export const summaryPath = (folder: string, epoch: number): string => join(folder, epoch + SUMMARY_ENDING);

export const formsPath = (folder: string): string => join(folder, "forms");

/** The epochs that have a summary, in order. */
export const epochsOf = (folder: string): number[] => epochsIn(folder, SUMMARY_ENDING);

/** Its `rounds` have their totals and dates. */
export interface EpochSummary extends Summary {
  readonly collection: string;
  readonly epoch: number;
  /** The collection's, in seconds. It dates an epoch that has no valid report, and so no round. */
  readonly period?: number | undefined;
  /** The guarantee of a private epoch, if it is known. */
  readonly epsilon?: number;
  readonly delta?: number;
  /** The SHA-256 of the rows' file, in hex. */
  readonly rows: string;
  /** A digest of the batch or the files that the rows came from. */
  readonly inputs: string;
  /** Why the mailbox's batch lacks mail that was acknowledged. Nobody knows how much. */
  readonly loss?: Loss | undefined;
  readonly turnedAway?: TurnedAway | undefined;
  /** The rounds of the forms that the epoch took. */
  readonly questions?: readonly AskedRound[] | undefined;
  /** False only in a stored interim result, which the final one replaces. */
  readonly final: boolean;
}

export function readEpochSummary(folder: string, epoch: number): EpochSummary | undefined {
  const hint = "remove it, and star collect makes it again unless the epoch is purged or private";
  const file = findVersioned(summaryPath(folder, epoch), 1, hint);
  if (file === undefined) return undefined;
  const { rounds, innerLayers, rows } = file.members;
  if (
    Array.isArray(rounds) &&
    Array.isArray(innerLayers) &&
    typeof rows === "string" &&
    file.members.epoch === epoch
  )
    return file.members as unknown as EpochSummary;
  throw file.damaged(`it is not what star collect wrote for epoch ${epoch}`);
}

/** A summary without its rows is no result, and no reason to purge. */
export function readResult(folder: string, epoch: number): EpochSummary | undefined {
  const summary = readEpochSummary(folder, epoch);
  return existsSync(rowsPath(folder, epoch)) ? summary : undefined;
}

export async function hasWholeRows(folder: string, { epoch, rows }: EpochSummary): Promise<boolean> {
  return (await digestOf(fileSource(rowsPath(folder, epoch)).bytes)) === rows;
}

/** Before a purge, rows that do not match their summary are made again, since nothing could mend them after it. */
export async function isUsable(folder: string, result: EpochSummary, purge = false): Promise<boolean> {
  return result.final && (!purge || hasWholeRows(folder, result));
}

/** A store or a mailbox that comes back from an old copy has only some of the reports that the result counts. */
export function madeFromOthers(folder: string, epoch: number, reports: string): StarError {
  return new StarError(
    "BAD_FILE",
    `${summaryPath(folder, epoch)} is final, but was not made from ${reports}`,
    "keep that result; give each store and each mailbox a --results folder of its own; if these reports were restored from a copy, have them deleted, since a second result would show single clients",
  );
}

export const filesOf = (folder: string): string[] =>
  epochsOf(folder).flatMap((epoch) => [rowsPath(folder, epoch), summaryPath(folder, epoch)]);
