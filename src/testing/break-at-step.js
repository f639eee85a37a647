// Preloaded with --import. Counts the calls that change files, and breaks the one numbered BREAK_AT:
// by SIGKILL, or with BREAK_WITH=ENOSPC as a full disk would. A write is broken halfway.
// With BREAK_IN=worker, and loaded through NODE_OPTIONS, it counts the calls of each other thread instead.
// Plain JavaScript, because the process under test has no compiler.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { constants } from "node:os";
import { isMainThread } from "node:worker_threads";

const { BREAK_AT, BREAK_WITH, BREAK_IN = "main" } = process.env;
const STEPS = [
  "mkdirSync",
  "openSync",
  "fchmodSync",
  "writeFileSync",
  "fsyncSync",
  "renameSync",
  "linkSync",
  "rmSync",
];
let step = 0;

for (const name of isMainThread === (BREAK_IN === "main") ? STEPS : []) {
  const original = fs[name];
  fs[name] = (...args) => {
    const reads = name === "openSync" && !/[wa]/.test(args[1]);
    if (reads || (BREAK_WITH && name === "rmSync") || ++step !== Number(BREAK_AT)) return original(...args);
    if (name === "writeFileSync") original(args[0], args[1].slice(0, args[1].length / 2), args[2]);
    if (BREAK_WITH === undefined) process.kill(process.pid, "SIGKILL");
    throw Object.assign(new Error(BREAK_WITH), { code: BREAK_WITH, errno: -constants.errno[BREAK_WITH] });
  };
}
syncBuiltinESMExports();
