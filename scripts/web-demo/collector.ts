// The demo's collector: its folder, and what its commands learn of each closed epoch.

import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { bytesOf, linesIn, star } from "../../src/testing/servers.js";
import { type KeyHolder, THRESHOLD } from "./key-holder.js";
import type { Result } from "./notebook.js";

export class Collector {
  /** One for each epoch, from the first on. */
  readonly results: Result[] = [];

  constructor(
    readonly dir: string,
    private readonly keyHolder: KeyHolder,
  ) {}

  /** The key holder needs two of these files before it serves. */
  async makeKeys(): Promise<void> {
    await star(this.dir, "ohttp keygen");
    for (const name of ["gateway.pub", "collector.token"])
      copyFileSync(join(this.dir, name), join(this.keyHolder.dir, name));
  }

  clientConfig(): Promise<string> {
    return star(this.dir, `client config --server ${this.keyHolder.url}`);
  }

  async collect(): Promise<void> {
    const { collection, epoch: open } = this.keyHolder.published;
    await star(this.dir, `collect --mailbox ${this.keyHolder.url} --results results`);
    for (let epoch = this.results.length + 1; epoch < open; epoch++) {
      const { lines, hidden } = JSON.parse(this.read("results", collection, `${epoch}.summary.json`));
      const rows = linesIn(this.read("results", collection, `${epoch}.ndjson`)).map((line) =>
        JSON.parse(line),
      );
      const sizes = hidden > 0 ? await this.hiddenSizes(collection, epoch) : [];
      this.results.push({ epoch, lines, rows, hidden: sizes });
    }
  }

  /** A summary has only the sum of the hidden groups. `star inspect` finds each one's size in the batch. */
  private async hiddenSizes(collection: string, epoch: number): Promise<number[]> {
    const headers = { authorization: `Bearer ${this.read("collector.token").trim()}` };
    const batch = await fetch(`${this.keyHolder.url}/${collection}/mail/${epoch}`, { headers });
    if (!batch.ok) throw new Error(`the mailbox answered ${batch.status} for the batch of epoch ${epoch}`);
    writeFileSync(join(this.dir, "batch.ndjson"), await bytesOf(batch));
    await star(this.dir, "ohttp open batch.ndjson --output reports.ndjson");
    const { groupSizes } = JSON.parse(await star(this.dir, "inspect --format ndjson reports.ndjson"));
    return Object.entries<number>(groupSizes)
      .flatMap(([size, groups]) => Array<number>(groups).fill(Number(size)))
      .filter((size) => size < THRESHOLD)
      .sort((a, b) => b - a);
  }

  private read(...path: string[]): string {
    return readFileSync(join(this.dir, ...path), "utf8");
  }
}
