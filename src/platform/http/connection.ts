// One connection to a server, on which undici speaks HTTP. Its own pools and connector do not fit: they keep a
// request long after its deadline, resume TLS sessions, and give up a slow address for the next.

import type { Socket } from "node:net";
import { Client } from "undici";
import { KEEP_ALIVE_MS } from "./limits.js";

export class Connection {
  readonly client: Client;
  private opening: AbortController | undefined;

  /** `open` makes a socket when a request finds none. `pauseMs` bounds each silence within an answer's body. */
  constructor(url: URL, open: (signal: AbortSignal) => Promise<Socket>, reuse: boolean, pauseMs: number) {
    this.client = new Client(url.origin, {
      connect: (_target, done) => {
        this.opening = new AbortController();
        open(this.opening.signal).then(
          (socket) => done(null, socket),
          (error) => done(error, null),
        );
      },
      pipelining: reuse ? 1 : 0,
      // An idle connection is dropped before the server would drop it under a new request.
      keepAliveMaxTimeout: KEEP_ALIVE_MS - 1000,
      headersTimeout: 0,
      bodyTimeout: pauseMs,
    });
  }

  /** Fails its request, if any, even at a proxy that stays silent. */
  destroy(): void {
    void this.client.destroy();
    this.opening?.abort();
  }
}
