// Builds what the `star` command runs: one script, and its bytecode. src/cli/launch.cts starts them.
//
// A short command would otherwise spend most of its time finding, reading and compiling a hundred modules.
// A module in the script still runs only once it is imported. The command's threads start from the same script.

import { execFileSync } from "node:child_process";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { createRequire, isBuiltin } from "node:module";
import { tmpdir } from "node:os";
import { basename, join, posix, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type Plugin, transform } from "esbuild";

export const EXECUTABLE = "dist/executable";

const require = createRequire(import.meta.url);

/** These are large, and few commands need them. They are loaded from where they are installed. */
const REQUIRED = ["ipaddr.js", "ndjson", "prom-client", "proxy-addr"];
const IMPORTED = ["@exodus/bytes/encoding.js", "cli-progress", "file-type", "socks"];

/** Its CommonJS build leaves a rejection unhandled when WebAssembly cannot start, so this one must be imported. */
const SODIUM = "libsodium-wrappers-sumo";

/** esbuild would move every `import` to the top of the script, where each command would pay for it. */
const loadedWhenNeeded: Plugin = {
  name: "loaded when needed",
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^[^.]/ }, ({ path, kind }) => {
      if (path === SODIUM) return { path, namespace: "awaited" };
      if (!isBuiltin(path) && !REQUIRED.includes(path)) return undefined;
      return kind === "require-call" ? { path, external: true } : { path, namespace: "required" };
    });
    onLoad({ filter: /./, namespace: "awaited" }, ({ path }) => ({
      contents: `export default (await importPackage("${path}")).default;`,
    }));
    onLoad({ filter: /./, namespace: "required" }, ({ path }) => {
      // Some members are getters that load more, so those that nobody imports must be dropped.
      const members = Object.keys(require(path))
        .filter((name) => name !== "default")
        .map((name) => `export const ${name} = /* @__PURE__ */ (() => $module.${name})();`);
      return {
        contents: `const $module = require("${path}"); export default $module; ${members.join("\n")}`,
      };
    });
  },
};

const ENTRY = `
  import { isMainThread } from "node:worker_threads";
  await (isMainThread ? import("./dist/cli/main.js") : import("./dist/platform/threads/worker.js"));
`;

/** The code that gives, in the script, the address of a file. */
function addressOf(path: string): string {
  const [from, to] = [EXECUTABLE, path].map((each) => pathToFileURL(each).pathname);
  return `new URL("${posix.relative(from, to)}", bundleUrl).href`;
}

/** The code of a table of the modules that a pool can name: each `tasks.js`, and those that name themselves. */
function taskModules(): string {
  const entries = readdirSync("dist", { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".js") && existsSync(join("src", name.replace(/js$/, "ts"))))
    .map((name) => resolve("dist", name))
    .filter(
      (path) => basename(path) === "tasks.js" || readFileSync(path, "utf8").includes("(import.meta.url"),
    )
    .map((path) => `[${addressOf(path)}]: () => import(${JSON.stringify(path)})`);
  return `({ ${entries.join(", ")} })`;
}

/** A module finds files from its own address, and tells a thread which of its functions to run by name. */
const ownAddresses: Plugin = {
  name: "own addresses",
  setup: ({ onLoad }) =>
    onLoad({ filter: /\.js$/, namespace: "file" }, async ({ path }) => {
      const source = readFileSync(path, "utf8");
      const changed = source
        .replace('new URL("./worker.js", import.meta.url)', () => `new URL(${addressOf("bin/star.js")})`)
        .replace("import(workerData)", () => `${taskModules()}[workerData]()`)
        .replaceAll("import.meta.url", () => addressOf(path));
      return changed === source
        ? undefined
        : { contents: (await transform(changed, { keepNames: true })).code };
    }),
};

/** The bytecode holds the functions that these call. More would slow every start, since all of it is loaded. */
const REHEARSAL = [
  "keygen --threshold 2",
  "status",
  "sample --count 50 --output measurements",
  "tally measurements",
  "encode measurements --output reports",
  "aggregate reports",
];

function rehearse(): void {
  const cwd = mkdtempSync(join(tmpdir(), "star-build-"));
  const preload = join(cwd, "save.cjs");
  const launch = JSON.stringify(resolve("dist/cli/launch.cjs"));
  writeFileSync(preload, `process.on("exit", require(${launch}).saveBytecode);`);
  try {
    for (const command of REHEARSAL) {
      const args = ["--require", preload, resolve("bin/star.js"), ...command.split(" ")];
      // The builder's own STAR_DIR must stay untouched.
      execFileSync(process.execPath, args, { cwd, env: { ...process.env, STAR_DIR: cwd }, stdio: "pipe" });
    }
  } finally {
    rmSync(cwd, { recursive: true });
  }
}

/** Gives the files that went into the script. Its names are kept, so that a stack shows them. */
export async function buildExecutable(): Promise<string[]> {
  const { outputFiles, metafile } = await build({
    stdin: { contents: ENTRY, resolveDir: "." },
    bundle: true,
    platform: "node",
    // Only this format allows `await` at the top of a module. No `import` statement is left in it.
    format: "esm",
    banner: { js: '(async function (require, importPackage, bundleUrl) {\n"use strict";' },
    footer: { js: "})" },
    external: IMPORTED,
    plugins: [loadedWhenNeeded, ownAddresses],
    // This puts numbers in place of their names. V8 cannot, since the constants of a lazy module become variables.
    minifySyntax: true,
    metafile: true,
    write: false,
  });
  // Bytecode of an earlier script must not outlive it.
  rmSync(EXECUTABLE, { recursive: true, force: true });
  mkdirSync(EXECUTABLE);
  const script = outputFiles[0].text
    // A script that is started from bytecode has no `import()` of its own.
    .replace(/\bimport\("/g, 'importPackage("')
    // One character beyond ASCII makes the whole text several times slower to decode.
    .replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  writeFileSync(`${EXECUTABLE}/star.js`, script);
  rehearse();
  return Object.keys(metafile.inputs);
}
