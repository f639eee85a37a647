#!/usr/bin/env node
// CommonJS, by the package.json beside it, because starting the loader of ES modules slows a short command by a tenth.
// Nothing is loaded before this check, since an older Node may not even parse it.
// The range is that of `engines`: Node 21 to 22.2 lack `process.getBuiltinModule`.
const [major, minor] = process.versions.node.split(".").map(Number);

if ((major === 20 && minor >= 19) || (major === 22 && minor >= 3) || major > 22) {
  // A server has read no file yet, so an early reload has nothing to do.
  if (process.argv[2] === "serve") process.on("SIGHUP", () => {});
  require("../dist/cli/launch.cjs").run();
} else {
  console.error(`star: error: star does not run on Node ${process.versions.node}`);
  console.error("star: hint: use Node 22.3 or later, or Node 20 from 20.19 on");
  process.exitCode = 1;
}
