import { STAR } from "../../../src/testing/servers.js";
import { timeProcess } from "../command.js";
import { paragraphs, ratioCells, table, whole } from "../markdown.js";
import { medians } from "../measure.js";
import type { Options } from "../options.js";

export async function startup(options: Options): Promise<string> {
  // So short a command needs more runs for a steady median.
  const runs = 7 * options.runs;
  const { node, star } = await medians(runs, async () => ({
    node: await timeProcess([process.execPath, "-e", "0"]),
    star: await timeProcess([process.execPath, STAR, "--version"]),
  }));
  const times = [star, node].map((time) => `${whole(1000 * time)} ms`);
  return paragraphs(
    `Medians of ${runs} runs.`,
    table(
      ["`star --version`", "`node -e 0`", "ratio", "target"],
      [[...times, ...ratioCells(star / node, 3)]],
    ),
  );
}
