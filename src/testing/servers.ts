// Drives the built `star` from outside: its commands, its servers, and plain requests to them.
import { type ChildProcessWithoutNullStreams, execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const STAR = fileURLToPath(new URL("../../bin/star.js", import.meta.url));

/** This process's environment, less what would point `star` at the machine's own keys or proxies. */
export const ENV = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(STAR_DIR|DO_NOT_TRACK|CI|(https?|all|no)_proxy)$/i.test(name),
  ),
);

/** Runs a command whose arguments hold no spaces. Gives its output, and rejects unless it exits 0. */
export async function star(dir: string, command: string): Promise<string> {
  const options = { cwd: dir, env: ENV, maxBuffer: 1 << 28 };
  return (await promisify(execFile)(process.execPath, [STAR, ...command.split(" ")], options)).stdout;
}

export interface RunningServer {
  readonly url: string;
  /** With `--metrics-listen`. */
  readonly metrics?: string;
  readonly child: ChildProcessWithoutNullStreams;
  /** All that it has printed, on both streams. */
  printed(): string;
  /** Sends a signal, and resolves once the server has answered it with a message that holds `text`. */
  signal(signal: NodeJS.Signals, text: string): Promise<void>;
  /** Gives the exit status. */
  stop(signal?: NodeJS.Signals): Promise<number | null>;
}

/** Runs `star serve COMMAND` on a loopback port, and waits until it is ready. */
export async function startServer(dir: string, command: string, port = 0): Promise<RunningServer> {
  const args = [STAR, "serve", ...command.split(" "), "--listen", `127.0.0.1:${port}`];
  const child = spawn(process.execPath, args, { cwd: dir, env: ENV });
  const closed = once(child, "close");
  let printed = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      printed += text;
    });
  }
  async function next(stream: NodeJS.ReadableStream): Promise<Buffer> {
    const [data] = await Promise.race([once(stream, "data"), closed]);
    if (Buffer.isBuffer(data)) return data;
    throw new Error(`star serve ${command} ended: ${printed}`);
  }
  const { listening, metrics } = JSON.parse(String(await next(child.stdout)));
  return {
    url: listening,
    metrics,
    child,
    printed: () => printed,
    async signal(signal, text) {
      const from = printed.length;
      child.kill(signal);
      while (!printed.includes(text, from)) await next(child.stderr);
    },
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      return (await closed)[0];
    },
  };
}

export async function scrape({ metrics }: Pick<RunningServer, "metrics">): Promise<string> {
  const response = await fetch(`${metrics}/metrics`);
  if (!response.ok) throw new Error(`a scrape got status ${response.status}`);
  return response.text();
}

/** The values of a scrape, by series as it is spelled there: `name{label="value"}`. */
export function samplesIn(scraped: string): Record<string, number> {
  const samples = scraped.matchAll(/^(\w.*) (\S+)$/gm);
  return Object.fromEntries(Array.from(samples, ([, series, value]) => [series, Number(value)]));
}

export function postSealed(
  url: string,
  sealed: Uint8Array,
  headers: Record<string, string> = {},
): Promise<Response> {
  return fetch(url, {
    method: "POST",
    headers: { "content-type": "message/ohttp-req", ...headers },
    body: new Uint8Array(sealed),
    redirect: "manual",
  });
}

export const bytesOf = async (response: Response): Promise<Uint8Array> =>
  new Uint8Array(await response.arrayBuffer());

export const linesIn = (text: string): string[] => text.split("\n").slice(0, -1);
