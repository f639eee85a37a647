// The demo's key holder: its folder, and its server's process.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { type RunningServer, star, startServer } from "../../src/testing/servers.js";

export const THRESHOLD = 3;
/** The padding holds any value that the page allows. The collection's name is random, and so new to a browser. */
const KEYGEN = `keygen --threshold ${THRESHOLD} --epoch 1 --pad-bytes 256 --aux-bytes 0`;
/** All the page's clients have one address, and so one quota. */
const SERVE = "randomness --jobs 1 --mailbox mail --quota 1000";

export class KeyHolder {
  private server: RunningServer | undefined;
  private restarting: Promise<void> | undefined;

  /** Only pages of `origin` may call the server. `onEnd` hears how it ended, unless that was asked for. */
  constructor(
    readonly dir: string,
    private readonly origin: string,
    private readonly onEnd: (how: string) => void,
  ) {}

  get url(): string {
    return this.server?.url ?? "";
  }

  get pid(): number | undefined {
    return this.server?.child.pid;
  }

  get published(): { collection: string; epoch: number } {
    return JSON.parse(readFileSync(join(this.dir, "star.json"), "utf8"));
  }

  async start(): Promise<void> {
    await star(this.dir, KEYGEN);
    await this.serve(0);
  }

  /** In a real deployment the clock does this, and no page can. It names the epoch, so it is safe to repeat. */
  async close(epoch: unknown): Promise<void> {
    const { epoch: open } = this.published;
    if (epoch === open) await star(this.dir, `rotate --to ${open + 1}`);
  }

  /** The server keeps its port, which the clients' config names. */
  restart(): Promise<void> {
    this.restarting ??= this.kill()
      .then(() => this.serve(Number(new URL(this.url).port)))
      .finally(() => {
        this.restarting = undefined;
      });
    return this.restarting;
  }

  async stop(): Promise<void> {
    await this.restarting?.catch(() => {});
    await this.kill();
  }

  private async serve(port: number): Promise<void> {
    this.server = await startServer(this.dir, `${SERVE} --allow-origin ${this.origin}`, port);
    this.server.child.once("exit", this.tellEnd);
  }

  /** A server that hangs heeds no gentler signal, and the mailbox has stored all that it acknowledged. */
  private async kill(): Promise<void> {
    this.server?.child.off("exit", this.tellEnd);
    await this.server?.stop("SIGKILL");
  }

  private readonly tellEnd = (status: number | null, signal: string | null): void =>
    this.onEnd(signal ?? `exit status ${status}`);
}
