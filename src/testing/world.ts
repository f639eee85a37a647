// All that a client talks to, inside the test's own process: real keys and cryptography behind a `fetch`.

import { onTestFinished, vi } from "vitest";
import { formatConfig } from "../client/config.js";
import { memoryStore, type Store } from "../client/store.js";
import type { Fetch } from "../delivery/fetch.js";
import { aggregate } from "../library/aggregate.js";
import { type Client, type ClientOptions, createClient } from "../library/client.js";
import { nativeHpke } from "../native/hpke.js";
import type { FieldLine } from "../ohttp/bhttp.js";
import { KEY_PROBLEM, RESPONSE_MEDIA_TYPE } from "../ohttp/encapsulation.js";
import { encodeKeyConfigs, generateGatewayKey, keyConfigOf } from "../ohttp/key-config.js";
import { createUnsealer } from "../ohttp/sealed-report.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { formatParameters } from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import type { EpochKey } from "../randomness/key-store.js";
import { atEpoch, type Keys, keyPair, publicPart } from "../randomness/keys.js";
import { checkRound, parseRequest, refuse } from "../randomness/request.js";
import { evaluate } from "../randomness/tasks.js";

export const HOUR = 3_600_000;
export const START = Date.UTC(2030, 0, 1);

/** The hosts are never looked up. */
export const URLS = {
  parameters: "https://server.invalid/star.json",
  eval: "https://server.invalid/eval",
  copy: "https://files.invalid/star/star.json",
  gateway: "https://files.invalid/star/gateway.pub",
  relay: "https://relay.invalid/",
};

type Route = keyof typeof URLS;

/** Stands in front of a route. `answer` does what the route would have done. */
type Hook = (answer: () => Promise<Response>) => Response | Promise<Response>;

interface WorldOptions extends Partial<Keys> {
  readonly spread?: number;
  readonly files?: boolean;
  readonly budget?: number;
  readonly questions?: object;
}

export const offline: Hook = () => Promise.reject(new TypeError("fetch failed"));
export const answerLost: Hook = (answer) => answer().then(() => offline(answer));

export const pass = (ms: number): void => void vi.setSystemTime(Date.now() + ms);

export async function textOf(store: Store): Promise<string | undefined> {
  let seen: string | undefined;
  await store.update((text) => {
    seen = text;
    return text;
  });
  return seen;
}

/** A client whose process dies at its `step`th chance: before or after a store's update or a request. */
export function mortal(
  { config, store, fetch }: ClientOptions & { fetch: Fetch },
  step: number,
): { client: Client; died(): boolean } {
  let left = step;
  async function risk<T>(action: () => Promise<T>): Promise<T> {
    if (left-- <= 0) throw new Error("crash");
    const result = await action();
    if (left-- <= 0) throw new Error("crash");
    return result;
  }
  const client = createClient({
    config,
    store: { update: (change) => risk(() => store.update(change)) },
    fetch: (url, init) => risk(() => fetch(url, init)),
  });
  return { client, died: () => left < 0 };
}

export class World {
  readonly config: string;
  readonly requests: { route: Route; init: RequestInit }[] = [];
  /** What the gateway has stored, repeats included, and the epoch that was open at the time. */
  readonly received: { text: string; during: number }[] = [];
  hooks: Partial<Record<Route, Hook>> = {};
  gatewayKey = generateGatewayKey(1);
  gatewayAnswer: [status: number, headers?: FieldLine[]] = [200];
  /** How many closed epochs the gateway takes. */
  late = Number.POSITIVE_INFINITY;
  /** The requests that the randomness server will still evaluate. */
  quota = Number.POSITIVE_INFINITY;
  keys: Keys;
  private key!: EpochKey;

