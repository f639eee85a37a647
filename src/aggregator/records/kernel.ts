import { instantiate, keptKernel, memoryOf, SLACK } from "../../kernels/native/wasm.js";
import { copyInto } from "../../platform/spill/scratch.js";
import { binaryOf } from "./record.js";

interface Exports {
  readonly memory: WebAssembly.Memory;
  firstFreeAddress(): number;
  setRound(shareBytes: number, modulusTop: number, minCiphertext: number, maxCiphertext: number): void;
  scan(
    start: number,
    end: number,
    out: number,
    source: number,
    firstLine: number,
    lines: number,
    minThreshold: number,
    maxThreshold: number,
  ): number;
  partition(start: number, end: number, out: number, work: number, seed: bigint, sortFrom: number): number;
  sort(start: number, end: number, out: number, work: number): void;
}

/** What the scanner must know about a round to accept its reports. */
export type RoundLimits = Parameters<Exports["setRound"]>;

/** What the scanner can read. */
export const LINES = { reports: 0, flatMessages: 1, nestedMessages: 2 } as const;
export type Lines = (typeof LINES)[keyof typeof LINES];

export interface ScanHost {
  readonly lines: Lines;
  /** A message names its own threshold. With one outside these two, it goes to `otherLine`. */
  readonly minThreshold: number;
  readonly maxThreshold: number;
  /** `undefined` sends the round's reports to `otherLine`. */
  limitsOf(label: string): RoundLimits | undefined;
  otherLine(line: Buffer, index: number): void;
}

export const PARTITIONS = 256;
/** A partition of a block is sorted if it has this many bytes, and so is any stretch that is as long. */
export const STRETCH_BYTES = 1 << 14;

/** A record has more than 64 bytes, and sorting needs 16 for each. */
const WORK_RATIO = 4;

/**
 * Scans, partitions and sorts records in WebAssembly. Each call overwrites what the one before returned.
 * The memory has an input region, an output region of the same size, and a work region.
 */
class RecordKernel {
  readonly memory: WebAssembly.Memory;
  private readonly exports: Exports;
  private readonly input: number;
  private output = 0;
  private work = 0;
  private bytes: Buffer = Buffer.alloc(0);
  private host: ScanHost | undefined;

  constructor() {
    const checkLabel = (start: number, end: number): void => {
      this.exports.setRound(...(this.host?.limitsOf(binaryOf(this.bytes, start, end)) ?? [0, 0, 0, 0]));
    };
    const otherLine = (start: number, end: number, index: number): void => {
      this.host?.otherLine(this.bytes.subarray(start, end), index);
    };
    this.exports = instantiate<Exports>("aggregator/records.wasm", { scan: { checkLabel, otherLine } });
    this.memory = this.exports.memory;
    this.input = this.exports.firstFreeAddress();
  }

  /** The records of the lines that are in the writer's own spelling. Each is shorter than its line. */
  scan(lines: Uint8Array, source: number, firstLine: number, host: ScanHost): Buffer {
    const end = this.load([lines], lines.length);
    this.host = host;
    const { lines: kind, minThreshold, maxThreshold } = host;
    return this.bytes.subarray(
      this.output,
      this.exports.scan(this.input, end, this.output, source, firstLine, kind, minThreshold, maxThreshold),
    );
  }

  /** The records by partition, and the PARTITIONS + 1 offsets that bound the partitions. */
  partition(pages: readonly Uint8Array[], seed: bigint): { records: Buffer; bounds: Uint32Array } {
    const length = pages.reduce((sum, page) => sum + page.length, 0);
    const end = this.load(pages, length);
    const bounds = this.exports.partition(this.input, end, this.output, this.work, seed, STRETCH_BYTES);
    return {
      records: this.bytes.subarray(this.output, this.output + length),
      bounds: new Uint32Array(this.bytes.buffer, bounds, PARTITIONS + 1).slice(),
    };
  }

  /** `length` is that of all the pages together, which can then be read one at a time. */
  sort(pages: Iterable<Uint8Array>, length: number): Buffer {
    const end = this.load(pages, length);
    this.exports.sort(this.input, end, this.output, this.work);
    return this.bytes.subarray(this.output, this.output + length);
  }

  private load(pages: Iterable<Uint8Array>, length: number): number {
    this.output = this.input + length + SLACK;
    this.work = this.output + length + SLACK;
    this.bytes = memoryOf(this, this.work + length / WORK_RATIO);
    let end = this.input;
    for (const page of pages) {
      copyInto(this.bytes, end, page);
      end += page.length;
    }
    return end;
  }
}

/** This thread's kernel for one purpose. A purpose of its own keeps a result alive through other calls. */
export function recordKernel(purpose: string): RecordKernel {
  return keptKernel(purpose, () => new RecordKernel());
}
