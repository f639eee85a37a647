// Runs and times whole processes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import ts from "typescript";
import { ENV, STAR } from "../../src/testing/servers.js";
import type { Options } from "./options.js";

export type Arguments = readonly (string | number)[];

export interface Streams {
  /** A file that `cat` feeds to the command through a pipe. */
  readonly pipeFrom?: string;
  /** A file for standard output. */
  readonly output?: string;
  readonly env?: Readonly<Record<string, string>>;
}

export interface Run {
  readonly seconds: number;
  /** The CPU seconds of the command itself, with all its threads. */
  readonly cpu: number;
  /** Peak resident bytes of the command itself, with all its threads. */
  readonly peak: number;
  /** The peak of the `star` process that it started, or 0. */
  readonly childPeak: number;
}

/** Returns the wall time in seconds, from before the process starts until it has ended. */
export async function timeProcess(
  command: Arguments,
  { pipeFrom, output, env }: Streams = {},
): Promise<number> {
  // Node's own "pipe" is a socket, which has other buffers than the pipe that a shell makes.
  const feeder = pipeFrom === undefined ? [] : ["sh", "-c", 'cat "$0" | "$@"', pipeFrom];
  const [program, ...args] = [...feeder, ...command].map(String);
  const stdout = output === undefined ? "ignore" : openSync(output, "w");
  try {
    const start = performance.now();
    const child = spawn(program, args, {
      stdio: ["ignore", stdout, "pipe"],
      // With this variable, Node reads a list of certificates at every start, whatever it then runs.
      env: { ...ENV, NODE_EXTRA_CA_CERTS: undefined, ...env },
    });
    let errors = "";
    child.stderr?.on("data", (text) => {
      errors += text;
    });
    const stop = (): boolean => child.kill();
    process.on("exit", stop);
    const [status, signal] = await once(child, "close").finally(() => process.off("exit", stop));
    if (status !== 0) throw new Error(`${command.join(" ")} ended with ${signal ?? status}\n${errors}`);
    return (performance.now() - start) / 1000;
  } finally {
    if (stdout !== "ignore") closeSync(stdout);
  }
}

/** Compiles a file of probes/ ahead of its use, so that no TypeScript loader is measured along with it. */
function probe({ dir }: Pick<Options, "dir">, name: string, kind: "mjs" | "cjs" = "mjs"): string {
  const path = join(dir, `${name}.${kind}`);
  if (existsSync(path)) return path;
  const source = readFileSync(new URL(`probes/${name}.ts`, import.meta.url), "utf8");
  const module = kind === "cjs" ? ts.ModuleKind.CommonJS : ts.ModuleKind.ESNext;
  writeFileSync(path, ts.transpile(source, { module, target: ts.ScriptTarget.ESNext }));
  return path;
}

export function parseFloor(options: Options, file: string): Promise<number> {
  return timeProcess([process.execPath, probe(options, "parse-floor"), file]);
}

/** The number that a command prints. */
export async function figureOf({ dir }: Options, command: Arguments): Promise<number> {
  const output = join(dir, "figure");
  await timeProcess(command, { output });
  return Number(readFileSync(output, "utf8"));
}

export function x25519Floor(options: Options): Promise<number> {
  return figureOf(options, [process.execPath, probe(options, "x25519-floor")]);
}

/** Runs the built CLI. Without a `--dir` it sees no key files. */
export async function star(
  options: Pick<Options, "dir">,
  args: Arguments,
  streams: Streams = {},
): Promise<Run> {
  const log = join(options.dir, "peaks.log");
  writeFileSync(log, "");
  // `--import` would start the loader of ES modules in every thread, which the command itself never does.
  const hook = `--require ${JSON.stringify(probe(options, "peak-memory", "cjs"))}`;
  const env = {
    STAR_DIR: options.dir,
    BENCH_PEAK_LOG: log,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ""} ${hook}`,
  };
  const seconds = await timeProcess([process.execPath, STAR, ...args], { ...streams, env });
  const peaks = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(" "));
  const own = peaks.find(([name]) => name === args[0]);
  if (own === undefined) throw new Error(`star ${args[0]} did not report its peak memory`);
  return {
    seconds,
    cpu: Number(own[2]),
    peak: Number(own[1]),
    childPeak: Number(peaks.find((each) => each !== own)?.[1] ?? 0),
  };
}
