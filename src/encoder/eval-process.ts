import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { ifPossible, StarError } from "../errors.js";
import { onExit } from "../platform/files/cleanup.js";
import { withDescendants } from "../platform/files/processes.js";
import { type Line, readLines } from "../platform/text/lines.js";
import { parseJson } from "../protocol/json.js";
import type { RandomnessRequest } from "../protocol/randomness.js";
import type { Conversation } from "./exchange.js";

interface Running {
  readonly stdin: Writable;
  readonly lines: AsyncIterator<Line>;
  /** How the process ended, in words. */
  readonly ending: Promise<string>;
}

const GRACE_MS = 2000;

function hasTerminal(): boolean {
  try {
    closeSync(openSync("/dev/tty", "r"));
    return true;
  } catch {
    return process.platform === "win32";
  }
}

function stop({ pid, exitCode, signalCode }: ChildProcess, detached: boolean): void {
  // The id of a process that has ended may be reused. The id of a process group that has members is not.
  if (pid === undefined || (!detached && (exitCode ?? signalCode) !== null)) return;
  // Any of them may have ended by itself.
  for (const each of detached ? [-pid] : withDescendants(pid)) ifPossible(() => process.kill(each));
}

/** A user's shell command that behaves like `star eval`. It starts with the first request. */
export class EvalProcess implements Conversation {
  readonly name = "--eval-command";
  private running: Running | undefined;

  constructor(private readonly command: string) {}

  async send(requests: readonly RandomnessRequest[]): Promise<void> {
    if (requests.length === 0) return;
    const text = requests.map((request) => `${JSON.stringify(request)}\n`).join("");
    await new Promise((resolve) => this.start().stdin.write(text, resolve));
  }

  end(): void {
    this.running?.stdin.end();
  }

  async receive(): Promise<unknown> {
    const { done, value } = await this.start().lines.next();
    if (!done) return parseJson(value.bytes.toString());
    throw new StarError(
      "BAD_RESPONSE",
      `${this.name} ${await this.ending()} before it had answered every request`,
      "run the command by hand; it must answer each line as star eval does",
    );
  }

  /** Lets a process that has answered everything end by itself. */
  async finish(): Promise<void> {
    if (this.running) await this.ending();
  }

  private ending(): Promise<string> {
    return Promise.race([this.start().ending, sleep(GRACE_MS, "closed its output", { ref: false })]);
  }

  private start(): Running {
    if (this.running) return this.running;
    // In a process group of its own, a shell can be stopped along with all that it started. That would
    // cut ssh off from the terminal, though, where it asks for passwords.
    const detached = !hasTerminal();
    const child = spawn(this.command, { shell: true, detached, stdio: ["pipe", "pipe", "inherit"] });
    const withdraw = onExit(() => stop(child, detached));
    child.on("close", withdraw);
    const ending = new Promise<string>((resolve) => {
      child.on("error", () => resolve("could not be started"));
      child.on("close", (status, signal) =>
        resolve(signal ? `was killed by ${signal}` : `exited with status ${status}`),
      );
    });
    const stdin = (child.stdin as Writable).on("error", () => {});
    this.running = { stdin, lines: readLines(child.stdout as Readable), ending };
    return this.running;
  }
}
