// The three servers of one collection, on loopback, with their keys and reports in one folder.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { linesIn, type RunningServer, star, startServer } from "../../src/testing/servers.js";

export const REPORTS = "reports.ndjson";

export interface Deployment {
  readonly server: string;
  readonly relay: string;
  readonly gateway: string;
  /** What an application ships. It sends at once. */
  config(): Promise<string>;
  /** The lines that the gateway has stored. */
  reports(): string[];
  stop(): Promise<void>;
}

/** `parameters` are flags of `star keygen`. Only pages of `origin` may call the servers. */
export async function deploy(dir: string, parameters: string, origin?: string): Promise<Deployment> {
  const running: RunningServer[] = [];
  const stop = async (): Promise<void> => void (await Promise.all(running.map((each) => each.stop())));
  async function serve(command: string): Promise<string> {
    const started = await startServer(dir, command);
    running.push(started);
    return started.url;
  }

  try {
    await star(dir, `keygen ${parameters}`);
    await star(dir, "ohttp keygen");
    const allow = origin ? ` --allow-origin ${origin}` : "";
    const server = await serve(`randomness --jobs 1 --quota none${allow}`);
    const gateway = await serve(`gateway -o ${REPORTS}`);
    const relay = await serve(`relay --to ${gateway}${allow}`);
    return {
      server,
      relay,
      gateway,
      config: () => star(dir, `client config --server ${server} --relay ${relay} --spread 0`),
      reports: () => linesIn(readFileSync(join(dir, REPORTS), "utf8")),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
