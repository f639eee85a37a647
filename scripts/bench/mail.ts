// A key holder with a mailbox, its collector, and an epoch of mail that no client had to post.

import assert from "node:assert/strict";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { star as inFolder, linesIn, type RunningServer, startServer } from "../../src/testing/servers.js";
import { type Run, star } from "./command.js";
import { keysFor, tallyOf, type Workload } from "./inputs.js";
import { type Call, runClients, WITH_QUOTA } from "./load.js";
import type { Options } from "./options.js";
import { tap } from "./tap.js";
import { peakBytes, ticksSeconds } from "./usage.js";

/** The keys of both parties share `dir`. */
async function startMailbox(dir: string): Promise<RunningServer> {
  await inFolder(dir, "ohttp keygen");
  return startServer(dir, `randomness --mailbox mail ${WITH_QUOTA}`);
}

/** The three requests of one real client's flush, each followed by its response. With `questions`, it sends a form. */
export async function mailClient(dir: string, auxBytes: number, questions?: string): Promise<Buffer[]> {
  mkdirSync(dir);
  await inFolder(dir, `keygen --period 7d --aux-bytes ${auxBytes}`);
  await inFolder(dir, `sample --count 1 --aux-bytes ${auxBytes} -o one`);
  const server = await startMailbox(dir);
  const { url, messages, forget, close } = await tap(server);
  try {
    const asking = questions ? ` --questions ${questions}` : "";
    await inFolder(dir, `client config --server ${url}${asking} --opt-out --count-ci -o config`);
    forget();
    const client = ["--config", join(dir, "config"), "--store", join(dir, "outbox")];
    // A form has the same length with answers and without.
    if (!questions)
      await star({ dir }, ["client", "record", "name", ...client], { pipeFrom: join(dir, "one") });
    await star({ dir }, ["client", "flush", ...client]);
  } finally {
    await server.stop();
    close();
  }
  const [requests, responses] = messages().map((all) =>
    all.toString("latin1").split(/(?=(?:GET|POST) \/\S* HTTP\/1\.1\r\n|HTTP\/1\.1 \d{3} )/),
  );
  assert.deepEqual(
    responses.map((each) => each.split(" ")[1]),
    ["200", "200", "202"],
  );
  return requests
    .flatMap((each, index) => [each, responses[index]])
    .map((each) => Buffer.from(each, "latin1"));
}

interface Release {
  readonly seconds: number;
  readonly cpu: number;
  readonly peak: number;
  /** How long each request took that was made meanwhile. */
  readonly answerSeconds: readonly number[];
}

/** Epoch 0 of a workload. Stop its `server` at the end. */
export class MailRound {
  readonly sealed: string;
  readonly batch: string;
  private readonly folder: string;

  private constructor(
    private readonly options: Options,
    private readonly workload: Workload,
    readonly keys: string,
    readonly server: RunningServer,
  ) {
    this.sealed = join(keys, "sealed");
    this.folder = join(keys, "mail/bench/0");
    this.batch = join(this.folder, "batch");
  }

  static async start(options: Options, workload: Workload): Promise<MailRound> {
    const keys = await keysFor(options, workload);
    const round = new MailRound(options, workload, keys, await startMailbox(keys));
    const reports = join(keys, "reports");
    try {
      await star(options, ["encode", "--dir", keys, workload.measurements], { output: reports });
      await star(options, ["ohttp", "seal", "--dir", keys, reports], { output: round.sealed });
    } catch (error) {
      await round.server.stop();
      throw error;
    }
    rmSync(reports);
    return round;
  }

  /** A request for randomness in the open epoch. */
  async evaluation(): Promise<Call> {
    await inFolder(this.keys, "sample --count 1 -o one");
    return { path: "/eval", body: await inFolder(this.keys, "blind --force --state state one") };
  }

  /** Puts all the mail in the folder, as another replica would have, and asks for randomness until it is released. */
  async release(): Promise<Release> {
    const { server, folder } = this;
    linkSync(this.sealed, join(folder, "0000000000000000.ndjson"));
    const [start, cpu] = [performance.now(), ticksSeconds(server)];
    await inFolder(this.keys, "rotate");
    const call = await this.evaluation();
    const answerSeconds: number[] = [];
    do {
      const asked = performance.now();
      await runClients(server, [[call]]);
      answerSeconds.push((performance.now() - asked) / 1000);
      assert.doesNotMatch(server.printed(), /error/);
      await sleep(100);
    } while (!existsSync(join(folder, "published")));
    const seconds = (performance.now() - start) / 1000;
    return { seconds, cpu: ticksSeconds(server) - cpu, peak: peakBytes(server), answerSeconds };
  }

  /** One `star collect`, whose rows must be those of `star tally`. */
  async collect(): Promise<Run> {
    const { options, keys, server } = this;
    const results = join(options.dir, "results");
    rmSync(results, { recursive: true, force: true });
    const source = ["--mailbox", server.url, "--token-file", join(keys, "collector.token")];
    const run = await star(options, ["collect", "--dir", keys, ...source, "--results", results]);
    const rowsIn = (path: string): object[] =>
      linesIn(readFileSync(path, "utf8")).map((line) => ({
        ...JSON.parse(line),
        round: undefined,
        epoch: undefined,
      }));
    assert.deepEqual(rowsIn(join(results, "bench/0.ndjson")), rowsIn(await tallyOf(options, this.workload)));
    return run;
  }
}
