// `star/client`, which runs wherever Web APIs do. It has no `import()`, which a service worker forbids.

// With the cryptography first, a bundle has the libraries side by side, and gzips a kilobyte smaller.
import "../protocol/client.js";
import { type Client, type ClientOptions, clientFrom } from "../client/client.js";
import * as sealing from "../client/seal.js";

export * from "./client-names.js";

export function createClient(options: ClientOptions): Client {
  return clientFrom(options, async () => sealing);
}
