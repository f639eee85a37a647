// A client that an application ships: it records values, and flushes them as reports when that is safe.

import { type Bound, bounded } from "../bounded.js";
import { ifPossible, StarError } from "../errors.js";
import type { Transport } from "../protocol/answer.js";
import type { JsonValue } from "../protocol/json.js";
import { toMeasurement } from "../protocol/measurement.js";
import { answerTo, MAX_NAME_LENGTH } from "../protocol/questions.js";
import { type Config, parseConfig } from "./config.js";
import * as consent from "./consent.js";
import { type Fetch, transportOver } from "./fetch.js";
import type { Flush, FlushResult, Transact } from "./flush.js";
import { Outbox } from "./outbox.js";
import { misfit } from "./policy.js";
import { type ClientStatus, statusOf } from "./status.js";
import { emptyState, formatState, type OutboxState, parseState, type Store } from "./store.js";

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
   * Answers the config's question of this name. Without questions, keeps the latest value for `name`, and
   * the name never leaves the device. It uses no network.
   */
  record(name: string, measurement: NonNullable<Recordable>, aux?: Recordable): Promise<void>;
  /** Does whatever is due, and says when to call again. At the timeout or the signal it stops, and loses nothing. */
  flush(options?: {
    readonly timeoutMs?: number | undefined;
    readonly signal?: AbortSignal | undefined;
  }): Promise<FlushResult>;
  status(): Promise<ClientStatus>;
  /** Erases what waits. Until `optIn`, `record` and `flush` do nothing, and succeed. */
  optOut(): Promise<void>;
  optIn(): Promise<void>;
  /** Erases the store, even a damaged one. An opt-out stays. */
  forget(): Promise<void>;
}

/** A flush that has work to do needs all the cryptography. An entry point says when that is loaded. */
type LoadFlush = () => Promise<{ Flush: typeof Flush }>;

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

/** The step that keeps a value, or an answer. It throws if that could never be reported. */
function recordingOf(config: Config, name: string, value: unknown, aux: unknown): (outbox: Outbox) => void {
  const { parameters, questions } = config;
  if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH)
    throw usage(`the name must be a string of 1 to ${MAX_NAME_LENGTH} characters`);
  const question = questions?.get(name.normalize("NFC"));
  if (questions && !question) {
    const hint = `give one of ${[...questions.keys()].map((each) => JSON.stringify(each)).join(", ")}`;
    throw new StarError("USAGE", "the name is not that of one of the config's questions", hint);
  }
  if (question && aux !== undefined && aux !== null)
    throw new StarError("BAD_INPUT", "an answer to a question takes no aux", "leave the aux out");
  const measurement = question
    ? { parts: [answerTo(name, question, value)] }
    : toMeasurement(value, aux, parameters.layers);
  const error = misfit(measurement, parameters);
  if (error) throw error;
  return (outbox) => (question ? outbox.answer(measurement.parts[0]) : outbox.record(name, measurement));
}

/** For the command, which has checked its arguments and has a transport of its own. */
export function openClient(
  config: Config,
  store: Store,
  transport: Transport,
  load: LoadFlush,
  token?: string,
): Client {
  const { collection } = config.parameters;
  const [queueUpdate, queueFlush] = [inTurn(), inTurn()];
  // A store may serve updates in any order. An earlier `record` must not land after a later one, or after `forget`.
  const update: Store["update"] = (change, signal) => queueUpdate(() => store.update(change, signal));

  const stateIn = (text: string | undefined): OutboxState =>
    text === undefined ? emptyState(collection) : parseState(text, collection);
  const outboxOf = (state: OutboxState): Outbox => new Outbox(state, config, Date.now());

  async function transact<T>(step: (outbox: Outbox) => T, signal?: AbortSignal): Promise<T> {
    // While the user refuses, every step finds an empty outbox, and what it does there is not kept.
    const onNothing = (): T => step(outboxOf(emptyState(collection)));
    if (consent.doNotTrack()) return onNothing();
    let result: T | undefined;
    await update((text) => {
      if (consent.optOutIn(text)) {
        result = onNothing();
        return text;
      }
      const state = stateIn(text);
      result = step(outboxOf(state));
      // Only a recorded value starts an outbox, so a flush that is under way cannot undo `forget`.
      return text === undefined && state.values.length === 0 ? text : formatState(state);
    }, signal);
    return result as T;
  }

  async function read(): Promise<string | undefined> {
    let seen: string | undefined;
    await update((text) => {
      seen = text;
      return text;
    });
    return seen;
  }

  async function record(name: string, value: unknown, aux: unknown): Promise<void> {
    try {
      return await transact(recordingOf(config, name, value, aux));
    } catch (error) {
      // For a user who has refused, nothing is recorded, so nothing can be wrong with it.
      if (!consent.doNotTrack() && !consent.optOutIn(await read().catch(() => undefined))) throw error;
    }
  }

  async function status(): Promise<ClientStatus> {
    const text = await read();
    const optOut = consent.optOutIn(text);
    const state = optOut ? (ifPossible(() => stateIn(optOut.kept)) ?? emptyState(collection)) : stateIn(text);
    return {
      ...statusOf(state, config),
      ...(optOut && { optedOut: true }),
      ...(consent.doNotTrack() && { doNotTrack: true }),
    };
  }

  function flush(bound: Bound): Promise<FlushResult> {
    const givenUp = new AbortController();
    const step: Transact = (each) => transact(each, givenUp.signal);
    async function run(deadline: AbortSignal): Promise<FlushResult> {
      const idle = await step((outbox) => outbox.isIdle() && outbox.outlook());
      if (idle) return { encoded: 0, sent: 0, dropped: {}, ...idle };
      const { Flush } = await load();
      return new Flush(config, step, transport, token, deadline).run();
    }
    function late(): never {
      givenUp.abort();
      const hint =
        "nothing is lost; flush again, and if this lasts, look for a stopped process that has the store";
      throw new StarError("LOCKED", "the client's store did not answer within the flush's time", hint);
    }
    return bounded(bound, (deadline) => queueFlush(() => run(deadline), deadline), late, GRACE_MS);
  }

  return {
    record,
    async flush(options) {
      const { timeoutMs, signal } = options ?? {};
      if (timeoutMs !== undefined && !(typeof timeoutMs === "number" && timeoutMs >= 0))
        throw usage("timeoutMs must be a number of milliseconds, from 0 up");
      if (signal !== undefined && typeof signal?.addEventListener !== "function")
        throw usage("signal must be an AbortSignal");
      return flush({ timeoutMs, signal });
    },
    status,
    optOut: () => update(consent.optOut),
    optIn: () => update(consent.optIn),
    forget: () => update(consent.forget),
  };
}

export function clientFrom(
  { config: given, store, token, fetch: own }: ClientOptions,
  load: LoadFlush,
): Client {
  if (typeof store?.update !== "function") throw usage("store must be a store, such as indexedDbStore gives");
  if (token !== undefined && !(typeof token === "string" && /^[!-~]+$/.test(token)))
    throw usage("token must be printable ASCII without spaces");
  const isBytes = ArrayBuffer.isView(given) || given instanceof ArrayBuffer;
  const text = isBytes ? new TextDecoder().decode(given as ArrayBuffer) : given;
  const config = parseConfig(typeof text === "string" ? text : JSON.stringify(text ?? null));
  return openClient(config, store, transportOver(own ?? ((url, init) => fetch(url, init))), load, token);
}
