// Runs the built executable in a folder of its own, which goes when the test ends.

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import ndjson from "ndjson";
import { expect, onTestFinished } from "vitest";
import { canRunInProcess, runInProcess } from "./in-process.js";
import { ENV, STAR } from "./servers.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

/** A public data set or vector file, which lives beside the project. Tests skip when it is `undefined`. */
export function sharedFile(name: string): string | undefined {
  const path = join(ROOT, "../shared", name);
  return existsSync(path) ? path : undefined;
}

export interface Finished {
  readonly status: number | null;
  readonly signal: string | null;
  readonly stdout: string;
  readonly stderr: string;
}

export async function finished(child: ChildProcessWithoutNullStreams): Promise<Finished> {
  const [stdout, stderr, [status, signal]] = await Promise.all([
    text(child.stdout),
    text(child.stderr),
    once(child, "close"),
  ]);
  return { status, signal, stdout, stderr };
}

export const toLines = (values: readonly unknown[]): string =>
  values.map((value) => `${JSON.stringify(value)}\n`).join("");

/** Reads output as an outside program would. */
// biome-ignore lint/suspicious/noExplicitAny: tests look at whatever came out
export function parseLines(output: string): Promise<any[]> {
  const parser = ndjson.parse();
  parser.end(output);
  return new Readable({ objectMode: true }).wrap(parser).toArray();
}

export class Workspace {
  readonly dir: string;
  /** The `TMPDIR` of everything that runs here. */
  readonly tmp: string;
  readonly env: NodeJS.ProcessEnv;

  constructor() {
    const base = mkdtempSync(join(tmpdir(), "star-test-"));
    onTestFinished(() => rmSync(base, { recursive: true, force: true }));
    const [dir, tmp, bin] = ["work", "tmp", "bin"].map(
      (name) => mkdirSync(join(base, name), { recursive: true }) as string,
    );
    symlinkSync(STAR, join(bin, "star"));
    this.dir = dir;
    this.tmp = tmp;
    this.env = { ...ENV, PATH: bin + delimiter + process.env.PATH, TMPDIR: tmp };
  }

  path(name: string): string {
    return join(this.dir, name);
  }

  write(name: string, content: string | Uint8Array): void {
    mkdirSync(dirname(this.path(name)), { recursive: true });
    writeFileSync(this.path(name), content);
  }

  read(name: string): string {
    return readFileSync(this.path(name), "utf8");
  }

  /** Hidden files too. */
  list(folder = "."): string[] {
    return readdirSync(this.path(folder)).sort();
  }

  /** Starts a bash script in which `star` is on the path. It is killed if it outlives the test. */
  start(script: string): ChildProcessWithoutNullStreams {
    const child = spawn("bash", ["--norc", "-euo", "pipefail", "-c", script], {
      cwd: this.dir,
      env: this.env,
    });
    child.stdin.on("error", () => {});
    onTestFinished(() => void child.kill("SIGKILL"));
    return child;
  }

  run(script: string, input: string | Uint8Array = ""): Promise<Finished> {
    const child = this.start(script);
    child.stdin.end(input);
    return finished(child);
  }

  /** Runs a script that must succeed, and returns its standard output. */
  async ok(script: string, input?: string | Uint8Array): Promise<string> {
    const { status, stdout, stderr } = await this.run(script, input);
    expect(status, stderr).toBe(0);
    return stdout;
  }

  /** Runs a script that must end in one error with its hint, and returns its standard error. */
  async fails(script: string, status = 1, input?: string | Uint8Array): Promise<string> {
    const result = await this.run(script, input);
    expect(result.status, result.stderr).toBe(status);
    expect(result.stderr.match(/^star: error: .+\nstar: hint: .+$/gm), result.stderr).toHaveLength(1);
    expect(result.stderr).not.toContain("an unexpected");
    return result.stderr;
  }
}

/** A script's first command, if it is `star` with plain words. `serve` and `submit` listen for signals. */
const PLAIN_COMMAND = /^\s*star (?!serve|submit)([\w ./:=,@+-]+)(?:;|\n|$)/;

/**
 * For tests of what a command does, and not of how its process behaves. The plain commands with which a script
 * begins run in the test's own process, and bash gets the rest. `exec star …` always has a process of its own.
 */
export class QuickWorkspace extends Workspace {
  override async run(script: string, input: string | Uint8Array = ""): Promise<Finished> {
    const plain = PLAIN_COMMAND.exec(script);
    if (!plain || !canRunInProcess()) return super.run(script, input);

    const [command, words] = plain;
    const stdin = Readable.from([Buffer.from(input)], { objectMode: false });
    const first = await runInProcess(words.trim().split(/ +/), { dir: this.dir, env: this.env, stdin });
    const rest = script.slice(command.length);
    if (first.status !== 0 || rest.trim() === "") return { ...first, signal: null };

    const later = await this.run(rest, stdin.readableDidRead ? "" : input);
    return { ...later, stdout: first.stdout + later.stdout, stderr: first.stderr + later.stderr };
  }
}
