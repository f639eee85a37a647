// A command's [FILE...] and -o.

import { createReadStream, fstatSync, open, type Stats, statSync } from "node:fs";
import { Socket } from "node:net";
import { promisify } from "node:util";
import { ifPossible, StarError } from "../errors.js";
import { isKeyFile, publicPath, secretPath } from "../formats/store/key-folder.js";
import { destinationOf } from "../platform/files/files.js";
import { fileOutput, type Output, standardOutput, streamOutput } from "../platform/files/output.js";
import { attempt } from "../platform/files/system-error.js";
import { fileSource, READ_BYTES, type Source, streamSource } from "../platform/text/source.js";
import { say } from "./terminal/messages.js";

function standardInput(what: string): Source {
  const stats = attempt("read standard input", () => fstatSync(0));
  const start = (): AsyncIterable<Buffer> => {
    // Node's own stream reads a file in small pieces, and takes a folder for an empty input.
    if (stats.isFile() || stats.isDirectory())
      return createReadStream("", { fd: 0, autoClose: false, highWaterMark: READ_BYTES });
    if (process.stdin.isTTY)
      say(`reading ${what} from the terminal; Ctrl-D ends them, or name a file instead`);
    return process.stdin;
  };
  return streamSource("standard input", start, stats.isFile() ? stats.size : undefined);
}

/** A file stream reads on a thread that nothing can stop, so a silent pipe would keep a failed run from ending. */
function namedInput(path: string): Source {
  const file = fileSource(path);
  // Other systems do not reliably tell an event loop that a named pipe has ended.
  if (file.size !== undefined || process.platform !== "linux" || !statSync(path).isFIFO()) return file;
  return streamSource(path, async function* () {
    yield* new Socket({ fd: await promisify(open)(path, "r"), writable: false });
  });
}

export const orStandardInput = (files: readonly string[]): readonly string[] =>
  files.length === 0 ? ["-"] : files;

/** `what` is the kind of lines expected, for someone who is left waiting at a terminal. */
export function openInputs(paths: readonly string[], what: string): Source[] {
  if (paths.filter((path) => path === "-").length > 1) {
    throw new StarError("USAGE", "standard input is named twice", "give - only once");
  }
  return paths.map((path) => (path === "-" ? standardInput(what) : namedInput(path)));
}

const isStandardOutput = (path: string): boolean => ["-", "/dev/stdout", "/dev/fd/1"].includes(path);

const identityOf = (stats: Stats): string | undefined =>
  stats.isFile() ? `${stats.dev}:${stats.ino}` : undefined;

/** Opens a command's outputs, none of which may replace an input, a key file or another output. */
export class Outputs {
  private readonly taken = new Map<string, string>();

  constructor(dir: string, inputs: readonly string[]) {
    for (const path of inputs) this.protect(path, "an input");
    for (const path of [secretPath(dir), publicPath(dir)]) this.protect(path, "a key file");
  }

  /** Sets `path` aside for a flag whose file is written by other means. */
  claim(path: string, flag: string): void {
    if (isStandardOutput(path)) {
      throw new StarError("USAGE", `${flag} cannot go to standard output`, `give ${flag} the name of a file`);
    }
    const destination = attempt(`write ${path}`, () => destinationOf(path));
    const isKey = [path, destination].some(isKeyFile);
    const clash = isKey ? "a key file" : this.taken.get(this.identify(path) ?? "");
    if (clash !== undefined) {
      throw new StarError(
        "USAGE",
        `${flag} would replace ${path}, which is ${clash}`,
        `give ${flag} another name`,
      );
    }
    this.protect(path, `named by ${flag} too`);
  }

  /** Standard output if there is no `path`. */
  open(path = "-", flag = "--output"): Output {
    if (isStandardOutput(path)) return this.openStandardOutput();
    if (path === "/dev/stderr") return streamOutput(process.stderr, "write standard error");
    if (this.identify(path) !== undefined) this.claim(path, flag);
    return fileOutput(path);
  }

  /** Appending to an input would feed the command its own output, until the disk is full. */
  private openStandardOutput(): Output {
    const identity = identityOf(fstatSync(1));
    const clash = this.taken.get(identity ?? "");
    if (clash === undefined) return standardOutput(process.stdout);
    throw new StarError(
      "USAGE",
      `standard output goes to a file that is ${clash}`,
      "redirect it to another file",
    );
  }

  private protect(path: string, what: string): void {
    const identity = this.identify(path);
    if (identity !== undefined) this.taken.set(identity, what);
  }

  /** The same for every name of one regular file, present or to be. */
  private identify(path: string): string | undefined {
    // Whoever opens it will report the cause of a failure.
    return ifPossible(() => {
      const stats = path === "-" ? fstatSync(0) : statSync(path, { throwIfNoEntry: false });
      return stats === undefined ? destinationOf(path) : identityOf(stats);
    });
  }
}

/** Whether data is going to the terminal, where a progress bar would get in its way. */
export function writesToScreen(output: string | undefined): boolean {
  return isStandardOutput(output ?? "-") && process.stdout.isTTY === true;
}
