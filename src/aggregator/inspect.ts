import { eachAtOnce } from "../io/ordered.js";
import { closeScratch } from "../io/scratch.js";
import type { Source } from "../io/source.js";
import { scanAll } from "./aggregate.js";
import { slicesOf } from "./blocks.js";
import { Findings } from "./findings.js";
import { createJob, type JobOptions } from "./job.js";
import type { Ledger } from "./ledger.js";
import { addTo, type Histogram, type Leakage, leakageOf } from "./survey.js";
import { startWorkers } from "./workers.js";

export interface Inspection {
  /** In the order of their labels. */
  readonly rounds: readonly Leakage[];
  readonly ledger: Ledger;
}

export async function inspect(sources: readonly Source[], options: JobOptions): Promise<Inspection> {
  const workers = startWorkers(options.jobs);
  const job = createJob(options, workers.size);
  const findings = new Findings(job);
  const rounds = new Map<string, Leakage>();
  try {
    await eachAtOnce(
      slicesOf(await scanAll(workers, job, sources, findings)),
      workers.depth,
      async ({ extents }) => {
        for (const [label, more] of await workers.run(
          "survey",
          { job, extents: extents() },
          { small: true },
        )) {
          const leakage = leakageOf(rounds, label);
          leakage.duplicates += more.duplicates;
          for (const name of ["groupSizes", "lengths", "hiddenLengths"] as const) {
            for (const [size, times] of more[name]) addTo(leakage[name], size, times);
          }
        }
      },
    );
  } finally {
    await workers.close();
    closeScratch(job.scratch);
  }
  return {
    rounds: [...rounds.keys()].sort().map((label) => leakageOf(rounds, label)),
    ledger: findings.ledger,
  };
}

export const totalOf = (histogram: Histogram): number =>
  [...histogram.values()].reduce((sum, times) => sum + times, 0);

export const commonestFirst = (histogram: Histogram): [size: number, times: number][] =>
  [...histogram].sort(([a, x], [b, y]) => y - x || a - b);

/** The hidden reports whose length is not the round's commonest, and so says something about their value. */
export function conspicuousReports({ lengths, hiddenLengths }: Leakage): number {
  const [[commonest]] = commonestFirst(lengths);
  return totalOf(hiddenLengths) - (hiddenLengths.get(commonest) ?? 0);
}

export function inspectionRow({ round, duplicates, groupSizes, lengths }: Leakage): object {
  return {
    round: round.label,
    reports: totalOf(lengths),
    duplicates,
    groups: totalOf(groupSizes),
    groupSizes: Object.fromEntries(groupSizes),
    ciphertextLengths: Object.fromEntries(lengths),
  };
}
