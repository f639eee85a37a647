import { createReadStream, statSync } from "node:fs";
import { attempt, systemError } from "../files/system-error.js";

/** Bytes to read once, and the name that messages give them. */
export interface Source {
  readonly name: string;
  /** Known for a regular file. */
  readonly size?: number | undefined;
  readonly bytes: AsyncIterable<Buffer>;
  /** How JSON objects lie in it, if known: as `lines` of plain UTF-8, or `glued` with nothing between them. */
  readonly layout?: "lines" | "glued" | undefined;
}

/** A reading that the format prescribes, but that the file's author may not have meant. */
export interface Doubt {
  readonly what: string;
  readonly advice: string;
}

export type OnDoubt = (doubt: Doubt, line: number) => void;

export const READ_BYTES = 1 << 20;

/** `open` is called at the first read, so that thousands of sources hold no descriptors. */
export function streamSource(name: string, open: () => AsyncIterable<Buffer>, size?: number): Source {
  async function* bytes(): AsyncGenerator<Buffer> {
    try {
      yield* open();
    } catch (error) {
      throw systemError(`read ${name}`, error);
    }
  }
  return { name, size, bytes: bytes() };
}

/** Fails at once if the file is missing, before any work is spent on the files ahead of it. */
export function fileSource(path: string): Source {
  const stats = attempt(`read ${path}`, () => statSync(path));
  const size = stats.isFile() ? stats.size : undefined;
  // Each read takes a buffer of this size, which many small files would waste.
  const highWaterMark = size ? Math.min(size, READ_BYTES) : 65_536;
  return streamSource(path, () => createReadStream(path, { highWaterMark }), size);
}

/** What is looked at to tell a file's layout. */
export const SAMPLE_BYTES = 65_536;

/** Bytes to read once, whose start can be looked at first, as often as need be. */
export class Lookahead implements AsyncIterable<Buffer> {
  private head: Buffer = Buffer.alloc(0);
  private readonly rest: AsyncIterator<Buffer>;

  constructor(bytes: AsyncIterable<Buffer>) {
    this.rest = bytes[Symbol.asyncIterator]();
  }

  /** The start of the bytes, once it is `enough` or there are no more. */
  async peek(enough: (head: Buffer) => boolean): Promise<Buffer> {
    while (!enough(this.head)) {
      const { done, value } = await this.rest.next();
      if (done) break;
      this.head = this.head.length === 0 ? value : Buffer.concat([this.head, value]);
    }
    return this.head;
  }

  /** The first SAMPLE_BYTES as a binary string, however the reads happened to divide them. */
  async sample(): Promise<string> {
    return (await this.peek(({ length }) => length >= SAMPLE_BYTES)).toString("latin1", 0, SAMPLE_BYTES);
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Buffer> {
    try {
      if (this.head.length > 0) yield this.head;
      yield* { [Symbol.asyncIterator]: () => this.rest };
    } finally {
      await this.rest.return?.();
    }
  }
}
