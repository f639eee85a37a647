// The process: its arguments, its signals and its exit status.

import { once } from "node:events";
import { existsSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import { cleanUp } from "../platform/files/cleanup.js";
import { errorCode, systemError } from "../platform/files/system-error.js";
import { keepMainThreadFree } from "../platform/threads/pool.js";
import { createProgram } from "./program.js";
import { EXIT, reportFailure } from "./terminal/messages.js";

// Without a listener, this signal opens Node's debugger, and with it every secret, to anyone on the machine.
process.on("SIGUSR1", () => {});

if (process.pid === 1) process.exit(await runAsChild());

/** The first error of standard output. Help is written without waiting, so its failure shows only here. */
let unwritten: unknown;

function exit(status: number): void {
  cleanUp();
  // Exiting outright, since an input that nobody reads any more would keep the process alive.
  // Data has been awaited by now, but messages and help may still be on their way.
  setImmediate(() => {
    const lost = status === EXIT.success && errorCode(unwritten) === "ENOSPC";
    const final = lost ? reportFailure(systemError("write standard output", unwritten)) : status;
    process.stdout.write("", () => process.stderr.write("", () => process.exit(final)));
  });
}

keepMainThreadFree();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, function interrupt(): void {
    // A server adds a listener of its own, to drain or to reopen its file.
    if (process.listenerCount(signal) > 1) return;
    cleanUp();
    // Dying of the signal, rather than exiting, is what tells a shell to stop its script.
    process.off(signal, interrupt).kill(process.pid, signal);
  });
}
process.stdout.on("error", (error) => {
  unwritten ??= error;
});
process.stderr.on("error", () => {});
process.on("exit", cleanUp);
// Every run ends in `exit`. One that simply runs out of things to wait for has lost some of its work.
process.once("beforeExit", () => exit(reportFailure(new Error("the run stalled"))));
process.on("uncaughtException", (error) => exit(reportFailure(error)));

try {
  await (await createProgram(process.argv[2])).parseAsync();
  exit(Number(process.exitCode ?? 0));
} catch (error) {
  exit(reportFailure(error));
}

/** The standard streams, and the descriptors that arguments name, as `<(…)` does. */
function inherited(args: readonly string[]): (number | "ignore")[] {
  const named = args.flatMap((arg) => /\/(?:dev|proc\/self)\/fd\/(\d+)$/.exec(arg)?.[1] ?? []).map(Number);
  const open = named.filter((fd) => existsSync(`/dev/fd/${fd}`));
  return Array.from({ length: Math.max(2, ...open) + 1 }, (_, fd) =>
    fd <= 2 || open.includes(fd) ? fd : "ignore",
  );
}

/**
 * The first process of a container cannot die of a signal, and if it exits instead, Node waits for its
 * threads, which may be deep in scrypt. So it runs this very command again as a child, passes the signals on,
 * and gives the child's status as a shell would.
 */
async function runAsChild(): Promise<number> {
  const { spawn } = await import("node:child_process");
  const args = [...process.execArgv, ...process.argv.slice(1)];
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
    // A terminal's Ctrl-C reaches the child by itself, and a server takes a second one for impatience.
    process.on(signal, () => (signal === "SIGINT" && isatty(0)) || child.kill(signal));
  }
  const child = spawn(process.execPath, args, { stdio: inherited(args) });
  const [status, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
  return status ?? 128 + constants.signals[signal];
}
