// The life of a server process: its flags, its ready line, its signals and its warnings.

import { type Command, InvalidArgumentError, Option } from "commander";
import { StarError } from "../errors.js";
import { DEFAULT_MAX_CONNECTIONS, DEFAULT_TIMEOUT_SECONDS } from "../platform/http/limits.js";
import type { Service } from "../platform/http/router.js";
import { nonEmpty, requireAllOrNone, wholeNumber } from "./options/common.js";
import { adviseOnTls, allowedOrigin } from "./options/network.js";
import { note, unexpected, warn } from "./terminal/messages.js";

interface Address {
  readonly host: string;
  readonly port: number;
}

export interface ServerFlags {
  readonly listen: Address;
  readonly metricsListen?: Address;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly maxConnections: number;
  readonly timeout: number;
  readonly allowOrigin?: readonly string[];
}

const LOOPBACK = "127.0.0.1";
/** A fault that every request meets is told once in this time. */
const REPEAT_MS = 10_000;

function describeError(error: unknown): string {
  return error instanceof StarError ? `${error.message}; ${error.hint}` : unexpected(error);
}

/** Serves until SIGTERM or SIGINT, and then drains. A second signal ends the process at once. */
export async function serve(
  flags: ServerFlags,
  start: (onError: (error: unknown) => void) => Promise<Service> | Service,
): Promise<void> {
  const { listen, metricsListen, tlsCert: cert, tlsKey: key, maxConnections, timeout } = flags;
  requireAllOrNone({ "--tls-cert": cert, "--tls-key": key }, "give both, or neither for plain HTTP");
  const origins = flags.allowOrigin?.map(allowedOrigin);
  const told = new Set<string>();
  let stop: (fatal?: StarError) => void = () => {};
  const stopped = new Promise<StarError | undefined>((resolve) => {
    stop = resolve;
  });

  // A SIGHUP during start-up may come after a file was read, so its reload waits until the server is ready.
  let ready: () => void = () => {};
  let reloading = new Promise<void>((resolve) => {
    ready = resolve;
  });
  process.on("SIGHUP", () => {
    reloading = reloading.then(reload);
  });

  function onError(error: unknown): void {
    const message = describeError(error);
    // A pool that has lost a thread stays broken, and only a restart helps.
    if (error instanceof StarError && error.code === "WORKER") stop(error);
    else if (!told.has(message)) {
      warn(message);
      told.add(message);
      setTimeout(() => told.delete(message), REPEAT_MS).unref();
    }
  }

  (await import("../platform/http/heaps.js")).growHeapsSlowly();
  const { Server } = await import("../platform/http/server.js");
  const service = await start(onError);
  const tls = cert !== undefined && key !== undefined ? { cert, key } : undefined;
  const monitor =
    metricsListen &&
    new (await import("../platform/http/metrics.js")).Monitor(service, metricsListen, onError);
  const server = new Server(service, {
    ...listen,
    tls,
    maxConnections,
    timeoutMs: timeout * 1000,
    origins,
    onError,
    onAnswer: monitor?.count,
  });
  // First, so that no client is served by a process that then fails to start.
  const metrics = await monitor?.server.listen();
  const url = await server.listen();

  async function reload(): Promise<void> {
    const parts = [async () => service.reload?.(), async () => server.reload()];
    const failures = (await Promise.allSettled(parts.map((part) => part()))).filter(
      (each) => "reason" in each,
    );
    for (const { reason } of failures) warn(`could not reload: ${describeError(reason)}`);
    if (failures.length === 0) note("reloaded");
  }
  const signals = ["SIGTERM", "SIGINT"] as const;
  const onSignal = (): void => stop();
  for (const signal of signals) process.on(signal, onSignal);

  adviseOnTls(new URL(url), "give --tls-cert and --tls-key");
  if (metrics) adviseOnTls(new URL(metrics), "keep --metrics-listen on loopback or a private network");
  // Written directly: a reader that leaves after this line must not end the server.
  process.stdout.write(`${JSON.stringify({ listening: url, metrics })}\n`);
  ready();
  const fatal = await stopped;
  for (const signal of signals) process.off(signal, onSignal);
  const drained = Promise.all([server.drain(), monitor?.server.drain()]);
  note("stopping, once the requests under way are answered");
  await drained;
  await reloading;
  await service.close();
  if (fatal) throw fatal;
}

/** Without a host it means loopback, so that nothing is exposed by leaving something out. */
function hostAndPort(text: string): Address {
  const [, bracketed, host, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text) ?? [];
  if (Number(port) <= 65_535) return { host: bracketed || host || LOOPBACK, port: Number(port) };
  throw new InvalidArgumentError("Give HOST:PORT, such as 127.0.0.1:8080 or [::1]:0.");
}

export function addServerOptions(command: Command, port: number): Command {
  return command
    .addOption(
      new Option("--listen <HOST:PORT>", "where to listen; port 0 picks a free one")
        .argParser(hostAndPort)
        .default({ host: LOOPBACK, port }, `${LOOPBACK}:${port}`),
    )
    .option(
      "--metrics-listen <HOST:PORT>",
      "serve Prometheus metrics here, for the operator alone",
      hostAndPort,
    )
    .option("--tls-cert <FILE>", "serve HTTPS with this PEM certificate chain", nonEmpty)
    .option("--tls-key <FILE>", "the certificate's PEM key", nonEmpty)
    .option(
      "--max-connections <N>",
      "close connections beyond this many",
      wholeNumber(1),
      DEFAULT_MAX_CONNECTIONS,
    )
    .option(
      "--timeout <SECONDS>",
      "how long a request may take to arrive",
      wholeNumber(1, 3600),
      DEFAULT_TIMEOUT_SECONDS,
    );
}