  /** Stops the clock until the test ends. */
  constructor({ spread = 0, files = false, budget, questions, ...keys }: WorldOptions = {}) {
    vi.useFakeTimers({ toFake: ["Date"], now: START });
    onTestFinished(() => void vi.useRealTimers());
    this.keys = { ...DEFAULTS, collection: "app", threshold: 1, seeds: {}, ...keys };
    this.rotate({ epoch: this.keys.epoch });
    this.config = formatConfig({
      server: new URL(".", URLS.eval),
      relay: new URL(URLS.relay),
      files: files ? new URL(".", URLS.copy) : undefined,
      spread,
      budget,
      questions: questions && new Map(Object.entries(questions)),
      parameters: publicPart(this.keys),
      gateway: this.gatewayPub(),
    });
  }

  /** To the next epoch, or to any. Like a dishonest key holder, it changes whatever it is asked to. */
  rotate(changes: Partial<Keys> = {}): void {
    this.keys = atEpoch({ ...this.keys, ...changes }, changes.epoch ?? this.keys.epoch + 1);
    const { epoch, seeds } = this.keys;
    // A client reads no later epoch's key, and each takes time to derive.
    const publicText = formatParameters(publicPart({ ...this.keys, seeds: { [epoch]: seeds[epoch] } }));
    const round = roundOf(this.keys, "star");
    this.key = { round, publicText, secretKey: keyPair(seeds[epoch]).secretKey } as EpochKey;
  }

  get starJson(): string {
    return this.key.publicText as string;
  }

  client(options: Partial<ClientOptions> = {}): Client {
    return createClient({ config: this.config, store: memoryStore(), fetch: this.fetch, ...options });
  }

  mortal(store: Store, step: number, fetch = this.fetch): ReturnType<typeof mortal> {
    return mortal({ config: this.config, store, fetch }, step);
  }

  readonly fetch: Fetch = async (url, init) => {
    const route = (Object.keys(URLS) as Route[]).find((each) => URLS[each] === url);
    if (!route) return new Response(null, { status: 404 });
    this.requests.push({ route, init });
    const answer = (): Promise<Response> => this.answer(route, init.body);
    return this.hooks[route]?.(answer) ?? answer();
  };

  /** The routes that were asked since the last call. */
  asked(): Route[] {
    return this.requests.splice(0).map(({ route }) => route);
  }

  /** What the aggregator counts, as sorted lines of epoch, measurement and any aux, one for each report. */
  async counted(): Promise<string[]> {
    const { results } = await aggregate(this.received.map(({ text }) => text));
    const lines = results.flatMap(({ epoch, measurement, count, rest = count, aux }) =>
      Array.from({ length: rest }, (_, i) => [epoch, measurement, aux[i] ?? []].flat().join(" ")),
    );
    return lines.sort();
  }

  private gatewayPub(): Uint8Array {
    return encodeKeyConfigs([keyConfigOf(this.gatewayKey, nativeHpke)]);
  }

  private async answer(route: Route, body: unknown): Promise<Response> {
    if (route === "eval") return this.evaluate(JSON.parse(body as string));
    if (route === "relay") return this.receive(body as Uint8Array);
    return new Response(route === "gateway" ? (this.gatewayPub() as BodyInit) : this.starJson);
  }

  private evaluate(value: unknown): Response {
    const request = parseRequest(value);
    const refusal = "error" in request ? request : checkRound(request, this.key);
    if (refusal) return Response.json(refusal, { status: 409 });
    if (this.quota-- <= 0) return Response.json(refuse(request, "rate-limited", "spent"), { status: 429 });
    return Response.json(evaluate({ request, secretKey: this.key.secretKey }));
  }

  private async receive(sealed: Uint8Array): Promise<Response> {
    const request = await (await createUnsealer([this.gatewayKey], nativeHpke))(sealed);
    if (request.kind !== "report") return Response.json({ type: KEY_PROBLEM }, { status: 400 });
    const text = new TextDecoder().decode(request.report);
    const isLate = JSON.parse(text).round.split(".")[5] < this.keys.epoch - this.late;
    const [status, fields] = isLate ? [410, [["star-refusal", "too-late"]]] : this.gatewayAnswer;
    if (status === 200) this.received.push({ text, during: this.keys.epoch });
    const headers = { "content-type": RESPONSE_MEDIA_TYPE };
    return new Response((await request.sealResponse(status, fields)) as BodyInit, { headers });
  }
}
