import { copyFileSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url));

/** Makes `dir` a project that has the example's files, and `star` as a dependency. */
export function installExample(dir: string): void {
  for (const name of ["questions.json", "telemetry.mjs", "telemetry.test.mjs", "tool.mjs"])
    copyFileSync(pathOf(name), join(dir, name));
  mkdirSync(join(dir, "node_modules"));
  symlinkSync(pathOf("../.."), join(dir, "node_modules/star"));
}
