// Starts and keeps the WebAssembly kernels.
//
// Without its trap handler, V8 reserves the addresses for a kernel's greatest memory, which is 4 GiB unless the
// kernel declares less. So asconfig.json declares, in pages, what the largest job of each needs with room to spare:
//
//   records  128 MiB  sorts 32 MiB at a time, in 72 MiB
//   gcm      128 MiB  seals a batch of about 4 MiB, or one dummy group, beside its key stream
//   f129     192 MiB  decodes four times the greatest threshold in shares, in about 140 MiB
//   f255     512 MiB  does the same in about 400 MiB

import { readFileSync } from "node:fs";
import { StarError } from "../../errors.js";

const modules = new Map<string, WebAssembly.Module>();

/** Words the failure of a WebAssembly instance to get its memory. Other errors pass through. */
export function startFailure(error: unknown): unknown {
  if (!/out of memory/i.test(String(error))) return error;
  return new StarError(
    "IO",
    "cannot start WebAssembly: each instance reserves 10 GB of addresses, which it never fills, and the system refused them",
    "set NODE_OPTIONS=--disable-wasm-trap-handler, which does without them, or lift ulimit -v (LimitAS in systemd)",
  );
}

/** Starts a kernel that the build left under `dist`. The path works from `src` too, for the tests. */
export function instantiate<Exports>(path: string, imports: WebAssembly.Imports = {}): Exports {
  const module =
    modules.get(path) ??
    new WebAssembly.Module(readFileSync(new URL(`../../../dist/${path}`, import.meta.url)));
  modules.set(path, module);
  try {
    return new WebAssembly.Instance(module, imports).exports as Exports;
  } catch (error) {
    throw startFailure(error);
  }
}

interface HasMemory {
  readonly memory: WebAssembly.Memory;
}

const kept = new Map<string, HasMemory>();

/** This thread's one kernel of that name, which by default is its path. */
export function keptKernel<Kernel extends HasMemory>(
  name: string,
  start = (): Kernel => instantiate(name),
): Kernel {
  if (!kept.has(name)) kept.set(name, start());
  return kept.get(name) as Kernel;
}

/** A kernel's memory holds the last polynomial, plaintext or inner layers, and those are secrets. */
export function wipeKernels(): void {
  for (const { memory } of kept.values()) new Uint8Array(memory.buffer).fill(0);
  kept.clear();
}

const PAGE_BYTES = 65_536;
/** Kernels read and write sixteen bytes at a time, and so a little past their data. */
export const SLACK = 256;

/** A kernel's memory, grown to hold `bytes`. Growing leaves every earlier view empty. */
export function memoryOf({ memory }: HasMemory, bytes: number): Buffer {
  const missing = bytes + SLACK - memory.buffer.byteLength;
  if (missing > 0) memory.grow(Math.ceil(missing / PAGE_BYTES));
  return Buffer.from(memory.buffer);
}
