// Sorts lines of reports by collection and epoch. The input is read once, so it may be a pipe.

import { createHash, type Hash } from "node:crypto";
import { StarError } from "../errors.js";
import { chunksOf, type SourceChunk } from "../formats/reports/chunks.js";
import { noteRejection, type Rejections, readReport } from "../formats/reports/report-lines.js";
import {
  append,
  closeScratch,
  createScratch,
  type Extent,
  read,
  type Scratch,
} from "../platform/spill/scratch.js";
import { asBuffer, type Line, linesOf } from "../platform/text/lines.js";
import { READ_BYTES, type Source } from "../platform/text/source.js";
import { formatReport } from "../protocol/report.js";
import { type Fault, parseRound, type Round } from "../protocol/round.js";
import { grouped } from "../words.js";

/** The aggregator needs the memory more, and these lines are read only once more, in order. */
const MEMORY_BYTES = 16 << 20;
/** Senders choose labels, and each round is kept in memory. */
const MAX_ROUNDS = 100_000;

/** Such a line can have no other round. Its bytes are left for the aggregator to check. */
const WRITERS_SPELLING = /^\{"round":"([\w.:-]+)","tag":"[\w-]+","share":"[\w-]+","ciphertext":"[\w-]+"\}$/;
/** Such lines, one straight after another. */
const WRITERS_LINES = new RegExp(`${WRITERS_SPELLING.source.slice(1, -1)}\n`, "gy");

export interface EpochLines {
  readonly collection: string;
  readonly epoch: number;
  readonly rounds: Round[];
  count: number;
  /** Of the lines in their order, whatever files they were in and whatever stood between them. */
  readonly digest: Hash;
  readonly extents: Extent[];
}

export class LinesByEpoch {
  /** The lines that name no round. */
  readonly rejections: Rejections = new Map();
  private readonly byName = new Map<string, EpochLines>();
  private readonly byLabel = new Map<string, EpochLines>();
  private readonly scratch: Scratch;

  constructor(tmpDir: string | undefined) {
    this.scratch = createScratch(MEMORY_BYTES, tmpDir);
  }

  /** The earliest first. */
  get epochs(): EpochLines[] {
    return [...this.byName.values()].sort((a, b) => a.epoch - b.epoch);
  }

  async add(sources: readonly Source[]): Promise<void> {
    for await (const piece of chunksOf(sources, READ_BYTES)) {
      const { bytes, lines } = piece.chunk;
      const only = this.onlyEpochOf(bytes);
      if (only) this.keep(only, bytes, lines);
      else this.sortChunk(piece);
    }
  }

  sourceOf({ collection, epoch, extents }: EpochLines): Source {
    const { scratch } = this;
    async function* bytes(): AsyncGenerator<Buffer> {
      for (const extent of extents) yield read(scratch, extent);
    }
    const size = extents.reduce((sum, [, length]) => sum + length, 0);
    return { name: `the reports of ${collection} epoch ${epoch}`, size, bytes: bytes(), layout: "lines" };
  }

  close(): void {
    closeScratch(this.scratch);
  }

  private sortChunk({ source, chunk }: SourceChunk): void {
    const sorted = new Map<EpochLines, string[]>();
    for (const line of linesOf(chunk)) {
      const placed = this.place(line);
      if ("kind" in placed) noteRejection(this.rejections, { ...placed, source, line: line.number });
      else if (sorted.has(placed.epoch)) sorted.get(placed.epoch)?.push(placed.text);
      else sorted.set(placed.epoch, [placed.text]);
    }
    for (const [epoch, texts] of sorted)
      this.keep(epoch, Buffer.from(`${texts.join("\n")}\n`, "latin1"), texts.length);
  }

  /** The usual chunk needs no sorting: its lines are in the writer's spelling, and of known rounds of one epoch. */
  private onlyEpochOf(bytes: Uint8Array): EpochLines | undefined {
    const epochs = new Set<EpochLines | undefined>();
    let length = 0;
    for (const [line, label] of asBuffer(bytes).toString("latin1").matchAll(WRITERS_LINES)) {
      if (epochs.add(this.byLabel.get(label)).size > 1) return undefined;
      length += line.length;
    }
    return length === bytes.length ? [...epochs][0] : undefined;
  }

  private keep(epoch: EpochLines, bytes: Uint8Array, count: number): void {
    epoch.count += count;
    epoch.digest.update(bytes);
    epoch.extents.push(append(this.scratch, bytes));
  }

  private place(line: Line): { epoch: EpochLines; text: string } | Fault {
    const text = line.bytes.toString("latin1");
    const [, label] = WRITERS_SPELLING.exec(text) ?? [];
    const known = this.byLabel.get(label);
    if (known) return { epoch: known, text };
    // The copy lets go of the line around the label.
    const round = label && parseRound(Buffer.from(label).toString());
    if (round) return "kind" in round ? round : { epoch: this.epochOf(round), text };
    const report = readReport(line);
    if ("kind" in report) return report;
    return { epoch: this.epochOf(report.round), text: formatReport(report.round.label, report) };
  }

  private epochOf(round: Round): EpochLines {
    const { label, collection, epoch } = round;
    const name = `${collection}/${epoch}`;
    const lines = this.byName.get(name) ?? {
      collection,
      epoch,
      rounds: [],
      count: 0,
      digest: createHash("sha256"),
      extents: [],
    };
    if (!this.byLabel.has(label)) lines.rounds.push(round);
    this.byName.set(name, lines);
    if (this.byLabel.set(label, lines).size <= MAX_ROUNDS) return lines;
    throw new StarError(
      "BAD_INPUT",
      `the reports name more than ${grouped(MAX_ROUNDS)} rounds`,
      "pass on one epoch at a time, with star filter --collection NAME --epoch N",
    );
  }
}
