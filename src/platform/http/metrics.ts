// What an operator sees of a service: Prometheus metrics, on a socket of their own. Every label's value
// comes from the service or from this file, so a sender can neither leave a trace nor add a series.

import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { DEFAULT_TIMEOUT_SECONDS } from "./limits.js";
import { type Reply, reply } from "./message.js";
import { HEALTH_PATH, type Metric, type Service } from "./router.js";
import { Server, type ServerOptions } from "./server.js";

const MAX_SCRAPERS = 64;
const UNKNOWN_ROUTE = "other";
/** From a sync on a fast disk to beyond the relay's wait for its gateway. */
const BUCKET_SECONDS = [0.001, 0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 25];
const OUTCOMES = ["ok", "unauthorized", "rate-limited", "refused", "failed"] as const;

/** Not the status itself, since a relay passes on whichever its gateway chooses. */
function outcomeOf(status: number): (typeof OUTCOMES)[number] {
  if (status < 400) return "ok";
  if (status === 401) return "unauthorized";
  if (status === 429) return "rate-limited";
  return status < 500 ? "refused" : "failed";
}

function gauge(name: string, help: string, value: number): Metric {
  return { name, help, values: [["", value]] };
}

/** Made anew for each scrape, so that a series goes when the service drops it. */
function registryOf(metrics: readonly Metric[]): Registry {
  const registry = new Registry();
  for (const { name, help, label, values } of metrics) {
    const options = { name, help, labelNames: label ? [label] : [], registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(options) : new Gauge(options);
    // A metric without labels starts with a zero that the service did not give.
    metric.remove({});
    for (const [key, value] of values)
      if (value !== undefined) metric.inc(label ? { [label]: key } : {}, value);
  }
  return registry;
}

export class Monitor {
  readonly server: Server;
  private readonly traffic = new Registry();
  private readonly requests = new Counter({
    name: "star_http_requests_total",
    help: "Requests answered.",
    labelNames: ["route", "outcome"],
    registers: [this.traffic],
  });
  private readonly durations = new Histogram({
    name: "star_http_request_duration_seconds",
    help: "Time from a request's headers to its answer.",
    labelNames: ["route"],
    buckets: BUCKET_SECONDS,
    registers: [this.traffic],
  });

  constructor(
    private readonly service: Service,
    address: Pick<ServerOptions, "host" | "port">,
    private readonly onError: (error: unknown) => void,
  ) {
    const routes = { "/metrics": { get: () => this.scrape() } };
    this.server = new Server(
      { routes, healthy: () => service.healthy(), close() {} },
      {
        ...address,
        flag: "--metrics-listen",
        tls: undefined,
        maxConnections: MAX_SCRAPERS,
        timeoutMs: DEFAULT_TIMEOUT_SECONDS * 1000,
        onError,
      },
    );
  }

  readonly count = (route: string | undefined = UNKNOWN_ROUTE, status: number, seconds: number): void => {
    this.requests.inc({ route, outcome: outcomeOf(status) });
    this.durations.observe({ route }, seconds);
  };

  private async scrape(): Promise<Reply> {
    const { service } = this;
    const healthy = await this.ask(() => service.healthy());
    const own = await this.ask(() => service.metrics?.());
    // Prometheus sees no increase in a series whose first sample is already 1.
    for (const route of [...Object.keys(service.routes), HEALTH_PATH, UNKNOWN_ROUTE]) {
      for (const outcome of OUTCOMES) this.requests.inc({ route, outcome }, 0);
    }
    const present = registryOf([
      gauge("star_healthy", "1 if /health would answer 200, or else 0.", healthy ? 1 : 0),
      gauge("process_resident_memory_bytes", "Memory in use, by all threads.", process.memoryUsage.rss()),
      ...(own ?? []),
    ]);
    return reply(200, present.contentType, await Registry.merge([present, this.traffic]).metrics());
  }

  /** A failing service is when the other metrics matter most. */
  private async ask<T>(question: () => Promise<T> | T): Promise<T | undefined> {
    try {
      return await question();
    } catch (error) {
      this.onError(error);
      return undefined;
    }
  }
}
