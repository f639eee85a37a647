// Counts what passes between a client and a server on loopback.

import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import type { RunningServer } from "../../src/testing/servers.js";

export interface Tap {
  readonly url: string;
  /** The requests and the responses that went through. */
  messages(): Buffer[];
  /** Leaves out what has gone through so far. */
  forget(): void;
  close(): void;
}

/** Stands in front of a server, and keeps the bytes of each direction. */
export async function tap(target: RunningServer): Promise<Tap> {
  const pieces: Buffer[][] = [[], []];
  const server = createServer((near) => {
    const far = connect(Number(new URL(target.url).port), "127.0.0.1");
    for (const [direction, socket] of [near, far].entries()) {
      socket.on("data", (piece) => pieces[direction].push(piece)).on("error", () => {});
    }
    near.pipe(far).pipe(near);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    messages: () => pieces.map((direction) => Buffer.concat(direction)),
    forget() {
      for (const direction of pieces) direction.length = 0;
    },
    close: () => server.close(),
  };
}
