// `star/client`, which runs wherever Web APIs do. Every name here is a promise to its users.

import { loadSealing } from "../client/load.js";

// That import stands first, so that the bundle has the libraries side by side, and gzips smaller.

import { type Client, type ClientOptions, clientFrom } from "../client/client.js";

export type { FlushResult } from "../client/flush.js";
export { indexedDbStore } from "../client/indexed-db.js";
export type { ClientStatus } from "../client/status.js";
export { memoryStore, type Store } from "../client/store.js";
export { type ErrorCode, StarError } from "../errors.js";
export type { Client, ClientOptions };

export function createClient(options: ClientOptions): Client {
  return clientFrom(options, loadSealing);
}
