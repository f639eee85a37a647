// A mailbox's heavy work, for a thread: an epoch's dummies, and its batch. `store/mail.ts` has the files.

import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { drawDummies } from "../../formats/reports/dummies.js";
import { batchSealer } from "../../formats/reports/seal.js";
import { type Snapshot, snapshot } from "../../formats/store/epoch-folder.js";
import type { Pin } from "../../formats/store/mail.js";
import { sealBase } from "../../kernels/native/hpke-batch.js";
import { wipeKernels } from "../../kernels/native/wasm.js";
import { digestOf } from "../../platform/files/digest.js";
import { blocksOf } from "../../platform/files/files.js";
import { writeText } from "../../platform/files/output.js";
import { createFile } from "../../platform/files/replacement.js";
import { systemError } from "../../platform/files/system-error.js";
import { Sorter } from "../../platform/spill/sorter.js";
import { type Form, packPlace, placeInfo, roundsOf, sealedBytesOf, setupOf } from "../../protocol/form.js";
import { formatSealed } from "../../protocol/mail.js";
import { decodeKeyConfigs } from "../../protocol/ohttp/key-config.js";
import { parseReport, type Report } from "../../protocol/report.js";
import { roundOf } from "../../protocol/round.js";
import { BETWEEN_PLACES } from "./posts.js";

/** This comes on top of all that the server holds. */
const SORT_BYTES = 8 << 20;
const ROUND = '{"round":"';
const SEALED_LINE = /^\{(?:"round":"([^"]+)",)?"sealed":"[\w-]+"\}$/;
/**
 * So much of a line holds its sender's fresh public key, which no other line has, and none of its report.
 * A place has no header before that key, and its next bytes would give the collector the start of its tag.
 */
const START = /^\{(?:"sealed":"[\w-]{52}|"round":"[^"]+","sealed":"[\w-]{42})/;

export async function writeDummies({ path, pin }: { path: string; pin: Pin }): Promise<void> {
  const { parameters, gateway } = pin;
  const seal = batchSealer(gateway);
  await createFile(path, (file) => {
    for (const report of drawDummies({ parameters, round: roundOf(parameters, "star") }, randomBytes))
      file.write(`${seal(report)}\n`);
  }).finally(wipeKernels);
}

/** Each report of the collection's own round, and the places of each form. */
function* postsIn({ path, size }: Snapshot): Generator<string[]> {
  let unfinished = "";
  for (const block of blocksOf(path, size)) {
    const lines = block.toString("latin1").split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() as string;
    for (const line of lines) yield line.split(BETWEEN_PLACES);
  }
}

/** Deletes files of mail. The starts of their lines stay, since a client that missed its answer posts a line again. */
export async function withdraw(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    try {
      await createFile(`${path}.withdrawn`, (file) => {
        for (const lines of postsIn(snapshot(path)))
          file.write(lines.flatMap((line) => START.exec(line)?.[0].concat("\n") ?? []).join(""));
      });
      rmSync(path, { force: true });
    } catch (error) {
      // Another replica may have done it meanwhile.
      if (existsSync(path)) throw systemError(`delete ${path}`, error);
    }
  }
}

interface BatchTask {
  readonly path: string;
  /** Where to sort. The system's temporary folder may be memory, or be backed up. */
  readonly folder: string;
  readonly sources: readonly Snapshot[];
  readonly pin: Pin;
  readonly forms: readonly Form[];
  /** The digest that an earlier release gave. No batch with another one is kept. */
  readonly decided: string | undefined;
}

interface Written {
  readonly digest: string;
  /** The damaged lines. */
  readonly skipped: number;
  readonly withheld: string[] | undefined;
}

function* formDummies({ pin, forms }: BatchTask): Generator<string> {
  for (const { gateway, ...question } of roundsOf(forms)) {
    const setup = setupOf(question, pin.parameters);
    const seal = sealBase(decodeKeyConfigs(gateway)[0].publicKey, placeInfo(setup.round));
    for (const report of drawDummies(setup, randomBytes))
      yield formatSealed(seal(packPlace(parseReport(report) as Report)), setup.round.label);
  }
}

/** The sorted lines, without repeats and without those that were withdrawn. Each of those comes just after its own start. */
function* keptLines(sorted: Iterable<string>): Generator<string> {
  let [start, previous] = ["", ""];
  for (const line of sorted) {
    if (!line.endsWith("}")) start = line;
    else if (line !== previous && !(start && line.startsWith(start))) yield line;
    previous = line;
  }
}

/** Holds each round back until it has its `fewest` lines, and adds those that never do to `withheld`. */
function* fullRounds(
  lines: Iterable<string>,
  fewest: ReadonlyMap<string, number>,
  withheld: Set<string>,
): Generator<string> {
  let label: string | undefined;
  let [held, owed]: [string[], number] = [[], 0];
  for (const line of lines) {
    const own = line.startsWith(ROUND) ? line.slice(ROUND.length, line.indexOf('"', ROUND.length)) : "";
    if (own !== label) [label, held, owed] = [own, [], fewest.get(own) ?? 0];
    held.push(`${line}\n`);
    if (--owed > 0) withheld.add(own);
    else {
      withheld.delete(own);
      yield* held.splice(0);
    }
  }
}

/**
 * Writes the batch, unless another replica has. Each sealed report starts with a fresh random key, so the sorted order
 * says nothing of when a line arrived, or of which places came together.
 */
export async function writeBatch(task: BatchTask): Promise<Written> {
  const { path, folder, sources, pin, forms, decided } = task;
  const { privacy, threshold } = pin.parameters;
  const lengths = new Map([["", formatSealed(new Uint8Array(pin.sealedBytes)).length]]);
  const fewest = new Map<string, number>();
  // Beside forms, the collection's own round has only the last users of version 1.
  if (!privacy && forms.length > 0) fewest.set("", threshold);
  for (const question of roundsOf(forms)) {
    const { parameters, round } = setupOf(question, pin.parameters);
    lengths.set(round.label, formatSealed(new Uint8Array(sealedBytesOf(parameters)), round.label).length);
    // With fewer clients no answer can open, and the last user of an old release would stand out.
    if (!privacy) fewest.set(round.label, threshold * question.places);
  }
  function isSound(line: string): boolean {
    const match = SEALED_LINE.exec(line);
    return match ? lengths.get(match[1] ?? "") === line.length : START.exec(line)?.[0] === line;
  }
  const sorted = new Sorter(SORT_BYTES, folder);
  const withheld = new Set<string>();
  const lines = (): Iterable<string> => fullRounds(keptLines(sorted), fewest, withheld);
  let skipped = 0;
  try {
    for (const source of sources) {
      for (const post of postsIn(source)) {
        if (post.every(isSound)) for (const line of post) sorted.add(line);
        else skipped++;
      }
    }
    if (privacy) for (const line of formDummies(task)) sorted.add(line);
    // This pass also finds what is withheld from a batch that another replica has written.
    const own = decided !== undefined || existsSync(path) ? await digestOf(lines()) : undefined;
    if (decided === undefined || own === decided) await createFile(path, (file) => writeText(file, lines()));
    const digest = existsSync(path) || own === undefined ? await digestOf(blocksOf(path)) : own;
    const labels = [...withheld].map((label) => label || roundOf(pin.parameters, "star").label);
    return { digest, skipped, withheld: labels.length > 0 ? labels : undefined };
  } catch (error) {
    throw systemError(`write ${path}`, error);
  } finally {
    sorted.close();
    wipeKernels();
  }
}
