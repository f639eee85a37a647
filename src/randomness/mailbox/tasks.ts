// A mailbox's heavy work, for a thread: an epoch's dummies, and its batch. `store/mail.ts` has the files.

import { createHash, randomBytes } from "node:crypto";
import { createReadStream } from "node:fs";
import { createInterface } from "node:readline";
import { formatSealed } from "../../delivery/mailbox.js";
import { writeText } from "../../files/output.js";
import { createFile } from "../../files/replacement.js";
import { systemError } from "../../files/system-error.js";
import { wipeKernels } from "../../native/wasm.js";
import { roundOf } from "../../protocol/round.js";
import { drawDummies } from "../../reports/dummies.js";
import { batchSealer } from "../../reports/seal.js";
import { closeScratch, createScratch } from "../../spill/scratch.js";
import { SortedStrings } from "../../spill/sorted-strings.js";
import type { Pin } from "../../store/mail.js";
import type { Snapshot } from "../../store/store.js";

const SORT_BYTES = 32 << 20;
const SEALED_LINE = /^\{"sealed":"[\w-]+"\}$/;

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

interface BatchTask {
  readonly path: string;
  /** Where to sort. The system's temporary folder may be memory, or be backed up. */
  readonly folder: string;
  readonly sources: readonly Snapshot[];
  readonly sealedBytes: number;
}

/**
 * Writes the batch, unless another replica has, and gives its digest. Each line starts with a fresh random key,
 * so the sorted order says nothing of when a line arrived.
 */
export async function writeBatch({ path, folder, sources, sealedBytes }: BatchTask): Promise<string> {
  const lineLength = formatSealed(new Uint8Array(sealedBytes)).length;
  const scratch = createScratch(0, folder);
  const sorted = new SortedStrings(scratch, SORT_BYTES);
  function* lines(): Generator<string> {
    for (const [line] of sorted) yield `${line}\n`;
  }
  try {
    await createFile(path, async (file) => {
      for (const source of sources) {
        // A power cut can leave any bytes where nothing was acknowledged.
        for await (const line of linesIn(source))
          if (line.length === lineLength && SEALED_LINE.test(line)) sorted.add(line);
      }
      await writeText(file, lines());
    });
    const digest = createHash("sha256");
    for await (const bytes of createReadStream(path)) digest.update(bytes);
    return digest.digest("hex");
  } catch (error) {
    throw systemError(`write ${path}`, error);
  } finally {
    closeScratch(scratch);
  }
}
