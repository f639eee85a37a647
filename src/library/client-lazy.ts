// `star/client` in Node. Most runs of a brief program have nothing to send, and need not load the cryptography.
// Rollup, Vite and webpack would split a program at the `import()`. They set the condition `development` or
// `production`, for which package.json gives `client.ts` instead.

import { type Client, type ClientOptions, clientFrom } from "../client/client.js";

export * from "./client-names.js";

export function createClient(options: ClientOptions): Client {
  return clientFrom(options, () => import("../client/seal.js"));
}
