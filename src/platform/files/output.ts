import {
  accessSync,
  constants,
  createWriteStream,
  fstatSync,
  fsyncSync,
  statSync,
  writeFileSync,
} from "node:fs";
import type { Writable } from "node:stream";
import { setImmediate } from "node:timers/promises";
import { OutputClosed } from "../../errors.js";
import { Replacement } from "./replacement.js";
import { attempt, errorCode, systemError } from "./system-error.js";

export interface Output {
  /** Resolves once the data is taken, which is the back-pressure. */
  write(data: string | Uint8Array): Promise<void> | void;
  /** Makes what was written final. Without this call, a regular file stays as it was. */
  commit(): void;
  /** Whether `commit` leaves the data on disk. */
  readonly durable: boolean;
}

/** Names of open descriptors. They may lead to a regular file, which must not be replaced. */
const DESCRIPTOR = /^\/(dev\/fd|proc)\//;

export function streamOutput(stream: Writable, action: string, readerMayLeave = false): Output {
  const fail = (error: unknown): unknown =>
    readerMayLeave && ["EPIPE", "ECONNRESET"].includes(errorCode(error) ?? "")
      ? new OutputClosed()
      : systemError(action, error);
  // Each error also reaches the callback of the write that it belongs to.
  stream.on("error", () => {});
  return {
    write: (data) =>
      new Promise((resolve, reject) =>
        stream.write(data, (error) => (error ? reject(fail(error)) : resolve())),
      ),
    commit: () => {},
    durable: false,
  };
}

export function standardOutput(stdout: Writable): Output {
  const action = "write standard output";
  if (!fstatSync(1).isFile()) return streamOutput(stdout, action, true);
  // Node's own stream for a file overlooks a short write, which is how a full disk first shows.
  return {
    write: (data) => attempt(action, () => writeFileSync(1, data)),
    commit: () => attempt(action, () => fsyncSync(1)),
    durable: true,
  };
}

/** Replaces a regular file on `commit`, and writes straight into anything else. */
export function fileOutput(path: string): Output {
  const action = `write ${path}`;
  const stats = attempt(action, () => statSync(path, { throwIfNoEntry: false }));
  if (DESCRIPTOR.test(path) || (stats && !stats.isFile() && !stats.isDirectory())) {
    // The stream would tell of a failure to open only at its first write.
    attempt(action, () => accessSync(path, constants.W_OK));
    return streamOutput(createWriteStream(path, { flags: "a" }), action);
  }
  // A folder would be refused only by the final rename, after all the work.
  if (stats?.isDirectory()) attempt(action, () => writeFileSync(path, ""));
  const file = new Replacement(path);
  return { write: (data) => file.write(data), commit: () => file.commit(), durable: true };
}

/** Writes many small pieces of text in few calls. */
export async function writeText(output: Pick<Output, "write">, pieces: Iterable<string>): Promise<void> {
  let text = "";
  for (const piece of pieces) {
    text += piece;
    if (text.length < 65_536) continue;
    await output.write(text);
    // Writing to a file never waits, and signals need their turn.
    await setImmediate();
    text = "";
  }
  if (text !== "") await output.write(text);
}

export function* jsonLines(values: Iterable<object>): Generator<string> {
  for (const value of values) yield `${JSON.stringify(value)}\n`;
}
