import { once } from "node:events";
import { createReadStream, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { STAR } from "../../../src/testing/servers.js";
import { star, timeProcess } from "../command.js";
import { cached, headline, keysFor, reportsOf } from "../inputs.js";
import { paragraphs, ratioCells, seconds, table, whole } from "../markdown.js";
import { checkedAggregate, medians } from "../measure.js";
import type { Options } from "../options.js";

const EPOCHS = 365;

/** Each of the first `epochs` gets the same file, whose label `collect` does not look at. */
function fill(options: Options, keys: string, reports: string, epochs: number): string[] {
  const [store, results, accept] = ["store", "results", "accept.json"].map((name) => join(options.dir, name));
  const published = JSON.parse(readFileSync(join(keys, "star.json"), "utf8"));
  // The epoch that closed last still takes late reports.
  const open = epochs + 1;
  writeFileSync(
    accept,
    JSON.stringify({ ...published, epoch: open, publicKeys: { [open]: published.publicKeys[0] } }),
  );
  for (const folder of [store, results]) rmSync(folder, { recursive: true, force: true });
  for (let epoch = 0; epoch < epochs; epoch++) {
    const folder = join(store, published.collection, String(epoch));
    mkdirSync(folder, { recursive: true });
    symlinkSync(reports, join(folder, "reports.ndjson"));
  }
  return ["collect", "--store", store, "--accept", accept, "--late", "1", "--results", results];
}

export async function collect(options: Options): Promise<string> {
  const workload = await headline(options);
  const [keys, reports] = [await keysFor(options, workload), await reportsOf(options, workload)];
  const { collection } = JSON.parse(readFileSync(join(keys, "star.json"), "utf8"));
  const output = join(options.dir, "rows.ndjson");
  await checkedAggregate(options, workload, reports);
  const results = join(options.dir, "results");
  const besideAggregate = (words: () => string[]) =>
    medians(options.runs, async () => {
      const beside = (await star(options, ["aggregate", reports], { output })).seconds;
      rmSync(results, { recursive: true, force: true });
      const own = (await star(options, words())).seconds;
      if (!readFileSync(output).equals(readFileSync(join(results, collection, "0.ndjson"))))
        throw new Error("the rows of collect differ from those of aggregate");
      return { own, beside, ratio: own / beside };
    });
  const one = await besideAggregate(() => fill(options, keys, reports, 1));
  // `fill` has left a star.json in which epoch 0 is closed.
  const accept = join(options.dir, "accept.json");
  const file = await besideAggregate(() => ["collect", reports, "--accept", accept, "--results", results]);

  const few = await cached(options, "one-report", async (path) => {
    const [first] = await once(createReadStream(reports, "latin1"), "data");
    writeFileSync(path, first.slice(0, first.indexOf("\n") + 1));
  });
  // Without --purge, every epoch's summary has to be read.
  const year = fill(options, keys, few, EPOCHS);
  await star(options, year);
  const idle = await medians(5 * options.runs, async () => {
    const beside = await timeProcess([process.execPath, STAR, "--version"]);
    const own = await timeProcess([process.execPath, STAR, ...year]);
    return { own, beside, ratio: own / beside };
  });

  const row = (job: string, other: string, { own, beside, ratio }: typeof one, limit: number): string[] => [
    job,
    seconds(own),
    `\`${other}\`, ${seconds(beside)}`,
    ...ratioCells(ratio, limit),
  ];
  return paragraphs(
    "Each ratio is the median over pairs of runs.",
    table(
      ["`collect`", "time", "beside", "ratio", "target"],
      [
        row(`one epoch of ${whole(workload.count)} reports`, "aggregate", one, 1.1),
        row("the same from a file", "aggregate", file, 1.1),
        row(`nothing new in ${EPOCHS} epochs`, "star --version", idle, 3),
      ],
    ),
  );
}
