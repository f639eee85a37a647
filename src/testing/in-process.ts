// Runs a built command in the test's own process, which saves the start of Node and the loading of `star`.

import { createRequire } from "node:module";
import { type Readable, Writable } from "node:stream";
import { vi } from "vitest";

export interface Surroundings {
  readonly dir: string;
  readonly env: NodeJS.ProcessEnv;
  readonly stdin: Readable;
}

export interface Ended {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

const { importBuilt } = createRequire(import.meta.url)("./import-built.js");

let runs = 0;
let isRunning = false;

/** A process has one folder and one set of streams to lend, and a test's fake clock is not the command's. */
export const canRunInProcess = (): boolean => !isRunning && vi.getMockedSystemTime() === null;

class Recording extends Writable {
  private readonly chunks: Buffer[] = [];

  override _write(chunk: Buffer, _encoding: string, done: () => void): void {
    // A command may reuse its buffer once it is written.
    this.chunks.push(Buffer.from(chunk));
    done();
  }

  text(): string {
    return String(Buffer.concat(this.chunks));
  }
}

function setEnvironment(env: NodeJS.ProcessEnv): void {
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
}

/** Does what `cli/main.ts` does, but for signals and the exit itself. */
async function statusOf(args: readonly string[]): Promise<number> {
  const { createProgram } = await importBuilt("cli/program.js");
  const { cleanUp } = await importBuilt("platform/files/cleanup.js");
  try {
    await (await createProgram(args[0])).parseAsync(args, { from: "user" });
    return Number(process.exitCode ?? 0);
  } catch (error) {
    // This module reports only the first failure that it sees, so each run loads a copy.
    const { reportFailure } = await importBuilt(`cli/terminal/messages.js?run=${++runs}`);
    return reportFailure(error);
  } finally {
    cleanUp();
  }
}

export async function runInProcess(
  args: readonly string[],
  { dir, env, stdin }: Surroundings,
): Promise<Ended> {
  const own = { dir: process.cwd(), env: { ...process.env } };
  const [stdout, stderr] = [new Recording(), new Recording()];
  const lent = Object.entries({ stdin, stdout, stderr }).map(([name, stream]) =>
    vi.spyOn(process, name as "stdin", "get").mockReturnValue(stream as never),
  );
  isRunning = true;
  try {
    process.chdir(dir);
    setEnvironment(env);
    const status = await statusOf(args);
    return { status, stdout: stdout.text(), stderr: stderr.text() };
  } finally {
    for (const stream of lent) stream.mockRestore();
    setEnvironment(own.env);
    process.chdir(own.dir);
    process.exitCode = undefined;
    isRunning = false;
  }
}
