// `star/client`, which runs wherever Web APIs do. Every name here is a promise to its users.

export { type Client, type ClientOptions, createClient } from "../client/client.js";
export type { FlushResult } from "../client/flush.js";
export { indexedDbStore } from "../client/indexed-db.js";
export type { ClientStatus } from "../client/status.js";
export { memoryStore, type Store } from "../client/store.js";
export { type ErrorCode, StarError } from "../errors.js";
