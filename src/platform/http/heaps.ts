import { setFlagsFromString } from "node:v8";

const SLOW_GROWTH = "--semi-space-growth-factor=1 --heap-growing-percent=20";

/**
 * V8 sizes its heaps by the machine's memory, so a flood's garbage alone could take a server past 256 MiB.
 * Under other flags V8 refuses the saved bytecode, so a server's threads compile the source.
 */
export function growHeapsSlowly(): void {
  const set = (): void => setFlagsFromString(SLOW_GROWTH);
  set();
  // V8 puts the factor back to 2, for the whole process, whenever it makes a heap for a thread.
  process.on("worker", (worker) => worker.once("online", set));
}
