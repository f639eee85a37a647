// A deployment without its cryptography: the made-up users' forms are counted in the clear, and written as results.

import { hash } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { askedRounds } from "../../src/collector/questions.js";
import type { Batch } from "../../src/collector/remote-mailbox.js";
import { rowsPath, summaryPath } from "../../src/collector/results.js";
import { dummyGroupSizes } from "../../src/formats/reports/dummies.js";
import { estimateOf } from "../../src/kernels/privacy/estimate.js";
import { formOf, setupOf } from "../../src/protocol/form.js";
import type { PublicParameters } from "../../src/protocol/public-parameters.js";
import { expectedEpochs, type Schedule, type Tally, tallyOf } from "../../src/testing/expected-forms.js";
import { type Seeded, seeded } from "../../src/testing/seeded.js";
import { type Product, questionsOf, type Release } from "../../src/testing/users.js";

const BUCKETS = [5, 15, 30, 120];
export const RELEASES: readonly Release[] = [
  { week: 0, version: "2.0.0", buckets: BUCKETS },
  { week: 4, version: "2.1.0", buckets: BUCKETS },
];

/** Both releases ask the same questions. Nothing is sealed, so the gateway has no key. */
export const FORM = formOf(new Map(Object.entries(questionsOf(RELEASES[0]))), new Uint8Array());

export interface Epoch {
  readonly users: number;
  /** Among those users. */
  readonly shareOfNode20: number;
  readonly forms: number;
  readonly turnedAway: number;
  readonly tally: Tally;
}

export const sum = (counts: Iterable<number>): number => [...counts].reduce((total, each) => total + each, 0);

export function simulate(product: Omit<Product, "releases">, schedule: Schedule): Epoch[] {
  return Array.from(expectedEpochs({ ...product, releases: RELEASES }, schedule), (epoch) => ({
    users: epoch.active.length,
    shareOfNode20: epoch.active.filter(({ node }) => node === 20).length / epoch.active.length,
    forms: sum(epoch.forms.map(({ count }) => count)),
    turnedAway: epoch.turnedAway,
    tally: tallyOf(epoch, () => FORM.rounds),
  }));
}

function sampleOf(count: number, rate: number, { chance }: Seeded): number {
  let sampled = 0;
  for (let place = 0; place < count; place++) if (chance(rate)) sampled++;
  return sampled;
}

function writeResult(folder: string, parameters: PublicParameters, simulated: Epoch, random: Seeded): void {
  const { collection, epoch, period, threshold, privacy } = parameters;
  const lines = new Map<string, number>();
  const withheld: string[] = [];
  let [rows, revealed] = ["", 0];
  for (const each of FORM.rounds) {
    const { label: round } = setupOf(each, parameters).round;
    const groups = Array.from(simulated.tally.get(each.id) ?? [], ([measurement, count]) => ({
      measurement,
      count: privacy ? sampleOf(count, privacy.rate, random) : count,
    }));
    const reports = sum(groups.map(({ count }) => count));
    if (!privacy && reports < threshold * each.places) {
      withheld.push(round);
      continue;
    }
    lines.set(round, reports + (privacy ? sum(dummyGroupSizes(privacy, random.bytes)) : 0));
    for (const { measurement, count } of groups.filter(({ count }) => count >= threshold)) {
      const estimate = privacy && estimateOf(count, privacy.rate, threshold);
      rows += `${JSON.stringify({ measurement: JSON.parse(measurement), count, ...estimate, epoch, round })}\n`;
      revealed += count;
    }
  }

  const batch = { forms: [FORM], parameters, withheld } as unknown as Batch;
  const summary = {
    version: 1,
    revealed,
    hidden: sum(lines.values()) - revealed,
    duplicates: 0,
    rejected: 0,
    unrecoverable: 0,
    rounds: Array.from(lines, ([round, reports]) => ({ round, reports })),
    innerLayers: [],
    collection,
    epoch,
    period,
    epsilon: privacy?.epsilon,
    delta: privacy?.delta,
    rows: hash("sha256", rows),
    turnedAway: privacy ? undefined : { quota: simulated.turnedAway },
    questions: askedRounds(batch, lines, () => true),
    final: true,
  };
  writeFileSync(rowsPath(folder, epoch), rows);
  writeFileSync(summaryPath(folder, epoch), JSON.stringify(summary));
}

/** As `star collect` would have, in the epochs before the open one. `seed` draws a private round's sample and dummies. */
export function writeResults(
  folder: string,
  published: PublicParameters,
  epochs: readonly Epoch[],
  seed: number,
): void {
  const random = seeded(`coins ${seed}`);
  mkdirSync(folder, { recursive: true });
  for (const [index, simulated] of epochs.entries())
    writeResult(folder, { ...published, epoch: published.epoch - epochs.length + index }, simulated, random);
}
