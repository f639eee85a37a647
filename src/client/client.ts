// A client that an application ships: it records values, and flushes them as reports when that is safe.

import { type Bound, bounded } from "../bounded.js";
import { StarError } from "../errors.js";
import type { Transport } from "../protocol/answer.js";
import type { JsonValue } from "../protocol/json.js";
import { toAnswer } from "./answers.js";
import { type Config, parseConfig } from "./config.js";
import * as consent from "./consent.js";
import { boundedTransport, type Fetch, transportOver } from "./fetch.js";
import { Flush, type FlushResult, type Transact } from "./flush.js";
import { KeyHolder } from "./key-holder.js";
import { Outbox } from "./outbox.js";
import { emptyState, outboxIn, type Stored } from "./state.js";
import { type ClientStatus, statusOf } from "./status.js";
import { formatStored, parseStored, type Store } from "./store.js";

export interface ClientOptions {
  /** What `star client config` prints, parsed, as text or as bytes. */
  readonly config: object | string;
  readonly store: Store;
  /** The bearer token for a randomness server with quotas. Nobody else is sent it. */
  readonly token?: string | undefined;
  /** Takes the place of the global `fetch`, for a proxy or a test. */
  readonly fetch?: Fetch | undefined;
}

/** A JSON value, in which an object may give its own JSON. */
type Recordable =
  | JsonValue
  | { toJSON(): unknown }
  | readonly Recordable[]
  | { readonly [name: string]: Recordable | undefined };

export interface Client {
  /**
   * Answers the config's question of this name. Without questions, keeps the latest value of the one `name`,
   * which never leaves the device. It uses no network.
   */
  record(name: string, measurement: NonNullable<Recordable> | Error, aux?: Recordable): Promise<void>;
  /** Does whatever is due, and says when to call again. At the timeout or the signal it stops, and loses nothing. */
  flush(options?: Bound): Promise<FlushResult>;
  status(): Promise<ClientStatus>;
  /** Erases every answer. Until `optIn`, `record` and `flush` do nothing, and succeed. */
  optOut(): Promise<void>;
  /** A new store collects nothing before this, unless the config was made with `--opt-out`. */
  optIn(): Promise<void>;
  /** Erases all but the user's choice. */
  forget(): Promise<void>;
}

const usage = (message: string): StarError => new StarError("USAGE", message, "correct the argument");

/** How long a flush's last steps in the store may outlast its bound. */
const GRACE_MS = 1000;

/** Runs each task once the earlier ones have settled, or once its `signal` aborts. */
function inTurn(): <T>(task: () => Promise<T>, signal?: AbortSignal) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task, signal) => {
    const earlier = last;
    const result = new Promise((go) => {
      earlier.then(go);
      signal?.addEventListener("abort", go);
      if (signal?.aborted) go(undefined);
    }).then(task);
    last = result.then(
      () => earlier,
      () => earlier,
    );
    return result;
  };
}

