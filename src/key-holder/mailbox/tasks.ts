// A mailbox's heavy work, for a thread: an epoch's dummies, and its batch. `store/mail.ts` has the files.

import { randomBytes } from "node:crypto";
import { createReadStream, existsSync, rmSync } from "node:fs";
import { createInterface } from "node:readline";
import { drawDummies } from "../../formats/reports/dummies.js";
import { batchSealer } from "../../formats/reports/seal.js";
import { type Snapshot, snapshot } from "../../formats/store/epoch-folder.js";
import type { Pin } from "../../formats/store/mail.js";
import { wipeKernels } from "../../kernels/native/wasm.js";
import { digestOf } from "../../platform/files/digest.js";
import { writeText } from "../../platform/files/output.js";
import { createFile } from "../../platform/files/replacement.js";
import { systemError } from "../../platform/files/system-error.js";
import { closeScratch, createScratch } from "../../platform/spill/scratch.js";
import { SortedStrings } from "../../platform/spill/sorted-strings.js";
import { formatSealed } from "../../protocol/mail.js";
import { roundOf } from "../../protocol/round.js";

const SORT_BYTES = 32 << 20;
const SEALED_LINE = /^\{"sealed":"[\w-]+"\}$/;
/** So much of a line holds its sender's fresh public key, which no other line has, and none of its report. */
const START_LENGTH = '{"sealed":"'.length + 52;

export async function writeDummies({ path, pin }: { path: string; pin: Pin }): Promise<void> {
  const { parameters, gateway } = pin;
  const seal = batchSealer(gateway);
  await createFile(path, async (file) => {
    for (const report of drawDummies({ parameters, round: roundOf(parameters, "star") }, randomBytes))
      file.write(`${seal(report)}\n`);
  }).finally(wipeKernels);
}

async function* linesIn({ path, size }: Snapshot): AsyncGenerator<string> {
  if (size > 0) yield* createInterface(createReadStream(path, { encoding: "ascii", end: size - 1 }));
}

/** Deletes files of mail. The starts of their lines stay, since a client that missed its answer posts a line again. */
export async function withdraw(paths: readonly string[]): Promise<void> {
  for (const path of paths) {
    try {
      await createFile(`${path}.withdrawn`, async (file) => {
        for await (const line of linesIn(snapshot(path))) file.write(`${line.slice(0, START_LENGTH)}\n`);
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
  readonly sealedBytes: number;
  /** The digest that an earlier release gave. No batch with another one is kept. */
  readonly decided: string | undefined;
}

/**
 * Writes the batch, unless another replica has. Gives its digest, and the number of damaged lines. Each line starts
 * with a fresh random key, so the sorted order says nothing of when a line arrived.
 */
export async function writeBatch(task: BatchTask): Promise<{ digest: string; skipped: number }> {
  const { path, folder, sources, sealedBytes, decided } = task;
  const lineLength = formatSealed(new Uint8Array(sealedBytes)).length;
  const scratch = createScratch(0, folder);
  const sorted = new SortedStrings(scratch, SORT_BYTES);
  let skipped = 0;
  function* lines(): Generator<string> {
    let withdrawn: string | undefined;
    for (const [line] of sorted) {
      if (line.length === START_LENGTH) withdrawn = line;
      else if (!withdrawn || !line.startsWith(withdrawn)) yield `${line}\n`;
    }
  }
  try {
    for (const source of sources) {
      for await (const line of linesIn(source)) {
        if (line.length === START_LENGTH || (line.length === lineLength && SEALED_LINE.test(line)))
          sorted.add(line);
        else skipped++;
      }
    }
    if (decided !== undefined && !existsSync(path)) {
      const digest = await digestOf(lines());
      if (digest !== decided) return { digest, skipped };
    }
    await createFile(path, (file) => writeText(file, lines()));
    return { digest: await digestOf(createReadStream(path)), skipped };
  } catch (error) {
    throw systemError(`write ${path}`, error);
  } finally {
    closeScratch(scratch);
  }
}
