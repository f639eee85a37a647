// Starts `main.ts`, or a thread, from the bundle that scripts/executable.ts makes, with the bytecode beside it.
//
// Node's own compile cache is missing from Node 20. It is also written at run time, by default in the shared
// temporary folder, where another user could plant code for a process that holds keys.

import fs = require("node:fs");
import modules = require("node:module");
import path = require("node:path");
import url = require("node:url");
import vm = require("node:vm");

/** A thread finds its tasks by their addresses, so it must know the bundle by the same path as the main thread. */
const BUNDLE = fs.realpathSync.native(path.join(__dirname, "../executable/star.js"));

/** V8 checks only its version and flags, but another build of that version may lay out its heap differently. */
function bytecodePath(): string {
  return `${BUNDLE}.${process.version}-${process.arch}-${fs.statSync(process.execPath).size}.bytecode`;
}

function findBytecode(): Buffer | undefined {
  try {
    return fs.readFileSync(bytecodePath());
  } catch {
    // Another Node made the build, so this one compiles the source.
    return undefined;
  }
}

const script = new vm.Script(fs.readFileSync(BUNDLE, "utf8"), {
  filename: BUNDLE,
  cachedData: findBytecode(),
});

function run(): Promise<void> {
  const importPackage = (name: string): Promise<unknown> => import(name);
  return script.runInThisContext()(modules.createRequire(BUNDLE), importPackage, url.pathToFileURL(BUNDLE));
}

/** For the build. It keeps the functions that were loaded, and adds those that this run has called. */
function saveBytecode(): void {
  fs.writeFileSync(bytecodePath(), script.createCachedData());
}

export = { run, saveBytecode, script };
