// Installs and builds whatever is missing or stale, so that one command works on a fresh clone.
// Plain JavaScript, because it runs before any compiler is installed.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));

const BUILT = "dist/.built";

/** @param {string} path */
const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @param {string} command */
function npm(command) {
  // Standard output is left to the command that follows, and to `npm pack --json`.
  const { status } = spawnSync(`npm ${command}`, { shell: true, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

// `prepare` runs inside an install, which has just settled the dependencies.
const outdated =
  process.env.npm_lifecycle_event !== "prepare" &&
  modified("package-lock.json") > modified("node_modules/.package-lock.json");
if (outdated || !existsSync("node_modules/typescript")) {
  // A global install or a dry run hands its settings down, and they are wrong for the build tools.
  const here = "--global=false --location=project --prefix=. --dry-run=false";
  npm(`ci ${here} --include=dev --ignore-scripts --no-audit --no-fund`);
}

const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).map((name) => join("src", name));
const inputs = [
  ...sources,
  "scripts/entry-points.ts",
  "scripts/executable.ts",
  "tsconfig.json",
  "asconfig.json",
  "package-lock.json",
];
if (process.argv.includes("--rebuild") || inputs.some((path) => modified(path) > modified(BUILT))) {
  rmSync("dist", { recursive: true, force: true });
  npm("run --silent compile --global=false --location=project --prefix=.");
  writeFileSync(BUILT, "");
}
