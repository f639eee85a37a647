// The Oblivious Gateway Resource, which is also its own target: it stores the reports that it opens.

import { type PlainReport, plainReport } from "../../formats/reports/sealed-lines.js";
import { epochMetrics } from "../../formats/store/epoch-metrics.js";
import { publishedKeys, readGatewayKeys } from "../../formats/store/gateway-keys.js";
import { nativeHpke } from "../../kernels/native/hpke.js";
import { Health } from "../../platform/http/health.js";
import { jsonReply, RETRY_SOON, type Reply, refusal, reply } from "../../platform/http/message.js";
import type { Metric, Post, Service } from "../../platform/http/router.js";
import type { FieldLine } from "../../protocol/ohttp/bhttp.js";
import {
  KEY_PROBLEM,
  REQUEST_MEDIA_TYPE,
  RESPONSE_MEDIA_TYPE,
  type Unopened,
} from "../../protocol/ohttp/encapsulation.js";
import { KEYS_MEDIA_TYPE } from "../../protocol/ohttp/key-config.js";
import {
  MAX_SEALED_BYTES,
  REFUSAL_CAUSES,
  REFUSAL_HEADER,
  type RefusalCause,
} from "../../protocol/ohttp/report-message.js";
import { createUnsealer, type Unsealer } from "../../protocol/ohttp/sealed-report.js";
import type { PublicParameters } from "../../protocol/public-parameters.js";

type Outcome = "stored" | "too-early" | RefusalCause;

/** Where a gateway puts the reports that it opens. */
export interface Sink {
  /** Gives `"stored"` once the report is on disk, and rejects if it could not be written. */
  take(report: PlainReport): Promise<Outcome>;
  /** The collections that it takes, unless it takes every report. */
  collections?(): readonly PublicParameters[];
  /** Rejects if it cannot be written to. */
  check?(): Promise<void>;
  reload(): Promise<void>;
  close(): Promise<void>;
}

const NOT_STORED = ["malformed", "not-written", "too-early", ...Object.keys(REFUSAL_CAUSES)];

function answerTo(outcome: Outcome | "malformed" | "not-written"): [status: number, headers: FieldLine[]] {
  if (outcome === "stored") return [200, []];
  if (outcome === "malformed") return [400, []];
  if (outcome === "not-written" || outcome === "too-early") return [503, Object.entries(RETRY_SOON)];
  return [outcome === "too-late" ? 410 : 422, [[REFUSAL_HEADER, outcome]]];
}

async function loadKeys(dir: string): Promise<{ unseal: Unsealer; published: Uint8Array }> {
  const keys = readGatewayKeys(dir);
  return { unseal: await createUnsealer(keys, nativeHpke), published: publishedKeys(keys) };
}

function plainRefusal({ reason, keyProblem }: Unopened): Reply {
  if (!keyProblem) return refusal(400, reason);
  return jsonReply(400, { type: KEY_PROBLEM, title: reason }, { "content-type": "application/problem+json" });
}

/** `onError` hears why a report could not be stored. */
export async function gatewayService(
  dir: string,
  openSink: () => Promise<Sink>,
  onError: (error: unknown) => void,
): Promise<Service> {
  let keys = await loadKeys(dir);
  const sink = await openSink();
  const health = new Health(onError);
  /** Counts by collection. A sink that takes every report counts under "", so that no sender can add a series. */
  const stored = new Map<string, number>();
  const refused = new Map(NOT_STORED.map((cause) => [cause, 0]));
  const count = (counts: Map<string, number>, key: string): unknown =>
    counts.set(key, (counts.get(key) ?? 0) + 1);

  /** Replays are stored too: the aggregator counts a report once (RFC 9458 §6.5). */
  async function store(content: Uint8Array): Promise<Outcome | "malformed" | "not-written"> {
    const report = plainReport(content);
    if ("kind" in report) return "malformed";
    try {
      const outcome = await sink.take(report);
      if (outcome !== "stored") return outcome;
      health.recover();
      count(stored, sink.collections ? report.round.collection : "");
      return outcome;
    } catch (error) {
      health.fail(error);
      return "not-written";
    }
  }

  async function receive(sealed: Buffer): Promise<Reply> {
    const request = await keys.unseal(sealed);
    if (request.kind === "unopened") return plainRefusal(request);
    const outcome = request.kind === "refused" ? "malformed" : await store(request.report);
    if (outcome !== "stored") count(refused, outcome);
    const [status, headers] = request.kind === "refused" ? [request.status, []] : answerTo(outcome);
    return reply(200, RESPONSE_MEDIA_TYPE, await request.sealResponse(status, headers));
  }

  function metrics(): Metric[] {
    const collections = sink.collections?.();
    const names = collections?.map(({ collection }) => collection) ?? [""];
    return [
      ...(collections ? epochMetrics(collections) : []),
      {
        name: "star_reports_stored_total",
        help: "Reports that were acknowledged, replays included.",
        label: collections && "collection",
        values: names.map((collection) => [collection, stored.get(collection) ?? 0]),
      },
      {
        name: "star_reports_refused_total",
        help: "Requests that opened and were not stored.",
        label: "cause",
        values: refused,
      },
    ];
  }

  const post: Post = { maxBytes: MAX_SEALED_BYTES, mediaType: REQUEST_MEDIA_TYPE, admit: () => receive };
  return {
    routes: {
      "/": { post },
      // RFC 9540 makes this path the gateway itself, not only the place of its keys.
      "/.well-known/ohttp-gateway": { post, get: () => reply(200, KEYS_MEDIA_TYPE, keys.published) },
    },
    async healthy() {
      await sink.check?.();
      return health.isGood;
    },
    metrics,
    async reload() {
      await sink.reload();
      keys = await loadKeys(dir);
    },
    close: () => sink.close(),
  };
}
