import { type Command, InvalidArgumentError } from "commander";
import { sample, type Workload } from "../../analysis/sample.js";
import { writeText } from "../../platform/files/output.js";
import {
  type CommonFlags,
  define,
  outputOption,
  parameter,
  seedOption,
  wholeNumber,
} from "../options/common.js";
import { Outputs } from "../streams.js";

function exponent(text: string): number {
  if (/^\d{1,2}(\.\d+)?$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 up, such as 1.03.");
}

async function run(flags: Pick<CommonFlags, "output"> & Workload): Promise<void> {
  const output = new Outputs(process.env.STAR_DIR ?? ".", []).open(flags.output);
  await writeText(output, sample(flags));
  output.commit();
}

export function command(): Command {
  return define(
    "sample",
    "make up measurements, as the paper does",
    "Writes the paper's workload: 256-bit measurements, as base64url strings, whose frequencies follow Zipf's law.",
    "star sample --count 100000 --seed demo > measurements.ndjson",
  )
    .requiredOption("--count <N>", "how many measurements", wholeNumber(0))
    .option("--support <N>", "how many different values there can be", wholeNumber(1, 100_000_000), 10_000)
    .option("--exponent <S>", "the exponent of Zipf's law; 0 is uniform", exponent, 1.03)
    .option("--aux-bytes <N>", "add random aux whose JSON has exactly N bytes", parameter("auxBytes"), 0)
    .addOption(seedOption())
    .addOption(outputOption())
    .action(run);
}
