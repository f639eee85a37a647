import { fstatSync } from "node:fs";
import { tmpdir } from "node:os";
import { ifPossible } from "../../errors.js";
import { onExit } from "../../platform/files/cleanup.js";
import { type Lock, tryLock } from "../../platform/files/lock.js";
import type { Source } from "../../platform/text/source.js";
import { CLEAR_LINE, hasScreen, isQuiet } from "./messages.js";

export interface Status {
  readonly text: string;
  /** From 0 to 1, if the total is known. */
  readonly fraction?: number | undefined;
}

const TICK_MS = 200;
const SAVE_CURSOR = "\x1b7";

/** Sources that count what is read from them. */
export class Meter {
  readonly sources: readonly Source[];
  bytes = 0;

  constructor(sources: readonly Source[]) {
    this.sources = sources.map((source) => ({ ...source, bytes: this.count(source.bytes) }));
  }

  get fraction(): number | undefined {
    const total = this.sources.reduce((sum, { size }) => sum + (size ?? Number.NaN), 0);
    return total > 0 ? this.bytes / total : undefined;
  }

  /** There is nothing to tell before the first byte. */
  status(text: string): Status | undefined {
    return this.bytes > 0 ? { text, fraction: this.fraction } : undefined;
  }

  private async *count(pieces: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const piece of pieces) {
      this.bytes += piece.length;
      yield piece;
    }
  }
}

/** The stages of a pipeline share one terminal, so they take turns: whoever holds its lock draws. */
function claimTerminal(): Lock | undefined {
  return ifPossible(() => tryLock(tmpdir(), `star-progress-${process.getuid?.()}-${fstatSync(2).rdev}`));
}

async function startBar(status: () => Status | undefined): Promise<() => void> {
  const { SingleBar, Format } = (await import("cli-progress")).default;
  const bar = new SingleBar({
    clearOnComplete: true,
    // The terminal's own settings are left alone, since a kill would never restore them.
    linewrap: true,
    forceRedraw: true,
    fps: 1000 / TICK_MS,
    barCompleteChar: "█",
    barIncompleteChar: "░",
    format(options, _params, { text, fraction }: Status) {
      const columns = (process.stderr.columns || 80) - 1;
      const barsize = Math.min(30, columns - text.length - " 100% ".length);
      if (fraction === undefined) return text.slice(0, columns);
      const percent = `${String(Math.floor(fraction * 100)).padStart(3)}% ${text}`;
      return (
        barsize < 5 ? percent : `${Format.BarFormat(fraction, { ...options, barsize })} ${percent}`
      ).slice(0, columns);
    },
  });
  let lock: Lock | undefined;
  const timer = setInterval(() => {
    const now = status();
    if (now === undefined) return;
    if (lock !== undefined) return bar.update(0, now);
    lock = claimTerminal();
    if (lock !== undefined) bar.start(1, 0, now);
  }, TICK_MS).unref();

  return () => {
    clearInterval(timer);
    if (lock === undefined) return;
    // The bar goes back to the cursor that it saved, which messages from other stages have moved since.
    process.stderr.write(CLEAR_LINE + SAVE_CURSOR);
    bar.stop();
    lock.release();
  };
}

/** Shows `status` on a terminal while `work` runs. A stage with nothing to tell yet returns `undefined`. */
export async function withProgress<T>(
  status: (() => Status | undefined) | undefined,
  work: () => Promise<T>,
): Promise<T> {
  if (status === undefined || isQuiet() || !hasScreen()) return work();
  const stop = await startBar(status);
  const withdraw = onExit(stop);
  try {
    return await work();
  } finally {
    withdraw();
    stop();
  }
}
