// A workload as Brave's messages, made by the peer.

import { basename } from "node:path";
import { type Arguments, timeProcess } from "./command.js";
import { cached, type Workload } from "./inputs.js";
import type { Options } from "./options.js";

/** How each side is told what the messages are. */
export interface Format {
  /** The peer's command that makes them. */
  readonly maker: string;
  readonly kind: string;
  readonly epoch: string;
  readonly flags: Arguments;
}

export const FLAT: Format = {
  maker: "deal",
  kind: "flat",
  epoch: "bench",
  flags: ["--input-format", "sta-rs", "--sta-epoch", "bench"],
};
export const NESTED: Format = {
  maker: "make",
  kind: "bincode",
  epoch: "7",
  flags: ["--input-format", "constellation"],
};

export function roundOf({ kind, epoch }: Format, { threshold }: Workload): Arguments {
  return [kind, threshold, epoch];
}

export function messagesOf(
  options: Options,
  peer: string,
  format: Format,
  workload: Workload,
): Promise<string> {
  const { measurements, threshold } = workload;
  const name = `${basename(measurements, ".ndjson")}-k${threshold}-${format.kind}`;
  return cached(options, name, (output) =>
    timeProcess([peer, format.maker, ...roundOf(format, workload), measurements], { output }),
  );
}
