// A client that an application ships: it records values, and flushes them as reports when that is safe.

import type { Transport } from "../delivery/answer.js";
import { type Fetch, transportOver } from "../delivery/fetch.js";
import { relayDelivery } from "../delivery/relay.js";
import { StarError } from "../errors.js";
import { portableHpke } from "../ohttp/portable-hpke.js";
import { createSealer, type Sealer } from "../ohttp/sealed-report.js";
import type { JsonValue } from "../protocol/json.js";
import { toMeasurement } from "../protocol/measurement.js";
import { type Config, parseConfig } from "./config.js";
import { Flush, type FlushResult, type Transact } from "./flush.js";
import { KeyHolder } from "./key-holder.js";
import { type ClientStatus, Outbox } from "./outbox.js";
import { misfit } from "./policy.js";
import { emptyState, formatState, parseState, type Store } from "./store.js";

export interface ClientOptions {
  /** What `star client config` prints, parsed or as text. */
  readonly config: object | string;
  readonly store: Store;
  /** The bearer token for a randomness server with quotas. Nobody else is sent it. */
  readonly token?: string | undefined;
  /** Takes the place of the global `fetch`, for a proxy or a test. */
  readonly fetch?: Fetch | undefined;
}

export interface Client {
  /** Keeps the latest value for `name`, which never leaves the device. It uses no network. */
  record(name: string, measurement: NonNullable<JsonValue>, aux?: JsonValue): Promise<void>;
  /** Does whatever is due, and says when to call again. */
  flush(): Promise<FlushResult>;
  status(): Promise<ClientStatus>;
  /** Erases the store, even a damaged one. */
  forget(): Promise<void>;
}

const MAX_NAME_LENGTH = 128;

const usage = (message: string): StarError => new StarError("USAGE", message, "correct the argument");

/** Runs each task once the earlier ones have settled. */
function inTurn(): <T>(task: () => Promise<T>) => Promise<T> {
  let last: Promise<unknown> = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

function transactOn(store: Store, config: Config): Transact {
  const { collection } = config.parameters;
  return async <T>(step: (outbox: Outbox) => T) => {
    let result: T | undefined;
    await store.update((text) => {
      const state = text === undefined ? emptyState(collection) : parseState(text, collection);
      result = step(new Outbox(state, config, Date.now()));
      // Only a recorded value starts an outbox, so a flush that is under way cannot undo `forget`.
      return text === undefined && state.values.length === 0 ? undefined : formatState(state);
    });
    return result as T;
  };
}

/** For the command, which has checked its arguments and has a transport of its own. */
export function openClient(config: Config, store: Store, transport: Transport, token?: string): Client {
  const { parameters } = config;
  const [nextUpdate, nextFlush] = [inTurn(), inTurn()];
  // A store may serve waiting updates in any order, and an older value must outlast neither a newer one nor `forget`.
  const ordered: Store = { update: (change) => nextUpdate(() => store.update(change)) };
  const transact = transactOn(ordered, config);
  const shipped = (): Promise<Sealer> => createSealer(config.gateway, portableHpke);
  const delivery = relayDelivery(config.relay, transport, (fetched) =>
    fetched ? createSealer(fetched, portableHpke).catch(shipped) : shipped(),
  );
  const keyHolder = new KeyHolder(config, transport, token);

  return {
    async record(name, value, aux) {
      if (typeof name !== "string" || name === "" || name.length > MAX_NAME_LENGTH)
        throw usage(`the name must be a string of 1 to ${MAX_NAME_LENGTH} characters`);
      const measurement = toMeasurement(value, aux, parameters.layers);
      const error = misfit(measurement, parameters);
      if (error) throw error;
      await transact((outbox) => outbox.record(name, measurement));
    },
    flush: () => nextFlush(() => new Flush(config, transact, keyHolder, delivery).run()),
    status: () => transact((outbox) => outbox.status()),
    forget: () => ordered.update(() => undefined),
  };
}

export function createClient({ config: given, store, token, fetch: own }: ClientOptions): Client {
  if (typeof store?.update !== "function") throw usage("store must be a store, such as indexedDbStore gives");
  if (token !== undefined && !(typeof token === "string" && /^[!-~]+$/.test(token)))
    throw usage("token must be printable ASCII without spaces");
  const config = parseConfig(typeof given === "string" ? given : JSON.stringify(given ?? null));
  return openClient(config, store, transportOver(own ?? ((url, init) => fetch(url, init))), token);
}
