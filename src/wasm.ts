import { readFileSync } from "node:fs";

const modules = new Map<string, WebAssembly.Module>();

/** Starts a kernel that the build left under `dist`. The path works from `src` too, for the tests. */
export function instantiate<Exports>(path: string, imports: WebAssembly.Imports = {}): Exports {
  const module =
    modules.get(path) ?? new WebAssembly.Module(readFileSync(new URL(`../dist/${path}`, import.meta.url)));
  modules.set(path, module);
  return new WebAssembly.Instance(module, imports).exports as Exports;
}