/** For the command, which has checked its arguments and has a transport of its own. */
export function openClient(config: Config, store: Store, transport: Transport, token?: string): Client {
  const { collection } = config.parameters;
  const [queueUpdate, queueFlush] = [inTurn(), inTurn()];
  // A store may serve updates in any order. An earlier `record` must not land after a later one, or after `forget`.
  const update: Store["update"] = (change, signal) => queueUpdate(() => store.update(change, signal));

  /** Set while the store has failed to keep a refusal, which holds all the same. */
  let hasRefused = false;
  const collects = (stored: Stored): boolean =>
    !hasRefused && !consent.vetoOf(config) && consent.allows(stored, config);

  async function transact<T>(step: (outbox: Outbox) => T, signal?: AbortSignal): Promise<T> {
    // Without consent, every step finds an empty outbox, and what it does there is not kept.
    const onNothing = (): T => step(new Outbox(emptyState(collection), config, Date.now(), false));
    if (consent.vetoOf(config)) return onNothing();
    let result: T | undefined;
    await update((text) => {
      const stored = parseStored(text);
      if (!collects(stored)) {
        result = onNothing();
        // An earlier release's refusal left the answers that were sent.
        return stored.consent === "off" ? formatStored(stored) : text;
      }
      const { state, others, isNew } = outboxIn(stored, collection);
      const outbox = new Outbox(state, config, Date.now());
      result = step(outbox);
      return isNew && !outbox.isStarted ? text : formatStored({ ...stored, outboxes: [state, ...others] });
    }, signal);
    return result as T;
  }

  async function read(): Promise<Stored> {
    let seen: string | undefined;
    await update((text) => {
      seen = text;
      return text;
    });
    return parseStored(seen);
  }

  function record(name: string, value: unknown, aux: unknown): Promise<void> {
    let answer: ReturnType<typeof toAnswer>;
    try {
      // Now, since the caller may change the value before the store's turn comes.
      answer = toAnswer(config, name, value, aux);
    } catch (error) {
      // Without consent nothing is recorded, so nothing can be wrong with it.
      return read().then((stored) => (collects(stored) ? Promise.reject(error) : undefined));
    }
    const question = config.questions?.get(answer.name);
    return transact((outbox) => (question ? outbox.answer(answer, question) : outbox.record(answer)));
  }

  async function status(): Promise<ClientStatus> {
    const stored = await read();
    const choice = hasRefused ? "off" : (stored.consent ?? "unasked");
    const veto = consent.vetoOf(config);
    return {
      consent: choice,
      shouldAsk: choice === "unasked" && !veto && !consent.allows(stored, config),
      ...statusOf(new Outbox(outboxIn(stored, collection).state, config, Date.now())),
      ...(choice === "off" && { optedOut: true }),
      ...(veto && { doNotTrack: true }),
    };
  }

  async function flush(options?: Bound): Promise<FlushResult> {
    const { timeoutMs, signal } = options ?? {};
    if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs >= 0))
      throw usage("timeoutMs must be a number of milliseconds, from 0 up");
    if (signal !== undefined && typeof signal?.addEventListener !== "function")
      throw usage("signal must be an AbortSignal");
    const givenUp = new AbortController();
    const step: Transact = (each) => transact(each, givenUp.signal);
    function run(deadline: AbortSignal): Promise<FlushResult> {
      const keyHolder = new KeyHolder(config, boundedTransport(transport, deadline), token);
      return queueFlush(() => new Flush(config, step, keyHolder, deadline).run(), deadline);
    }
    function late(): never {
      givenUp.abort();
      const hint =
        "nothing is lost; flush again, and if this lasts, look for a stopped process that has the store";
      throw new StarError("LOCKED", "the client's store did not answer within the flush's time", hint);
    }
    return bounded({ timeoutMs, signal }, run, late, GRACE_MS);
  }

  return {
    record,
    flush,
    status,
    optOut: () =>
      queueUpdate(async () => {
        hasRefused = true;
        await consent.optOut((change) => store.update(change));
        hasRefused = false;
      }),
    optIn: () =>
      queueUpdate(async () => {
        await store.update(consent.optIn);
        hasRefused = false;
      }),
    forget: () => update(consent.forget),
  };
}

export function createClient({ config: given, store, token, fetch: own }: ClientOptions): Client {
  if (typeof store?.update !== "function") throw usage("store must be a store, such as indexedDbStore gives");
  if (token !== undefined && !(typeof token === "string" && /^[!-~]+$/.test(token)))
    throw usage("token must be printable ASCII without spaces");
  const isBytes = ArrayBuffer.isView(given) || given instanceof ArrayBuffer;
  const text = isBytes ? new TextDecoder().decode(given as ArrayBuffer) : given;
  const config = parseConfig(typeof text === "string" ? text : JSON.stringify(text ?? null));
  return openClient(config, store, transportOver(own ?? ((url, init) => fetch(url, init))), token);
}
