// All that a client talks to, inside the test's own process: real keys and cryptography behind a `fetch`.

import { onTestFinished, vi } from "vitest";
import { formatConfig } from "../client/config.js";
import type { Fetch } from "../client/fetch.js";
import { memoryStore, type Store } from "../client/store.js";
import { openChunk } from "../formats/store/open.js";
import { nativeHpke } from "../kernels/native/hpke.js";
import type { EpochKey } from "../key-holder/key-store.js";
import { atEpoch, type Keys, keyPair, publicPart } from "../key-holder/keys.js";
import { checkRound, parseRequest, refuse } from "../key-holder/request.js";
import { evaluate } from "../key-holder/tasks.js";
import { aggregate } from "../library/aggregate.js";
import { type Client, type ClientOptions, createClient } from "../library/client.js";
import { decodePost, type Form, formIdIn, formOf } from "../protocol/form.js";
import { formatSealed } from "../protocol/mail.js";
import { encodeKeyConfigs, generateGatewayKey, keyConfigOf } from "../protocol/ohttp/key-config.js";
import { DEFAULTS } from "../protocol/parameters.js";
import { formatParameters } from "../protocol/public-parameters.js";
import { roundOf } from "../protocol/round.js";
import { linesIn } from "./servers.js";

export const HOUR = 3_600_000;
export const START = Date.UTC(2030, 0, 1);

const ROUTES = { parameters: /\/star.json$/, eval: /\/eval$/, mail: /\/(mail|forms)\/\d+$/ };

type Route = keyof typeof ROUTES;

/** Stands in front of a route. `answer` does what the route would have done. */
type Hook = (answer: () => Promise<Response>) => Response | Promise<Response>;

interface WorldOptions extends Partial<Keys> {
  readonly budget?: number;
  readonly questions?: object;
  /** By default true, so that a test which is not about consent need not give it. */
  readonly optOut?: boolean;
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
  /** The reports that the mailbox has taken, repeats included. */
  readonly received: string[] = [];
  readonly forms: Form[] = [];
  hooks: Partial<Record<Route, Hook>> = {};
  gatewayKey = generateGatewayKey(1);
  /** The requests that the randomness server will still evaluate. */
  quota = Number.POSITIVE_INFINITY;
  keys: Keys;
  private key!: EpochKey;

  /** Stops the clock until the test ends. */
  constructor({ budget, questions, optOut = true, ...keys }: WorldOptions = {}) {
    vi.useFakeTimers({ toFake: ["Date"], now: START });
    onTestFinished(() => void vi.useRealTimers());
    this.keys = { ...DEFAULTS, collection: "app", threshold: 1, seeds: {}, ...keys };
    this.rotate({ epoch: this.keys.epoch });
    this.config = this.configWith({ budget, optOut, questions });
  }

  /** Another release's config. Its form is registered. */
  configWith({
    budget,
    optOut = true,
    questions: members,
  }: Pick<WorldOptions, "budget" | "optOut" | "questions">): string {
    const questions = members && new Map(Object.entries(members));
    const gateway = this.gatewayPub();
    if (questions) this.forms.push(formOf(questions, gateway));
    // The host is never looked up.
    const server = new URL("https://server.invalid");
    return formatConfig({ server, optOut, budget, questions, parameters: publicPart(this.keys), gateway });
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
    const route = (Object.keys(ROUTES) as Route[]).find((each) => ROUTES[each].test(url));
    if (!route) return new Response(null, { status: 404 });
    this.requests.push({ route, init });
    const answer = (): Promise<Response> => this.answer(route, url, init.body as string | Uint8Array);
    return this.hooks[route]?.(answer) ?? answer();
  };

  /** The routes that were asked since the last call. */
  asked(): Route[] {
    return this.requests.splice(0).map(({ route }) => route);
  }

  /** What the aggregator counts, as sorted lines of epoch, measurement and any aux, one for each report. */
  async counted(): Promise<string[]> {
    const { results } = await aggregate(this.received, { threshold: [1, 1000] });
    const lines = results.flatMap(({ epoch, measurement, count, rest = count, aux }) =>
      Array.from({ length: rest }, (_, i) => [epoch, measurement, aux[i] ?? []].flat().map(String).join(" ")),
    );
    return lines.sort();
  }

  private gatewayPub(): Uint8Array {
    return encodeKeyConfigs([keyConfigOf(this.gatewayKey, nativeHpke)]);
  }

  private async answer(route: Route, url: string, body: string | Uint8Array): Promise<Response> {
    if (route === "eval") return this.evaluate(JSON.parse(body as string));
    return route === "mail" ? this.receive(Number(url.split("/").at(-1)), body) : new Response(this.starJson);
  }

  private evaluate(value: unknown): Response {
    const request = parseRequest(value);
    const refusal = "error" in request ? request : checkRound(request, this.key);
    if (refusal) return Response.json(refusal, { status: 409 });
    if (this.quota-- <= 0) return Response.json(refuse(request, "rate-limited", "spent"), { status: 429 });
    return Response.json(evaluate({ request, secretKey: this.key.secretKey }));
  }

  private receive(epoch: number, body: string | Uint8Array): Response {
    if (epoch !== this.keys.epoch) return Response.json({ error: "epoch-closed" }, { status: 410 });
    let lines = body as string;
    if (typeof body !== "string") {
      const form = this.forms.find(({ id }) => id === formIdIn(body));
      const places = form && decodePost(form, this.keys, body);
      if (!places) return Response.json({ error: "unknown-form" }, { status: 422 });
      lines = places.map(({ sealed, label }) => `${formatSealed(sealed, label)}\n`).join("");
    }
    const chunk = { bytes: new Uint8Array(Buffer.from(lines)), firstLine: 1 };
    const { bytes, rejected } = openChunk({ keys: [this.gatewayKey], source: 0, chunk }, new Map());
    if (rejected.length > 0) return Response.json({ error: "other-gateway-key" }, { status: 422 });
    this.received.push(...linesIn(Buffer.from(bytes).toString()));
    return Response.json({}, { status: 202 });
  }
}
