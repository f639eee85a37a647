// The benchmark. Markdown goes to standard output, and progress to standard error.

import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { arch, availableParallelism, cpus, tmpdir, totalmem, type } from "node:os";
import { join, resolve } from "node:path";
import { Argument, Command, InvalidArgumentError } from "commander";
import { plural } from "../../src/words.js";
import { paragraphs } from "./markdown.js";
import type { Options, Section } from "./options.js";
import { brave } from "./sections/brave.js";
import { browser } from "./sections/browser.js";
import { bytes } from "./sections/bytes.js";
import { choosing } from "./sections/choosing.js";
import { client } from "./sections/client.js";
import { collect } from "./sections/collect.js";
import { cost } from "./sections/cost.js";
import { floods } from "./sections/floods.js";
import { forms } from "./sections/forms.js";
import { grid } from "./sections/grid.js";
import { hostile } from "./sections/hostile.js";
import { layers } from "./sections/layers.js";
import { mailbox } from "./sections/mailbox.js";
import { memory } from "./sections/memory.js";
import { ohttp } from "./sections/ohttp.js";
import { peer } from "./sections/peer.js";
import { places } from "./sections/places.js";
import { questions } from "./sections/questions.js";
import { quota } from "./sections/quota.js";
import { sealing } from "./sections/sealing.js";
import { servers } from "./sections/servers.js";
import { startup } from "./sections/startup.js";
import { targets } from "./sections/targets.js";
import { voprf } from "./sections/voprf.js";

interface Entry {
  readonly title: string;
  readonly run: Section;
  /** Unless it is named, the section runs only under this flag. */
  readonly needs?: "full" | "peer" | "browser";
}

const SECTIONS: Readonly<Record<string, Entry>> = {
  targets: { title: "Targets", run: targets },
  grid: { title: "Aggregation beside the paper", run: grid },
  client: { title: "One client and the randomness server", run: client },
  bytes: { title: "Bytes for each client", run: bytes },
  cost: { title: "Dollars for a million clients", run: cost },
  startup: { title: "Start-up", run: startup },
  questions: { title: "A program that asks questions", run: questions },
  hostile: { title: "Bad shares", run: hostile, needs: "full" },
  memory: { title: "Memory", run: memory, needs: "full" },
  layers: { title: "Layers", run: layers, needs: "full" },
  collect: { title: "Collect", run: collect, needs: "full" },
  mailbox: { title: "An epoch through the mailbox", run: mailbox, needs: "full" },
  forms: { title: "An epoch of forms", run: forms, needs: "full" },
  choosing: { title: "What a product of each size can learn", run: choosing, needs: "full" },
  ohttp: { title: "Oblivious HTTP", run: ohttp, needs: "full" },
  servers: { title: "Servers", run: servers, needs: "full" },
  quota: { title: "Quotas", run: quota, needs: "full" },
  floods: { title: "Floods", run: floods, needs: "full" },
  sealing: { title: "Sealing and opening, beside X25519", run: sealing, needs: "full" },
  browser: { title: "One client in a browser", run: browser, needs: "browser" },
  voprf: { title: "The randomness server, beside the voprf crate", run: voprf, needs: "peer" },
  places: { title: "One place of a form of ten", run: places, needs: "peer" },
  peer: { title: "Against sta-rs", run: peer, needs: "peer" },
  brave: { title: "Brave's messages", run: brave, needs: "peer" },
};

interface Flags {
  readonly runs?: number;
  readonly full?: boolean;
  readonly peer?: boolean;
  readonly browser?: boolean;
  readonly data?: string;
  readonly scale: number;
}

function runCount(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 up.");
}

function fraction(text: string): number {
  if (Number(text) >= 0.001 && Number(text) <= 1) return Number(text);
  throw new InvalidArgumentError("Give a number from 0.001 to 1.");
}

function preamble({ runs, slowRuns, scale }: Omit<Options, "dir">): string {
  const hardware = `${cpus()[0]?.model.trim()}, ${plural(availableParallelism(), "core")}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  const slow = slowRuns === runs ? "" : ` (${slowRuns} for \`encode\` and for the largest inputs)`;
  return paragraphs(
    `Hardware: ${hardware}; ${type()} ${arch()}; Node ${process.versions.node}.`,
    `Figures are medians of ${plural(runs, "run")}${slow}. Times are wall times of whole commands unless they are called CPU times, and memory is the peak resident size. Every aggregation is checked against \`star tally\`. The parse floor is the time that one Node thread takes to stream the same report file, split it at newlines and call \`JSON.parse\` on each line.`,
    ...(scale === 1
      ? []
      : [`**Sizes are scaled by ${scale}, so the targets and the paper's figures do not apply.**`]),
  );
}

async function main(named: readonly string[], flags: Flags): Promise<void> {
  const scratch = mkdtempSync(join(tmpdir(), "star-bench-"));
  process.on("exit", () => rmSync(scratch, { recursive: true, force: true }));
  for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));
  // npm runs a script in the package's folder, and says here where the user was.
  const data = resolve(process.env.INIT_CWD ?? ".", flags.data ?? join(scratch, "data"));
  mkdirSync(data, { recursive: true });
  const common = {
    data,
    full: flags.full === true,
    runs: flags.runs ?? 3,
    slowRuns: flags.runs ?? 1,
    scale: flags.scale,
  };

  const unnamed = Object.keys(SECTIONS).filter((name) => {
    const { needs } = SECTIONS[name];
    return needs === undefined || flags[needs];
  });
  const added = unnamed.filter((name) => ["browser", "peer"].includes(SECTIONS[name].needs ?? ""));
  console.log(preamble(common));
  for (const name of new Set([...(named.length > 0 ? named : unnamed), ...added])) {
    console.error(`bench: ${name}`);
    const dir = mkdtempSync(join(scratch, `${name}-`));
    try {
      console.log(`\n## ${SECTIONS[name].title}\n\n${await SECTIONS[name].run({ ...common, dir })}`);
    } catch (error) {
      // The sections that follow may take long, and are still worth having.
      console.error(`bench: ${name} failed:`, error);
      process.exitCode = 1;
    }
    rmSync(dir, { recursive: true });
  }
}

await new Command("npm run bench --")
  .description("Times the built CLI. A wrong result exits 1; a missed target is only marked.")
  .addArgument(new Argument("[SECTION...]", "by default the quick ones").choices(Object.keys(SECTIONS)))
  .option("--runs <N>", "runs of each command (default: 3, and 1 for the slowest)", runCount)
  .option("--full", "the paper's whole grid; with no section named, the slow sections too")
  .option("--browser", "also time a client in a browser, which needs Chromium")
  .option("--peer", "also time Brave's crates and the voprf crate, which needs cargo")
  .option("--data <DIR>", "keep generated inputs here, and reuse them")
  .option("--scale <F>", "shrink sizes and thresholds, to try the benchmark itself", fraction, 1)
  .action(main)
  .parseAsync();
