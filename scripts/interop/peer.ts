// Builds and drives the Rust peer. Its line protocol is described in peer/src/main.rs.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { cargoBuild } from "../cargo.js";

export interface Peer {
  /** Rejects with the peer's own message if it answers with an error. */
  call<Answer>(command: object): Promise<Answer>;
  close(): Promise<void>;
}

export function startPeer(): Peer {
  const peer = cargoBuild(new URL("peer/", import.meta.url), "ohttp-peer", "debug");
  const child = spawn(peer, { stdio: ["pipe", "pipe", "inherit"] });
  const closed = once(child, "close");
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return {
    async call<Answer>(command: object): Promise<Answer> {
      child.stdin.write(`${JSON.stringify(command)}\n`);
      const { done, value } = await lines.next();
      if (done) throw new Error("the peer exited");
      const answer = JSON.parse(value);
      if ("error" in answer) throw new Error(`peer: ${answer.error}`);
      return answer;
    },
    async close(): Promise<void> {
      child.stdin.end();
      await closed;
    },
  };
}
