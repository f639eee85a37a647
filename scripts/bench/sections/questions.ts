// What telemetry costs the example program in its usual run, which has nothing new to say.

import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import type { Plugin } from "esbuild";
import { ENV, star, startServer } from "../../../src/testing/servers.js";
import { bundle } from "../../browser/bundle.js";
import { installExample } from "../../example/install.js";
import { timeProcess } from "../command.js";
import { paragraphs, ratioCells, table, whole } from "../markdown.js";
import { medians } from "../measure.js";
import type { Options } from "../options.js";

const withoutTelemetry: Plugin = {
  name: "without telemetry",
  setup: (build) =>
    build.onLoad({ filter: /telemetry\.mjs$/ }, () => ({
      contents: "export async function report() {} export async function telemetry() {}",
    })),
};

const homeIn = (dir: string): Record<string, string> => ({ HOME: dir, XDG_STATE_HOME: dir });

/** The seconds of one run, for a user whose home and working folder are `dir`. */
function timeRun(dir: string, ...args: string[]): Promise<number> {
  const before = process.cwd();
  process.chdir(dir);
  const run = timeProcess([process.execPath, ...args], { env: homeIn(dir) });
  process.chdir(before);
  return run;
}

/** Has the program mail this epoch's answers to a real key holder, and gives the port that it had. */
async function answerOnce(dir: string): Promise<number> {
  await star(dir, "keygen --threshold 50 --period 52w");
  await star(dir, "ohttp keygen");
  const { url, stop } = await startServer(dir, "randomness --mailbox mail");
  try {
    await star(dir, `client config --server ${url} --questions questions.json -o star-client.json`);
    await timeRun(dir, "tool.mjs", "telemetry", "on");
    // On a busy machine, one run's timeout may be too short.
    for (let tries = 0; tries < 10; tries++) {
      await timeRun(dir, "tool.mjs", "build");
      const { stdout } = spawnSync(process.execPath, ["tool.mjs", "telemetry"], {
        cwd: dir,
        env: { ...ENV, ...homeIn(dir) },
      });
      if (JSON.parse(String(stdout)).sent === 1) return Number(new URL(url).port);
    }
    throw new Error("the example program did not send its form");
  } finally {
    await stop();
  }
}

export async function questions({ dir, runs }: Options): Promise<string> {
  installExample(dir);
  writeFileSync(join(dir, "page.txt"), "Hello\n");
  const port = await answerOnce(dir);
  for (const [file, plugins] of Object.entries({ "with.mjs": [], "without.mjs": [withoutTelemetry] })) {
    const source = `import ${JSON.stringify(join(dir, "tool.mjs"))};`;
    writeFileSync(join(dir, file), await bundle(source, { platform: "node", plugins }));
  }

  // This takes the key holder's place, and counts whoever comes.
  let connections = 0;
  const counter = createServer((socket) => {
    connections++;
    socket.destroy();
  });
  await once(counter.listen(port, "127.0.0.1"), "listening");
  // So short a command needs more runs for a steady median.
  const pairs = 21 * runs;
  const { without, asking, ratio } = await medians(pairs, async () => {
    const without = await timeRun(dir, "without.mjs", "build");
    const asking = await timeRun(dir, "with.mjs", "build");
    return { without, asking, ratio: asking / without };
  }).finally(() => counter.close());
  if (connections > 0) throw new Error(`runs with nothing new to say made ${connections} connections`);

  const times = [asking, without].map((time) => `${whole(1000 * time)} ms`);
  return paragraphs(
    `\`scripts/example\` as a minified ES module from esbuild, with nothing new to say. No run made a connection. Medians of ${pairs} pairs of runs.`,
    table(["with `star`", "without", "ratio", "target"], [[...times, ...ratioCells(ratio, 1.5)]]),
  );
}
